"""Making a form safe to send twice, as by a double click or a reload."""

import time
from collections.abc import Callable
from functools import wraps
from typing import Any

from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.utils.crypto import salted_hmac
from django.utils.translation import gettext as _

from approvals.accounts.actors import Actor
from approvals.domain.errors import Conflict
from approvals.web import submissions
from sayso_client.shared.values import dumps

View = Callable[..., HttpResponse]

_NONCES = {"csrfmiddlewaretoken", "form_key"}
"""Django masks the token afresh for every page, so it tells one copy of a form from the next."""
_LOOKS, _PAUSE = 50, 0.1
"""How long the second click waits for the first."""


def idempotent(view: View) -> View:
    """Send a form that has already gone through to where it led the first time."""

    @wraps(view)
    def wrapper(request: HttpRequest, actor: Actor, **kwargs: Any) -> HttpResponse:
        if not _NONCES & request.POST.keys() or "intent" in request.POST:
            return view(request, actor, **kwargs)
        sent = dumps([str(actor), request.get_full_path(), list(request.POST.lists())])
        key = salted_hmac(__name__, sent, algorithm="sha256").hexdigest()
        if location := _earlier_location(key):
            return HttpResponseRedirect(location)
        location = None
        try:
            response = view(request, actor, **kwargs)
            if response.status_code < 400:
                location = response.get("Location", f"{request.path}?repeated=1")
            return response
        finally:
            submissions.finish(key, location)

    return wrapper


def _earlier_location(key: str) -> str | None:
    for _look in range(_LOOKS):
        if (location := submissions.begin(key)) != "":
            return location
        time.sleep(_PAUSE)
    raise Conflict(_("This form was already sent, and is still being dealt with."))

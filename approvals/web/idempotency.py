"""Making a form safe to send twice, as by a double click or a reload."""

import time
from datetime import timedelta
from functools import wraps
from typing import Any

from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.utils import timezone
from django.utils.crypto import salted_hmac
from django.utils.translation import gettext as _

from approvals.accounts.actors import Actor
from approvals.db.transactions import write_transaction
from approvals.domain.errors import Conflict
from approvals.models import FormSubmission
from approvals.web.middleware import View
from sayso_client.shared.values import dumps

_NONCES = {"csrfmiddlewaretoken", "form_key"}
"""Django masks the token afresh for every page, so it tells one copy of a form from the next."""
_LOOKS, _PAUSE = 50, 0.1
"""How long the second click waits for the first."""
_REMEMBERED = timedelta(days=7)
_ABANDONED_AFTER = timedelta(minutes=1)
"""No request takes this long, so the process that had it has died."""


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
            _finish(key, location)

    return wrapper


def _earlier_location(key: str) -> str | None:
    for _look in range(_LOOKS):
        if (location := _begin(key)) != "":
            return location
        time.sleep(_PAUSE)
    raise Conflict(_("This form was already sent, and is still being dealt with."))


@write_transaction()
def _begin(key: str) -> str | None:
    """Give None the first time. Later, give where it led, which is empty while it is under way."""
    now, sent = timezone.now(), FormSubmission.objects
    sent.filter(created_at__lt=now - _REMEMBERED).delete()
    sent.filter(key=key, location="", created_at__lt=now - _ABANDONED_AFTER).delete()
    submission, is_first = sent.get_or_create(key=key)
    return None if is_first else submission.location


@write_transaction()
def _finish(key: str, location: str | None) -> None:
    """Without a location it was refused, and may be sent again."""
    if location is None:
        FormSubmission.objects.filter(key=key).delete()
    else:
        FormSubmission.objects.filter(key=key).update(location=location)

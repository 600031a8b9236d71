"""What every page behind the sign-in has in common."""

from collections.abc import Callable
from contextlib import suppress
from functools import wraps
from typing import Any
from urllib.parse import urlsplit, urlunsplit

from django.conf import settings
from django.contrib.auth.decorators import login_not_required
from django.contrib.auth.views import redirect_to_login
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render, resolve_url
from django.urls import NoReverseMatch, is_valid_path, reverse
from django.views.decorators.cache import cache_control
from django.views.decorators.csrf import csrf_protect

from approvals.accounts.actors import Actor, refuse_auditor, require_admin, require_auditor
from approvals.accounts.sessions import sign_out_if_ended
from approvals.conf import is_chosen
from approvals.domain.errors import Refusal
from approvals.domain.states import Channel
from approvals.reviews.colleagues import has_role
from approvals.web import errors
from approvals.web.locale import locale_middleware
from approvals.web.middleware import View, csp_middleware, error_middleware


def actor_of(request: HttpRequest) -> Actor:
    assert request.user.is_authenticated
    actor: Actor = vars(request).setdefault("sayso_actor", Actor(Channel.WEB, user=request.user))
    return actor


def page(view: View) -> View:
    """Require a signed-in user, pass them on as the actor, and show any refusal as a page."""

    # Each service is its own transaction, and a project may have left out the CSRF middleware.
    @transaction.non_atomic_requests
    @login_not_required
    @csp_middleware
    @cache_control(private=True, no_store=True)
    @locale_middleware
    @error_middleware
    @csrf_protect
    @wraps(view)
    def wrapper(request: HttpRequest, **kwargs: Any) -> HttpResponse:
        sign_out_if_ended(request)
        if not request.user.is_authenticated:
            return redirect_to_login(_way_back(request), login_url())
        if not has_role(actor_of(request)):
            return render(request, "approvals/no_role.html", status=403)
        try:
            if request.method not in ("GET", "HEAD") and not hasattr(view, "is_personal"):
                refuse_auditor(actor_of(request))
            return view(request, actor_of(request), **kwargs)
        except Refusal as refusal:
            return errors.page(request, refusal.status, str(refusal))

    return wrapper


def personal(view: View) -> View:
    """Mark a view that changes only the user's own settings, so that an auditor may post to it."""
    vars(view)["is_personal"] = True
    return view


def login_url() -> str:
    """A new project has nothing at Django's default address, but it has the admin's sign-in."""
    url = resolve_url(settings.LOGIN_URL)
    if not (is_chosen("LOGIN_URL") or is_valid_path(url)):
        with suppress(NoReverseMatch):
            return reverse("admin:login")
    return url


def logout_url() -> str:
    for name in ("account_logout", "logout", "admin:logout"):
        with suppress(NoReverseMatch):
            return reverse(name)
    return ""


def _way_back(request: HttpRequest) -> str:
    """Signing in ends with a GET, so a form leads back to the page that it was on."""
    came_from = urlsplit(request.headers.get("Referer", ""))
    if request.method != "POST" or came_from.netloc != request.get_host():
        return request.get_full_path()
    return urlunsplit(("", "", came_from.path, came_from.query, ""))


def admin_page(view: View) -> View:
    return _restricted(view, require_admin)


def manager_page(view: View) -> View:
    """For admins, and for the owners of any agent. The view must check which."""
    return _restricted(view, lambda actor: None if actor.owned_agents else require_admin(actor))


def auditor_page(view: View) -> View:
    """For admins too."""
    return _restricted(view, require_auditor)


def _restricted(view: View, require: Callable[[Actor], None]) -> View:
    @page
    @wraps(view)
    def wrapper(request: HttpRequest, actor: Actor, **kwargs: Any) -> HttpResponse:
        require(actor)
        return view(request, actor, **kwargs)

    return wrapper

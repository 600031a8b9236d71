"""What every page behind the sign-in has in common."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from django.contrib.auth.decorators import login_required
from django.http import HttpRequest, HttpResponse
from django.views.decorators.cache import cache_control

from approvals.domain.errors import Refusal
from approvals.domain.states import Channel
from approvals.queries.actors import Actor, require_admin
from approvals.web import errors


def actor_of(request: HttpRequest) -> Actor:
    assert request.user.is_authenticated
    return Actor(Channel.WEB, user=request.user)


def page(view: Callable[..., HttpResponse]) -> Callable[..., HttpResponse]:
    """Require a signed-in user, pass them on as the actor, and show any refusal as a page."""

    @login_required
    @cache_control(private=True, no_store=True)
    @wraps(view)
    def wrapper(request: HttpRequest, **kwargs: Any) -> HttpResponse:
        try:
            return view(request, actor_of(request), **kwargs)
        except Refusal as refusal:
            return errors.page(request, refusal.status, str(refusal))

    return wrapper


def admin_page(view: Callable[..., HttpResponse]) -> Callable[..., HttpResponse]:
    @page
    @wraps(view)
    def wrapper(request: HttpRequest, actor: Actor, **kwargs: Any) -> HttpResponse:
        require_admin(actor)
        return view(request, actor, **kwargs)

    return wrapper

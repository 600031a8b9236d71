"""The lists of reviews."""

from contextlib import suppress
from typing import Any
from uuid import UUID

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import reverse
from django.utils.translation import gettext as _
from django.views.decorators.http import require_safe

from approvals.accounts.actors import Actor
from approvals.domain.errors import NotFound
from approvals.reviews.decisions.deadlocks import stuck_reviews
from approvals.reviews.inbox import recent_steps
from approvals.reviews.queries import get_review
from approvals.web.forms.filters import InboxForm
from approvals.web.pages import page
from approvals.web.queue import queue_context


@require_safe
@page
def inbox(request: HttpRequest, actor: Actor, view: str = "") -> HttpResponse:
    stuck = stuck_reviews(actor) if actor.is_admin and not (view or request.GET) else []
    context = {**list_context(request, actor, view), "stuck": stuck}
    return render(request, "approvals/inbox.html", context)


def list_context(request: HttpRequest, actor: Actor, view: str = "") -> dict[str, Any]:
    """Give what the list needs, on its own page or beside a review."""
    form = InboxForm({"view": view, **request.GET.dict()})
    steps = recent_steps(actor)
    form.offer("agent", (agent for agent, _name in steps))
    form.offer("action", (name for _agent, name in steps))
    home = reverse("approvals:inbox")
    tabs = [
        (label, home + form.query(view=name, status=""), (name or "mine") == form.selection.view)
        for name, label in {"": _("For me"), "all": _("All"), "decided": _("Decided")}.items()
    ]
    context = queue_context(actor, form, request.GET.get("cursor"))
    context |= {"tabs": tabs, "just_decided": None}
    with suppress(ValueError, NotFound):
        context["just_decided"] = get_review(actor, UUID(request.GET.get("after", "")))
    return context


@require_safe
@page
def socket(request: HttpRequest, actor: Actor) -> HttpResponse:
    """The socket asks here first, so that it admits nobody whom the project's middleware stops."""
    return HttpResponse(status=204)

"""The lists of reviews."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from approvals.domain.states import ReviewStatus
from approvals.queries.actors import Actor
from approvals.queries.effects import unknown_for
from approvals.queries.paging import paginate
from approvals.queries.reviews import visible_reviews, waiting_for
from approvals.web.pages import page


@require_safe
@page
def waiting(request: HttpRequest, actor: Actor) -> HttpResponse:
    context = {
        "page": paginate(waiting_for(actor), cursor=request.GET.get("cursor")),
        "unknown": unknown_for(actor).prefetch_related("review__revisions").order_by("created_at"),
    }
    return render(request, "approvals/inbox.html", context)


@require_safe
@page
def decided(request: HttpRequest, actor: Actor) -> HttpResponse:
    closed = visible_reviews(actor).exclude(status=ReviewStatus.PENDING).select_related("effect")
    # A step that a rule names, but does not stop, was decided by nobody.
    closed = closed.exclude(automatic=True, requirements=[])
    listed = paginate(closed, order="-closed_at", cursor=request.GET.get("cursor"))
    return render(request, "approvals/decided.html", {"page": listed})

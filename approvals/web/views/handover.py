"""Taking a request, giving it to a colleague, and asking one more person."""

from uuid import UUID

from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_http_methods

from approvals.accounts.actors import Actor
from approvals.reviews import handover
from approvals.reviews.colleagues import colleagues
from approvals.reviews.decisions import eligibility
from approvals.reviews.decisions.progress import requesters_of
from approvals.reviews.queries import get_request
from approvals.web.forms.colleagues import ColleagueForm
from approvals.web.forms.filters import InboxForm
from approvals.web.idempotency import idempotent
from approvals.web.pages import page


@require_http_methods(["GET", "HEAD", "POST"])
@page
@idempotent
def hand_over(request: HttpRequest, actor: Actor, review_id: UUID) -> HttpResponse:
    review, data = get_request(actor, review_id), request.POST if request.method == "POST" else None
    way = (request.GET if data is None else data).get("way")
    back = redirect(review.get_absolute_url() + InboxForm(request.GET).query())
    if not actor.is_admin:
        eligibility.require_member(actor, review)
    if data is not None and way in ("take", "release"):
        handover.assign(
            actor=actor, review_id=review.id, user=actor.user if way == "take" else None
        )
        return back
    if data is None and not review.is_pending:
        return back
    is_asking = way == "ask"
    offered = colleagues() if is_asking else handover.takers(review)
    left_out = [actor.user and actor.user.pk, *(requesters_of(review) if is_asking else ())]
    users = [each for each in offered if each.pk not in left_out]
    form = ColleagueForm(data, users=users)
    if form.is_valid():
        with form.catching_problems():
            act = handover.also_ask if is_asking else handover.assign
            act(actor=actor, review_id=review.id, user=form.cleaned_data["user"])
            return back
    context = {"review": review, "form": form, "is_asking": is_asking, "users": users}
    status = 422 if form.errors else 200
    return render(request, "approvals/review/hand_over.html", context, status=status)

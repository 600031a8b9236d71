"""Approving or rejecting a selection. Each is decided alone, at the revision that was selected."""

import re
from dataclasses import dataclass
from functools import cached_property
from uuid import UUID

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST

from approvals.domain import previews
from approvals.domain.errors import Invalid, Problem, Refusal
from approvals.domain.states import DecisionType
from approvals.models import Review
from approvals.queries.actors import Actor
from approvals.queries.desk import related
from approvals.queries.reviews import visible_reviews
from approvals.services import decisions
from approvals.web.forms.decisions import RejectionForm
from approvals.web.forms.inbox import InboxForm
from approvals.web.forms.plain import PlainForm
from approvals.web.pages import page
from approvals.web.sheets import Sheet, sheet_of

_MOST = 200
_SELECTED = re.compile(r"([0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}):(\d{1,9})")


@dataclass
class Choice:
    id: UUID
    revision: int
    review: Review | None
    refusal: str = ""
    has_twin: bool = False

    @cached_property
    def sheet(self) -> Sheet | None:
        return sheet_of(self.review) if self.review else None


@require_POST
@page
def bulk(request: HttpRequest, actor: Actor) -> HttpResponse:
    if request.POST.get("type") not in (DecisionType.APPROVE, DecisionType.REJECT):
        raise Invalid([Problem((), _("Say whether to approve or to reject."))])
    kind, choices = DecisionType(request.POST["type"]), _choices(request, actor)
    data = request.POST if "confirmed" in request.POST else None
    form = RejectionForm(data) if kind == DecisionType.REJECT else PlainForm(data)
    is_confirmed = form.is_valid()
    for choice in choices:
        try:
            if choice.review is None:
                choice.refusal = _("There is no such request, or you may no longer see it.")
            elif is_confirmed:
                decisions.decide(
                    actor=actor,
                    review_id=choice.id,
                    revision=choice.revision,
                    kind=kind,
                    message=form.cleaned_data.get("message", ""),
                    in_bulk=True,
                )
            else:
                decisions.require_possible(
                    actor, choice.review, choice.revision, kind, in_bulk=True
                )
                choice.has_twin = bool(related(actor, choice.review)[0])
        except Refusal as refusal:
            choice.refusal = str(refusal).removeprefix("type: ")
    fit = [choice for choice in choices if not choice.refusal]
    payments = [choice.sheet.payment for choice in fit if choice.sheet]
    decided = visible_reviews(actor).filter(pk__in=[choice.id for choice in fit])
    context = {
        "kind": kind,
        "form": form,
        "is_confirmed": is_confirmed,
        "fit": fit,
        "unfit": [choice for choice in choices if choice.refusal],
        "decided": decided.select_related("effect").order_by("created_at"),
        "totals": previews.totals(filter(None, payments)),
        "without_amount": len(fit) - len(list(filter(None, payments))),
        "list_query": InboxForm(request.GET).query(),
    }
    return render(request, "approvals/bulk.html", context, status=422 if form.errors else 200)


def _choices(request: HttpRequest, actor: Actor) -> list[Choice]:
    found = [_SELECTED.fullmatch(each) for each in request.POST.getlist("selected")]
    if not (0 < len(found) <= _MOST and all(found)):
        message = _("Tick between 1 and {most} requests first.").format(most=_MOST)
        raise Invalid([Problem((), message)])
    revisions = {UUID(match[1]): int(match[2]) for match in found if match}
    reviews = visible_reviews(actor).in_bulk(revisions)
    return [Choice(pk, revision, reviews.get(pk)) for pk, revision in revisions.items()]

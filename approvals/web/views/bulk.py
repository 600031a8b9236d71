"""Approving or rejecting a selection. Each is decided alone, at the revision that was selected."""

import re
from dataclasses import dataclass
from functools import cached_property
from uuid import UUID

from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils.translation import gettext as _
from django.views.decorators.http import require_http_methods

from approvals.accounts.actors import Actor
from approvals.domain import previews
from approvals.domain.errors import Invalid, Problem, Refusal
from approvals.domain.states import DecisionType
from approvals.models import Decision, Review
from approvals.reviews.context import related
from approvals.reviews.decisions import services as decisions
from approvals.reviews.queries import visible_reviews
from approvals.reviews.runs import lifecycle
from approvals.web.forms.decisions import RejectionForm
from approvals.web.forms.filters import InboxForm
from approvals.web.forms.plain import PlainForm
from approvals.web.pages import page
from approvals.web.sheets import Sheet, sheet_of

_MOST = 200
_REFUSALS_KEY = "sayso_bulk_refusals"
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


@require_http_methods(["GET", "HEAD", "POST"])
@page
def bulk(request: HttpRequest, actor: Actor) -> HttpResponse:
    if request.method != "POST":
        return _outcomes(request, actor)
    if request.POST.get("type") not in (DecisionType.APPROVE, DecisionType.REJECT):
        raise Invalid([Problem((), _("Say whether to approve or to reject."))])
    kind, choices = DecisionType(request.POST["type"]), _choices(request, actor)
    data = request.POST if "confirmed" in request.POST else None
    form = RejectionForm(data) if kind == DecisionType.REJECT else PlainForm(data)
    is_confirmed = form.is_valid()
    with lifecycle.waking_once():
        for choice in choices:
            try:
                if choice.review is None:
                    choice.refusal = _("There is no such request, or you may no longer see it.")
                elif is_confirmed:
                    decisions.decide(
                        actor=actor,
                        review=choice.review,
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
                # A second click, or a reload, finds what the first one did.
                if not (is_confirmed and _is_already_so(actor, choice, kind)):
                    choice.refusal = str(refusal).removeprefix("type: ")
    fit = [choice for choice in choices if not choice.refusal]
    if is_confirmed:
        unfit = {each.id.hex: each.refusal for each in choices if each.refusal}
        request.session[_REFUSALS_KEY] = unfit
        query = InboxForm(request.GET).query(
            did=kind, ids="".join(each.id.hex for each in fit), left="1" if unfit else None
        )
        return redirect(request.path + query)
    payments = [choice.sheet.payment for choice in fit if choice.sheet]
    context = {
        "kind": kind,
        "form": form,
        "fit": fit,
        "unfit": [choice for choice in choices if choice.refusal],
        "totals": previews.totals(filter(None, payments)),
        "without_amount": len(fit) - len(list(filter(None, payments))),
        "list_query": InboxForm(request.GET).query(),
    }
    return render(request, "approvals/bulk.html", context, status=422 if form.errors else 200)


def _is_already_so(actor: Actor, choice: Choice, kind: DecisionType) -> bool:
    own = Decision.objects.filter(review=choice.id, user=actor.user, type=kind)
    return own.filter(revision_number=choice.revision).exists()


def _outcomes(request: HttpRequest, actor: Actor) -> HttpResponse:
    """The page of results. It fetches itself, to follow each request until it is done."""
    ids = [UUID(each) for each in re.findall("[0-9a-f]{32}", request.GET.get("ids", ""))[:_MOST]]
    refusals = request.session.get(_REFUSALS_KEY, {}) if "left" in request.GET else {}
    if not (ids or refusals):
        return redirect("approvals:inbox")
    left_out = visible_reviews(actor).in_bulk(refusals)
    decided = visible_reviews(actor).filter(pk__in=ids).select_related("effect")
    context = {
        "kind": request.GET.get("did", DecisionType.APPROVE),
        "is_confirmed": True,
        "fit": decided.order_by("created_at"),
        "unfit": [Choice(UUID(pk), 0, left_out.get(UUID(pk)), why) for pk, why in refusals.items()],
        "list_query": InboxForm(request.GET).query(),
    }
    return render(request, "approvals/bulk.html", context)


def _choices(request: HttpRequest, actor: Actor) -> list[Choice]:
    found = [_SELECTED.fullmatch(each) for each in request.POST.getlist("selected")]
    if not (0 < len(found) <= _MOST and all(found)):
        message = _("Tick between 1 and {most} requests first.").format(most=_MOST)
        raise Invalid([Problem((), message)])
    revisions = {UUID(match[1]): int(match[2]) for match in found if match}
    reviews = visible_reviews(actor).in_bulk(revisions)
    return [Choice(pk, revision, reviews.get(pk)) for pk, revision in revisions.items()]

"""One review: looking at it, deciding it, and seeing what came of it."""

from typing import Any
from uuid import UUID

from django import forms
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_http_methods, require_POST

from approvals.domain.errors import Conflict, Invalid
from approvals.domain.rules.sentences import people, sentence
from approvals.domain.states import DecisionType
from approvals.models import Effect, Review
from approvals.queries.actors import Actor
from approvals.queries.effects import may_resolve
from approvals.queries.reviews import get_review, is_barred, may_decide, still_needed, waiting_for
from approvals.services import decisions
from approvals.web.facts import facts
from approvals.web.forms.decisions import ANSWER_STYLES, DecisionDraft, ResolutionForm
from approvals.web.pages import page


@require_http_methods(["GET", "HEAD", "POST"])
@page
def review_page(request: HttpRequest, actor: Actor, review_id: UUID) -> HttpResponse:
    review = get_review(actor, review_id)
    if request.method != "POST":
        return show_review(request, actor, review, DecisionDraft.of(review, request.GET))
    draft = DecisionDraft.of(review, request.POST, request.POST)
    try:
        if _decide(actor, draft, _revision(request)):
            return redirect(review)
    except Invalid as invalid:
        draft.form.show_problems(invalid)
    except Conflict as conflict:
        review = get_review(actor, review_id)
        draft = DecisionDraft.of(review, request.POST, request.POST)
        return show_review(request, actor, review, draft, status=409, conflict=str(conflict))
    return show_review(request, actor, review, draft, status=422)


@require_POST
@page
def preview(request: HttpRequest, actor: Actor, review_id: UUID) -> HttpResponse:
    """Say what the form would do as it stands. It changes nothing."""
    review = get_review(actor, review_id)
    draft = DecisionDraft.of(review, request.POST, request.POST)
    draft.form.is_valid()
    return render(request, "approvals/review/decide.html#preview", _draft_context(draft))


def show_review(
    request: HttpRequest,
    actor: Actor,
    review: Review,
    draft: DecisionDraft,
    *,
    status: int = 200,
    conflict: str = "",
    resolution: forms.Form | None = None,
) -> HttpResponse:
    effect = Effect.objects.filter(review=review).select_related("resolved_by").first()
    proposed, schema = review.proposed, review.editing_schema
    content = review.current.content
    next_up = waiting_for(actor).exclude(pk=review.pk).order_by("created_at")
    rows = facts(content) if review.is_question else facts(content, schema, proposed)
    context = {
        **_draft_context(draft),
        "review": review,
        "facts": rows,
        "fixed_facts": [row for row in rows if row.read_only],
        **(_pending_context(actor, review) if review.is_pending else {}),
        "conflict": conflict,
        "effect": effect,
        "may_resolve": effect and may_resolve(actor, effect),
        "resolution": resolution or ResolutionForm(),
        "next_in_run": review.run and next_up.filter(run=review.run).first(),
        "next_up": next_up.first(),
    }
    return render(request, "approvals/review/page.html", context, status=status)


def _pending_context(actor: Actor, review: Review) -> dict[str, Any]:
    needed, barred = still_needed(review), is_barred(actor, review)
    offered = review.offered if may_decide(actor, review) else []
    if barred:
        offered = [kind for kind in offered if kind == DecisionType.REJECT]
    elif actor.user in review.voters and needed:
        offered = [kind for kind in offered if kind != DecisionType.APPROVE]
    rules = [rule for rule in review.required if not rule.is_default]
    return {
        "offered": offered,
        "barred": barred,
        "reasons": [(rule, sentence(rule, review.schema or {})) for rule in rules],
        "needed": [people(rule, count) for rule, count in needed],
    }


def _decide(actor: Actor, draft: DecisionDraft, revision: int) -> bool:
    # First, so that nobody is asked to correct a form that can no longer be sent.
    is_valid = draft.form.is_valid()
    decisions.require_open(actor, draft.review, revision)
    if is_valid:
        decisions.decide(
            actor=actor,
            review_id=draft.review.id,
            revision=revision,
            kind=draft.effective_kind,
            content=draft.content,
            message=draft.form.cleaned_data.get("message", "").replace("\r\n", "\n"),
        )
    return is_valid


def _revision(request: HttpRequest) -> int:
    text = request.POST.get("revision", "")
    return int(text) if text.isdecimal() and len(text) < 10 else 0


def _draft_context(draft: DecisionDraft) -> dict[str, Any]:
    review = draft.review
    edited = draft.kind == DecisionType.EDIT and draft.is_readable
    rows = facts(draft.content, review.schema, review.current.content) if edited else []
    return {"draft": draft, "changes": [row for row in rows if row.was], "styles": ANSWER_STYLES}

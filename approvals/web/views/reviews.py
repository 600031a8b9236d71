"""One review: looking at it, deciding it, and seeing what came of it."""

from functools import partial
from typing import Any
from uuid import UUID

from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.utils import timezone
from django.views.decorators.http import require_http_methods, require_POST

from approvals.accounts.actors import Actor
from approvals.domain.errors import Conflict, Invalid, Unconfirmed
from approvals.domain.states import DecisionType, Resolution
from approvals.models import Review
from approvals.reviews import comments
from approvals.reviews.context import own_reasons
from approvals.reviews.decisions import services as decisions
from approvals.reviews.decisions.edits import judge_edit
from approvals.reviews.effects import resolving
from approvals.reviews.effects.queries import get_effect
from approvals.reviews.inbox import next_after
from approvals.reviews.presence import set_present
from approvals.reviews.queries import get_request, get_review
from approvals.web import row_pages
from approvals.web.confirmations import Confirming, forget_way_back
from approvals.web.evidence import doubts_after_edit
from approvals.web.facts import changes, facts
from approvals.web.forms.decisions import CommentForm, DecisionDraft, ResolutionForm
from approvals.web.forms.filters import InboxForm
from approvals.web.idempotency import idempotent
from approvals.web.pages import page, personal
from approvals.web.prospects import prospect_of
from approvals.web.review_context import review_context
from approvals.web.views.changes import change_page
from approvals.web.views.inbox import list_context


@require_http_methods(["GET", "HEAD", "POST"])
@page
@idempotent
def review_page(request: HttpRequest, actor: Actor, review_id: UUID) -> HttpResponse:
    review = get_review(actor, review_id)
    if review.is_change:
        return change_page(request, actor, review)
    draft = _draft(request, actor, review)
    if request.method == "POST":
        return _decide(request, actor, draft)
    forget_way_back(request, review)
    return _show(request, actor, draft)


def _draft(request: HttpRequest, actor: Actor, review: Review) -> DecisionDraft:
    data = request.POST if request.method == "POST" else None
    asked = request.GET if data is None else data
    reasons = own_reasons(actor, review) if asked.get("type") == DecisionType.REJECT else []
    draft = DecisionDraft.of(review, asked, data, own_reasons=reasons)
    draft.form.is_valid()  # Until then, its content is the suggestion and not what was typed.
    return draft


def _decide(request: HttpRequest, actor: Actor, draft: DecisionDraft) -> HttpResponse:
    review, sent, confirming = draft.review, request.POST, Confirming(request)
    revision, opened = _number(sent.get("revision", "")), _number(sent.get("opened", ""))
    show_again = partial(_show, request, actor, draft, status=422)
    try:
        # First, so that nobody is asked to correct a form that can no longer be sent.
        decisions.require_open(actor, review, revision)
        if "turn" in sent or not draft.form.is_valid():
            return show_again()
        if draft.effective_kind == DecisionType.EDIT and sent.get("shown") != draft.digest:
            judge_edit(review, draft.content)  # Nobody is asked to confirm what would be refused.
            return show_again(unconfirmed=True)
        if (draft.may_mean_no or draft.word_for_an_edit) and sent.get("as_written") != draft.digest:
            return show_again(is_doubted=True)
        decisions.decide(
            actor=actor,
            review=review,
            revision=revision,
            kind=draft.effective_kind,
            content=draft.content,
            message=draft.form.cleaned_data.get("message", ""),
            stop_run="stop_run" in sent,
            varies=sent.getlist("varies") or None,
            confirmation=confirming.given(),
            seconds_open=timezone.now().timestamp() - opened if opened else None,
        )
    except Unconfirmed as need:
        return show_again(prompt=confirming.prompt(need, review))
    except Invalid as invalid:
        draft.form.show_problems(invalid)
        return show_again()
    except Conflict as conflict:
        draft = _draft(request, actor, get_review(actor, review.id)).carried_over(revision)
        return _show(request, actor, draft, status=409, conflict=str(conflict))
    return redirect(_afterwards(request, actor, review))


def _number(text: str) -> int:
    return int(text) if text.isdecimal() and len(text) < 12 else 0


def _afterwards(request: HttpRequest, actor: Actor, review: Review) -> str:
    """A click leads to the outcome, and a key to the next request."""
    filters, cursor = InboxForm(request.GET), request.GET.get("cursor")
    if request.POST.get("then") != "next":
        return review.get_absolute_url() + filters.query(cursor=cursor)
    following = next_after(actor, filters.selection, review)
    path = following.get_absolute_url() if following else reverse("approvals:inbox")
    return path + filters.query(after=review.id)


@require_POST
@page
def preview(request: HttpRequest, actor: Actor, review_id: UUID) -> HttpResponse:
    """Say what the form would do as it stands. It changes nothing."""
    draft = _draft(request, actor, get_request(actor, review_id))
    return render(request, "approvals/review/decide.html#preview", _draft_context(actor, draft))


@require_POST
@page
@idempotent
def comment(request: HttpRequest, actor: Actor, review_id: UUID) -> HttpResponse:
    review, form = get_request(actor, review_id), CommentForm(request.POST)
    if not form.is_valid():
        return _show(request, actor, DecisionDraft.of(review, {}), status=422, comment=form)
    comments.comment(actor=actor, review_id=review.id, text=form.cleaned_data["comment"])
    return redirect(f"{review.get_absolute_url()}{InboxForm(request.GET).query()}#comments")


@require_POST
@page
@personal
def presence(request: HttpRequest, actor: Actor, review_id: UUID) -> HttpResponse:
    if not actor.is_auditor:
        set_present(actor=actor, review_id=review_id, present="leaving" not in request.POST)
    return HttpResponse(status=204)


@require_POST
@page
@idempotent
def resolve(request: HttpRequest, actor: Actor, effect_id: UUID) -> HttpResponse:
    """Settle an unknown outcome."""
    effect = get_effect(actor, effect_id)
    review, form = effect.review, ResolutionForm(request.POST, effect=effect)
    confirming, prompt = Confirming(request), None
    if form.is_valid():
        given = form.cleaned_data
        try:
            resolving.resolve(
                actor=actor,
                effect_id=effect_id,
                outcome=Resolution(given["outcome"]),
                # A released node takes no result, and so its form has no such box.
                result=given["message"] if given.get("no_result") is False else None,
                message=given["message"],
                confirmation=confirming.given(),
            )
            return redirect(review)
        except Unconfirmed as need:
            prompt = confirming.prompt(need, review)
    draft = DecisionDraft.of(review, {})
    return _show(request, actor, draft, status=422, resolution=form, prompt=prompt)


def _show(
    request: HttpRequest, actor: Actor, draft: DecisionDraft, *, status: int = 200, **notes: object
) -> HttpResponse:
    """`notes` say why the page is shown again, and may replace its blank forms."""
    review, listed = draft.review, list_context(request, actor)
    here = review.get_absolute_url() + listed["list_query"]
    is_edit = draft.kind == DecisionType.EDIT
    rows = facts(review.current.content, review.editing_schema) if is_edit else []
    kept = {name: request.GET.get(name) for name in ("cursor", "after")}
    live_query = listed["filters"].query(**kept, **row_pages.positions(request.GET))
    about = review_context(actor, review)
    context = {
        **listed,
        **_draft_context(actor, draft),
        **about,
        "review": review,
        "here": here,
        "live_url": review.get_absolute_url() + live_query,
        "stops_run": "stop_run" in request.GET or "stop_run" in request.POST,
        "ticked": request.POST.getlist("varies"),
        "as_written": request.POST.get("as_written"),
        "rows_path": review.get_absolute_url(),
        "here_with": here + ("&" if listed["list_query"] else "?"),
        "fixed_facts": [row for row in rows if row.read_only],
        "resolution": ResolutionForm(
            effect=about["effect"], may_retry=not about.get("cannot_retry")
        ),
        "comment": CommentForm(),
        "next_up": not review.is_pending and next_after(actor, listed["filters"].selection, review),
        **notes,
    }
    return render(request, "approvals/review/page.html", context, status=status)


def _draft_context(actor: Actor, draft: DecisionDraft) -> dict[str, Any]:
    review, rows = draft.review, []
    if draft.kind == DecisionType.EDIT and draft.is_readable and isinstance(draft.content, dict):
        rows = changes(review.current.content, draft.content, review.schema)
    return {
        "draft": draft,
        "changes": rows,
        "edit_doubts": doubts_after_edit(review, draft.content) if rows else [],
        "prospect": prospect_of(actor, draft),
    }

"""One review: looking at it, deciding it, and seeing what came of it."""

from typing import Any
from uuid import UUID

from django import forms
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import NoReverseMatch, reverse
from django.utils import timezone
from django.utils.translation import gettext as _
from django.views.decorators.http import require_http_methods, require_POST, require_safe

from approvals.accounts import factors
from approvals.accounts.actors import Actor
from approvals.domain.errors import Conflict, Invalid, NotFound, Unconfirmed
from approvals.domain.states import DecisionType, Factor, Resolution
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
from approvals.web.confirmations import RETURN_KEY, Confirming, forget_way_back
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
    if request.method != "POST":
        forget_way_back(request, review)
        return show_review(request, actor, draft)
    confirming = Confirming(request)
    try:
        # First, so that nobody is asked to correct a form that can no longer be sent.
        is_valid, revision = draft.form.is_valid(), _revision(request)
        decisions.require_open(actor, review, revision)
        if "turn" in request.POST:
            return show_review(request, actor, draft, status=422)
        if (
            is_valid
            and draft.effective_kind == DecisionType.EDIT
            and request.POST.get("shown") != draft.digest
        ):
            judge_edit(review, draft.content)
            return show_review(request, actor, draft, status=422, unconfirmed=True)
        is_doubted = is_valid and (draft.may_mean_no or draft.word_for_an_edit)
        if is_doubted and request.POST.get("as_written") != draft.digest:
            return show_review(request, actor, draft, status=422, is_doubted=True)
        if is_valid:
            decisions.decide(
                actor=actor,
                review=review,
                revision=revision,
                kind=draft.effective_kind,
                content=draft.content,
                message=draft.form.cleaned_data.get("message", ""),
                stop_run="stop_run" in request.POST,
                varies=request.POST.getlist("varies") or None,
                confirmation=confirming.given(),
                seconds_open=_seconds_open(request),
            )
            return redirect(_afterwards(request, actor, review))
    except Unconfirmed as need:
        return show_review(
            request, actor, draft, status=422, prompt=confirming.prompt(need, review)
        )
    except Invalid as invalid:
        draft.form.show_problems(invalid)
    except Conflict as conflict:
        draft = _draft(request, actor, get_review(actor, review_id)).carried_over(
            _revision(request)
        )
        return show_review(request, actor, draft, status=409, conflict=str(conflict))
    return show_review(request, actor, draft, status=422)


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
        return show_review(request, actor, DecisionDraft.of(review, {}), status=422, comment=form)
    comments.comment(
        actor=actor, review_id=review.id, text=form.cleaned_data["comment"].replace("\r\n", "\n")
    )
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
    if not form.is_valid():
        draft = DecisionDraft.of(review, {})
        return show_review(request, actor, draft, status=422, resolution=form)
    message = form.cleaned_data["message"]
    outcome = Resolution(form.cleaned_data["outcome"])
    confirming = Confirming(request)
    try:
        resolving.resolve(
            actor=actor,
            effect_id=effect_id,
            outcome=outcome,
            result=message if form.gives_result else None,
            message=message,
            confirmation=confirming.given(),
        )
    except Unconfirmed as need:
        draft, prompt = DecisionDraft.of(review, {}), confirming.prompt(need, review)
        return show_review(request, actor, draft, status=422, resolution=form, prompt=prompt)
    return redirect(review)


@require_safe
@page
def set_up_factor(request: HttpRequest, actor: Actor, review_id: UUID) -> HttpResponse:
    """Lead someone to set up a second factor, and remember the way back."""
    back, factor = get_review(actor, review_id).get_absolute_url(), request.GET.get("factor", "")
    if factor not in list(Factor) or factors.held_by(actor.user, factor):
        return redirect(back)
    try:
        url = reverse("mfa_add_webauthn" if factor == Factor.PASSKEY else "mfa_index")
    except NoReverseMatch:
        raise NotFound(
            _("A rule asks for a second factor, which this server cannot check.")
        ) from None
    request.session[RETURN_KEY] = {"url": back, "factor": factor}
    return redirect(url)


def show_review(
    request: HttpRequest,
    actor: Actor,
    draft: DecisionDraft,
    *,
    status: int = 200,
    resolution: forms.Form | None = None,
    comment: forms.Form | None = None,
    **notes: object,
) -> HttpResponse:
    review, listed = draft.review, list_context(request, actor)
    here = review.get_absolute_url() + listed["list_query"]
    is_edit = draft.kind == DecisionType.EDIT
    rows = facts(review.current.content, review.editing_schema) if is_edit else []
    kept = {name: request.GET.get(name) for name in ("cursor", "after")}
    about = review_context(actor, review)
    context = {
        **listed,
        **_draft_context(actor, draft),
        **about,
        **notes,
        "review": review,
        "here": here,
        "live_url": review.get_absolute_url()
        + listed["filters"].query(**kept, **row_pages.positions(request.GET)),
        "stops_run": "stop_run" in request.GET or "stop_run" in request.POST,
        "ticked": request.POST.getlist("varies"),
        "as_written": request.POST.get("as_written"),
        "rows_path": review.get_absolute_url(),
        "here_with": here + ("&" if listed["list_query"] else "?"),
        "fixed_facts": [row for row in rows if row.read_only],
        "resolution": resolution
        or ResolutionForm(effect=about["effect"], may_retry=not about.get("cannot_retry")),
        "comment": comment or CommentForm(),
        "next_up": not review.is_pending and next_after(actor, listed["filters"].selection, review),
    }
    return render(request, "approvals/review/page.html", context, status=status)


def _draft(request: HttpRequest, actor: Actor, review: Review) -> DecisionDraft:
    data = request.POST if request.method == "POST" else None
    asked = request.GET if data is None else data
    reasons = own_reasons(actor, review) if asked.get("type") == DecisionType.REJECT else []
    draft = DecisionDraft.of(review, asked, data, own_reasons=reasons)
    draft.form.is_valid()  # Until then, its content is the suggestion and not what was typed.
    return draft


def _afterwards(request: HttpRequest, actor: Actor, review: Review) -> str:
    """A click leads to the outcome, and a key to the next request."""
    filters, cursor = InboxForm(request.GET), request.GET.get("cursor")
    if request.POST.get("then") != "next":
        return review.get_absolute_url() + filters.query(cursor=cursor)
    following = next_after(actor, filters.selection, review)
    path = following.get_absolute_url() if following else reverse("approvals:inbox")
    return path + filters.query(after=review.id)


def _seconds_open(request: HttpRequest) -> float | None:
    opened = request.POST.get("opened", "")
    is_a_time = opened.isdecimal() and len(opened) < 12
    return timezone.now().timestamp() - int(opened) if is_a_time else None


def _revision(request: HttpRequest) -> int:
    text = request.POST.get("revision", "")
    return int(text) if text.isdecimal() and len(text) < 10 else 0


def _draft_context(actor: Actor, draft: DecisionDraft) -> dict[str, Any]:
    review = draft.review
    edited = (
        draft.kind == DecisionType.EDIT and draft.is_readable and isinstance(draft.content, dict)
    )
    rows = changes(review.current.content, draft.content, review.schema) if edited else []
    return {
        "draft": draft,
        "changes": rows,
        "edit_doubts": doubts_after_edit(review, draft.content) if rows else [],
        "prospect": prospect_of(actor, draft),
    }

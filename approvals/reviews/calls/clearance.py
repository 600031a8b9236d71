"""May this start now? Asked before a hosted step, an answer, a claim and a retry alike."""

from collections.abc import Sequence
from datetime import datetime

from django.utils import timezone

from approvals import audit
from approvals.accounts.actors import WORKER
from approvals.domain.message_codes import MessageCode
from approvals.domain.states import Channel, DecisionType, EffectStatus, Resolution, ReviewStatus
from approvals.models import Effect, Review
from approvals.notifications import events
from approvals.policy import durations
from approvals.policy.rule import Rule
from approvals.policy.verdicts import Requirement, Verdict, tightened
from approvals.reviews.decisions import automatic, callers, edits, turns
from approvals.reviews.decisions.progress import progress_of
from approvals.reviews.effects import services as effects
from approvals.reviews.effects.queries import effect_of
from approvals.reviews.opening import add_revision
from approvals.reviews.rules import verdicts
from approvals.reviews.rules.queries import versioned_rules
from sayso_client.shared.values import digest


class Tampered(Exception):
    def __str__(self) -> str:
        return MessageCode.TAMPERED.value


def clear_to_start(
    review: Review, effect: Effect | None, rules: Sequence[Rule] | None = None
) -> None:
    """Leave an approval or an answer as it is only if it may be acted on now.

    Otherwise stop it, or ask again. A step that paused part-way is checked like a new one.
    """
    if review.was_just_allowed:
        return
    _require_intact(review)
    verdict = edits.verdict_as_answered(review, rules)
    if effect and effect.status == EffectStatus.UNKNOWN:
        # It would repeat itself under the same key, which a rule may since have come to forbid.
        if verdict.outcome == "deny":
            effects.leave_to_a_person(effect)
    elif verdict.outcome == "deny":
        forbid(review, verdict, effect)
    elif effect and effect.resolution == Resolution.RETRY:
        if _is_stale(review, verdict, effect.resolved_at):
            effects.mark_unknown(effect, MessageCode.STALE)
    else:
        _ask_again_unless_valid(review, verdict)


def forbid(review: Review, verdict: Verdict, effect: Effect | None) -> None:
    if effect and effect.status == EffectStatus.SUSPENDED:
        effects.stop_part_way(effect)
    elif not review.is_question:
        review.update(not_run=MessageCode.FORBIDDEN_SINCE.name)
    verdicts.audit_verdict(review, verdict, WORKER)
    automatic.deny(review, verdict.rules[0])


def _require_intact(review: Review) -> None:
    approved, last = review.current, review.last_decision
    if digest(approved.content) != approved.digest or not last or last.revision_id != approved.pk:
        raise Tampered


def _ask_again_unless_valid(review: Review, verdict: Verdict) -> None:
    asking = verdict.rules if verdict.outcome == "review" else []
    seen = {rule.name for rule in review.required}
    if review.automatic:
        if asking:
            _ask_afresh(review, verdict, asking, None)
    elif any(rule.then == "deny" and rule.name not in seen for rule in asking):
        # A new `deny` that cannot be checked might have stopped it, so a person must see that.
        _ask_afresh(review, verdict, tightened(review.required, asking), MessageCode.REOPENED)
    elif _is_stale(review, verdict, review.closed_at):
        _ask_afresh(review, verdict, tightened(review.required, asking), MessageCode.STALE)
    elif _was_late(review) or (not _is_by_caller(review) and progress_of(review).needed):
        _reopen(review, MessageCode.REOPENED)
        turns.update(review)
    else:
        _ask_for_more_if_tightened(review, verdict, asking)


def _ask_for_more_if_tightened(review: Review, verdict: Verdict, asking: list[Requirement]) -> None:
    """Only a changed rule counts. A total that has grown since was judged when this was asked."""
    if all(each in review.required or each.is_default for each in asking):
        return
    rules, versions = versioned_rules()
    changed = {r.name for r, v in zip(rules, versions, strict=True) if v > review.rules_version}
    if not (stricter := [each for each in asking if each.name in changed]):
        return
    required = tightened(review.required, stricter)
    is_by_token = any(vote.channel != Channel.WEB for vote in review.votes)
    if _is_by_caller(review):
        if not all(map(callers.lets_callers_answer, required)):
            _ask_afresh(review, verdict, required, MessageCode.TIGHTENED)
    elif is_by_token and any(each.browser_only for each in required):
        _ask_afresh(review, verdict, required, MessageCode.TIGHTENED)
    elif progress_of(review, required).needed:
        review.reopened_at = timezone.now()  # Its approvals stand, and its deadlines begin again.
        _reopen(review, MessageCode.TIGHTENED)
        verdicts.audit_verdict(review, verdict, WORKER)
        turns.start_again(review)
        verdicts.require(review, required)


def ask_again(review: Review, why: MessageCode) -> None:
    _ask_afresh(review, Verdict("review", review.required), review.required, why)


def _ask_afresh(
    review: Review, verdict: Verdict, required: list[Requirement], why: MessageCode | None
) -> None:
    if not review.automatic:
        _void_votes(review)
    review.reopened_at = timezone.now()
    _reopen(review, why)
    verdicts.audit_verdict(review, verdict, WORKER)
    turns.start_again(review)
    verdicts.require(review, required or [verdicts.fallback_for(review)])


def _is_stale(review: Review, verdict: Verdict, since: datetime | None) -> bool:
    rules = [*review.required, *verdict.rules]
    limit = durations.shortest(rule.valid_for for rule in rules)
    return bool(limit and since and timezone.now() - since > durations.parse(limit))


def _is_by_caller(review: Review) -> bool:
    return bool(review.is_question and review.last_decision and review.last_decision.rule)


def _was_late(review: Review) -> bool:
    last = review.last_decision
    return bool(review.expires_at and last and last.created_at > review.expires_at)


def _void_votes(review: Review) -> None:
    """A vote is for one revision, so the same arguments become the next."""
    content = review.current.unmasked
    review.revision += 1
    add_revision(review, content, review.current.evidence)


def _reopen(review: Review, why: MessageCode | None) -> None:
    review.status, review.closed_at, review.automatic = ReviewStatus.PENDING, None, False
    review.notices = [why.coded()] if why else []
    has_begun = review.run_id and (review.pause.delivered or review.pause.used_by)
    if has_begun or (review.run_id and effect_of(review.id)):
        # The graph has already gone on from it, so an edit could no longer reach it.
        review.allowed = [DecisionType.APPROVE, DecisionType.REJECT]
    review.save(
        update_fields=["status", "closed_at", "reopened_at", "automatic", "notices", "allowed"]
    )
    audit.about(review, "review.reopened", WORKER, message=why or "")
    events.review_opened(review)

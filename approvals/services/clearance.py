"""May this start now? Asked before a hosted step, a claim and a retry alike."""

from datetime import datetime
from uuid import UUID

from django.db.models import QuerySet
from django.utils import timezone

from approvals import audit
from approvals.db.prepared import prepared
from approvals.domain.remarks import Remark
from approvals.domain.rules import durations
from approvals.domain.rules.verdicts import Requirement, Verdict, tightened
from approvals.domain.states import DecisionType, EffectStatus, Resolution, ReviewKind, ReviewStatus
from approvals.domain.values import digest
from approvals.models import Effect, Pause, Review, Run
from approvals.notifications import events
from approvals.queries.actors import WORKER
from approvals.queries.progress import still_needed
from approvals.queries.reviews import in_run, pending_in
from approvals.services import closing, effects, turns, verdicts
from approvals.services.reviews import add_revision


class Tampered(Exception):
    def __str__(self) -> str:
        return Remark.TAMPERED.value


def clear_to_start(review: Review, effect: Effect | None) -> None:
    """Leave an approved review as it is only if it may start. Otherwise stop it, or ask again."""
    if review.was_just_allowed or (effect and effect.status == EffectStatus.SUSPENDED):
        return
    _require_intact(review)
    verdict = verdicts.verdict_on(review)
    if effect and effect.status == EffectStatus.UNKNOWN:
        # It would repeat itself under the same key, which a rule may since have come to forbid.
        if verdict.outcome == "deny":
            effects.leave_to_a_person(effect)
    elif verdict.outcome == "deny":
        _stop(review, verdict)
    elif effect and effect.resolution == Resolution.RETRY:
        if _is_stale(review, verdict, effect.resolved_at):
            effects.mark_unknown(effect, Remark.STALE)
    else:
        _ask_again_unless_valid(review, verdict)


def clear_answers(run: Run) -> None:
    """A graph may act on an answer by itself, so check each before it is handed over."""
    approved = _undelivered(run.id)
    for review in approved:
        review.run, review.agent = run, run.agent
        if run.is_unfinished:
            clear_to_start(review, None)
    if approved:
        incomplete = {review.pause.key for review in pending_in(run.id)}
        handed = [review.pk for review in approved if review.pause.key not in incomplete]
        Pause.objects.filter(pk__in=handed).update(delivered=True)


def _require_intact(review: Review) -> None:
    approved, last = review.current, review.last_decision
    if digest(approved.content) != approved.digest or not last or last.revision_id != approved.pk:
        raise Tampered


def _stop(review: Review, verdict: Verdict) -> None:
    review.not_run = Remark.FORBIDDEN_SINCE.name
    review.save(update_fields=["not_run"])
    verdicts.audit_verdict(review, verdict, WORKER)
    closing.deny(review, verdict.rules[0])


def _ask_again_unless_valid(review: Review, verdict: Verdict) -> None:
    asking = verdict.rules if verdict.outcome == "review" else []
    seen = {rule.name for rule in review.required}
    if review.automatic:
        if asking:
            _ask_afresh(review, verdict, asking, None)
    elif any(rule.then == "deny" and rule.name not in seen for rule in asking):
        # A new `deny` that cannot be checked might have stopped it, so a person must see that.
        _ask_afresh(review, verdict, tightened(review.required, asking), Remark.REOPENED)
    elif _is_stale(review, verdict, review.closed_at):
        _ask_afresh(review, verdict, tightened(review.required, asking), Remark.STALE)
    elif _was_late(review) or still_needed(review):
        _reopen(review, Remark.REOPENED)
        turns.update(review)


def _ask_afresh(
    review: Review, verdict: Verdict, required: list[Requirement], why: Remark | None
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


def _was_late(review: Review) -> bool:
    last = review.last_decision
    return bool(review.expires_at and last and last.created_at > review.expires_at)


def _void_votes(review: Review) -> None:
    """A vote is for one revision, so the same arguments become the next."""
    content = review.current.unmasked
    review.revision += 1
    add_revision(review, content, review.current.evidence)


def _reopen(review: Review, why: Remark | None) -> None:
    review.status, review.closed_at, review.automatic = ReviewStatus.PENDING, None, False
    review.notices = [why.coded()] if why else []
    if review.run_id and (review.pause.delivered or review.pause.used_by):
        # The graph has already taken its answer, so an edit could no longer reach it.
        review.allowed = [DecisionType.APPROVE, DecisionType.REJECT]
    review.save(
        update_fields=["status", "closed_at", "reopened_at", "automatic", "notices", "allowed"]
    )
    audit.about(review, "review.reopened", WORKER, message=why or "")
    events.review_opened(review)


@prepared
def _undelivered(run_id: UUID) -> QuerySet[Review]:
    asked = in_run(run_id).filter(kind=ReviewKind.ACTION, pause__dialect__gt="")
    return asked.filter(
        pause__delivered=False, pause__superseded=False, status=ReviewStatus.APPROVED
    )

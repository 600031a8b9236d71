"""An outside agent carrying out what was approved: it claims the action once, and reports."""

from datetime import datetime, timedelta
from uuid import UUID

from django.db.models import QuerySet
from django.utils import timezone

from approvals.domain.errors import Conflict, Forbidden, Invalid, Paused
from approvals.domain.remarks import Remark
from approvals.domain.states import EffectStatus, Resolution, ReviewStatus
from approvals.domain.values import Json, digest
from approvals.models import Effect, Review
from approvals.models.prepared import prepared
from approvals.queries.actors import WORKER, Actor
from approvals.queries.effects import effect_of, get_effect
from approvals.services import audit, effects, lifecycle, verdicts
from approvals.services.admission import Tampered, check_again, was_overtaken
from approvals.services.reviews import obey
from approvals.services.transactions import writing


@writing()
def reconsider(*, actor: Actor, review_id: UUID) -> None:
    """Ask again if the approval no longer holds. It commits apart, as the claim is then refused."""
    review = _lock_own(actor, review_id)
    if review.status != ReviewStatus.APPROVED or effect_of(review.id):
        return
    if was_overtaken(review):
        review.status, review.closed_at, review.automatic = ReviewStatus.PENDING, None, False
        review.save(update_fields=["status", "closed_at", "automatic"])
        audit.about(review, "review.reopened", WORKER)
        obey(review, verdicts.verdict_on(review))
    else:
        try:
            check_again(review)
        except Tampered as error:
            raise Conflict(str(error)) from None


@writing()
def claim(*, actor: Actor, review_id: UUID, report_within: timedelta) -> Effect:
    review = _lock_own(actor, review_id)
    if review.status != ReviewStatus.APPROVED:
        raise Conflict(f"Only an approved action can be claimed. This one is {review.status}.")
    effect = Effect.objects.filter(review=review).first()
    if effect and effect.resolution != Resolution.RETRY:
        raise Conflict(f"This action has already been claimed. Its status is {effect.status}.")
    if review.agent.paused:
        raise Paused("An admin has paused this agent, so it may start nothing.", retry_after=5)
    effect = effects.start(review, effect, actor, repeatable=False)
    effect.report_by = timezone.now() + report_within
    effect.save(update_fields=["report_by"])
    return effect


@writing()
def report(
    *,
    actor: Actor,
    effect_id: UUID,
    start: int | None,
    status: EffectStatus,
    result: Json,
    error: str,
) -> None:
    """Record the outcome. Saying the same again is harmless, and a late report beats "unknown"."""
    effect = get_effect(actor, effect_id)
    _lock_own(actor, effect.review_id)
    if start is None and effect.starts > 1:
        raise Invalid.field("start", "This was claimed more than once. Give your claim's start.")
    is_open = effect.status in (EffectStatus.STARTED, EffectStatus.UNKNOWN) or effect.resolution
    if is_open or start not in (None, effect.starts):
        effect.starts = effect.starts if start is None else start
        effects.record_end(claim=effect, status=status, result=result, error=error, actor=actor)
    elif (effect.status, digest(effect.result)) != (status, digest(result)):
        raise Conflict(f"Another outcome has already been reported: {effect.status}.")


def doubt_the_silent() -> None:
    if _silent(timezone.now()):
        with writing():
            for effect in _silent(timezone.now()):
                effects.doubt(effect, Remark.UNREPORTED)


def _lock_own(actor: Actor, review_id: UUID) -> Review:
    review = lifecycle.lock_visible(actor, review_id)
    if review.run_id or actor.agent is None or review.agent_id != actor.agent.pk:
        raise Forbidden("Only the agent that posted an action can carry it out.")
    return review


@prepared
def _silent(now: datetime) -> QuerySet[Effect]:
    return Effect.objects.filter(status=EffectStatus.STARTED, report_by__lte=now)[:100]

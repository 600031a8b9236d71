"""An outside agent carrying out what was approved: it claims the action once, and reports."""

from datetime import datetime, timedelta
from uuid import UUID

from django.db.models import QuerySet
from django.utils import timezone

from approvals.accounts.actors import Actor
from approvals.db.prepared import prepared
from approvals.db.transactions import write_transaction
from approvals.domain.errors import Conflict, Forbidden, Invalid, Paused
from approvals.domain.message_codes import MessageCode
from approvals.domain.states import WITHOUT_OUTCOME, EffectStatus, Resolution, ReviewStatus
from approvals.models import Effect, Review
from approvals.reviews.agents.queries import is_paused
from approvals.reviews.calls.clearance import Tampered, clear_to_start
from approvals.reviews.effects import services as effects
from approvals.reviews.effects.queries import effect_of, get_effect
from approvals.reviews.runs import lifecycle
from sayso_client.shared.values import Json, digest

TIME_TO_REPORT = timedelta(minutes=15)


@write_transaction()
def reconsider(*, actor: Actor, review_id: UUID) -> None:
    """Ask again if the approval no longer holds. It commits apart, as the claim is then refused."""
    review = _lock_own(actor, review_id)
    effect = effect_of(review.id)
    if review.status == ReviewStatus.APPROVED and (
        not effect or effect.resolution == Resolution.RETRY
    ):
        try:
            clear_to_start(review, effect)
        except Tampered as error:
            raise Conflict(str(error)) from None


@write_transaction()
def claim(*, actor: Actor, review_id: UUID, report_within: timedelta) -> Effect:
    reconsider(actor=actor, review_id=review_id)  # A rule may have come between the two.
    review = _lock_own(actor, review_id)
    if review.status != ReviewStatus.APPROVED:
        raise Conflict(f"Only an approved action can be claimed. This one is {review.status}.")
    if review.not_run:
        raise Conflict(f"This approval no longer counts. {review.why_not_run}")
    effect = effect_of(review.id)
    if effect and effect.resolution != Resolution.RETRY:
        raise Conflict(f"This action has already been claimed. Its status is {effect.status}.")
    if is_paused(review.agent):
        raise Paused("An admin has paused this agent, so it may start nothing.", retry_after=5)
    effect = effects.start(review, effect, review.current.unmasked, actor, repeatable=False)
    effect.report_by = timezone.now() + report_within
    effect.save(update_fields=["report_by"])
    return effect


@write_transaction()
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
    effect = effect_of(_lock_own(actor, get_effect(actor, effect_id).review_id).id)
    assert effect is not None
    if start is None and effect.starts > 1:
        raise Invalid.field("start", "This was claimed more than once. Give your claim's start.")
    is_open = effect.status in WITHOUT_OUTCOME or effect.resolution
    if is_open or start not in (None, effect.starts):
        effect.starts = effect.starts if start is None else start
        effects.record_end(claim=effect, status=status, result=result, error=error, actor=actor)
    elif (effect.status, digest(effect.result)) != (status, digest(effects.shown(effect, result))):
        raise Conflict(f"Another outcome has already been reported: {effect.status}.")


@write_transaction()
def extend(*, actor: Actor, review_id: UUID, report_within: timedelta) -> None:
    """Say that what was claimed is still running."""
    running = Effect.objects.filter(review=_lock_own(actor, review_id), status=EffectStatus.STARTED)
    running.update(report_by=timezone.now() + report_within)


def unreported() -> list[Effect]:
    return _silent(timezone.now())


@write_transaction()
def mark_unreported(seen: Effect) -> None:
    effect = effects.lock(seen)
    if (effect.status, effect.starts) == (EffectStatus.STARTED, seen.starts):
        effects.mark_unknown(effect, MessageCode.UNREPORTED)


def _lock_own(actor: Actor, review_id: UUID) -> Review:
    review = lifecycle.lock_visible(actor, review_id)
    if review.run_id or actor.agent is None or review.agent_id != actor.agent.pk:
        raise Forbidden("Only the agent that posted an action can carry it out.")
    return review


@prepared
def _silent(now: datetime) -> QuerySet[Effect]:
    return Effect.objects.filter(status=EffectStatus.STARTED, report_by__lte=now)[:100]

"""The life of an effect: claimed before its step runs, recorded after, resolved if unclear."""

from dataclasses import dataclass
from datetime import timedelta
from uuid import UUID

from django.db import transaction
from django.utils import timezone

from approvals.domain.dialects import Request
from approvals.domain.errors import Conflict, Forbidden
from approvals.domain.states import EffectStatus, Resolution, ReviewStatus, RunStatus
from approvals.domain.values import Json
from approvals.models import Effect, Review, Run
from approvals.queries.actors import WORKER, Actor
from approvals.queries.effects import get_effect, may_resolve
from approvals.services import audit, lifecycle
from approvals.services.decisions import check_message
from approvals.services.reviews import Place, open_review, review_at

REPEAT_AFTER = timedelta(seconds=1)
"""The pause, per unclear end so far, before a repeatable step runs again: enough for a blip."""


@dataclass(frozen=True)
class Admission:
    """Where one call of a step stands."""

    args: Json
    effect: Effect | None = None
    claimed: bool = False
    refusal: str | None = None


@transaction.atomic
def admit(
    *, run_id: UUID, attempt: UUID, place: Place, request: Request, repeatable: bool, at_gate: bool
) -> Admission:
    """Find or open the call's review and, if it is approved and safe to run, claim the effect."""
    run = lifecycle.lock_for_attempt(run_id, attempt)
    review = review_at(run, place.key) or open_review(
        run, place, request, at_gate=at_gate, notice=_repeat_notice(run, place, request)
    )
    if review.status != ReviewStatus.APPROVED:
        return Admission(request.content, refusal=review.refusal)
    return _claim(run, review, repeatable)


def _claim(run: Run, review: Review, repeatable: bool) -> Admission:
    approved = review.current
    effect = Effect.objects.filter(review=review).first()
    if effect is None:
        effect = Effect(run=run, review=review, name=review.name, repeatable=repeatable)
        effect.args, effect.digest = approved.content, approved.digest
    else:
        if effect.status == EffectStatus.STARTED:
            _doubt(run, effect, "The step was entered again before it had reported back.")
        if effect.is_abandoned:
            why = f"Its outcome was unknown, and it was abandoned. {effect.resolution_message}"
            return Admission(effect.args, effect, refusal=why.strip())
        if not effect.may_start:
            return Admission(effect.args, effect)
    effect.starts += 1
    _change(effect, EffectStatus.STARTED, idempotency_key=effect.idempotency_key)
    return Admission(effect.args, effect, claimed=True)


@transaction.atomic
def record_end(
    *,
    claim: Effect,
    status: EffectStatus,
    result: Json = None,
    typed_result: bytes | None = None,
    error: str = "",
) -> None:
    """Record how a claimed step ended.

    An attempt that was given up on may still report, because a fact beats "unknown". It may
    not overrule a person, or a later start.
    """
    run = lifecycle.lock_run(claim.run_id)
    effect = run.effects.get(pk=claim.pk)
    late = effect.status == EffectStatus.UNKNOWN
    if effect.starts != claim.starts or not (late or effect.status == EffectStatus.STARTED):
        _audit("effect.reported_late", effect, WORKER, status=status, result=result, error=error)
    elif status != EffectStatus.UNKNOWN:
        effect.result, effect.typed_result = result, typed_result
        _change(effect, status, error=error, result=result)
        if late:
            lifecycle.wake(run)
    elif not late:
        _doubt(run, effect, error)


def doubt_started(run: Run, why: str) -> None:
    """Mark as unknown every effect that an attempt left behind. The run must be locked."""
    for effect in run.effects.filter(status=EffectStatus.STARTED):
        _doubt(run, effect, why)


@transaction.atomic
def resolve(
    *, actor: Actor, effect_id: UUID, outcome: Resolution, result: Json = None, message: str = ""
) -> None:
    """Take a person's word for what became of an unknown effect."""
    seen = get_effect(actor, effect_id)
    if not may_resolve(actor, seen):
        raise Forbidden("Only an admin, or someone who could approve this step, can resolve it.")
    run = lifecycle.lock_run(seen.run_id)
    effect = run.effects.get(pk=effect_id)
    if effect.status != EffectStatus.UNKNOWN:
        by = f", as resolved by {effect.resolved_by}" if effect.resolved_by else ""
        raise Conflict(f"This outcome is no longer unknown: its status is {effect.status}{by}.")
    check_message(message)
    happened = outcome == Resolution.HAPPENED
    effect.status = EffectStatus.SUCCEEDED if happened else EffectStatus.FAILED
    effect.result = result if happened else None
    effect.resolution, effect.resolution_message, effect.resolved_by = outcome, message, actor.user
    effect.save()
    _audit("effect.resolved", effect, actor, outcome=outcome, result=effect.result, message=message)
    if effect.is_abandoned and effect.review.ends_run and run.is_unfinished:
        lifecycle.end(run, RunStatus.REJECTED, actor)
    else:
        lifecycle.wake(run)


def _doubt(run: Run, effect: Effect, why: str) -> None:
    effect.doubts += 1
    _change(effect, EffectStatus.UNKNOWN, error=why)
    if effect.repeats_itself:
        lifecycle.wake(run, after=REPEAT_AFTER * effect.doubts)


def _change(effect: Effect, status: EffectStatus, *, error: str = "", **details: object) -> None:
    effect.status, effect.error = status, error
    effect.ended_at = None if status == EffectStatus.STARTED else timezone.now()
    effect.resolution, effect.resolution_message, effect.resolved_by = "", "", None
    effect.save()
    _audit(f"effect.{status}", effect, WORKER, **details, **({"error": error} if error else {}))


def _audit(action: str, effect: Effect, actor: Actor, **details: object) -> None:
    audit.record(
        action,
        actor,
        run_id=effect.run_id,
        review_id=effect.review_id,
        digest=effect.digest,
        **details,
    )


def _repeat_notice(run: Run, place: Place, request: Request) -> str:
    """Warn when a node that runs again from its top has come up with other arguments."""
    earlier = run.reviews.filter(task=place.task, name=request.name, status=ReviewStatus.APPROVED)
    if done := earlier.filter(effect__isnull=False).order_by("created_at").last():
        return f"This step of the agent has already started this action once: {done.title}."
    if approved := earlier.order_by("created_at").last():
        return f"This differs from what was approved earlier, which has not run: {approved.title}."
    return ""

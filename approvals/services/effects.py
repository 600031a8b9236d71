"""The life of an effect: claimed before its step runs, recorded after, resolved if unclear."""

from datetime import timedelta
from uuid import UUID, uuid5

from django.utils import timezone

from approvals.domain.errors import Conflict, Forbidden
from approvals.domain.language import gettext as _
from approvals.domain.remarks import Remark
from approvals.domain.rules.rule import REVIEWERS
from approvals.domain.states import (
    EffectStatus,
    Notice,
    Resolution,
    ReviewKind,
    ReviewStatus,
    RunStatus,
)
from approvals.domain.values import Json
from approvals.models import Effect, Review, Run
from approvals.queries.actors import WORKER, Actor
from approvals.queries.effects import effect_of, get_effect, may_resolve
from approvals.queries.rules import rules_covering
from approvals.services import audit, lifecycle, notices
from approvals.services.decisions import check_message
from approvals.services.groups import group_named
from approvals.services.transactions import writing

REPEAT_AFTER = timedelta(seconds=1)
"""The pause, per unclear end so far, before a repeatable step runs again: enough for a blip."""


def claim(run: Run, review: Review, *, repeatable: bool) -> tuple[Effect | None, bool]:
    """Start an approved review's effect if that is safe, and say whether it was. Lock the run."""
    if effect := next(iter(effect_of(review.id)), None):
        effect.run = run
    if effect and effect.status == EffectStatus.STARTED:
        doubt(effect, Remark.ENTERED_AGAIN)
    if effect and not effect.may_start:
        return effect, False
    if run.agent.paused:
        run.awaits_unpause = True
        run.save(update_fields=["awaits_unpause"])
        return effect, False
    return start(review, effect, WORKER, repeatable=repeatable), True


def start(review: Review, effect: Effect | None, actor: Actor, *, repeatable: bool) -> Effect:
    if effect is None:
        effect = Effect(run=review.run, review=review, name=review.name, repeatable=repeatable)
        effect.args, effect.digest = review.current.content, review.current.digest
        # Made from the review, so that it comes out the same again after restoring a backup.
        effect.idempotency_key = uuid5(review.id, effect.digest)
    effect.starts += 1
    _change(effect, EffectStatus.STARTED, actor, idempotency_key=effect.idempotency_key)
    return effect


@writing()
def record_end(
    *,
    claim: Effect,
    status: EffectStatus,
    result: Json = None,
    typed_result: bytes | None = None,
    error: str = "",
    actor: Actor = WORKER,
) -> None:
    """Record how a claimed step ended.

    An attempt that was given up on may still report, because a fact beats "unknown". It may
    not overrule a later start, or a person, except to save them from a retry that is not needed.
    """
    effect = _lock(claim)
    spares_a_retry = (effect.resolution, status) == (Resolution.RETRY, EffectStatus.SUCCEEDED)
    late = effect.status == EffectStatus.UNKNOWN or spares_a_retry
    if effect.starts != claim.starts or not (late or effect.status == EffectStatus.STARTED):
        _audit("effect.reported_late", effect, actor, status=status, result=result, error=error)
    elif status != EffectStatus.UNKNOWN:
        effect.result, effect.typed_result = result, typed_result
        _change(effect, status, actor, error=error, result=result)
        if late:
            _wake(effect)
    elif not late:
        doubt(effect, error)


def doubt_started(run: Run, why: str) -> None:
    """Mark as unknown every effect that an attempt left behind. The run must be locked."""
    for effect in lifecycle.effects_in(run.id, EffectStatus.STARTED):
        effect.run = run
        doubt(effect, why)


@writing()
def resolve(
    *, actor: Actor, effect_id: UUID, outcome: Resolution, result: Json = None, message: str = ""
) -> None:
    """Take a person's word for what became of an unknown effect."""
    seen = get_effect(actor, effect_id)
    if not may_resolve(actor, seen):
        raise Forbidden(_("Only an admin, or someone who could approve this step, can resolve it."))
    effect = _lock(seen)
    if effect.status != EffectStatus.UNKNOWN:
        words = (
            _("This outcome is no longer unknown: its status is {status}, as resolved by {name}.")
            if effect.resolved_by
            else _("This outcome is no longer unknown: its status is {status}.")
        )
        raise Conflict(words.format(status=_(effect.status), name=effect.resolved_by))
    check_message(message)
    happened = outcome == Resolution.HAPPENED
    effect.status = EffectStatus.SUCCEEDED if happened else EffectStatus.FAILED
    effect.result, effect.doubts = result if happened else None, 0
    effect.resolution, effect.resolution_message, effect.resolved_by = outcome, message, actor.user
    effect.save()
    _audit("effect.resolved", effect, actor, outcome=outcome, result=effect.result, message=message)
    if (run := effect.run) is None:
        return
    if outcome == Resolution.RETRY:
        # An answer to one of the step's own questions may be what made it fail.
        asked = run.reviews.filter(
            kind=ReviewKind.QUESTION, built_on=False, task__startswith=effect.review.task
        )
        asked.exclude(status=ReviewStatus.PENDING).update(superseded=True)
    if effect.is_abandoned and effect.review.ends_run and run.is_unfinished:
        lifecycle.end(run, RunStatus.REJECTED, actor)
    else:
        lifecycle.wake(run)


def doubt(effect: Effect, why: str) -> None:
    if (review := effect.review).automatic:
        # Nobody was asked before, so it goes to those who could have been.
        rules = rules_covering(review.agent.name, review.call.step_kind, review.name)
        names = [name for rule in rules if rule.then == "review" for name in rule.groups]
        review.groups.set(map(group_named, names or [REVIEWERS]))
    effect.doubts += 1
    _change(effect, EffectStatus.UNKNOWN, WORKER, error=why)
    if effect.repeats_itself:
        _wake(effect, after=REPEAT_AFTER * effect.doubts)
    else:
        notices.tell(review, Notice.UNKNOWN, list(review.groups.all()))


def _wake(effect: Effect, *, after: timedelta = timedelta()) -> None:
    if effect.run:
        lifecycle.wake(effect.run, after=after)


def _lock(seen: Effect) -> Effect:
    (effect,) = effect_of(seen.review_id)
    effect.run = lifecycle.lock_run(seen.run_id) if seen.run_id else None
    return effect


def _change(
    effect: Effect, status: EffectStatus, actor: Actor, *, error: str = "", **details: object
) -> None:
    effect.status, effect.error = status, error
    effect.ended_at = None if status == EffectStatus.STARTED else timezone.now()
    effect.resolution, effect.resolution_message, effect.resolved_by = "", "", None
    effect.save(force_insert=effect._state.adding)
    _audit(f"effect.{status}", effect, actor, **details, **({"error": error} if error else {}))


def _audit(action: str, effect: Effect, actor: Actor, **details: object) -> None:
    audit.record(
        action,
        actor,
        run_id=effect.run_id,
        review_id=effect.review_id,
        digest=effect.digest,
        **details,
    )

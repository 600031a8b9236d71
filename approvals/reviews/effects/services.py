"""The life of an effect: claimed before its step runs, recorded after, and marked if unclear."""

from datetime import timedelta
from uuid import uuid5

from django.utils import timezone

from approvals import audit
from approvals.accounts.actors import WORKER, Actor
from approvals.accounts.groups import group_named
from approvals.db import pubsub
from approvals.db.transactions import publish, write_transaction
from approvals.domain.message_codes import MessageCode
from approvals.domain.search import words_of
from approvals.domain.states import EffectStatus, Notice, Resolution
from approvals.evidence.gathering import remember
from approvals.models import Effect, Review, Run
from approvals.notifications import notices
from approvals.reviews.effects.queries import effect_of
from approvals.reviews.rules import verdicts
from approvals.reviews.runs import lifecycle
from approvals.reviews.runs.shared_lists import share_arguments
from sayso_client.shared import secrets
from sayso_client.shared.values import Json

REPEAT_AFTER = timedelta(seconds=1)
"""The pause, per unclear end so far, before a repeatable step runs again: enough for a blip."""


def claim(run: Run, review: Review, args: Json, *, repeatable: bool) -> tuple[Effect | None, bool]:
    """Start an approved review's effect if that is safe, and say whether it was. Lock the run."""
    if effect := effect_of(review.id):
        effect.run = run
    if effect and effect.status == EffectStatus.STARTED:
        mark_unknown(effect, MessageCode.ENTERED_AGAIN)
    if effect and not effect.may_start:
        return effect, False
    if lifecycle.is_held_by_pause(run):
        return effect, False
    return start(review, effect, args, WORKER, repeatable=repeatable), True


def start(
    review: Review, effect: Effect | None, args: Json, actor: Actor, *, repeatable: bool
) -> Effect:
    if effect is None:
        effect = Effect(run=review.run, review=review, name=review.name, repeatable=repeatable)
    if effect.digest != review.current.digest:
        effect.digest = review.current.digest
        is_as_shown = args == review.current.unmasked
        shown = review.current.content if is_as_shown else secrets.masked(args, review.schema)
        effect.args = share_arguments(review.run, shown)
        # Made from the review, so that it comes out the same again after restoring a backup.
        effect.idempotency_key = uuid5(review.id, effect.digest)
    if effect.resolution == Resolution.RETRY:
        effect.unknown_count = 1  # To say "try again" is not to say what became of the earlier try.
    effect.starts += 1
    _change(effect, EffectStatus.STARTED, actor, idempotency_key=effect.idempotency_key)
    return effect


@write_transaction()
def record_end(
    *,
    claim: Effect,
    status: EffectStatus,
    result: Json = None,
    typed_result: bytes | None = None,
    error: str = "",
    traceback: str = "",
    actor: Actor = WORKER,
) -> None:
    """Record how a claimed step ended.

    An attempt that was given up on may still report, because a fact beats "unknown". It may
    not overrule a later start, or a person, except to save them from a retry that is not needed.
    """
    effect = lock(claim)
    result, error, effect.traceback = shown(effect, [result, error, traceback])
    spares_a_retry = (effect.resolution, status) == (Resolution.RETRY, EffectStatus.SUCCEEDED)
    late = effect.status == EffectStatus.UNKNOWN or spares_a_retry
    # That this try did nothing says nothing about an unclear one before it, which may have paid.
    earlier_unknowns = (
        effect.unknown_count - 1 if effect.status == EffectStatus.UNKNOWN else effect.unknown_count
    )
    is_clear = status != EffectStatus.UNKNOWN and not (
        status == EffectStatus.FAILED and earlier_unknowns > 0
    )
    if effect.starts != claim.starts or not (late or effect.status == EffectStatus.STARTED):
        record("effect.reported_late", effect, actor, status=status, result=result, error=error)
    elif is_clear:
        effect.result, effect.typed_result = result, typed_result
        effect.words = words_of("", result)
        _change(effect, status, actor, error=error, result=result)
        if status == EffectStatus.SUCCEEDED:
            remember(effect)
        if late:
            publish(pubsub.settled(effect.id))
            _wake(effect)
    elif not late:
        mark_unknown(effect, error)


def shown(effect: Effect, outcome: Json) -> Json:
    """A provider's answer, or its error, may quote the secret that it was given."""
    hidden = effect.run.secrets if effect.run else secrets.texts(effect.review.current.secrets)
    return secrets.redacted(outcome, hidden)


def mark_started_unknown(run: Run, why: str) -> None:
    """Mark as unknown every effect that an attempt left behind. The run must be locked."""
    for effect in lifecycle.effects_in(run.id, EffectStatus.STARTED):
        effect.run = run
        mark_unknown(effect, why)


def leave_to_a_person(effect: Effect) -> None:
    """Keep an effect that has not ended clearly from repeating itself."""
    would_repeat, effect.repeatable = effect.repeats_itself, False
    if would_repeat or effect.status == EffectStatus.STARTED:
        mark_unknown(effect, effect.error or MessageCode.ENTERED_AGAIN)


def stop_part_way(effect: Effect) -> None:
    _change(effect, EffectStatus.FAILED, WORKER, error=MessageCode.FORBIDDEN_PART_WAY)


def mark_unknown(effect: Effect, why: str) -> None:
    if (review := effect.review).automatic and not review.released_by_id:
        # Nobody was asked before, so it goes to those who could have been.
        review.groups.set(map(group_named, verdicts.fallback_for(review).groups))
        review.forget("group_names")
    effect.retry_votes.all().delete()
    effect.unknown_count += 1
    _change(effect, EffectStatus.UNKNOWN, WORKER, error=why)
    if effect.repeats_itself:
        _wake(effect, after=REPEAT_AFTER * effect.unknown_count)
    else:
        notices.tell(review, Notice.UNKNOWN, list(review.groups.all()))


def _wake(effect: Effect, *, after: timedelta = timedelta()) -> None:
    if effect.run:
        lifecycle.wake(effect.run, after=after)


def lock(seen: Effect) -> Effect:
    run = lifecycle.lock_owner(run_id=seen.run_id, review_id=seen.review_id)
    effect = effect_of(seen.review_id)
    assert effect is not None
    effect.run = run
    return effect


def _change(
    effect: Effect, status: EffectStatus, actor: Actor, *, error: str = "", **details: object
) -> None:
    effect.status, effect.error = status, error
    effect.ended_at = None if status == EffectStatus.STARTED else timezone.now()
    effect.resolution, effect.resolution_message, effect.resolved_by = "", "", None
    effect.resolved_at = None
    effect.save(force_insert=effect._state.adding)
    record(f"effect.{status}", effect, actor, **details, **({"error": error} if error else {}))


def record(action: str, effect: Effect, actor: Actor, **details: object) -> None:
    audit.record(
        action,
        actor,
        run_id=effect.run_id,
        review_id=effect.review_id,
        digest=effect.digest,
        **details,
    )

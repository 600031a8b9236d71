"""What new code means for the reviews that are still waiting."""

from approvals.accounts.actors import WORKER
from approvals.db import pubsub
from approvals.db.transactions import publish, write_transaction
from approvals.domain import fingerprints
from approvals.domain.message_codes import MessageCode
from approvals.domain.states import UNFINISHED, ReviewKind, ReviewStatus, StepKind
from approvals.models import Agent, Review
from approvals.reviews.effects.queries import effect_of
from approvals.reviews.runs import lifecycle


def flag_outdated(before: Agent, now: Agent) -> None:
    """Have each step that is no longer what its reviewers were shown asked afresh."""
    known = before.fingerprints or dict.fromkeys(_schemas(before), "")
    changed = {step for step in known if not _is_same(step, before, now)}
    waiting = Review.objects.filter(
        agent=before,
        kind=ReviewKind.ACTION,
        status__in=[ReviewStatus.PENDING, ReviewStatus.APPROVED],
        run__status__in=UNFINISHED,
        effect=None,
        pause__held_output=None,
        pause__superseded=False,
    )
    for seen in list(waiting.select_related("call").only("name", "run", "notices", "call__kind")):
        is_node = seen.call.kind == StepKind.NODE
        step = f"{StepKind.NODE if is_node else StepKind.TOOL}:{seen.name}"
        if step in changed:
            _flag(seen, is_gone=step not in now.fingerprints)
        elif seen.has_lost_its_step and step in now.fingerprints:
            with write_transaction():
                _set_notice(lifecycle.lock_review(seen), None)


@write_transaction()
def _flag(seen: Review, *, is_gone: bool) -> None:
    review = lifecycle.lock_review(seen)
    assert review.run is not None
    why = MessageCode.STEP_GONE if is_gone else MessageCode.STEP_CHANGED
    if is_gone and review.call.kind == StepKind.NODE:
        # The run cannot go on without it. It waits, in case the step is put back.
        _set_notice(review, why)
    elif review.is_pending:
        _set_notice(review, why)
        lifecycle.withdraw([review], WORKER)
        lifecycle.wake(review.run)
    elif (
        review.status == ReviewStatus.APPROVED and review.is_for_a_step and not effect_of(review.id)
    ):
        _set_notice(review, why)
        lifecycle.mark_not_run(review, why)


def _set_notice(review: Review, why: MessageCode | None) -> None:
    review.update(notices=[why.coded()] if why else [])
    publish(pubsub.changed(review.topic))


def _is_same(step: str, before: Agent, now: Agent) -> bool:
    if before.fingerprints:
        return bool(before.fingerprints[step] == now.fingerprints.get(step))
    schema = _schemas(now).get(step)
    return schema is not None and fingerprints.is_same("", _schemas(before)[step], schema)


def _schemas(agent: Agent) -> dict[str, dict[str, object]]:
    kinds = {StepKind.NODE: agent.nodes, StepKind.TOOL: agent.tools}
    return {f"{kind}:{name}": steps[name] for kind, steps in kinds.items() for name in steps}

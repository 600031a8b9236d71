"""Released steps that have run, or may have, without the agent getting their output."""

from collections.abc import Sequence
from dataclasses import dataclass

from django.db.models import Q

from approvals.domain.message_codes import Coded, MessageCode
from approvals.domain.states import Distance, EffectStatus, Resolution, ReviewStatus, StepKind
from approvals.models import ReleasedStep, Review, Run
from approvals.reviews.rules import verdicts


@dataclass(frozen=True)
class LostOutput:
    row: ReleasedStep
    let_through: set[str]
    """The steps that people have approved in follow-ups, knowing of it. A chat need not wait in
    every turn."""
    may_hold_a_change: bool
    """Whether its answer said more than yes. Any step after it might act on the old values."""


def is_or_holds(name: str, row: ReleasedStep) -> bool:
    """Whether the node of this name is that step, or a subgraph around it."""
    return f"{row.name}/".startswith(f"{name}/")


def went_on_without(row: ReleasedStep) -> bool:
    effect = row.effect if row.kind == StepKind.NODE else None
    return bool(effect and effect.resolution == Resolution.HAPPENED and effect.result is None)


def left_by_earlier_runs(run: Run) -> list[LostOutput]:
    """The thread's state still holds their answers, so a follow-up may be routed to them again.

    A step that asked is left out, since it asks again.
    """
    is_cut_short = Q(status__in=[EffectStatus.STARTED, EffectStatus.FAILED], in_send_worker=False)
    rows = ReleasedStep.objects.filter(
        Q(effect__isnull=False) | is_cut_short,
        run__thread_id=run.thread_id,
        kind=StepKind.NODE,
        may_repeat=False,
    )
    rows = rows.exclude(run=run).exclude(distance=Distance.ASKED)
    found = rows.select_related("effect").defer("args", "output")
    left = (row for row in found if row.status != EffectStatus.SUCCEEDED or went_on_without(row))
    return [each for row in left for each in unless_put_right(run, row)]


def unless_put_right(
    run: Run, row: ReleasedStep, *, may_hold_a_change: bool = False
) -> list[LostOutput]:
    """It is put right once people who were told correct the state, or let that step run again.

    Their yes to some harmless step in between leaves the state as wrong as it was.
    """
    later = Review.objects.filter(
        run__thread_id=run.thread_id, status=ReviewStatus.APPROVED, created_at__gt=row.created_at
    )
    told = [each for each in later.exclude(notices=[]) if _notice(row) in each.notices]
    if any(is_or_holds(each.name, row) or (each.ends_run and each.is_edited) for each in told):
        return []
    names = {each.name for each in told if row.run_id not in (run.id, each.run_id)}
    return [LostOutput(row, names, may_hold_a_change)]


def warn(review: Review, rows: Sequence[ReleasedStep]) -> None:
    """It may repeat these steps, so it says so, and takes what the answers of their runs took."""
    told = {row.name: _notice(row) for row in rows if _notice(row) not in review.notices}
    review.update(notices=[*review.notices, *told.values()])
    released = ReleasedStep.objects.filter(run__in={row.run_id for row in rows})
    answers = released.order_by().values_list("answer", flat=True)
    verdicts.require(review, verdicts.with_earlier(review.required, {*answers}))


def _notice(row: ReleasedStep) -> Coded:
    return MessageCode.OUTPUT_LOST.coded(step=row.name)

"""Released steps that have run, or may have, without the agent getting their output."""

from collections.abc import Sequence
from dataclasses import dataclass

from django.db.models import Exists, OuterRef, Q

from approvals.domain.message_codes import Coded, MessageCode
from approvals.domain.states import Distance, EffectStatus, Resolution, ReviewStatus, StepKind
from approvals.models import ReleasedStep, Review, Run
from approvals.reviews.agents.steps import is_repeatable
from approvals.reviews.rules import verdicts
from approvals.reviews.rules.queries import current_rules
from sayso_client.shared.values import Json, JsonObject


@dataclass(frozen=True)
class LostOutput:
    row: ReleasedStep
    let_through: set[str]
    """The steps that people have approved since, knowing of it. A chat need not wait in every
    turn."""
    may_hold_a_change: bool
    """Whether its answer said more than yes. Any step after it might act on the old values."""
    was_asked_again: bool
    """Whether people have answered its question since, knowing of it."""

    def concerns_question(self, payload: Json) -> bool:
        return not self.was_asked_again or payload == self.row.answer.all_revisions[0].unmasked


def is_or_holds(name: str, row: ReleasedStep) -> bool:
    """Whether the step of this name is that one, or a subgraph around it."""
    return f"{row.name}/".startswith(f"{name}/")


def has_values_of(args: JsonObject, row: ReleasedStep) -> bool:
    """A row keeps only the short ones."""
    return all(args.get(name) == value for name, value in row.args.items())


def went_on_without(row: ReleasedStep) -> bool:
    effect = row.effect
    return bool(effect and effect.resolution == Resolution.HAPPENED and effect.result is None)


def left_by_earlier_runs(run: Run) -> list[LostOutput]:
    """The thread's state does not show their work, so a follow-up may set about it again."""
    is_cut_short = Q(status__in=[EffectStatus.STARTED, EffectStatus.FAILED])
    # A retry may repeat these, but only because it asks again.
    failed_on_its_answer = Q(
        distance=Distance.ASKED, status=EffectStatus.FAILED, is_effect=False, effect=None
    )
    ran_again = ReleasedStep.objects.filter(
        run=OuterRef("run"), key=OuterRef("key"), created_at__gt=OuterRef("created_at")
    )
    rows = ReleasedStep.objects.filter(
        Q(Q(effect__isnull=False) | is_cut_short, may_repeat=False) | failed_on_its_answer,
        Q(effect__isnull=False) | ~Exists(ran_again),
        run__thread_id=run.thread_id,
    )
    rows = rows.exclude(run=run).exclude(distance=Distance.ASKED, status=EffectStatus.SUSPENDED)
    return [
        each
        for row in rows.select_related("effect").defer("output")
        if row.status != EffectStatus.SUCCEEDED or went_on_without(row)
        if not is_repeatable(run.agent, StepKind(row.kind), row.name, current_rules())
        for each in unless_put_right(run, row)
    ]


def unless_put_right(
    run: Run, row: ReleasedStep, *, may_hold_a_change: bool = False
) -> list[LostOutput]:
    """It is put right once people who were told correct the state, or let that call run again.

    Their yes to a harmless step, or to that step for another invoice, leaves the state as wrong
    as it was.
    """
    later = Review.objects.filter(
        run__thread_id=run.thread_id,
        status__in=[ReviewStatus.APPROVED, ReviewStatus.ANSWERED],
        created_at__gt=row.created_at,
    )
    noticed = list(later.exclude(notices=[]).select_related("call"))
    held, asked = (
        [each for each in noticed if _notice(row, code) in each.notices]
        for code in (MessageCode.OUTPUT_LOST, MessageCode.RAN_IN_THIS_THREAD)
    )
    told = [each for each in held if each.status == ReviewStatus.APPROVED]
    if any(_puts_right(each, row) for each in told):
        return []
    is_a_tool = row.kind == StepKind.TOOL
    names = {each.name for each in told if is_a_tool or row.run_id not in (run.id, each.run_id)}
    return [LostOutput(row, names, may_hold_a_change, was_asked_again=bool(asked))]


def _puts_right(review: Review, row: ReleasedStep) -> bool:
    if review.ends_run and review.is_edited and review.call.kind == StepKind.NODE:
        return True
    return is_or_holds(review.name, row) and has_values_of(review.args, row)


def warn(review: Review, rows: Sequence[ReleasedStep], code: MessageCode) -> None:
    """It may repeat these steps, so it says so, and takes what the answers of their runs took."""
    notices = {row.name: _notice(row, code) for row in rows}.values()
    review.update(notices=[*review.notices, *(n for n in notices if n not in review.notices)])
    released = ReleasedStep.objects.filter(run__in={row.run_id for row in rows})
    answers = released.order_by().values_list("answer", flat=True)
    verdicts.require(review, verdicts.with_earlier(review.required, {*answers}))


def _notice(row: ReleasedStep, code: MessageCode) -> Coded:
    return code.coded(step=row.name)

"""Released steps that have run, or may have, without the agent getting their output."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from django.db.models import Q, QuerySet

from approvals.domain.answers import arguments_of, is_plain_yes
from approvals.domain.message_codes import Coded, MessageCode
from approvals.domain.states import Distance, EffectStatus, Resolution, ReviewStatus, StepKind
from approvals.models import ReleasedStep, Review, Run
from approvals.reviews.agents.steps import is_repeatable
from approvals.reviews.rules import verdicts
from approvals.reviews.rules.queries import current_rules
from sayso_client.shared.values import JsonObject, is_same

_IS_UNCLEAR = Q(effect__status=EffectStatus.UNKNOWN) | Q(effect__resolution__gt="")


@dataclass(frozen=True)
class LostOutput:
    row: ReleasedStep
    let_through: set[str]
    """The other steps that people have approved since, knowing of it. They need not wait again."""
    may_hold_a_change: bool
    """Whether its answer said more than yes. Any step after it might act on the old values."""

    def concerns_call(self, tool: str, args: JsonObject) -> bool:
        """Whether a model may make this call for want of the result."""
        row, is_new = self.row, tool not in self.let_through
        if row.kind != StepKind.TOOL:
            return False
        if tool == row.name:
            return True  # Whatever its values, since a model words one payment in many ways.
        if went_on_without(row) and not self.may_hold_a_change:
            return False  # The model was told that it happened.
        return is_new or has_values_of(args, row)


def is_or_holds(name: str, path: str) -> bool:
    """Whether the step of this name is the one at that path, or a subgraph around it."""
    return f"{path}/".startswith(f"{name}/")


def has_values_of(args: JsonObject, row: ReleasedStep) -> bool:
    """A row keeps only the short ones. With none, it cannot be told."""
    return bool(row.args) and all(is_same(args.get(name), v) for name, v in row.args.items())


def went_on_without(row: ReleasedStep) -> bool:
    effect = row.effect
    return bool(effect and effect.resolution == Resolution.HAPPENED and effect.result is None)


def left_by_earlier_runs(run: Run) -> list[LostOutput]:
    """The thread's state does not show their work, so a follow-up may set about it again."""
    is_cut_short = Q(status__in=[EffectStatus.STARTED, EffectStatus.FAILED]) | Q(needs_consent=True)
    # A retry may repeat these, but only because it asks again.
    failed_on_its_answer = Q(
        distance=Distance.ASKED, status=EffectStatus.FAILED, is_effect=False, effect=None
    )
    rows = ReleasedStep.objects.filter(
        Q(Q(effect__isnull=False) | is_cut_short, may_repeat=False) | failed_on_its_answer,
        run__thread_id=run.thread_id,
    )
    found = rows.exclude(run=run).select_related("effect").defer("output")
    left = [row for row in found if row.status != EffectStatus.SUCCEEDED or went_on_without(row)]
    rules = current_rules() if left else []
    return [
        each
        for row in left
        if not is_repeatable(run.agent, StepKind(row.kind), row.name, rules)
        for each in unless_put_right(run, row)
    ]


def unless_put_right(
    run: Run, row: ReleasedStep, *, may_hold_a_change: bool = False
) -> list[LostOutput]:
    """It is put right once people who were told let that very call run again, or correct it.

    Their yes to that step for another invoice leaves the state as wrong as it was. So may an edit
    at any other step, and so does a step that they let run, if its own outcome was then lost.
    """
    later = Review.objects.filter(
        run__thread_id=run.thread_id,
        status__in=[ReviewStatus.APPROVED, ReviewStatus.ANSWERED],
        created_at__gt=row.created_at,
    )
    noticed = later.exclude(notices=[]).exclude(_IS_UNCLEAR).select_related("call", "pause")
    told = [
        each
        for each in noticed
        if each.is_given and _notice(row, MessageCode.OUTPUT_LOST) in each.notices
    ]
    asked = [each for each in noticed if _is_its_next_question(each, row)]
    is_settled = any(_puts_right(e, row) for e in told) or any(_agrees(e, row) for e in asked)
    if is_settled and not lost_at_a_hold(run, [row.name]).exists():
        return []
    if row.kind == StepKind.TOOL:
        names = {each.name for each in told if not each.is_edited}
    else:
        names = {each.name for each in told if row.run_id not in (run.id, each.run_id)}
    return [LostOutput(row, names, may_hold_a_change)]


def _puts_right(review: Review, row: ReleasedStep) -> bool:
    edits_the_state = review.ends_run and review.call.kind == StepKind.NODE
    calls = [review.args, review.proposed] if edits_the_state else [review.args]
    # Whole, since what the row left out, such as the messages, may tell two payments apart.
    return is_or_holds(review.name, row.name) and any(is_same(each, row.args) for each in calls)


def lost_at_a_hold(run: Run, names: Collection[str]) -> QuerySet[Review]:
    """Give the thread's calls of these steps that people let run, and that ended unclearly too."""
    calls = Review.objects.filter(run__thread_id=run.thread_id, name__in=names, released_by=None)
    return calls.filter(_IS_UNCLEAR).exclude(notices=[])


def _is_its_next_question(review: Review, row: ReleasedStep) -> bool:
    """Whether it is the step's question in a retry or a follow-up, which warned of the step."""
    if row.distance != Distance.ASKED:
        return False
    is_a_retry = MessageCode.RAN_ONCE.coded() in review.notices and review.run_id == row.run_id
    is_its_own = is_a_retry and review.pause.slot == row.answer.pause.slot
    return is_its_own or _notice(row, MessageCode.RAN_IN_THIS_THREAD) in review.notices


def _agrees(again: Review, row: ReleasedStep) -> bool:
    """After a no, the first try is as much in doubt as it was."""
    first, payload = row.answer, row.answer.all_revisions[0].unmasked
    # In a follow-up the same words may be about another payment, unless they spell out the call.
    spells_out = row.kind == StepKind.TOOL and has_values_of(arguments_of(payload), row)
    if again.run_id != row.run_id and not spells_out:
        return False
    if not (again.is_given and is_same(again.all_revisions[0].unmasked, payload)):
        return False
    is_repeated = first.is_question and is_same(again.answer, first.answer)
    return not again.is_question or is_repeated or is_plain_yes(again.answer, payload)


def warn(review: Review, rows: Sequence[ReleasedStep], code: MessageCode) -> None:
    """It may repeat these steps, so it says so, and takes what the answers of their runs took."""
    notices = {row.name: _notice(row, code) for row in rows}.values()
    review.update(notices=[*review.notices, *(n for n in notices if n not in review.notices)])
    released = ReleasedStep.objects.filter(run__in={row.run_id for row in rows})
    answers = released.order_by().values_list("answer", flat=True)
    verdicts.require(review, verdicts.with_earlier(review.required, {*answers}))


def _notice(row: ReleasedStep, code: MessageCode) -> Coded:
    return code.coded(step=row.name)

"""What the tables say about a run as an attempt begins."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import accumulate
from uuid import UUID

from django.db.models import QuerySet

from approvals.db.fields import fields_except
from approvals.db.prepared import prepared
from approvals.domain.answers import arguments_of, is_plain_yes
from approvals.domain.states import (
    DecisionType,
    Distance,
    EffectStatus,
    ReviewStatus,
    RunStatus,
    StepKind,
)
from approvals.hosting.call_ledger import CallLedger
from approvals.hosting.release_ledger import ReleaseLedger
from approvals.models import Review, Run, Step
from approvals.policy.steps import StepDescription
from approvals.reviews.calls import lost_outputs
from approvals.reviews.forks.inheritance import inherited_requirements
from approvals.reviews.forks.queries import must_ask_again, nodes_before
from approvals.reviews.queries import in_run, with_details
from sayso_client.dialects import Outcome
from sayso_client.dialects.base import as_heard
from sayso_client.shared.values import Json, JsonObject, changed_fields


@dataclass(frozen=True)
class Answered:
    key: str
    values: JsonObject
    varies: set[str]
    """The fields of its payload in which it may come back changed, and keep its answer."""


@dataclass
class ResumeState:
    is_new_thread: bool = False
    """Whether it is sure to have no checkpoint yet."""
    answers: dict[str, Json] = field(default_factory=dict)
    """The resume value for each key that has been decided."""
    said: list[Json] = field(default_factory=list)
    """People's answers to the graph's questions."""
    rejected: set[str] = field(default_factory=set)
    """The keys of questions that were rejected."""
    last_answered: dict[str, str] = field(default_factory=dict)
    """For each task, the key of its question that was answered last."""
    answered: dict[str, Answered] = field(default_factory=dict)
    """The latest plain question to be answered in each slot."""
    undelivered: set[str] = field(default_factory=set)
    """The keys of the answers that have yet to be checked and handed over."""
    taken_back: dict[str, UUID] = field(default_factory=dict)
    """By slot, an answer that its step ran on, and failed."""
    waiting: set[str] = field(default_factory=set)
    """The keys under which a person has yet to decide, or to say what happened."""
    released: ReleaseLedger = field(default_factory=ReleaseLedger)
    paused_tasks: set[str] = field(default_factory=set)
    """Every task that has ever waited for a review."""
    undecided_tasks: set[str] = field(default_factory=set)
    """Those whose reviews, and whose subgraphs' reviews, are all pending."""
    gated_tasks: set[str] = field(default_factory=set)
    """The tasks that were held before their node. They stay held if the breakpoint goes."""
    gated_late: set[str] = field(default_factory=set)
    """Those of them that had begun, and paused, before anything held them."""
    calling_tasks: set[str] = field(default_factory=set)
    """The tasks that were held at an action, such as a tool's call, and not at a question."""
    reviewed_names: set[str] = field(default_factory=set)
    """The steps that have had a review. Their calls stay watched if the rule goes."""
    held_outputs: set[str] = field(default_factory=set)
    """The tasks that were held after their node."""
    done_before: set[tuple[StepKind, str]] = field(default_factory=set)
    """In a fork, the steps that go to a person whatever the rules say."""
    before_fork: list[str] = field(default_factory=list)
    """In a fork, the nodes that had just run."""
    stops_first: bool = False
    """In a fork, whether its first nodes go to a person too."""
    stop_at: str | None = None
    """The checkpoint that those start from, while they have yet to."""
    calls: CallLedger = field(default_factory=CallLedger)
    keys_by_values: set[str] = field(default_factory=set)
    """The keys that version 0.1.0 may have made."""
    secrets: frozenset[str] = frozenset()
    descriptions: list[StepDescription] = field(default_factory=list)
    unfinished_steps: list[Step] = field(default_factory=list)
    finished_nodes: set[str] = field(default_factory=set)
    """Read only where an earlier run of the thread has lost an output."""
    kept_outputs: dict[str, str] = field(default_factory=dict)
    edited_fields: dict[str, set[str]] = field(default_factory=dict)
    """By the namespace of each subgraph, the fields of its state that people have edited."""

    def began_ungated(self, task: str) -> bool:
        if task in self.gated_tasks:
            return task in self.gated_late
        return any(each.startswith(task) for each in self.paused_tasks)

    def note_edits(self, task: str, names: Iterable[str]) -> None:
        if namespace := task.rpartition("|")[0]:
            self.edited_fields.setdefault(namespace, set()).update(names)


def read_resume_state(run: Run, *, is_first: bool) -> ResumeState:
    resume = ResumeState(kept_outputs=run.kept_outputs, secrets=frozenset(run.secrets))
    resume.descriptions = run.agent.descriptions
    resume.done_before = must_ask_again(run)
    resume.before_fork, resume.stops_first = nodes_before(run), bool(inherited_requirements(run))
    if run.is_follow_up and (left := lost_outputs.left_by_earlier_runs(run)):
        finished = run.steps.filter(status=RunStatus.SUCCEEDED).values_list("path", flat=True)
        resume.released.without_output, resume.finished_nodes = left, set(finished)
    if is_first:
        resume.is_new_thread = not (run.is_follow_up or run.parent_id)
        return resume
    resume.unfinished_steps = _unfinished_steps(run.id)
    reviews = [each for each in _reviews(run.id) if not each.released_by_id]
    for review in reviews:
        review.run, review.agent = run, run.agent
    decided = with_details([each for each in reviews if not each.is_pending])
    answered = (each.last_decision for each in decided if each.status == ReviewStatus.ANSWERED)
    resume.said = [each.value for each in answered if each]
    if not run.crash_count:
        resume.undecided_tasks = _tasks_around(reviews) - _tasks_around(decided)
    _note_pauses(resume, reviews)
    _note_answers(resume, reviews)
    for review in decided:
        if review.is_edited and not review.pause.dialect and review.written is None:
            first, last = review.all_revisions[0].unmasked, review.current.unmasked
            resume.note_edits(review.pause.task, changed_fields(first, last))
    if resume.released.latest:
        _note_released_steps(resume, run, {review.pk: review for review in decided})
    return resume


def _note_pauses(resume: ResumeState, reviews: Sequence[Review]) -> None:
    for review in sorted(reviews, key=lambda review: review.created_at):
        pause = review.pause
        if pause.at_gate and resume.began_ungated(pause.task):
            resume.gated_late.add(pause.task)
        resume.paused_tasks.add(pause.task)
        if review.is_pending:
            resume.waiting |= {pause.key, pause.used_by}
        if pause.held_output is not None:
            resume.held_outputs.add(pause.task)
        elif pause.at_gate:
            resume.gated_tasks.add(pause.task)
        elif not (review.is_question or review.is_described):
            resume.calling_tasks.add(pause.task)
        if pause.first_key:
            resume.calls.note(pause.slot, review.name, pause.first_key, pause.tool_call)
        if not review.is_described:
            resume.reviewed_names.add(review.name)
        if not (
            review.fingerprint or pause.superseded or review.is_question or review.is_described
        ):
            resume.keys_by_values |= {pause.key, pause.used_by}


def _note_answers(resume: ResumeState, reviews: Sequence[Review]) -> None:
    batches: defaultdict[str, list[Review]] = defaultdict(list)
    for review in reviews:
        pause = review.pause
        if pause.rounds:
            resume.released.note_answer(review.pk, pause.rounds)
        if not pause.superseded:
            batches[pause.key].append(review)
        elif pause.rounds:
            resume.taken_back[pause.slot or pause.key] = review.pk
    for key, batch in batches.items():
        first, pause = batch[0], batch[0].pause
        if len(batch) < pause.batch_size or any(review.is_pending for review in batch):
            continue
        if not pause.dialect:
            # This only wakes the step, which reads its decision from the tables.
            resume.answers[key] = first.status
            continue
        is_plain = first.is_question or first.is_described
        if is_plain and first.refusal is not None and not first.hears_rejection:
            resume.rejected.add(key)
            continue
        outcomes = map(_outcome, sorted(batch, key=lambda review: review.pause.position))
        resume.answers[key] = pause.adapter.answer(list(outcomes))
        resume.last_answered[pause.task] = key
        if any(review.is_given and not review.pause.delivered for review in batch):
            resume.undelivered.add(key)
        if is_plain:
            step = first.step_description if resume.descriptions else None
            varies = first.varies | {*(step.varies if step else ())}
            values = arguments_of(first.all_revisions[0].unmasked) if varies else {}
            resume.answered[pause.slot] = Answered(key, values, varies)


def _note_released_steps(resume: ResumeState, run: Run, answers: Mapping[UUID, Review]) -> None:
    for row in run.released_steps.select_related("effect").defer("args", "output"):
        resume.released.rows[row.key].append(row)
        if lost_outputs.went_on_without(row):
            row.refresh_from_db(fields=["args"])
            says_more = not _only_agrees(answers.get(row.answer_id))
            if says_more and (row.kind, row.distance) == (StepKind.NODE, Distance.ASKED):
                resume.released.lost.add(row.answer_id)
            else:
                lost = lost_outputs.unless_put_right(run, row, may_hold_a_change=says_more)
                resume.released.without_output += lost
    unknown = run.effects.filter(status=EffectStatus.UNKNOWN).select_related("review__pause")
    for effect in (each for each in unknown if not each.repeats_itself):
        resume.waiting |= {effect.review.pause.key, effect.review.pause.used_by}


def _only_agrees(review: Review | None) -> bool:
    if review and review.is_question:
        return is_plain_yes(review.answer, review.current.unmasked)
    return bool(review and not review.is_edited)


def _tasks_around(reviews: Iterable[Review]) -> set[str]:
    paths = (review.pause.task.split("|") for review in reviews)
    return {task for path in paths for task in accumulate(path, "{}|{}".format)}


def _outcome(review: Review) -> Outcome:
    decision = review.last_decision
    assert decision is not None
    is_edited = review.status == ReviewStatus.APPROVED and review.is_edited
    kind = DecisionType.EDIT if is_edited else DecisionType(decision.type)
    args = None if review.is_question else review.answered_args
    outcome = Outcome(kind, review.name, args, decision.value, decision.message)
    return as_heard(outcome, review.pause.adapter, review.allowed)


@prepared
def _reviews(run_id: UUID) -> QuerySet[Review]:
    """A fan-out has hundreds, and most of a review is only for people to read."""
    needed = ["run", "agent", "call", "released_by", "kind", "name", "status", "revision"]
    needed += ["schema", "fingerprint", "written", "allowed", "declared", "created_at"]
    return in_run(run_id).defer(*fields_except(Review, *needed)).order_by("closed_at")


@prepared
def _unfinished_steps(run_id: UUID) -> QuerySet[Step]:
    return (
        Step.objects.filter(run=run_id).exclude(status=RunStatus.SUCCEEDED).order_by("created_at")
    )

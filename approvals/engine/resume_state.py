"""What the tables say about a run as an attempt begins."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import accumulate
from uuid import UUID

from django.db.models import QuerySet

from approvals.db.prepared import prepared
from approvals.domain.dialects import DIALECTS, Outcome
from approvals.domain.dialects.base import as_heard
from approvals.domain.rules.steps import StepDescription
from approvals.domain.states import DecisionType, ReviewStatus, RunStatus, StepKind
from approvals.domain.values import Json
from approvals.engine.call_ledger import CallLedger
from approvals.models import Review, Run, Step
from approvals.queries.forks import must_ask_again, nodes_before, starts_on_an_answer
from approvals.queries.reviews import in_run, with_details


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
    reused: dict[str, str] = field(default_factory=dict)
    """For each question whose answer stands however it is worded, that answer's key, by slot."""
    paused_tasks: set[str] = field(default_factory=set)
    """Every task that has ever waited for a review."""
    undecided_tasks: set[str] = field(default_factory=set)
    """Those whose reviews, and whose subgraphs' reviews, are all pending."""
    gated_tasks: set[str] = field(default_factory=set)
    """The tasks that were held before their node. They stay held if the breakpoint goes."""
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
    kept_outputs: dict[str, str] = field(default_factory=dict)


def read_resume_state(run: Run, *, is_first: bool) -> ResumeState:
    resume = ResumeState(kept_outputs=run.kept_outputs, secrets=frozenset(run.secrets))
    resume.descriptions = run.agent.descriptions
    resume.done_before = must_ask_again(run)
    resume.before_fork, resume.stops_first = nodes_before(run), starts_on_an_answer(run)
    if is_first:
        resume.is_new_thread = not (run.is_follow_up or run.parent_id)
        return resume
    resume.unfinished_steps, reviews = _unfinished_steps(run.id), _reviews(run.id)
    decided = with_details([each for each in reviews if not each.is_pending])
    answered = (each.last_decision for each in decided if each.status == ReviewStatus.ANSWERED)
    resume.said = [each.value for each in answered if each]
    if not run.deaths:
        resume.undecided_tasks = _tasks_around(reviews) - _tasks_around(decided)
    batches: defaultdict[str, list[Review]] = defaultdict(list)
    for review in reviews:
        resume.paused_tasks.add(review.pause.task)
        resume.reviewed_names.add(review.name)
        if review.pause.held_output is not None:
            resume.held_outputs.add(review.pause.task)
        elif review.pause.at_gate:
            resume.gated_tasks.add(review.pause.task)
        if not review.pause.superseded:
            batches[review.pause.key].append(review)
    for review in sorted(reviews, key=lambda review: review.created_at):
        if review.pause.origin:
            resume.calls.note(
                review.pause.slot, review.name, review.pause.origin, review.pause.tool_call
            )
        if not (review.fingerprint or review.pause.superseded or review.is_question):
            resume.keys_by_values |= {review.pause.key, review.pause.used_by}
    for key, batch in batches.items():
        first = batch[0]
        if len(batch) < first.pause.batch_size or any(review.is_pending for review in batch):
            continue
        if not first.pause.dialect:
            # This only wakes the step, which reads its decision from the tables.
            resume.answers[key] = first.status
        elif first.is_question and first.refusal is not None:
            resume.rejected.add(key)
        else:
            outcomes = map(_outcome, sorted(batch, key=lambda review: review.pause.position))
            resume.answers[key] = DIALECTS[first.pause.dialect].answer(list(outcomes))
            resume.last_answered[first.pause.task] = key
            if first.last_decision and first.last_decision.type == DecisionType.REUSE:
                resume.reused[first.pause.slot] = key
    return resume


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
    return as_heard(outcome, DIALECTS[review.pause.dialect], review.allowed)


@prepared
def _reviews(run_id: UUID) -> QuerySet[Review]:
    return in_run(run_id).order_by("closed_at")


@prepared
def _unfinished_steps(run_id: UUID) -> QuerySet[Step]:
    return (
        Step.objects.filter(run=run_id).exclude(status=RunStatus.SUCCEEDED).order_by("created_at")
    )

"""What the tables say about a run as an attempt begins."""

from collections import defaultdict
from dataclasses import dataclass, field
from uuid import UUID

from django.db.models import QuerySet, prefetch_related_objects

from approvals.domain.dialects import DIALECTS, Outcome
from approvals.domain.states import DecisionType, ReviewStatus, RunStatus, StepKind
from approvals.domain.values import Json
from approvals.models import Review, Run, Step
from approvals.models.prepared import prepared
from approvals.models.reviews import details
from approvals.queries.forks import must_ask_again, nodes_before, starts_on_an_answer

_FEW = 5
"""Up to this many reviews, reading each one's decisions is quicker than prefetching."""


@dataclass
class Record:
    answers: dict[str, Json] = field(default_factory=dict)
    """The resume value for each key that has been decided."""
    rejected: set[str] = field(default_factory=set)
    """The keys of questions that were rejected."""
    last_answered: dict[str, str] = field(default_factory=dict)
    """For each task, the key of its question that was answered last."""
    paused_tasks: set[str] = field(default_factory=set)
    """Every task that has ever waited for a review."""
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
    unfinished_steps: list[Step] = field(default_factory=list)
    kept_outputs: dict[str, str] = field(default_factory=dict)


def read_record(run: Run) -> Record:
    record = Record(kept_outputs=run.kept_outputs)
    record.done_before = must_ask_again(run)
    record.before_fork, record.stops_first = nodes_before(run), starts_on_an_answer(run)
    record.unfinished_steps = _unfinished_steps(run.id)
    if len(reviews := _reviews(run.id)) > _FEW:
        prefetch_related_objects(reviews, *details())
    batches: defaultdict[str, list[Review]] = defaultdict(list)
    for review in reviews:
        record.paused_tasks.add(review.task)
        record.reviewed_names.add(review.name)
        if review.held_output is not None:
            record.held_outputs.add(review.task)
        elif review.at_gate:
            record.gated_tasks.add(review.task)
        if not review.superseded:
            batches[review.key].append(review)
    for key, batch in batches.items():
        first = batch[0]
        if len(batch) < first.batch_size or any(review.is_pending for review in batch):
            continue
        if not first.dialect:
            # This only wakes the step, which reads its decision from the tables.
            record.answers[key] = first.status
        elif first.is_question and first.refusal is not None:
            record.rejected.add(key)
        else:
            outcomes = map(_outcome, sorted(batch, key=lambda review: review.position))
            record.answers[key] = DIALECTS[first.dialect].answer(list(outcomes))
            record.last_answered[first.task] = key
    return record


def _outcome(review: Review) -> Outcome:
    decision = review.last_decision
    assert decision is not None
    is_edited = review.status == ReviewStatus.APPROVED and review.revision > 1
    kind = DecisionType.EDIT if is_edited else DecisionType(decision.type)
    return Outcome(kind, review.name, review.current.content, decision.value, decision.message)


@prepared
def _reviews(run_id: UUID) -> QuerySet[Review]:
    return Review.objects.filter(run=run_id).order_by("closed_at")


@prepared
def _unfinished_steps(run_id: UUID) -> QuerySet[Step]:
    return (
        Step.objects.filter(run=run_id).exclude(status=RunStatus.SUCCEEDED).order_by("created_at")
    )

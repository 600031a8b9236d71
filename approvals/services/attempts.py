"""The start and the end of one attempt to advance a run."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from uuid import UUID, uuid4

from django.db.models import Q, QuerySet
from django.utils import timezone

from approvals import hints
from approvals.domain import dialects
from approvals.domain.remarks import Remark
from approvals.domain.states import EffectStatus, ReviewKind, RunStatus, StepKind
from approvals.domain.values import Json, JsonObject
from approvals.models import Checkpoint, Job, Review, Run, Step, StepCall
from approvals.models.prepared import prepared
from approvals.models.quick import merge
from approvals.queries.actors import WORKER
from approvals.queries.reviews import pending_in
from approvals.services import effects, lifecycle
from approvals.services.reviews import Place, TooManyReviews, note_call, open_in_run, review_at
from approvals.services.transactions import writing


@dataclass(frozen=True)
class Lease:
    """An attempt's hold on a run, and the jobs that it answers for."""

    run: Run
    token: UUID
    job_ids: list[int]


@dataclass(frozen=True)
class Asked:
    """An `interrupt()` of the graph's own that has no answer yet."""

    place: Place
    step: str
    payload: Json
    response_schema: Json
    node_input: JsonObject
    changed: bool
    """Whether an answer was waiting here, for another payload."""


@dataclass(frozen=True)
class Finished:
    state: Json


@dataclass(frozen=True)
class Paused:
    state: Json
    asked: Sequence[Asked]
    held: Collection[str]
    """The keys of the steps that Sayso itself is holding."""
    kept_outputs: dict[str, str]


@dataclass(frozen=True)
class Failed:
    error: str
    task_ids: Collection[str] = field(default_factory=set)
    """The tasks that raised."""
    traceback: str = ""


@dataclass(frozen=True)
class Stopped:
    """The attempt stopped between steps, and its jobs are left for the next one."""


Ending = Finished | Paused | Failed | Stopped


@writing()
def begin(*, run_id: UUID) -> Lease | None:
    """Take the run, from a dead attempt if need be. Give None if there is nothing to do."""
    run = lifecycle.lock_run(run_id)
    if run.attempt:
        why = Remark.SERVER_STOPPED
        effects.doubt_started(run, why)
        run.steps.filter(status=RunStatus.RUNNING).update(status=RunStatus.FAILED, error=why)
    if run.ending:
        lifecycle.end(run, RunStatus(run.ending), WORKER, error=run.error)
    job_ids = [pk for pk, due_at in _jobs_of(run.id) if due_at <= timezone.now()]
    if not job_ids:
        return None
    run.status, run.attempt, run.awaits_unpause = RunStatus.RUNNING, uuid4(), False
    run.save(update_fields=["status", "attempt", "awaits_unpause"])
    hints.give(hints.changed(run.id))
    if run.parent_id:
        run.parent = lifecycle.lock_run(run.parent_id)  # The graph's loop cannot query for it.
    return Lease(run, run.attempt, job_ids)


def is_held(lease: Lease) -> bool:
    return _ending_under(lease.run.pk, lease.token) == [("",)]


@writing()
def note(*, lease: Lease, steps: Sequence[Step], checkpoints: Sequence[Checkpoint]) -> None:
    """Record how far the attempt has come."""
    if _ending_under(lease.run.pk, lease.token):
        _save_history(steps, checkpoints)
        hints.give(hints.changed(lease.run.id))


def _save_history(steps: Sequence[Step], checkpoints: Sequence[Checkpoint]) -> None:
    changing = ["status", "seconds", "changes", "tokens_in", "tokens_out", "error", "traceback"]
    merge(steps, updating=changing)
    # A run that goes on from a pause meets its last checkpoint again.
    merge(checkpoints)


@writing()
def settle(
    *,
    lease: Lease,
    ending: Ending,
    calls: Sequence[StepCall] = (),
    built_on: Collection[str] = (),
    steps: Sequence[Step] = (),
    checkpoints: Sequence[Checkpoint] = (),
) -> None:
    """Record how the attempt ended, unless the run has ended without it.

    `calls` are those that no rule covered, saved here so that each costs no transaction.
    """
    run = lifecycle.lock_run(lease.run.pk)
    for call in calls:
        call.run, call.agent_id = run, run.agent_id
    merge(calls)
    if built_on:
        run.reviews.filter(key__in=built_on).update(built_on=True)
    if run.attempt == lease.token or run.status in (RunStatus.CANCELLED, RunStatus.REJECTED):
        _save_history(steps, checkpoints)
        hints.give(hints.changed(run.id))
    if run.attempt != lease.token:
        return
    effects.doubt_started(run, Remark.OUT_OF_TIME)
    run.attempt = None  # Nothing is under way now. Each case below saves this with a new status.
    if isinstance(ending, Finished | Paused):
        run.state = ending.state
        run.kept_outputs = ending.kept_outputs if isinstance(ending, Paused) else {}
        run.save(update_fields=["state", "kept_outputs"])
    match ending:
        case _ if run.ending:
            lifecycle.end(run, RunStatus(run.ending), WORKER, error=run.error)
        case Finished():
            lifecycle.end(run, RunStatus.SUCCEEDED, WORKER)
        case Failed():
            _fail(run, ending)
        case Paused():
            for pk in lease.job_ids:
                Job.discard("id", pk)
            _pause(run, ending)
        case Stopped():
            lifecycle.set_status(run, RunStatus.QUEUED)


def _pause(run: Run, paused: Paused) -> None:
    keys = {*paused.held, *(asked.place.key for asked in paused.asked)}
    lifecycle.withdraw([r for r in pending_in(run.id) if not keys & {r.key, r.used_by}], WORKER)
    try:
        opened = [review for asked in paused.asked for review in _ask(run, asked)]
    except TooManyReviews as error:
        return _fail(run, Failed(str(error)))
    if not run.is_unfinished:
        return None  # A rule denied what it asked.
    if _jobs_of(run.id):
        return lifecycle.set_status(run, RunStatus.QUEUED)
    if (
        run.awaits_unpause
        or any(review.is_pending for review in opened)
        or pending_in(run.id)
        or lifecycle.effects_in(run.id, EffectStatus.UNKNOWN)
    ):
        return lifecycle.set_status(run, RunStatus.WAITING)
    return _fail(run, Failed(Remark.UNANSWERABLE))


def _ask(run: Run, asked: Asked) -> Iterator[Review]:
    dialect, requests = dialects.read(asked.payload, asked.response_schema)
    for position, request in enumerate(requests):
        if not run.is_unfinished or review_at(run, asked.place.key, position):
            continue
        key = f"{asked.place.key}.{position}"
        if request.kind == ReviewKind.QUESTION:
            call = note_call(run, key, StepKind.QUESTION, asked.step, asked.node_input)
        else:
            call = note_call(run, key, StepKind.ACTION, request.name, request.content)
        yield open_in_run(
            run,
            asked.place,
            replace(request, name=call.name),
            call,
            dialect=dialect.name,
            position=position,
            batch_size=len(requests),
            notice=Remark.QUESTION_CHANGED if asked.changed else "",
        )


def _fail(run: Run, failed: Failed) -> None:
    """End the run. A person's answer to a task that raised may be why, so a retry asks again."""
    answers = ~Q(dialect="") & Q(used_by="", built_on=False)
    fruitless_edits = Q(revision__gt=1, effect__status=EffectStatus.FAILED, effect__resolution="")
    for task_id in failed.task_ids:
        given = run.reviews.filter(answers | fruitless_edits, task__endswith=f":{task_id}")
        given.update(superseded=True)
    Run.objects.filter(pk=run.pk).update(traceback=failed.traceback)
    lifecycle.end(run, RunStatus.FAILED, WORKER, error=failed.error)


@prepared
def _ending_under(run_id: UUID, attempt: UUID) -> QuerySet[Run, tuple[str]]:
    return Run.objects.filter(pk=run_id, attempt=attempt).values_list("ending")


@prepared
def _jobs_of(run_id: UUID) -> QuerySet[Job, tuple[int, datetime]]:
    return Job.objects.filter(run=run_id).values_list("pk", "due_at")

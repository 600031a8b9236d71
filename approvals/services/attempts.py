"""The start and the end of one attempt to advance a run."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate
from uuid import UUID

from django.db.models import Q, QuerySet

from approvals.db import pubsub
from approvals.db.prepared import prepared
from approvals.db.transactions import publish, writing
from approvals.domain.dialects import Request
from approvals.domain.remarks import Remark
from approvals.domain.secrets import redacted
from approvals.domain.states import (
    DecisionType,
    EffectStatus,
    Fate,
    ReviewKind,
    ReviewStatus,
    RunStatus,
    StepKind,
)
from approvals.domain.values import Json, JsonObject
from approvals.models import Checkpoint, Pause, Review, Run, Step, StepCall
from approvals.queries.actors import WORKER
from approvals.queries.reviews import in_run, review_by_id
from approvals.services import clearance, effects, lifecycle, redaction
from approvals.services.reviews import (
    Place,
    TooManyReviews,
    note_call,
    open_in_run,
    schema_for,
)


@dataclass(frozen=True)
class Lease:
    """An attempt's hold on a run."""

    run: Run
    token: UUID
    is_first: bool


@dataclass(frozen=True)
class Asked:
    """An `interrupt()` of the graph's own that has no answer yet."""

    place: Place
    slot: str
    step: str
    dialect: str
    requests: Sequence[Request]
    node_input: JsonObject
    changed: bool
    """Whether an answer was waiting here, for another payload."""
    payload: JsonObject
    """The interrupt's `value` and any `response_schema`."""


@dataclass(frozen=True)
class Finished:
    state: Json


@dataclass(frozen=True)
class Paused:
    state: Json
    asked: Sequence[Asked]
    held: Collection[str]
    """The keys of the steps that Sayso itself is holding."""
    held_tasks: Collection[str]
    kept_outputs: dict[str, str]
    still_waiting: Collection[str] = ()
    """The tasks that were not entered, because nothing that they wait for has been decided."""


@dataclass(frozen=True)
class Failed:
    error: str
    task_ids: Collection[str] = field(default_factory=set)
    """The tasks that raised."""
    traceback: str = ""


@dataclass(frozen=True)
class Stopped:
    """The attempt stopped between steps, and leaves the rest to the next one."""


Ending = Finished | Paused | Failed | Stopped


@writing()
def begin(*, run_id: UUID, job: UUID | None, token: UUID) -> Lease | None:
    """Take the run. Give None if this job is no longer wanted."""
    run = lifecycle.lock_run(run_id)
    if run.job != job or (run.status != RunStatus.QUEUED and run.attempt != token):
        return None
    is_first = not run.has_begun
    try:
        if not is_first:
            clearance.clear_answers(run)
    except clearance.Tampered as error:
        lifecycle.end(run, RunStatus.FAILED, WORKER, error=str(error))
    if not run.is_unfinished:
        return None
    run.status, run.attempt, run.due_at = RunStatus.RUNNING, token, None
    run.awaits_unpause, run.has_begun = False, True
    run.save(update_fields=["status", "attempt", "due_at", "awaits_unpause", "has_begun"])
    if run.parent_id:
        run.parent = Run.objects.get(pk=run.parent_id)  # The graph's loop cannot query for it.
    return Lease(run, token, is_first)


def is_current(run_id: UUID, attempt: UUID) -> bool:
    return bool(_ending_under(run_id, attempt))


def is_held(lease: Lease) -> bool:
    return _ending_under(lease.run.pk, lease.token) == [("",)]


@writing()
def note(
    *,
    lease: Lease,
    steps: Sequence[Step],
    checkpoints: Sequence[Checkpoint],
    secrets: Collection[str] = (),
) -> None:
    """Record how far the attempt has come."""
    if (run := lifecycle.lock_run(lease.run.pk)).attempt == lease.token:
        redaction.learn(run, secrets)
        _save_history(steps, checkpoints, secrets)
        publish(pubsub.changed(run.id))


def _save_history(
    steps: Sequence[Step], checkpoints: Sequence[Checkpoint], secrets: Collection[str]
) -> None:
    redaction.strike_out_of([*steps, *checkpoints], secrets)
    changing = [
        "status",
        "seconds",
        "changes",
        "tokens_in",
        "tokens_out",
        "error",
        "traceback",
        "asked_a_model",
    ]
    Step.objects.bulk_create(
        steps, update_conflicts=True, unique_fields=["id"], update_fields=changing
    )
    # A run that goes on from a pause meets its last checkpoint again.
    Checkpoint.objects.bulk_create(checkpoints, ignore_conflicts=True)


@writing()
def settle(
    *,
    lease: Lease,
    ending: Ending,
    calls: Sequence[StepCall] = (),
    built_on: Collection[str] = (),
    steps: Sequence[Step] = (),
    checkpoints: Sequence[Checkpoint] = (),
    secrets: Collection[str] = (),
    has_claimed: bool = True,
) -> None:
    """Record how the attempt ended, unless the run has ended without it.

    `calls` are those that no rule covered, saved here so that each costs no transaction.
    """
    run = lifecycle.lock_run(lease.run.pk)
    redaction.learn(run, secrets)
    redaction.strike_out_of(calls, run.secrets)
    for call in calls:
        call.run, call.agent_id = run, run.agent_id
    StepCall.objects.bulk_create(calls, ignore_conflicts=True)
    if built_on:
        run.pauses.filter(key__in=built_on).update(built_on=True)
    if run.attempt == lease.token or run.status in (RunStatus.CANCELLED, RunStatus.REJECTED):
        _save_history(steps, checkpoints, run.secrets)
        publish(pubsub.changed(run.id))
    if run.attempt != lease.token:
        return
    if has_claimed:
        effects.mark_started_unknown(run, Remark.OUT_OF_TIME)
    # Nothing is under way now. Each case below saves this with a new status.
    run.attempt, run.deaths, outcome = None, 0, []
    if isinstance(ending, Finished | Paused):
        run.state = redacted(ending.state, run.secrets)
        run.kept_outputs = ending.kept_outputs if isinstance(ending, Paused) else {}
        outcome = ["state", "kept_outputs"]
    match ending:
        case _ if run.ending:
            lifecycle.end(run, RunStatus(run.ending), WORKER, *outcome, error=run.error)
        case Finished():
            lifecycle.end(run, RunStatus.SUCCEEDED, WORKER, *outcome)
        case Failed():
            _fail(run, ending)
        case Paused():
            _pause(run, ending)
            if run.is_unfinished:
                status = RunStatus.QUEUED if run.due_at else RunStatus.WAITING
                lifecycle.set_status(run, status, *outcome)
            else:
                run.save(update_fields=outcome)
        case Stopped():
            run.due_at = None
            lifecycle.set_status(run, RunStatus.QUEUED)


def _pause(run: Run, paused: Paused) -> None:
    keys = {*paused.held, *(asked.place.key for asked in paused.asked)}
    # Of a node's parallel calls, the first to pause may end it before the others have been made.
    pending = _pending_pauses(run.id)
    for review_id, key, used_by, dialect, task in pending:
        is_left_waiting = any(
            t in paused.still_waiting for t in accumulate(task.split("|"), "{}|{}".format)
        )
        is_held = task in paused.held_tasks and not dialect
        if not (keys & {key, used_by} or is_held or is_left_waiting):
            lifecycle.withdraw(review_by_id(review_id), WORKER)
    known = {key for _, key, *_ in pending}
    try:
        opened = [review for asked in paused.asked for review in _ask(run, asked, known)]
    except TooManyReviews as error:
        _fail(run, Failed(str(error)))
        return
    if run.is_unfinished and not (
        run.due_at
        or run.awaits_unpause
        or paused.still_waiting
        or any(review.is_pending for review in opened)
        or _pending_pauses(run.id)
        or lifecycle.effects_in(run.id, EffectStatus.UNKNOWN)
    ):
        _fail(run, Failed(Remark.UNANSWERABLE))


def _ask(run: Run, asked: Asked, pending_keys: Collection[str]) -> Iterator[Review]:
    if asked.place.key in pending_keys and len(asked.requests) == 1:
        return
    for position, request in enumerate(asked.requests):
        here = _asked_at(run.id, asked.place.key, position)
        if not run.is_unfinished or any(not each.pause.superseded for each in here):
            continue
        key = f"{asked.place.key}.{position}"
        if request.kind == ReviewKind.QUESTION:
            about = replace(request, name=asked.step, content=asked.node_input, schema=None)
            call = note_call(run, key, StepKind.QUESTION, about)
        else:
            request = replace(request, schema=schema_for(run.agent, request))
            call = note_call(run, key, StepKind.ACTION, request)
        earlier = here[0] if here and here[0].is_outdated else None  # A deploy changed its step.
        notices = earlier.notices if earlier else [Remark.QUESTION_CHANGED.coded()] * asked.changed
        pause = Pause(dialect=asked.dialect, position=position, batch_size=len(asked.requests))
        pause.payload = None if position else asked.payload
        if request.kind == ReviewKind.QUESTION:
            pause.slot = asked.slot
            if earlier := _answered_in_other_words(run, asked, request):
                request = replace(request, allowed=[*request.allowed, DecisionType.REUSE])
        yield open_in_run(
            run,
            asked.place,
            replace(request, name=call.name),
            call,
            pause,
            notices=notices,
            follows=earlier,
            for_people=earlier is not None,
        )


def _answered_in_other_words(run: Run, asked: Asked, request: Request) -> Review | None:
    if not asked.changed:
        return None
    answered = run.reviews.filter(
        pause__slot=asked.slot, status=ReviewStatus.ANSWERED, pause__superseded=False
    )
    earlier = answered.order_by("created_at").last()
    return earlier if earlier and earlier.schema == request.schema else None


def _fail(run: Run, failed: Failed) -> None:
    """End the run. A person's answer to a task that raised may be why, so a retry asks again."""
    answers = ~Q(dialect="") & Q(used_by="", built_on=False)
    fruitless_edits = Q(
        review__call__fate=Fate.EDITED,
        review__effect__status=EffectStatus.FAILED,
        review__effect__resolution="",
    )
    for task_id in failed.task_ids:
        given = run.pauses.filter(answers | fruitless_edits, task__endswith=f":{task_id}")
        given.update(superseded=True)
    Run.objects.filter(pk=run.pk).update(traceback=redacted(failed.traceback, run.secrets))
    lifecycle.end(run, RunStatus.FAILED, WORKER, error=failed.error)


@prepared
def _ending_under(run_id: UUID, attempt: UUID) -> QuerySet[Run, tuple[str]]:
    return Run.objects.filter(pk=run_id, attempt=attempt).values_list("ending")


@prepared
def _pending_pauses(run_id: UUID) -> QuerySet[Pause, tuple[UUID, str, str, str, str]]:
    pending = Pause.objects.filter(run=run_id, review__closed_at=None)
    return pending.values_list("pk", "key", "used_by", "dialect", "task")


@prepared
def _asked_at(run_id: UUID, key: str, position: int) -> QuerySet[Review]:
    return in_run(run_id).filter(pause__key=key, pause__position=position).order_by("-created_at")

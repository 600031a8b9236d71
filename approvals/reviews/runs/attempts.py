"""The start and the end of one attempt to advance a run."""

from collections.abc import Collection, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, field
from itertools import accumulate
from typing import Any
from uuid import UUID

from django.db.models import Q, QuerySet

from approvals.accounts.actors import WORKER
from approvals.db import pubsub
from approvals.db.prepared import prepared
from approvals.db.transactions import publish, write_transaction
from approvals.domain.message_codes import MessageCode
from approvals.domain.states import EffectStatus, Fate, RunStatus
from approvals.models import Checkpoint, Pause, ReleasedStep, Review, Run, Step, StepCall
from approvals.models.shared_lists import ListKind, Shared
from approvals.reviews import redaction
from approvals.reviews.calls import questions, releases, reruns
from approvals.reviews.calls.questions import Asked
from approvals.reviews.calls.reruns import Reruns
from approvals.reviews.effects import services as effects
from approvals.reviews.opening import TooManyReviews
from approvals.reviews.queries import pending_keys, review_by_id
from approvals.reviews.runs import lifecycle
from approvals.reviews.runs.shared_lists import share_lists
from sayso_client.shared.secrets import redacted
from sayso_client.shared.values import Json


@dataclass(frozen=True)
class Lease:
    """An attempt's hold on a run."""

    run: Run
    token: UUID
    is_first: bool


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
    reruns: Mapping[str, Reruns] = field(default_factory=dict)
    """By key, what would run again if the graph went on from there."""
    caught: Collection[str] = ()
    """The keys of the pauses that the agent's code caught."""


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


@write_transaction()
def begin(*, run_id: UUID, job: UUID | None, token: UUID) -> Lease | None:
    """Take the run. Give None if this job is no longer wanted."""
    run = lifecycle.lock_run(run_id, with_input=True)
    if run.job != job or (run.status != RunStatus.QUEUED and run.attempt != token):
        return None
    is_first = not run.has_begun
    run.update(
        status=RunStatus.RUNNING, attempt=token, due_at=None, awaits_unpause=False, has_begun=True
    )
    if run.parent_id:
        run.parent = Run.objects.get(pk=run.parent_id)  # The graph's loop cannot query for it.
    return Lease(run, token, is_first)


def is_current(run_id: UUID, attempt: UUID) -> bool:
    return bool(_ending_under(run_id, attempt))


def is_held(lease: Lease) -> bool:
    return _ending_under(lease.run.pk, lease.token) == [("",)]


@write_transaction()
def note(
    *,
    lease: Lease,
    steps: Sequence[Step],
    checkpoints: Sequence[Checkpoint],
    secrets: Collection[str] = (),
) -> None:
    """Record how far the attempt has come."""
    if _may_add_history(run := lifecycle.lock_run(lease.run.pk), lease):
        redaction.learn(run, secrets)
        _save_history(run, lease, steps, checkpoints, secrets)
        publish(pubsub.changed(run.id))


def _may_add_history(run: Run, lease: Lease) -> bool:
    """A stopped run takes no other attempt, and must still show what ran."""
    return run.attempt == lease.token or run.was_stopped


def _save_history(
    run: Run,
    lease: Lease,
    steps: Sequence[Step],
    checkpoints: Sequence[Checkpoint],
    secrets: Collection[str],
) -> None:
    redaction.strike_out_of([*steps, *checkpoints], secrets)
    # Once this run has been ended, a later one may be adding to the thread's lists.
    if run.attempt == lease.token:
        checkpoints = [_sharing_lists(run, each) for each in checkpoints]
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
    # After a crash or a stop, a run may meet its last checkpoint again.
    Checkpoint.objects.bulk_create(checkpoints, ignore_conflicts=True)


def _sharing_lists(run: Run, checkpoint: Checkpoint) -> Checkpoint:
    shared = share_lists(run, ListKind.CHECKPOINT, checkpoint.replaced)
    if isinstance(shared, Shared):
        checkpoint = copy(checkpoint)  # The transaction may be rolled back and tried again.
        checkpoint.replaced = shared
    return checkpoint


@write_transaction()
def settle(
    *,
    lease: Lease,
    ending: Ending,
    calls: Sequence[StepCall] = (),
    built_on: Collection[str] = (),
    steps: Sequence[Step] = (),
    checkpoints: Sequence[Checkpoint] = (),
    secrets: Collection[str] = (),
    finished: Sequence[ReleasedStep] = (),
    cut_off: Sequence[ReleasedStep] = (),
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
    releases.settle(finished, cut_off)
    if built_on:
        run.pauses.filter(key__in=built_on).update(built_on=True)
    if _may_add_history(run, lease):
        _save_history(run, lease, steps, checkpoints, run.secrets)
        publish(pubsub.changed(run.id))
    if run.attempt != lease.token:
        return
    if has_claimed:
        effects.mark_started_unknown(run, MessageCode.OUT_OF_TIME)
    run.update(crash_count=0)
    # Nothing is under way now. Each case below saves this with a new status.
    run.attempt, outcome = None, []
    if isinstance(ending, Finished | Paused):
        run.state = share_lists(run, ListKind.STATE, redacted(ending.state, run.secrets))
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
                run.update(*outcome)
        case Stopped():
            run.due_at = None
            lifecycle.set_status(run, RunStatus.QUEUED)


def _pause(run: Run, paused: Paused) -> None:
    keys = {*paused.held, *(asked.place.key for asked in paused.asked)}
    # Of a node's parallel calls, the first to pause may end it before the others have been made.
    pauses = _pauses(run.id)
    pending = [pause[:-1] for pause in pauses if pause[-1] is None]
    replaced = {follows for *_, follows in pending}
    for review_id, key, used_by, dialect, task, _ in pending:
        is_left_waiting = any(
            t in paused.still_waiting for t in accumulate(task.split("|"), "{}|{}".format)
        )
        is_held = task in paused.held_tasks and not dialect and review_id not in replaced
        if not (keys & {key, used_by} or is_held or is_left_waiting):
            lifecycle.withdraw([review_by_id(review_id)], WORKER)
    known, waiting = ({key for _, key, *_ in each} for each in (pauses, pending))
    opened: list[Review] = []
    try:
        for asked in paused.asked:
            key = asked.place.key
            if key not in waiting or len(asked.requests) > 1:
                is_new, for_people = key not in known, key in paused.reruns
                opened += questions.ask(run, asked, is_new=is_new, for_people=for_people)
    except TooManyReviews as error:
        _fail(run, Failed(str(error)))
        return
    reruns.warn_all(run, paused.reruns)
    if paused.caught:
        run.reviews.filter(pause__key__in=paused.caught, pause__superseded=False).update(
            pause_caught=True
        )
    if run.is_unfinished and not (
        run.due_at
        or run.awaits_unpause
        or paused.still_waiting
        or any(review.is_pending for review in opened)
        or pending_keys(run.id)
        or lifecycle.effects_in(run.id, EffectStatus.UNKNOWN)
    ):
        _fail(run, Failed(MessageCode.UNANSWERABLE))


def _fail(run: Run, failed: Failed) -> None:
    """End the run. A person's answer to a task that raised may be why, so a retry asks again."""
    answers = ~Q(dialect="") & Q(used_by="", built_on=False)
    fruitless_edits = Q(
        review__call__fate=Fate.EDITED,
        review__effect__status=EffectStatus.FAILED,
        review__effect__resolution="",
    )
    # The node has run, so its router or a reducer raised, and would again on the same values.
    # A declared step is left out: nobody should be offered a second payment to mend a router.
    misrouted = Q(at_gate=True, review__effect__status=EffectStatus.SUCCEEDED)
    misrouted |= Q(held_output__isnull=False, review__call__fate=Fate.EDITED)
    suspects = answers | fruitless_edits | (misrouted & Q(review__automatic=False))
    for task_id in failed.task_ids:
        given = run.pauses.filter(suspects, task__endswith=f":{task_id}")
        given.update(superseded=True)
    reruns.take_back_answers(run)
    Run.objects.filter(pk=run.pk).update(traceback=redacted(failed.traceback, run.secrets))
    lifecycle.end(run, RunStatus.FAILED, WORKER, error=failed.error)


@prepared
def _ending_under(run_id: UUID, attempt: UUID) -> QuerySet[Run, tuple[str]]:
    return Run.objects.filter(pk=run_id, attempt=attempt).values_list("ending")


@prepared
def _pauses(run_id: UUID) -> QuerySet[Pause, tuple[Any, ...]]:
    return Pause.objects.filter(run=run_id).values_list(
        "pk", "key", "used_by", "dialect", "task", "review__follows", "review__closed_at"
    )

"""Locking a run, and the moves that it and its reviews make. A move expects it to be locked."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import timedelta
from uuid import UUID, uuid4

from django.db.models import Exists, Q, QuerySet
from django.utils import timezone

from approvals import audit
from approvals.accounts.actors import WORKER, Actor
from approvals.db import jobs, locks, postgres, pubsub
from approvals.db.prepared import prepared
from approvals.db.transactions import publish, write_transaction
from approvals.domain.answers import is_plain_no
from approvals.domain.message_codes import MessageCode
from approvals.domain.search import words_of
from approvals.domain.states import (
    DecisionType,
    EffectStatus,
    Fate,
    ReviewKind,
    ReviewStatus,
    RunStatus,
)
from approvals.models import ChangeRequest, Effect, Review, Run, StepCall
from approvals.models.agents import bulky
from approvals.notifications import events
from approvals.registry import offered
from approvals.reviews.agents.queries import all_paused
from approvals.reviews.effects.queries import effect_of
from approvals.reviews.forks import notices as fork_notices
from approvals.reviews.queries import get_review, in_run, pending_keys, review_by_id
from sayso_client.shared.secrets import redacted

_INPUT = ("input", "secret_input", "context", "config", "fork_edits", "kept_outputs")
"""What the graph is given. It can be large, and a run is locked several times in each approval."""
_LONGEST_GATHERING = timedelta(seconds=30)
_gathered: ContextVar[set[UUID] | None] = ContextVar("sayso_gathered", default=None)


class Abandoned(Exception):
    """The attempt no longer holds its run, and may not write to it."""


def lock_run(run_id: UUID, *, with_input: bool = False) -> Run:
    """Its reviews and effects are covered too. Read them afterwards."""
    (run,) = _run(run_id, with_input)
    if run.family:
        locks.lock("family", run.family)  # Forks write notices into each other's reviews.
    return run


def lock_owner(*, run_id: UUID | None, review_id: UUID) -> Run | None:
    """Lock a review's run or, if it has none, the review itself."""
    if run_id is None and postgres.is_used():
        _posted(review_id)
    return lock_run(run_id) if run_id else None


def lock_review(seen: Review) -> Review:
    """Read a review afresh, with its run."""
    run = lock_owner(run_id=seen.run_id, review_id=seen.pk)
    review = review_by_id(seen.pk)
    review.run = run
    return review


def lock_visible(actor: Actor, review_id: UUID) -> Review:
    return lock_review(get_review(actor, review_id))


def lock_for_attempt(run_id: UUID, attempt: UUID) -> Run:
    run = lock_run(run_id)
    if run.attempt != attempt or run.ending:
        raise Abandoned
    return run


def is_held_by_pause(run: Run) -> bool:
    """Say whether an admin has paused its agent. If so, unpausing wakes the run."""
    is_held: bool = run.agent.paused or vars(run)["all_paused"]  # Read with the lock.
    if is_held:
        run.update(awaits_unpause=True)
    return is_held


def set_status(run: Run, status: RunStatus, *also_changed: str) -> None:
    run.status, run.attempt, run.job = status, None, None
    if status == RunStatus.QUEUED:
        add_job(run)
    else:
        run.due_at = None
        publish(pubsub.settled(run.id))
        publish(pubsub.thread(run.thread_id))
    ended_at = None if run.is_unfinished else timezone.now()
    run.update("status", "attempt", "job", "due_at", *also_changed, ending="", ended_at=ended_at)


def add_job(run: Run) -> None:
    """For a queued run, which is saved afterwards. On SQLite, its `due_at` is the job."""
    now = timezone.now()
    run.due_at = run.due_at or now
    if postgres.is_used():
        run.job, at = uuid4(), run.due_at if run.due_at > now else None
        jobs.defer(
            agent_id=run.agent_id, run_id=run.id, job=run.job, crash_count=run.crash_count, at=at
        )
    publish(pubsub.JOBS)
    publish(pubsub.busy(run.id))


def wake(run: Run, *, after: timedelta = timedelta()) -> None:
    """Have the run advanced. If it is running now, that happens once the attempt has settled."""
    if (gathered := _gathered.get()) is not None:
        gathered.add(run.id)
        after = _LONGEST_GATHERING
    due_at = timezone.now() + after
    if not run.is_unfinished or (run.due_at and run.due_at <= due_at):
        return
    run.due_at = due_at
    if run.status == RunStatus.RUNNING:
        run.update("due_at")
    else:
        set_status(run, RunStatus.QUEUED)


@contextmanager
def waking_once() -> Iterator[None]:
    """Let many decisions share one resume of each run. After a crash, it only comes later."""
    token = _gathered.set(gathered := set[UUID]())
    try:
        yield
    finally:
        _gathered.reset(token)
        for run_id in gathered:
            with write_transaction():
                wake(lock_run(run_id))


def end(run: Run, status: RunStatus, actor: Actor, *also_changed: str, error: str = "") -> None:
    """End the run and withdraw its reviews. An effect that has started is waited for."""
    undone = _undone(run.id)
    withdraw([each for each in undone if each.is_pending], actor)
    run.update(error=(error := redacted(error, run.secrets)))
    if run.attempt:
        publish(pubsub.ending(run.id))
    if run.attempt and effects_in(run.id, EffectStatus.STARTED):
        run.update(ending=status)
        audit.record("run.ending", actor, run_id=run.id, status=status)
        return
    _account_for_actions(run, undone, status)
    set_status(run, status, *also_changed)
    audit.record(f"run.{status}", actor, run_id=run.id, error=error)
    events.run_finished(run)


def _account_for_actions(run: Run, undone: Iterable[Review], status: RunStatus) -> None:
    left_undone = False
    for review in (each for each in undone if not each.is_moot):
        if review.status == ReviewStatus.APPROVED:
            if review.is_for_a_step:
                why = (
                    MessageCode.WENT_ON if status == RunStatus.SUCCEEDED else MessageCode.RUN_ENDED
                )
            elif review.follows and review.follows.has_lost_its_step:
                why = MessageCode.STEP_GONE  # Middleware asks again about a tool that has gone.
            else:
                continue  # The graph acts on it by itself, unseen.
            if not effect_of(review.id):
                # A failed run can be retried, so until then its calls still count towards totals.
                mark_not_run(review, why, for_good=status != RunStatus.FAILED)
        is_replaced = review.not_run == MessageCode.REPLACED.name or review.followers.exists()
        left_undone |= not (is_replaced or (review.sent_back and review.revised_by.exists()))
    run.update(left_undone=left_undone)


def withdraw(pending: Iterable[Review], actor: Actor) -> None:
    for review in pending:
        if review.run_id:
            review.pause.update(superseded=True)
        close(review, ReviewStatus.WITHDRAWN, Fate.DROPPED)
        audit.about(review, "review.withdrawn", actor)


def mark_not_run(review: Review, why: MessageCode, *, for_good: bool = True) -> None:
    """Record that an approved action never ran."""
    if review.not_run:
        return
    review.update(not_run=why.name)
    audit.about(review, "review.not_run", WORKER, message=why)
    if for_good:
        StepCall(pk=review.call_id, fate=Fate.DROPPED).save(update_fields=["fate"])


def conclude(review: Review, status: ReviewStatus, fate: Fate, actor: Actor) -> None:
    """Close a review that has been decided, and let its run go on."""
    close(review, status, fate)
    if (run := review.run) is None:
        return
    fork_notices.tell_relatives(run)
    is_refused = status in (ReviewStatus.REJECTED, ReviewStatus.EXPIRED) and not review.sent_back
    run.update(declined=is_refused or (review.is_question and is_plain_no(review.answer)))
    # A graph that offers no way to refuse cannot be told of a refusal.
    if is_refused and (review.ends_run or DecisionType.REJECT not in review.allowed):
        end(run, RunStatus.REJECTED, actor)
    elif review.automatic and not review.pause.dialect:
        pass  # The step that asked is running, and gets its verdict straight away.
    elif review.pause.batch_size == 1 or review.pause.key not in pending_keys(run.id):
        # A batch is answered as a whole, so the run sleeps on until its last review is decided.
        wake(run)


def close(review: Review, status: ReviewStatus, fate: Fate) -> None:
    said = [[each.by, each.message] for each in review.all_decisions]
    review.update(status=status, closed_at=timezone.now(), outcome_words=words_of("", said))
    publish(pubsub.settled(review.id))
    if review.is_change:
        ChangeRequest.objects.filter(review=review).update(arguments=None)
    else:
        events.review_closed(review)
    for note_check in offered("allowing", "note_check") if review.spot_check else ():
        note_check(review)
    if fate != Fate.RAN:
        StepCall(pk=review.call_id, fate=fate).save(update_fields=["fate"])


@prepared
def effects_in(run_id: UUID, status: EffectStatus) -> QuerySet[Effect]:
    return Effect.objects.filter(run=run_id, status=status)


@prepared
def _undone(run_id: UUID) -> QuerySet[Review]:
    """Give what is pending, and each action that was asked for and has not succeeded."""
    actions = in_run(run_id).exclude(kind=ReviewKind.QUESTION, closed_at__isnull=False)
    is_answered = Q(status=ReviewStatus.ANSWERED)
    return actions.exclude(is_answered | Q(effect__status=EffectStatus.SUCCEEDED))


@prepared
def _run(run_id: UUID, with_input: bool) -> QuerySet[Run]:
    # The user is read whole, since the `__init__` of a project's own model may use any field.
    runs = Run.objects.select_related("agent", "started_by_user")
    runs = runs.defer("state", "words", "traceback", *bulky("agent"))
    runs = runs if with_input else runs.defer(*_INPUT)
    runs = runs.annotate(all_paused=Exists(all_paused()))
    return runs.select_for_update(of=["self"], no_key=True).filter(pk=run_id)


@prepared
def _posted(review_id: UUID) -> QuerySet[Review, tuple[int]]:
    return (
        Review.objects.select_for_update(no_key=True).filter(pk=review_id).values_list("revision")
    )

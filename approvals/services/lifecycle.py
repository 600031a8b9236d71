"""The moves of a run that other services share. Each expects the run to be locked."""

from collections.abc import Iterable
from datetime import timedelta
from uuid import UUID

from django.db.models import QuerySet
from django.utils import timezone

from approvals import hints
from approvals.domain.states import EffectStatus, Fate, ReviewStatus, RunStatus
from approvals.models import Effect, Job, Review, Run, StepCall
from approvals.models.agents import bulky
from approvals.models.prepared import prepared
from approvals.queries.actors import Actor
from approvals.queries.reviews import get_review, pending_in
from approvals.services import audit, webhooks


class Abandoned(Exception):
    """The attempt no longer holds its run, and may not write to it."""


def lock_run(run_id: UUID) -> Run:
    return _run(run_id)[0]


def lock_review(seen: Review) -> Review:
    """Read a review afresh, with its run."""
    return _with_run(Review.objects.get(pk=seen.pk))


def lock_visible(actor: Actor, review_id: UUID) -> Review:
    return _with_run(get_review(actor, review_id))


def _with_run(review: Review) -> Review:
    if review.run_id:
        review.run = lock_run(review.run_id)
    return review


def lock_for_attempt(run_id: UUID, attempt: UUID) -> Run:
    run = lock_run(run_id)
    if run.attempt != attempt or run.ending:
        raise Abandoned
    return run


def set_status(run: Run, status: RunStatus) -> None:
    run.status, run.attempt, run.ending = status, None, ""
    run.ended_at = None if run.is_unfinished else timezone.now()
    run.save(update_fields=["status", "attempt", "ending", "ended_at", "error"])
    if status == RunStatus.QUEUED:
        hints.give(hints.JOBS)
    else:
        hints.give(hints.settled(run.id))


def wake(run: Run, *, after: timedelta = timedelta()) -> None:
    """Have the run advanced. If it is running now, that happens once the attempt has settled."""
    if run.is_unfinished:
        Job.objects.create(run=run, due_at=timezone.now() + after)
        hints.give(hints.JOBS)
        if run.status != RunStatus.RUNNING:
            hints.give(hints.busy(run.id))
    if run.status == RunStatus.WAITING:
        set_status(run, RunStatus.QUEUED)


def end(run: Run, status: RunStatus, actor: Actor, *, error: str = "") -> None:
    """End the run and withdraw its reviews. An effect that has started is waited for."""
    withdraw(pending_in(run.id), actor)
    run.error = error
    if run.attempt:
        hints.give(hints.ending(run.id))
    if run.attempt and effects_in(run.id, EffectStatus.STARTED):
        run.ending = status
        run.save(update_fields=["ending", "error"])
        audit.record("run.ending", actor, run_id=run.id, status=status)
        return
    Job.discard("run", run.id)
    set_status(run, status)
    audit.record(f"run.{status}", actor, run_id=run.id, error=error)
    webhooks.run_finished(run)


def withdraw(pending: Iterable[Review], actor: Actor) -> None:
    for review in pending:
        review.superseded = True
        close(review, ReviewStatus.WITHDRAWN, Fate.DROPPED)
        audit.about(review, "review.withdrawn", actor)


def close(review: Review, status: ReviewStatus, fate: Fate) -> None:
    review.status, review.closed_at = status, timezone.now()
    review.save(update_fields=["status", "closed_at", "superseded"])
    hints.give(hints.settled(review.id))
    webhooks.review_closed(review)
    if fate != Fate.RAN:
        StepCall(pk=review.call_id, fate=fate).save(update_fields=["fate"])


@prepared
def effects_in(run_id: UUID, status: EffectStatus) -> QuerySet[Effect]:
    return Effect.objects.filter(run=run_id, status=status)


@prepared
def _run(run_id: UUID) -> QuerySet[Run]:
    runs = Run.objects.select_related("agent", "started_by_user").defer("state", *bulky("agent"))
    return runs.filter(pk=run_id)

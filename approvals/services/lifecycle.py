"""The moves of a run that other services share. Each expects the run to be locked."""

from collections.abc import Iterable
from datetime import timedelta
from uuid import UUID

from django.db.models import QuerySet
from django.utils import timezone

from approvals import hints
from approvals.domain.states import EffectStatus, Fate, ReviewStatus, RunStatus
from approvals.models import Job, Review, Run, StepCall
from approvals.queries.actors import Actor
from approvals.queries.reviews import glimpse_review
from approvals.services import audit, webhooks


class Abandoned(Exception):
    """The attempt no longer holds its run, and may not write to it."""


def lock_run(run_id: UUID) -> Run:
    runs = Run.objects.select_for_update(of=["self"]).select_related("agent")
    return runs.get(pk=run_id)


def lock_review(seen: Review) -> Review:
    """Read a review afresh under its run's lock or, if it was posted, under its own."""
    if seen.run_id is None:
        return Review.objects.select_for_update().get(pk=seen.pk)
    return lock_run(seen.run_id).reviews.get(pk=seen.pk)


def lock_visible(actor: Actor, review_id: UUID) -> Review:
    return lock_review(glimpse_review(actor, review_id))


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
    if run.status == RunStatus.WAITING:
        set_status(run, RunStatus.QUEUED)


def end(run: Run, status: RunStatus, actor: Actor, *, error: str = "") -> None:
    """End the run and withdraw its reviews. An effect that has started is waited for."""
    withdraw(run.reviews.all(), actor)
    run.error = error
    if run.attempt:
        hints.give(hints.ending(run.id))
    if run.attempt and run.effects.filter(status=EffectStatus.STARTED).exists():
        run.ending = status
        run.save(update_fields=["ending", "error"])
        audit.record("run.ending", actor, run_id=run.id, status=status)
        return
    run.jobs.all().delete()
    set_status(run, status)
    audit.record(f"run.{status}", actor, run_id=run.id, error=error)
    webhooks.run_finished(run)


def withdraw(reviews: QuerySet[Review], actor: Actor) -> None:
    """Take the pending ones among these reviews out of the queue."""
    pending: Iterable[Review] = reviews.filter(status=ReviewStatus.PENDING)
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
        StepCall.objects.filter(pk=review.call_id).update(fate=fate)

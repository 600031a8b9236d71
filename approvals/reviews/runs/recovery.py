"""Taking a run back from an attempt that will never settle."""

import logging
from datetime import timedelta
from uuid import UUID

from django.utils import timezone

from approvals.accounts.actors import WORKER
from approvals.db import pubsub
from approvals.db.transactions import after_commit, publish, write_transaction
from approvals.domain.message_codes import MessageCode
from approvals.domain.states import BUSY, RunStatus
from approvals.models import Run
from approvals.reviews.effects import services as effects
from approvals.reviews.runs import lifecycle

logger = logging.getLogger(__name__)

MAX_CRASHES = 3
_BACKOFF = timedelta(seconds=2)


@write_transaction()
def recover(*, run_id: UUID, job: UUID | None, died: bool) -> None:
    """Give the run a new job, which takes from the old attempt its right to write.

    `died` says that the attempt's process is gone, which the run may have caused.
    """
    run = lifecycle.lock_run(run_id)
    if run.job != job or run.status not in BUSY:
        return
    if run.attempt:
        why = MessageCode.SERVER_STOPPED
        effects.mark_started_unknown(run, why)
        run.steps.filter(status=RunStatus.RUNNING).update(status=RunStatus.FAILED, error=why)
        publish(pubsub.ending(run.id))
        publish(pubsub.changed(run.id))
        after_commit(lambda: logger.warning("Run %s is taken back from its worker.", run_id))
        run.update(crash_count=run.crash_count + died)
        run.attempt = None
        run.due_at = timezone.now() + _BACKOFF * (run.crash_count - 1 if died else 1)
    if run.ending:
        lifecycle.end(run, RunStatus(run.ending), WORKER, error=run.error)
    elif run.crash_count >= MAX_CRASHES:
        _give_up(run)
    else:
        lifecycle.set_status(run, RunStatus.QUEUED)


def recover_jobless() -> None:
    """On SQLite, for all that a crash has left. On PostgreSQL, for runs that were brought in."""
    for run_id in list(Run.objects.filter(status__in=BUSY, job=None).values_list("pk", flat=True)):
        recover(run_id=run_id, job=None, died=True)


def _give_up(run: Run) -> None:
    lifecycle.end(run, RunStatus.FAILED, WORKER, error=MessageCode.KILLS_ITS_PROCESS)
    words = "Run %s of the agent %s has failed: its process died or froze at each of %s starts."
    after_commit(lambda: logger.error(words, run.id, run.agent.name, MAX_CRASHES))

"""On SQLite there is one worker, and a queued run is its own job."""

import logging
import threading
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from datetime import datetime
from functools import partial
from uuid import UUID

from django.db.models import QuerySet
from django.utils import timezone

from approvals.conf import conf
from approvals.db import pubsub
from approvals.db.prepared import prepared
from approvals.domain.states import RunStatus
from approvals.hosting import database
from approvals.hosting.runner import Job, Runner
from approvals.models import Run
from approvals.reviews.runs.recovery import recover

logger = logging.getLogger(__name__)

_POLL_SECONDS = 0.25
"""Finds jobs that came due, and jobs that another process wrote."""
_BATCH = 200


class SqliteQueue:
    """It fails the jobs of an agent that is gone. Those of one whose code is broken wait."""

    def __init__(self, runner: Runner, broken: Collection[int]) -> None:
        self._runner, self._broken = runner, frozenset(broken)
        self._woken, self._stopping = threading.Event(), threading.Event()
        self._unsettled: set[UUID] = set()
        self._has_backlog = False
        """Whether a job may be waiting for an attempt to end."""

    @contextmanager
    def delivering(self) -> Iterator[None]:
        dispatcher = threading.Thread(target=self._dispatch, name="sayso-jobs", daemon=True)
        with pubsub.subscribed(lambda heard: self._woken.set() if pubsub.JOBS in heard else None):
            dispatcher.start()
            try:
                yield
            finally:
                self._stopping.set()
                self._woken.set()
                dispatcher.join()
                self._runner.stop()

    def recover_abandoned(self) -> None:
        for run_id in self._unsettled.copy():
            database.call(recover, run_id=run_id, job=None, died=False)
            self._unsettled.discard(run_id)

    def _dispatch(self) -> None:
        while not self._stopping.is_set():
            self._woken.clear()
            try:
                self._start_due_jobs()
            except Exception:
                logger.exception("The job queue could not be read.")
            self._woken.wait(_POLL_SECONDS)

    def _start_due_jobs(self) -> None:
        self._has_backlog = True  # Until it is known, since an attempt may end meanwhile.
        full, load = self._runner.full_agents(), self._runner.load()
        taken, is_any_left = self._runner.run_ids() | self._unsettled, bool(full)
        for run_id, agent_id, crash_count in database.call(
            _due, timezone.now(), full | self._broken
        ):
            if run_id in taken or load[agent_id] >= conf.MAX_PARALLEL_RUNS:
                is_any_left = True
            else:
                load[agent_id] += 1
                job = Job(run_id, agent_id, None, crash_count)
                self._runner.start(job, partial(self._ended, run_id))
        self._has_backlog = is_any_left

    def _ended(self, run_id: UUID, is_done: bool) -> None:
        if not is_done:
            self._unsettled.add(run_id)
        elif self._has_backlog:
            self._woken.set()


@prepared
def _due(now: datetime, full: frozenset[int]) -> QuerySet[Run, tuple[UUID, int, int]]:
    due = Run.objects.filter(status=RunStatus.QUEUED, due_at__lte=now).exclude(agent__in=full)
    return due.order_by("crash_count", "due_at").values_list("pk", "agent", "crash_count")[:_BATCH]

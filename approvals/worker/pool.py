"""A worker: a thread for each run that is being advanced."""

import logging
import threading
import time
from collections import Counter
from collections.abc import Iterator, Mapping, Set
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from datetime import datetime
from uuid import UUID

from django.conf import settings
from django.db.models import QuerySet
from django.utils import timezone

from approvals import hints, postgres
from approvals.models import Agent, Heartbeat, Job
from approvals.models.prepared import prepared
from approvals.runtime import database
from approvals.runtime.advancing import Advance
from approvals.runtime.agents import HostedAgent, load_agents
from approvals.runtime.attempt import Hold
from approvals.runtime.project import Project
from approvals.runtime.storage import Storage, open_storage
from approvals.services.agents import beat, host_agents
from approvals.services.deadlines import enforce_deadlines
from approvals.worker.courier import delivering

logger = logging.getLogger(__name__)

_POLL_SECONDS = 0.5
"""Finds deadlines and jobs that came due, and jobs that another process wrote."""
_BEAT_SECONDS = 5
_DRAIN_SECONDS = 8
"""Less than the ten seconds that a container gets before it is killed."""
_BATCH = 200


@dataclass(frozen=True)
class _Active:
    advance: Advance
    agent: str
    thread: threading.Thread


class Worker:
    """Takes each due job whose thread it can hold. The job's row stays until the work is done."""

    def __init__(
        self, agents: Mapping[str, HostedAgent], storage: Storage, sign: Heartbeat
    ) -> None:
        self._agents, self._storage, self._sign = agents, storage, sign
        self._active: dict[str, _Active] = {}
        self._woken = threading.Event()
        self._stopping = False
        self._has_backlog = False
        """Whether a job may be waiting for one of this worker's attempts to end."""
        self._dispatcher = threading.Thread(target=self._dispatch, name="sayso-jobs", daemon=True)

    def start(self) -> None:
        self._dispatcher.start()

    def stop(self) -> None:
        """Let running steps finish. What is left over runs again at the next start."""
        self._stopping = True
        self._woken.set()
        self._dispatcher.join()
        running = list(self._active.values())
        for active in running:
            active.advance.drain()
        deadline = time.monotonic() + _DRAIN_SECONDS
        for active in running:
            active.thread.join(max(0, deadline - time.monotonic()))

    def hear(self, given: Set[str]) -> None:
        for active in list(self._active.values()):
            if hints.ending(active.advance.run_id) in given:
                active.advance.nudge()
        if hints.JOBS in given:
            self._woken.set()

    def _dispatch(self) -> None:
        next_sweep = next_beat = 0.0
        while not self._stopping:
            try:
                if is_sweep := time.monotonic() >= next_sweep:
                    next_sweep = time.monotonic() + _POLL_SECONDS
                    database.call(enforce_deadlines)
                self._start_due_jobs(abandoned_too=is_sweep)
                if time.monotonic() >= next_beat:
                    next_beat = time.monotonic() + _BEAT_SECONDS
                    database.call(beat, self._sign)
            except Exception:
                logger.exception("The job queue could not be read.")
            self._woken.wait(_POLL_SECONDS)
            self._woken.clear()

    def _start_due_jobs(self, *, abandoned_too: bool) -> None:
        self._has_backlog = True  # Until it is known, since an attempt may end meanwhile.
        load = Counter(active.agent for active in list(self._active.values()))
        limit = settings.SAYSO_MAX_PARALLEL_RUNS
        is_any_left = any(count >= limit for count in load.values())
        for run_id, thread_id, agent in database.call(self._due_jobs, load, abandoned_too):
            has_room = thread_id not in self._active and load[agent] < limit
            is_any_left |= not has_room
            if has_room and (hold := self._storage.hold(thread_id)):
                load[agent] += 1
                advance = Advance(run_id, self._agents, hold)
                thread = threading.Thread(
                    target=self._work, args=(advance, thread_id, hold), daemon=True
                )
                self._active[thread_id] = _Active(advance, agent, thread)
                thread.start()
        self._has_backlog = is_any_left

    def _due_jobs(self, load: Counter[str], abandoned_too: bool) -> list[tuple[UUID, str, str]]:
        # Another worker may have the other agents. The only one takes their jobs, to fail them.
        mine = frozenset(self._agents) if postgres.is_used() else None
        full = frozenset(a for a, n in load.items() if n >= settings.SAYSO_MAX_PARALLEL_RUNS)
        if mine is not None and not mine - full:
            return []
        # A run that is under way is another worker's, unless its thread turns out to be free.
        under_way = _due(timezone.now(), True, mine, full) if abandoned_too else []
        return [*under_way, *_due(timezone.now(), False, mine, full)]

    def _work(self, advance: Advance, thread_id: str, hold: Hold) -> None:
        try:
            advance.run()
        except Exception:
            logger.exception(
                "Run %s could not be advanced. It will be tried again.", advance.run_id
            )
            time.sleep(2 * _POLL_SECONDS)
        finally:
            hold.release()
            del self._active[thread_id]
            if self._has_backlog:
                self._woken.set()


@prepared
def _due(
    now: datetime, under_way: bool, mine: frozenset[str] | None, full: frozenset[str]
) -> QuerySet[Job, tuple[UUID, str, str]]:
    jobs = Job.objects.filter(due_at__lte=now, run__attempt__isnull=not under_way).order_by("pk")
    jobs = jobs.filter(run__agent__name__in=mine) if mine else jobs
    jobs = jobs.exclude(run__agent__name__in=full)
    rows = jobs.values_list("run_id", "run__thread_id", "run__agent__name")
    return rows if under_way else rows[:_BATCH]


@contextmanager
def hosting(project: Project) -> Iterator[list[Agent]]:
    """Load the project's agents, advance their runs and deliver messages until the block ends."""
    with ExitStack() as stack:
        stack.callback(database.disconnect)
        storage = stack.enter_context(open_storage())
        agents, descriptions = load_agents(project, storage)
        for agent in agents.values():
            stack.callback(lambda agent: agent.loop.stop(), agent)
        worker = Worker(agents, storage, database.call(host_agents, descriptions))
        stack.enter_context(hints.listening(worker.hear))
        stack.enter_context(delivering())
        worker.start()
        stack.callback(worker.stop)
        yield descriptions

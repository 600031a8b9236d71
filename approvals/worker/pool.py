"""The worker inside the server: a thread for each run that is being advanced."""

import logging
import threading
import time
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from uuid import UUID

from django.conf import settings
from django.utils import timezone

from approvals import hints
from approvals.models import Agent, Job
from approvals.runtime import database
from approvals.runtime.advancing import Advance
from approvals.runtime.agents import HostedAgent, load_agents
from approvals.runtime.project import Project
from approvals.runtime.storage import open_storage
from approvals.services.agents import host_agents
from approvals.services.deadlines import enforce_deadlines

logger = logging.getLogger(__name__)

_POLL_SECONDS = 0.5
"""Finds deadlines and jobs that came due, and jobs that another process wrote."""
_DRAIN_SECONDS = 8
"""Less than the ten seconds that a container gets before it is killed."""
_BATCH = 200


@dataclass(frozen=True)
class _Active:
    advance: Advance
    agent: str
    thread: threading.Thread


class Worker:
    """Takes every due job. It claims none, because the server's lock makes it the only worker."""

    def __init__(self, agents: Mapping[str, HostedAgent]) -> None:
        self._agents = agents
        self._active: dict[str, _Active] = {}
        self._woken = threading.Event()
        self._stopping = False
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

    def hear(self, run_id: UUID) -> None:
        for active in list(self._active.values()):
            if active.advance.run_id == run_id:
                return active.advance.nudge()
        return self._woken.set()

    def _dispatch(self) -> None:
        next_sweep = 0.0
        while not self._stopping:
            try:
                if time.monotonic() >= next_sweep:
                    next_sweep = time.monotonic() + _POLL_SECONDS
                    database.call(enforce_deadlines)
                self._start_due_jobs()
            except Exception:
                logger.exception("The job queue could not be read.")
            self._woken.wait(_POLL_SECONDS)
            self._woken.clear()

    def _start_due_jobs(self) -> None:
        busy = dict(self._active)
        load = Counter(active.agent for active in busy.values())
        limit = settings.SAYSO_MAX_PARALLEL_RUNS
        full = [agent for agent, count in load.items() if count >= limit]
        for run_id, thread_id, agent in database.call(_due_jobs, list(busy), full):
            if thread_id not in self._active and load[agent] < limit:
                load[agent] += 1
                advance = Advance(run_id, self._agents)
                thread = threading.Thread(target=self._work, args=(advance, thread_id), daemon=True)
                self._active[thread_id] = _Active(advance, agent, thread)
                thread.start()

    def _work(self, advance: Advance, thread_id: str) -> None:
        try:
            advance.run()
        except Exception:
            logger.exception(
                "Run %s could not be advanced. It will be tried again.", advance.run_id
            )
            time.sleep(2 * _POLL_SECONDS)
        finally:
            del self._active[thread_id]
            self._woken.set()


def _due_jobs(busy_threads: list[str], full_agents: list[str]) -> list[tuple[UUID, str, str]]:
    jobs = (
        Job.objects.filter(due_at__lte=timezone.now())
        .exclude(run__thread_id__in=busy_threads)
        .exclude(run__agent__name__in=full_agents)
        .order_by("pk")
    )
    return list(jobs.values_list("run_id", "run__thread_id", "run__agent__name")[:_BATCH])


@contextmanager
def hosting(project: Project) -> Iterator[list[Agent]]:
    """Load the project's agents and advance their runs until the block ends."""
    with ExitStack() as stack:
        stack.callback(database.disconnect)
        storage = stack.enter_context(open_storage(settings.SAYSO_DATA_DIR))
        agents, descriptions = load_agents(project, storage)
        for agent in agents.values():
            stack.callback(lambda agent: agent.loop.stop(), agent)
        database.call(host_agents, descriptions)
        worker = Worker(agents)
        stack.enter_context(hints.listening(worker.hear))
        worker.start()
        stack.callback(worker.stop)
        yield descriptions

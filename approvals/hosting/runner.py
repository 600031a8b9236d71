"""Running the attempts that a queue hands over, each in a thread of its own."""

import gc
import logging
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Set
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from uuid import UUID

from approvals.conf import conf
from approvals.db import pubsub
from approvals.hosting.advancing import Advance
from approvals.hosting.agents import HostedAgent
from approvals.reviews.runs.recovery import MAX_CRASHES

logger = logging.getLogger(__name__)

_DRAIN_SECONDS = 8
"""Less than the ten seconds that a container gets before it is killed."""
_ALONE_SECONDS = 10
"""How long a run on its last chance waits for the process to empty, and then keeps it empty."""


@dataclass(frozen=True)
class Job:
    run_id: UUID
    agent_id: int
    token: UUID | None
    crash_count: int


class Runner:
    def __init__(self, agents: Mapping[str, HostedAgent]) -> None:
        self._agents = agents
        self._active: dict[Job, Advance] = {}
        self._inside = 0
        self._kept_empty_until = 0.0
        self._is_stopping = False
        self._changed = threading.Condition()
        self._one_suspect = threading.Lock()

    def start(self, job: Job, then: Callable[[bool], object]) -> None:
        """`then` hears whether the job was done. If not, the queue must recover the run."""
        advance = self._active[job] = Advance(job.run_id, job.token, self._agents)
        # Not a pool's thread, which Python would wait for on the way out if its step hangs.
        threading.Thread(target=self._work, args=(job, advance, then), daemon=True).start()

    def run_ids(self) -> set[UUID]:
        return {job.run_id for job in self._active.copy()}

    def load(self) -> Counter[int]:
        return Counter(job.agent_id for job in self._active.copy())

    def full_agents(self) -> frozenset[int]:
        return frozenset(agent for agent, n in self.load().items() if n >= conf.MAX_PARALLEL_RUNS)

    def hear(self, messages: Set[str]) -> None:
        for job, advance in self._active.copy().items():
            if pubsub.ending(job.run_id) in messages:
                advance.nudge()

    def stop(self) -> None:
        """Let running steps finish. What is left over runs again at the next start."""
        with self._changed:
            self._is_stopping = True
            self._changed.notify_all()
            for advance in self._active.copy().values():
                advance.drain()
            self._changed.wait_for(lambda: not self._active, _DRAIN_SECONDS)

    def _work(self, job: Job, advance: Advance, then: Callable[[bool], object]) -> None:
        is_done = False
        try:
            with self._turn(job.crash_count):
                if not self._is_stopping:
                    advance.run()
                    is_done = True
        except Exception:
            logger.exception("Run %s could not be advanced. It will be tried again.", job.run_id)
            time.sleep(1)
        with self._changed:
            del self._active[job]
            self._changed.notify_all()
        then(is_done)
        if advance.met_an_error:
            time.sleep(1)  # On a busy machine, the step's own thread may not yet have let go of it.
            gc.collect()  # A traceback holds its frames, and all their locals, in a cycle.

    @contextmanager
    def _turn(self, crash_count: int) -> Iterator[None]:
        """Runs that were in a process when it died start one at a time, so the guilty one shows."""
        is_last_chance = crash_count == MAX_CRASHES - 1
        with self._one_suspect if crash_count else nullcontext():
            with self._changed:
                if is_last_chance:
                    self._kept_empty_until = time.monotonic() + 2 * _ALONE_SECONDS
                    self._changed.wait_for(lambda: not self._inside, _ALONE_SECONDS)
                    self._kept_empty_until = time.monotonic() + _ALONE_SECONDS
                while not crash_count and (left := self._kept_empty_until - time.monotonic()) > 0:
                    self._changed.wait(left)
                self._inside += 1
            try:
                yield
            finally:
                with self._changed:
                    self._inside -= 1
                    self._kept_empty_until *= not is_last_chance
                    self._changed.notify_all()

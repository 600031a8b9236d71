"""One attempt to advance a run: take it, watch over its graph, and settle it."""

import logging
import threading
import time
from collections.abc import Mapping
from concurrent.futures import Future
from typing import Any
from uuid import UUID

from django.conf import settings
from django.db import OperationalError
from langgraph.runtime import RunControl

from approvals.runtime import database
from approvals.runtime.agents import HostedAgent
from approvals.runtime.attempt import Attempt, Hold, live_attempts
from approvals.runtime.failures import describe
from approvals.runtime.invoking import invoke
from approvals.runtime.loops import AgentLoop
from approvals.runtime.record import Record, read_record
from approvals.runtime.trace import Trace
from approvals.services import attempts
from approvals.services.attempts import Ending, Failed, Lease, Stopped

logger = logging.getLogger(__name__)

_LOOK_EVERY = 0.25
"""Seconds between saves of the steps taken, which is how closely the run page follows."""
_BUSY = 5
"""With more attempts than this under way, each saves its steps that much less often."""
_CHECK_EVERY = 1.0
"""Seconds between checks that the run has not been ended, in case the hint was lost."""


class Advance:
    def __init__(self, run_id: UUID, agents: Mapping[str, HostedAgent], hold: Hold) -> None:
        self.run_id = run_id
        self._agents = agents
        self._hold = hold
        self._control = RunControl()
        self._nudged = threading.Event()

    def nudge(self) -> None:
        """Start no further step, and look again at whether this attempt still holds the run."""
        self.drain()
        self._nudged.set()

    def drain(self) -> None:
        """Stop after the steps that are running now."""
        self._control.request_drain()

    def run(self) -> None:
        if (begun := database.call(self._begin)) is None:
            return
        lease, record = begun
        name, trace = lease.run.agent.name, Trace(self.run_id, record.unfinished_steps)
        attempt = Attempt(name, self.run_id, lease.token, record, trace, self._hold)
        if name in self._agents:
            ending = self._attempt(self._agents[name], lease, attempt)
        else:
            ending = Failed(f"The agent {name} is not loaded. Retry the run once it is back.")
        found: dict[str, Any] = {"calls": list(attempt.calls), "built_on": set(attempt.built_on)}
        found["steps"], found["checkpoints"] = trace.take()
        try:
            database.call(attempts.settle, lease=lease, ending=ending, **found)
        except OperationalError:
            raise  # A full disk or a lock may pass, so the job stays.
        except Exception as error:
            logger.exception("The end of an attempt at run %s could not be recorded.", self.run_id)
            database.call(attempts.settle, lease=lease, ending=Failed(describe(error)))

    def _begin(self) -> tuple[Lease, Record] | None:
        lease = attempts.begin(run_id=self.run_id) if self._hold.is_good() else None
        return (lease, read_record(lease.run)) if lease else None

    def _attempt(self, agent: HostedAgent, lease: Lease, attempt: Attempt) -> Ending:
        deadline = time.monotonic() + settings.SAYSO_MAX_SECONDS
        live_attempts.add(attempt)
        loop = agent.loop
        future = loop.submit(invoke(agent, lease.run, attempt, self._control))
        ended = threading.Event()
        future.add_done_callback(lambda _: ended.set())
        try:
            ending = self._watch(ended, lease, attempt, deadline) or _ending_of(future)
        finally:
            attempt.abandon()
            future.cancel()
            live_attempts.discard(attempt)
        attempt.wait_for_steps(deadline - time.monotonic())
        if time.monotonic() > deadline and loop.is_blocked(_CHECK_EVERY) and agent.loop is loop:
            agent.loop = AgentLoop(lease.run.agent.name)
        return ending

    def _watch(
        self, ended: threading.Event, lease: Lease, attempt: Attempt, deadline: float
    ) -> Ending | None:
        """Wait for the graph to end by itself, or say why it must be stopped."""
        checked_at = time.monotonic()
        while not ended.wait(min(_LOOK_EVERY * max(len(live_attempts) / _BUSY, 1), _CHECK_EVERY)):
            if time.monotonic() > deadline:
                return Failed(
                    f"The agent worked for {settings.SAYSO_MAX_SECONDS} seconds without pausing or "
                    "finishing (SAYSO_MAX_SECONDS)."
                )
            steps, checkpoints = attempt.trace.take()
            if steps or checkpoints:
                database.call(attempts.note, lease=lease, steps=steps, checkpoints=checkpoints)
            if self._nudged.is_set() or time.monotonic() - checked_at > _CHECK_EVERY:
                self._nudged.clear()
                checked_at = time.monotonic()
                if not (self._hold.is_good() and database.call(attempts.is_held, lease)):
                    return Stopped()
        return None


def _ending_of(future: Future[Ending]) -> Ending:
    if future.cancelled():
        return Failed("The agent cancelled its own task.")
    return Failed(describe(error)) if (error := future.exception()) else future.result()

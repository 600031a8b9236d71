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
from approvals.runtime.attempt import Attempt, live_attempts
from approvals.runtime.failures import describe
from approvals.runtime.invoking import invoke
from approvals.runtime.loops import AgentLoop
from approvals.runtime.record import read_record
from approvals.services import attempts
from approvals.services.attempts import Ending, Failed, Lease, Stopped

logger = logging.getLogger(__name__)

_CHECK_EVERY = 1.0
"""Seconds between checks that the run has not been ended, in case the hint was lost."""


class Advance:
    def __init__(self, run_id: UUID, agents: Mapping[str, HostedAgent]) -> None:
        self.run_id = run_id
        self._agents = agents
        self._control = RunControl()
        self._nudged = threading.Event()

    def nudge(self) -> None:
        """Have the attempt look again at whether it still holds the run."""
        self._nudged.set()

    def drain(self) -> None:
        """Stop after the steps that are running now."""
        self._control.request_drain()

    def run(self) -> None:
        if (lease := database.call(attempts.begin, run_id=self.run_id)) is None:
            return
        name = lease.run.agent.name
        attempt = Attempt(name, self.run_id, lease.token, database.call(read_record, lease.run))
        if name in self._agents:
            ending = self._attempt(self._agents[name], lease, attempt)
        else:
            ending = Failed(f"The agent {name} is not loaded. Retry the run once it is back.")
        found: dict[str, Any] = {"calls": list(attempt.calls), "built_on": set(attempt.built_on)}
        try:
            database.call(attempts.settle, lease=lease, ending=ending, **found)
        except OperationalError:
            raise  # A full disk or a lock may pass, so the job stays.
        except Exception as error:
            logger.exception("The end of an attempt at run %s could not be recorded.", self.run_id)
            database.call(attempts.settle, lease=lease, ending=Failed(describe(error)))

    def _attempt(self, agent: HostedAgent, lease: Lease, attempt: Attempt) -> Ending:
        deadline = time.monotonic() + settings.SAYSO_MAX_SECONDS
        live_attempts.add(attempt)
        loop = agent.loop
        future = loop.submit(invoke(agent, lease.run, attempt, self._control))
        future.add_done_callback(lambda _: self.nudge())
        try:
            ending = self._watch(future, lease, deadline)
        finally:
            attempt.abandon()
            future.cancel()
            live_attempts.discard(attempt)
        attempt.wait_for_steps(deadline - time.monotonic())
        if time.monotonic() > deadline and loop.is_blocked(_CHECK_EVERY) and agent.loop is loop:
            agent.loop = AgentLoop(lease.run.agent.name)
        return ending

    def _watch(self, future: Future[Ending], lease: Lease, deadline: float) -> Ending:
        while (left := deadline - time.monotonic()) > 0:
            self._nudged.wait(min(left, _CHECK_EVERY))
            self._nudged.clear()
            if future.cancelled():
                return Failed("The agent cancelled its own task.")
            if future.done():
                error = future.exception()
                return Failed(describe(error)) if error else future.result()
            if not database.call(attempts.is_held, lease):
                return Stopped()
        return Failed(
            f"The agent worked for {settings.SAYSO_MAX_SECONDS} seconds without pausing or "
            "finishing (SAYSO_MAX_SECONDS)."
        )

"""One attempt to advance a run: take it, watch over its graph, and settle it."""

import logging
import threading
import time
from collections.abc import Mapping
from concurrent.futures import Future
from typing import Any
from uuid import UUID, uuid4

from django.db import OperationalError
from langgraph.runtime import RunControl

from approvals.conf import conf
from approvals.db import frame_relay
from approvals.hosting import database, running_steps
from approvals.hosting.agents import HostedAgent
from approvals.hosting.attempt import Attempt, live_attempts
from approvals.hosting.evidence import Collector
from approvals.hosting.failures import describe
from approvals.hosting.invoking import invoke
from approvals.hosting.loops import AgentLoop
from approvals.hosting.resume_state import ResumeState, read_resume_state
from approvals.hosting.stream_masks import Mask
from approvals.hosting.streaming import Streamer
from approvals.hosting.trace import Trace
from approvals.reviews.runs import attempts
from approvals.reviews.runs.attempts import Ending, Failed, Finished, Lease, Paused, Stopped
from sayso_client.shared import secrets

logger = logging.getLogger(__name__)

_LOOK_EVERY = 0.25
"""Seconds between saves of the steps taken, which is how closely the run page follows."""
_BUSY = 2
"""With more attempts than this under way, each saves its steps that much less often."""
_CHECK_EVERY = 1.0
"""Seconds between checks that the run has not been ended, in case the message was lost."""


class Advance:
    def __init__(self, run_id: UUID, job: UUID | None, agents: Mapping[str, HostedAgent]) -> None:
        self.run_id, self._job, self._token = run_id, job, uuid4()
        self.met_an_error = False
        self._agents = agents
        self._control = RunControl()
        self._nudged = threading.Event()
        self._streamer: Streamer | None = None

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
        lease, resume = begun
        name, trace = lease.run.agent.name, Trace(self.run_id, resume.unfinished_steps)
        attempt = Attempt(name, self.run_id, lease.token, resume, trace)
        if name in self._agents:
            ending = self._attempt(self._agents[name], lease, attempt)
        else:
            ending = Failed(f"The agent {name} is not loaded. Retry the run once it is back.")
        found: dict[str, Any] = {"calls": list(attempt.calls), "built_on": set(attempt.built_on)}
        found |= self._history(attempt) | {"has_claimed": attempt.has_claimed}
        released, is_at_rest = resume.released, isinstance(ending, Finished | Paused)
        earlier = running_steps.left_by_a_crash(attempt) if is_at_rest else []
        found |= {
            "finished": [*earlier, *released.finished],
            "cut_off": [*released.under_way.values()],
        }
        self.met_an_error = isinstance(ending, Failed) or attempt.met_an_error
        if self._streamer:
            frame_relay.flush()
        try:
            database.call(attempts.settle, lease=lease, ending=ending, **found)
        except OperationalError:
            raise  # A full disk or a lock may pass, so the job stays.
        except Exception as error:
            logger.exception("The end of an attempt at run %s could not be recorded.", self.run_id)
            database.call(attempts.settle, lease=lease, ending=Failed(describe(error)))

    def _begin(self) -> tuple[Lease, ResumeState] | None:
        lease = attempts.begin(run_id=self.run_id, job=self._job, token=self._token)
        return (lease, read_resume_state(lease.run, is_first=lease.is_first)) if lease else None

    def _history(self, attempt: Attempt) -> dict[str, Any]:
        """Give what has happened since the last call, with the secrets to strike out of it."""
        steps, checkpoints = attempt.trace.take()
        agent = self._agents.get(attempt.agent)
        if secret_tools := attempt.secret_tools(agent.secret_tools if agent else {}):
            written = [
                *(s.changes for s in steps),
                *([c.replaced, c.extended] for c in checkpoints),
            ]
            attempt.note_secrets(secrets.in_tool_calls(written, secret_tools))
        return {"steps": steps, "checkpoints": checkpoints, "secrets": attempt.secrets}

    def _attempt(self, agent: HostedAgent, lease: Lease, attempt: Attempt) -> Ending:
        deadline = time.monotonic() + conf.MAX_SECONDS
        attempt.with_evidence = Collector(
            attempt, lease.run, attempt.secret_tools(agent.secret_tools)
        ).added_to
        live_attempts.add(attempt)
        loop = agent.loop
        if lease.run.stream_modes:
            self._streamer = Streamer(lease.run, Mask(attempt, agent.secret_tools))
        future = loop.submit(invoke(agent, lease.run, attempt, self._control, self._streamer))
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
                    f"The agent worked for {conf.MAX_SECONDS} seconds without pausing or "
                    "finishing (SAYSO_MAX_SECONDS)."
                )
            if self._streamer:
                self._streamer.repeat_reply()
            if (history := self._history(attempt))["steps"] or history["checkpoints"]:
                database.call(attempts.note, lease=lease, **history)
            if self._nudged.is_set() or time.monotonic() - checked_at > _CHECK_EVERY:
                self._nudged.clear()
                checked_at = time.monotonic()
                if not database.call(attempts.is_held, lease):
                    return Stopped()
        return None


def _ending_of(future: Future[Ending]) -> Ending:
    if future.cancelled():
        return Failed("The agent cancelled its own task.")
    return Failed(describe(error)) if (error := future.exception()) else future.result()

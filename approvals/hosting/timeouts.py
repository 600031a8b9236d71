"""What a node's timeout means for the irreversible steps inside it.

A timeout cancels the node, and not a payment that it has begun. An error handler that took over
then would pay a second time, in another way.
"""

import asyncio
from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import dataclass, field

from approvals.domain.states import EffectStatus
from approvals.hosting.attempt import Attempt, Halt


@dataclass
class GuardedCall:
    """One call of an irreversible step."""

    ended: Future[None] = field(default_factory=Future)
    has_acted: bool = False
    """Whether it has done something, or may have, on this entry or an earlier one."""
    has_new_outcome: bool = False

    def note_end(self, status: EffectStatus) -> None:
        self.has_acted = status != EffectStatus.FAILED
        self.has_new_outcome = status in (EffectStatus.SUCCEEDED, EffectStatus.UNKNOWN)


@dataclass
class TimeoutGuard:
    """For one try at a node or a task."""

    calls: list[GuardedCall] = field(default_factory=list)
    has_timed_out: bool = False

    async def time_out(self, attempt: Attempt, name: str) -> None:
        """Return only if nothing inside has acted, so that a handler or a retry may follow."""
        self.has_timed_out = True
        calls = self.calls.copy()
        await asyncio.gather(*(asyncio.wrap_future(call.ended) for call in calls))
        if any(call.has_new_outcome for call in calls):
            # The next attempt enters the node again, and finds the outcome as after a crash.
            raise Halt("The node timed out while an irreversible step was under way.")
        if any(call.has_acted for call in calls):
            attempt.fail(f"The step “{name}” timed out after something irreversible had started.")


@contextmanager
def under(guards: Sequence[TimeoutGuard]) -> Iterator[GuardedCall]:
    call = GuardedCall()
    call.ended.set_running_or_notify_cancel()  # So that nobody who waits for it can cancel it.
    try:
        for guard in guards:
            guard.calls.append(call)
        # A thread runs on after its node's timeout, when a handler may have taken over.
        if any(guard.has_timed_out for guard in guards):
            raise Halt("The node has timed out, so it may start nothing.")
        yield call
    finally:
        call.ended.set_result(None)

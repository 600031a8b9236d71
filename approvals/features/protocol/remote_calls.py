"""Knowing a `RemoteGraph`'s call again, when the step of the outer graph that makes it runs again.

A call is the outer task, the agent, the input, and its place among those that share all three. The
client says which task it is in and whether that may be a repeat, but not where a repeat begins.
"""

from collections.abc import Iterable
from copy import deepcopy
from dataclasses import dataclass
from typing import Self

from approvals.accounts.actors import Actor
from approvals.db import locks
from approvals.db.transactions import write_transaction
from approvals.domain.errors import Conflict
from approvals.features.protocol.bodies import NewRun
from approvals.features.protocol.echoes import messages_with_ids
from approvals.models import RemoteCall, Run
from sayso_client.shared.values import Json, digest, is_same


@dataclass(frozen=True)
class OuterStep:
    key: str
    input_digest: str
    may_be_a_repeat: bool

    @classmethod
    def of(cls, actor: Actor, body: NewRun, agent: str, thread_id: str | None) -> Self | None:
        about, given = (body.config.get(name) for name in ("metadata", "configurable"))
        if not (isinstance(about, dict) and (task := about.get("langgraph_checkpoint_ns"))):
            return None
        given = given if isinstance(given, dict) else {}
        tool_call = given.get("lc_tool_call_id") or about.get("lc_tool_call_id")
        key = digest([caller_key(actor), thread_id, task, tool_call, agent])
        without_ids = deepcopy(body.input)
        for message in messages_with_ids(without_ids):
            del message["id"]  # A message that is made in the step has a new one each time.
        return cls(key, digest([without_ids, body.context]), bool(given.get("__pregel_resuming")))

    def earlier_run(self) -> Run | None:
        """Give the run of this call, if it has been made before. It needs a transaction."""
        locks.lock("remote call", self.key)
        calls = RemoteCall.objects.filter(step=self.key).order_by("pk")
        if not (self.may_be_a_repeat and (found := self._among(calls))):
            return None
        if found.is_made:  # So the step has begun again, as after a pause or an error of its own.
            calls.update(is_made=False)
        calls.filter(pk=found.pk).update(is_made=True, is_awaited=False)
        return found.run

    def adopt(self, run: Run, given: Json) -> bool:
        """Take for this call a run that was unfinished at the upgrade from 0.2.0, with no step."""
        is_alike = self.may_be_a_repeat and is_same(given, run.graph_input)
        unclaimed = RemoteCall.objects.filter(run=run, step="")
        return is_alike and bool(unclaimed.update(step=self.key, digest=self.input_digest))

    def note(self, run: Run) -> None:
        RemoteCall.objects.create(run=run, step=self.key, digest=self.input_digest)

    def _among(self, calls: Iterable[RemoteCall]) -> RemoteCall | None:
        same = [each for each in calls if each.digest == self.input_digest]
        if not same and (awaited := [each.run_id for each in calls if each.is_awaited]):
            # As that call it would get another's result, and as a new one it might act twice.
            raise Conflict(
                f"This step paused in a call with another input: the run {awaited[0]}. "
                "It must make that call again, with the same input, before any new one."
            )
        return min(same, key=lambda call: call.is_made, default=None)


def caller_key(actor: Actor) -> str:
    return f"user {actor.user.pk}" if actor.user else f"agent {actor.agent and actor.agent.pk}"


@write_transaction()
def note_pause(run: Run) -> None:
    """The client raises at a pause, so the step's next call is its first again."""
    own = RemoteCall.objects.filter(run=run)
    own.update(is_awaited=True)
    RemoteCall.objects.filter(step__in=own.values("step")).update(is_made=False)

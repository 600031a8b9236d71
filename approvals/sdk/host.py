"""The seam between an irreversible step and whoever decides whether it may run."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from contextvars import ContextVar, copy_context
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal, Protocol
from uuid import NAMESPACE_OID, uuid5

from langgraph.config import get_config
from langgraph.types import interrupt

from approvals.domain import edits, summaries
from approvals.sdk.step import Options
from sayso_client.binding import Bind, Binding
from sayso_client.errors import NotDone
from sayso_client.keys import keyed
from sayso_client.shared import numbers, secrets, validation
from sayso_client.shared.values import JsonObject, changed_fields, digest, require_whole


class NodeRejected(NotDone):
    """Outside Sayso, this is how a rejected node ends its run."""


@dataclass(frozen=True)
class Call(Options):
    """One proposed execution of a step."""

    kind: Literal["tool", "node", "gate", "task"]
    """A gate stands before a node that does not ask by itself, as it does before a `@task`."""
    name: str
    args: JsonObject
    """What the body would receive on this entry, secrets included."""
    schema: JsonObject
    bind: Bind
    input: object
    """What the step was handed: a tool's validated arguments, or the very state of a node."""
    hears_rejection: bool = False

    def payload(self) -> JsonObject:
        """Give the call as LangChain's middleware would put it to `interrupt()`."""
        args = secrets.masked(self.args, self.schema)
        return {
            "type": "tool_approval",
            "tool_call_id": get_config().get("metadata", {}).get("lc_tool_call_id"),
            "name": self.name,
            "args": args,
            "description": summaries.summarize(self.name, self.summary, args, self.schema),
        }


@dataclass
class StepOutcome:
    """What was decided about a call, and then what came of it."""

    call: Call
    args: JsonObject
    """The approved arguments."""
    edited: Sequence[str] = ()
    """Those of them that a reviewer has changed."""
    typed: Sequence[str] = ()
    """Those of them that the step's validators have yet to see."""
    binding: Binding | None = None
    refusal: str | None = None
    """Why the step must not run, if it must not."""
    is_request: bool = False
    """Whether the refusal is a reviewer's question, or their wish for a change."""
    done: bool = False
    """Whether `result` is already known, so that the step must not run again."""
    result: Any = None
    may_write: Callable[[str], bool] = lambda name: True
    """Whether an edit may be written to the state. A parallel node may have set that field."""

    @property
    def due(self) -> bool:
        return self.refusal is None and not self.done

    @property
    def values(self) -> dict[str, Any]:
        """What to give the body. Raise NotDone if the step's validators refuse an edit."""
        self.binding = self.binding or self.call.bind(self.args, self.typed)
        return self.binding.values

    def args_in_effect(self) -> JsonObject:
        """Give the arguments that the body would really get, for a host to compare."""
        with suppress(NotDone):  # It is raised again in the body's place.
            self.binding = self.call.bind(self.args, self.typed)
        return self.binding.args if self.binding else self.args


class Host(Protocol):
    is_remote: bool
    """Whether it waits on a network, and so must be kept off the event loop."""

    def admit(self, call: Call) -> AbstractContextManager[StepOutcome]:
        """Pause the graph until the call is decided, then watch over its execution."""


class Standalone:
    """The host outside Sayso: pause as LangChain's per-call middleware does, and obey."""

    is_remote = False

    @contextmanager
    def admit(self, call: Call) -> Iterator[StepOutcome]:
        shown, outcome = call, self._ask(call, call)
        while outcome.due:
            args = outcome.args_in_effect()
            if numbers.read_alike(outcome.args, args):
                break
            shown = replace(call, args=args)
            outcome = self._ask(call, shown)
        task = get_config()["configurable"]["checkpoint_ns"]
        approved = secrets.masked(outcome.args, call.schema)
        with keyed(str(uuid5(NAMESPACE_OID, digest([task, shown.payload(), approved])))):
            yield outcome

    def _ask(self, call: Call, shown: Call) -> StepOutcome:
        require_whole(shown.args)
        match interrupt(shown.payload()):
            case {"type": "approve"}:
                changed = changed_fields(call.args, shown.args)
                return StepOutcome(call, shown.args, changed)
            case {"type": "edit", "edited_action": {"name": call.name, "args": args}}:
                masked = secrets.masked(shown.args, call.schema)
                args = edits.completed(args, shown.args, masked, call.schema)
                validation.check_edit(shown.args, args, call.schema)
                typed = changed_fields(shown.args, args)
                return StepOutcome(call, args, changed_fields(call.args, args), typed)
            case {"type": "reject"} as answer:
                reason = str(answer.get("message") or "")
                if not call.hears_rejection:
                    raise NodeRejected(f"{call.name} was rejected. {reason}".strip())
                return StepOutcome(call, call.args, refusal=reason)
            case {"type": "respond", "message": message} if call.kind == "tool":
                return StepOutcome(call, call.args, done=True, result=message)
            case answer:
                raise ValueError(f"{answer!r} is not a decision about {call.name}.")


current_host: ContextVar[Host | None] = ContextVar("sayso_host", default=None)


def perform(call: Call, act: Callable[[StepOutcome], Any]) -> StepOutcome:
    """Run `act` if, and as, the call is approved."""
    with _admit(call) as outcome:
        if outcome.due:
            outcome.result = act(outcome)
    return outcome


async def aperform(call: Call, act: Callable[[StepOutcome], Awaitable[Any]]) -> StepOutcome:
    async def whole() -> StepOutcome:
        with _admit(call) as outcome:
            if outcome.due:
                outcome.result = await act(outcome)
        return outcome

    # LangGraph cancels a node when its sibling fails. A payment under way must finish instead.
    host = current_host.get()
    return await asyncio.shield(_in_threads(call, act) if host and host.is_remote else whole())


async def _in_threads(call: Call, act: Callable[[StepOutcome], Awaitable[Any]]) -> StepOutcome:
    """Admit and record in threads, and act on the loop, all in one context."""
    admission, context = _admit(call), copy_context()
    loop: Any = asyncio.get_running_loop()
    in_a_thread = partial(loop.run_in_executor, None, context.run)
    outcome: StepOutcome = await in_a_thread(admission.__enter__)

    async def acting() -> None:
        outcome.result = await act(outcome)

    try:
        if outcome.due:
            await asyncio.create_task(acting(), context=context)
    except BaseException as error:
        await in_a_thread(admission.__exit__, type(error), error, error.__traceback__)
        raise
    await in_a_thread(admission.__exit__, None, None, None)
    return outcome


def _admit(call: Call) -> AbstractContextManager[StepOutcome]:
    try:
        get_config()["configurable"]["checkpoint_ns"]
    except (RuntimeError, KeyError):
        message = f"{call.name} is irreversible, so it runs only inside a graph that can pause."
        raise RuntimeError(message) from None
    return (current_host.get() or Standalone()).admit(call)

"""The seam between an irreversible step and whoever decides whether it may run."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol
from uuid import NAMESPACE_OID, uuid5

from langchain_core.tools import ToolException
from langgraph.config import get_config
from langgraph.types import interrupt

from approvals.domain import schemas, summaries
from approvals.domain.values import JsonObject, changed_fields, digest


class NotDone(ToolException):
    """Raise this from an irreversible step to say that it certainly did nothing.

    Any other error leaves the outcome unknown, and a person is asked what happened.
    """


class NodeRejected(NotDone):
    """Outside Sayso, this is how a rejected node ends its run."""


@dataclass(frozen=True)
class Call:
    """One proposed execution of a step."""

    kind: Literal["tool", "node", "gate"]
    """A gate stands before a node that does not ask by itself."""
    name: str
    args: JsonObject
    schema: JsonObject
    summary: str = ""
    button: str = ""
    preview: dict[str, str] = field(default_factory=dict)
    repeatable: bool = False
    hears_rejection: bool = False
    declared: bool = True
    """False for a step that only a rule could stop."""

    def payload(self) -> JsonObject:
        """Give the call as LangChain's middleware would put it to `interrupt()`."""
        return {
            "type": "tool_approval",
            "tool_call_id": get_config().get("metadata", {}).get("lc_tool_call_id"),
            "name": self.name,
            "args": self.args,
            "description": summaries.summarize(self.name, self.summary, self.args, self.schema),
        }


@dataclass
class Turn:
    """What was decided about a call, and then what came of it."""

    call: Call
    args: JsonObject
    """The approved arguments."""
    refusal: str | None = None
    """Why the step must not run, if it must not."""
    done: bool = False
    """Whether `result` is already known, so that the step must not run again."""
    result: Any = None
    may_write: Callable[[str], bool] = lambda name: True
    """Whether an edit may be written to the state. A parallel node may have set that field."""

    @property
    def due(self) -> bool:
        return self.refusal is None and not self.done

    @property
    def edited(self) -> list[str]:
        return changed_fields(self.call.args, self.args)


class Host(Protocol):
    def admit(self, call: Call) -> AbstractContextManager[Turn]:
        """Pause the graph until the call is decided, then watch over its execution."""


class Standalone:
    """The host outside Sayso: pause as LangChain's per-call middleware does, and obey."""

    @contextmanager
    def admit(self, call: Call) -> Iterator[Turn]:
        payload = call.payload()
        match interrupt(payload):
            case {"type": "approve"}:
                turn = Turn(call, call.args)
            case {"type": "edit", "edited_action": {"name": call.name, "args": args}}:
                schemas.check_edit(call.args, args, call.schema)
                turn = Turn(call, args)
            case {"type": "reject"} as answer if call.hears_rejection:
                turn = Turn(call, call.args, refusal=str(answer.get("message") or ""))
            case {"type": "reject"} as answer:
                raise NodeRejected(
                    f"{call.name} was rejected. {answer.get('message') or ''}".strip()
                )
            case {"type": "respond", "message": message} if call.kind == "tool":
                turn = Turn(call, call.args, done=True, result=message)
            case answer:
                raise ValueError(f"{answer!r} is not a decision about {call.name}.")
        task = get_config()["configurable"]["checkpoint_ns"]
        with keyed(str(uuid5(NAMESPACE_OID, digest([task, payload, turn.args])))):
            yield turn


current_host: ContextVar[Host | None] = ContextVar("sayso_host", default=None)
_key: ContextVar[str] = ContextVar("sayso_idempotency_key")


def idempotency_key() -> str:
    """Give the key of the irreversible step that is running. It stays the same on a retry."""
    try:
        return _key.get()
    except LookupError:
        raise RuntimeError("idempotency_key() works only inside an irreversible step.") from None


@contextmanager
def keyed(key: str) -> Iterator[None]:
    token = _key.set(key)
    try:
        yield
    finally:
        _key.reset(token)


def perform(call: Call, act: Callable[[Turn], Any]) -> Turn:
    """Run `act` if, and as, the call is approved."""
    with _admit(call) as turn:
        if turn.due:
            turn.result = act(turn)
    return turn


async def aperform(call: Call, act: Callable[[Turn], Awaitable[Any]]) -> Turn:
    async def whole() -> Turn:
        with _admit(call) as turn:
            if turn.due:
                turn.result = await act(turn)
        return turn

    # LangGraph cancels a node when its sibling fails. A payment under way must finish instead.
    return await asyncio.shield(whole())


def _admit(call: Call) -> AbstractContextManager[Turn]:
    try:
        get_config()["configurable"]["checkpoint_ns"]
    except (RuntimeError, KeyError):
        message = f"{call.name} is irreversible, so it runs only inside a graph that can pause."
        raise RuntimeError(message) from None
    return (current_host.get() or Standalone()).admit(call)

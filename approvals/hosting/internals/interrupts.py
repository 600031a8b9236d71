"""Giving each `interrupt()` an answer slot of its own."""

import dataclasses
import types
from collections.abc import Callable, Sequence
from typing import Any

import langgraph.types
from langgraph._internal import _constants as keys
from langgraph.config import get_config
from langgraph.errors import GraphInterrupt
from langgraph.types import Interrupt

from approvals.hosting.attempt import Attempt, current_attempt
from approvals.hosting.internals.tasks import configured
from approvals.hosting.internals.unwinding import uncatchable

_real_interrupt = types.FunctionType(langgraph.types.interrupt.__code__, vars(langgraph.types))


def interrupt_id(key: str) -> str:
    return Interrupt.from_ns(None, key).id


def interrupt_at(key: str, value: Any, response_schema: Any, answer: Sequence[Any]) -> Any:
    """Call the real `interrupt()` with a slot of its own, which holds one `answer` or none.

    LangGraph gives a task one list of answers, matched by position. That hands parallel tools
    each other's answers, and a resume sent twice to the next question. Here an answer can reach
    only the key that it was given for, and comes from the tables every time.
    """
    conf = get_config()["configurable"]
    slot = dataclasses.replace(
        conf[keys.CONFIG_KEY_SCRATCHPAD],
        resume=list(answer),
        interrupt_counter=lambda: 0,
        get_null_resume=lambda consume: None,
    )
    private = {
        keys.CONFIG_KEY_CHECKPOINT_NS: key,
        keys.CONFIG_KEY_SCRATCHPAD: slot,
        keys.CONFIG_KEY_SEND: lambda writes: None,
    }
    with configured({"configurable": private}):
        return _real_interrupt(value, response_schema=response_schema)


def pause_for(key: str, value: Any) -> GraphInterrupt:
    """Give what `interrupt_at` raises when it has no answer."""
    return GraphInterrupt([Interrupt(value, id=interrupt_id(key))])


def plain_interrupt(value: Any, response_schema: Any) -> Any:
    return _real_interrupt(value, response_schema=response_schema)


def hook_interrupt(ask: Callable[[Attempt, Any, Any], Any]) -> None:
    def dispatch(value: Any, response_schema: Any) -> Any:
        if attempt := current_attempt.get():
            with uncatchable():
                return ask(attempt, value, response_schema)
        return plain_interrupt(value, response_schema)

    def interrupt(value: Any, *, response_schema: Any = None) -> Any:
        return globals()["_sayso_dispatch"](value, response_schema)

    # Graphs import the function by name, often before this runs, so rebinding the name would
    # miss them. The function stays, and its body is replaced; it keeps LangGraph's globals.
    vars(langgraph.types)["_sayso_dispatch"] = dispatch
    langgraph.types.interrupt.__code__ = interrupt.__code__

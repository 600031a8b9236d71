"""The gate that every tool of a hosted run passes through, however it is called."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

from langchain_core.tools import BaseTool

from approvals.domain.states import StepKind
from approvals.domain.values import JsonObject, jsonable
from approvals.queries.rules import rules_covering
from approvals.runtime import database, internals
from approvals.runtime.attempt import current_attempt, live_attempts
from approvals.sdk.step import Options, guarded_as, is_guarded
from approvals.sdk.tools import guard_tool


@dataclass(frozen=True)
class ToolCall:
    name: str
    args: JsonObject
    wraps_another: bool
    declared_as: str | None
    """The name that it had when it was guarded. A copy may have been given another."""


current_tool_call: ContextVar[ToolCall | None] = ContextVar("sayso_tool_call", default=None)


@contextmanager
def gated(tool: BaseTool, given: Any) -> Iterator[BaseTool]:
    """Give the tool to run in this one's place: itself, or a copy that asks first."""
    if (attempt := current_attempt.get()) is None:
        _refuse_if_covered(tool)
        yield tool
        return
    attempt.check()
    outer = current_tool_call.get()
    args = internals.model_arguments(tool, given)
    if not is_guarded(internals.function_of(tool)):
        if outer and outer.wraps_another and outer.name == tool.name:
            pass  # This is the tool class inside a guarded copy, which has been admitted.
        elif tool.name in attempt.record.reviewed_names or attempt.is_ruled(
            StepKind.TOOL, tool.name
        ):
            tool = guard_tool(tool, Options(declared=False))
        else:
            attempt.note_call(internals.position(), StepKind.TOOL, tool.name, args)
    function = internals.function_of(tool)
    wraps = bool(getattr(function, "wraps_tool", False))
    token = current_tool_call.set(ToolCall(tool.name, jsonable(args), wraps, guarded_as(function)))
    try:
        yield tool
    finally:
        current_tool_call.reset(token)


def _refuse_if_covered(tool: BaseTool) -> None:
    """A thread that a node starts by hand knows nothing of its run, and so cannot pause it."""
    for agent in {attempt.agent for attempt in list(live_attempts)}:
        if database.call(rules_covering, agent, StepKind.TOOL, tool.name):
            raise RuntimeError(
                f"A rule covers {tool.name}, which was called from a thread that cannot pause the "
                "run. Call it from the node, or with LangChain's ContextThreadPoolExecutor."
            )

"""The gate that every tool of a hosted run passes through, however it is called."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from langchain_core.tools import BaseTool
from langgraph.errors import GraphBubbleUp
from pydantic import ValidationError

from approvals.domain.states import StepKind
from approvals.hosting import database, internals, misrouting, model_calls
from approvals.hosting.attempt import Attempt, current_attempt, live_attempts
from approvals.hosting.tool_schemas import schema_of
from approvals.policy.steps import description_of
from approvals.reviews.rules.queries import rules_covering
from approvals.sdk.step import Options, guarded_as, is_guarded
from approvals.sdk.tools import as_written, guard_tool
from sayso_client.shared import secrets
from sayso_client.shared.values import JsonObject, jsonable

T = TypeVar("T")


@dataclass(frozen=True)
class ToolCall:
    tool: BaseTool
    args: JsonObject
    wraps_another: bool
    declared_as: str | None
    """The name that it had when it was guarded. A copy may have been given another."""
    is_the_models: bool
    """Whether a `ToolNode` made it, for the model's call that is being carried out."""

    @property
    def name(self) -> str:
        return self.tool.name


current_tool_call: ContextVar[ToolCall | None] = ContextVar("sayso_tool_call", default=None)


@contextmanager
def gated(tool: BaseTool, given: Any, call_id: str | None) -> Iterator[BaseTool]:
    """Give the tool to run in this one's place: itself, or a copy that asks first."""
    if (attempt := current_attempt.get()) is None:
        _refuse_if_covered(tool)
        yield tool
    else:
        with internals.uncatchable(), _in_a_run(attempt, tool, given, call_id) as chosen:
            yield chosen


@contextmanager
def _in_a_run(
    attempt: Attempt, tool: BaseTool, given: Any, call_id: str | None
) -> Iterator[BaseTool]:
    attempt.check()
    dispatch = model_calls.current.get()
    is_outermost = dispatch is not None and not dispatch.is_inside_a_tool
    # Middleware may send the model's call on to another tool.
    asked_as = dispatch.name if dispatch and is_outermost and call_id else tool.name
    args = internals.model_arguments(tool, given)
    schema = schema_of(tool)
    if step := description_of(attempt.resume.descriptions, StepKind.TOOL, tool.name):
        schema = step.marked(schema, args)
    found = secrets.found_in(jsonable(args, reveal=True), schema)
    attempt.note_secrets(found)
    missed = misrouting.missed_outputs(dispatch.step) if dispatch and is_outermost else ()
    if dispatch and missed:
        dispatch.step.missed_outputs = missed
    if not (is_guarded(internals.function_of(tool)) or _is_admitted(tool)):
        if missed or _is_watched(attempt, tool.name, asked_as):
            tool = guard_tool(tool, Options(declared=False))
        else:
            attempt.note_call(internals.position(), StepKind.TOOL, tool.name, args, schema)
    function = internals.function_of(tool)
    wraps = bool(getattr(function, "wraps_tool", False))
    is_the_models = bool(dispatch and is_outermost and (call_id or tool.name == dispatch.name))
    call = ToolCall(tool, jsonable(args), wraps, guarded_as(function), is_the_models)
    if dispatch and is_outermost:
        dispatch.step.start(is_effect=is_guarded(function))
    with ExitStack() as stack:
        stack.enter_context(_setting(current_tool_call, call))
        stack.enter_context(_setting(as_written, (function, args) if type(given) is dict else None))
        if dispatch:
            dispatch.secrets |= found
            stack.enter_context(
                _setting(model_calls.current, replace(dispatch, is_inside_a_tool=True))
            )
        try:
            yield tool
        except Exception as error:
            # Here, inside any middleware, and before the `ToolNode` can tell the model to retry.
            is_error = not isinstance(error, GraphBubbleUp)
            is_invalid = isinstance(error, ValidationError) and internals.refuses_input(
                tool, given, call_id
            )
            if dispatch and is_outermost and is_error and not is_invalid:
                dispatch.step.stop_retries(error)
            raise


def _is_admitted(tool: BaseTool) -> bool:
    """Whether this is the tool class inside a guarded copy."""
    outer = current_tool_call.get()
    return bool(outer and outer.wraps_another and outer.name == tool.name)


def _is_watched(attempt: Attempt, name: str, asked_as: str) -> bool:
    was_reviewed = {name, asked_as} & attempt.resume.reviewed_names
    return bool(was_reviewed) or attempt.is_ruled(StepKind.TOOL, name)


@contextmanager
def _setting(variable: ContextVar[T], value: T) -> Iterator[None]:
    token = variable.set(value)
    try:
        yield
    finally:
        variable.reset(token)


def _refuse_if_covered(tool: BaseTool) -> None:
    """A thread that a node starts by hand knows nothing of its run, and so cannot pause it."""
    for agent in {attempt.agent for attempt in list(live_attempts)}:
        if database.call(rules_covering, agent, StepKind.TOOL, tool.name):
            raise RuntimeError(
                f"A rule covers {tool.name}, which was called from a thread that cannot pause the "
                "run. Call it from the node, or with LangChain's ContextThreadPoolExecutor."
            )

"""The model's call that a `ToolNode` is carrying out, as it was before any middleware saw it."""

import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.tools import BaseTool
from langgraph.types import Command

from approvals.domain.secrets import redacted
from approvals.domain.values import digest, fields_of, jsonable
from approvals.engine import call_keys
from approvals.engine.attempt import current_attempt
from approvals.services.recognition import ModelCall


@dataclass
class Dispatch:
    name: str
    call: ModelCall
    marker: str
    siblings: list[ModelCall]
    tools: Mapping[str, BaseTool]
    secrets: set[str] = field(default_factory=set)
    is_inside_a_tool: bool = False


current: ContextVar[Dispatch | None] = ContextVar("sayso_model_call", default=None)


def expect(calls: Sequence[tuple[str, Any]]) -> None:
    """Take the calls of one reply, each with its scope. None of them stands in for another."""
    if attempt := current_attempt.get():
        attempt.resume.calls.meet(call_keys.anchor().entry, (_marker(*each) for each in calls))


@contextmanager
def dispatching(scope: str, call: Any, tools: Mapping[str, BaseTool], state: Any) -> Iterator[None]:
    own = _model_call(call)
    siblings = [each for each in map(_model_call, latest_calls(state)) if each != own]
    token = current.set(Dispatch(call["name"], own, _marker(scope, call), siblings, tools))
    try:
        yield
    finally:
        current.reset(token)


def latest_calls(state: Any) -> list[Any]:
    """Give the tool calls of the model's last reply, if the state holds a conversation."""
    messages = state if isinstance(state, list) else (fields_of(state) or {}).get("messages")
    for message in reversed(messages) if isinstance(messages, list) else ():
        if isinstance(message, AIMessage):
            return list(message.tool_calls)
    return []


def without_secrets(output: Any) -> Any:
    """An error, an edit notice or the tool itself may quote this call's secrets to the model."""
    if not ((dispatch := current.get()) and dispatch.secrets):
        return output
    if isinstance(output, ToolMessage):
        return output.model_copy(update={"content": redacted(output.content, dispatch.secrets)})
    if isinstance(output, list):
        return [*map(without_secrets, output)]
    if isinstance(output, Command) and isinstance(update := output.update, dict):
        cleaned = {name: without_secrets(value) for name, value in update.items()}
        return dataclasses.replace(output, update=cleaned)
    return output


def _model_call(call: Any) -> ModelCall:
    return ModelCall(call.get("id") or "", jsonable(call["args"]))


def _marker(scope: str, call: Any) -> str:
    return digest([scope, call.get("id"), call["name"], jsonable(call["args"])])

"""The model's call that a `ToolNode` is carrying out, as it was before any middleware saw it."""

import dataclasses
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.tools import BaseTool
from langgraph.types import Command

from approvals.domain.states import StepKind
from approvals.hosting import call_keys, running_steps, tool_results
from approvals.hosting.attempt import current_attempt
from approvals.hosting.running_steps import Done, RunningStep
from approvals.reviews.calls.recognition import ModelCall
from sayso_client.shared.secrets import redacted
from sayso_client.shared.values import digest, dumps, fields_of, jsonable


@dataclass
class Dispatch:
    name: str
    call: ModelCall
    marker: str
    siblings: list[ModelCall]
    tools: Mapping[str, BaseTool]
    step: RunningStep
    key: tuple[str, str]
    """What its output is kept under."""
    earlier: Any = None
    """What it returned before its node paused, if it has."""
    secrets: set[str] = field(default_factory=set)
    is_inside_a_tool: bool = False

    def keep(self, output: Any) -> Any:
        self.step.pause_if_caught()
        self.step.attempt.tool_outputs[self.key] = output = _without_secrets(output, self.secrets)
        return self.step.returned(output)


current: ContextVar[Dispatch | None] = ContextVar("sayso_model_call", default=None)


def expect(calls: Sequence[tuple[str, Any]]) -> None:
    """Take the calls of one reply, each with its scope. None of them stands in for another."""
    if attempt := current_attempt.get():
        attempt.resume.calls.meet(call_keys.anchor().entry, (_marker(*each) for each in calls))
        task, seen = call_keys.node_context.get().task, Counter[str]()
        for scope, call in calls:
            attempt.twins[task, scope] = seen[marker := _marker("", call)]
            seen[marker] += 1


@contextmanager
def dispatching(
    scope: str, call: Any, tools: Mapping[str, BaseTool], state: Any
) -> Iterator[Dispatch]:
    own, node = _model_call(call), running_steps.required()
    siblings = [each for each in map(_model_call, latest_calls(state)) if each != own]
    key, marker = tool_results.key_for(node.attempt, scope, call), _marker(scope, call)
    with RunningStep(node.attempt, node.task, f"{scope} {marker[:12]}").running() as step:
        dispatch = Dispatch(call["name"], own, marker, siblings, tools, step, key)
        in_worker = call_keys.node_context.get().in_send_worker
        step.identify(
            StepKind.TOOL, call["name"], fields_of(own.args) or {}, in_send_worker=in_worker
        )
        dispatch.earlier = tool_results.recall(node.attempt, key)
        if dispatch.earlier is None and (done := step.start_again()):
            dispatch.earlier = _as_output(done, call)
        token = current.set(dispatch)
        try:
            yield dispatch
        finally:
            current.reset(token)


def _as_output(done: Done, call: Any) -> Any:
    if done.is_its_own:
        return done.output
    said = "A person has confirmed that this was done." if done.output is None else done.output
    content = said if isinstance(said, str) else dumps(said)
    return ToolMessage(content, name=call["name"], tool_call_id=call.get("id") or "")


def give_own_ids(writes: Sequence[tuple[str, Any]]) -> None:
    """Tell apart the calls of a new reply, which some providers all give one id.

    LangChain's middleware keeps edits by id, and would apply one call's edit to the others too.
    """
    written = (value for name, value in writes if name == "messages" and isinstance(value, list))
    for reply in (each for messages in written for each in messages if isinstance(each, AIMessage)):
        seen = set()
        for place, call in enumerate(reply.tool_calls):
            while call["id"] in seen:
                call["id"] = f"{call['id'] or 'call'}_{place}"
            seen.add(call["id"])


def latest_calls(state: Any) -> list[Any]:
    """Give the tool calls of the model's last reply, if the state holds a conversation."""
    messages = state if isinstance(state, list) else (fields_of(state) or {}).get("messages")
    for message in reversed(messages) if isinstance(messages, list) else ():
        if isinstance(message, AIMessage):
            return list(message.tool_calls)
    return []


def _without_secrets(output: Any, secrets: Collection[str]) -> Any:
    """An error, an edit notice or the tool itself may quote this call's secrets to the model."""
    if not secrets:
        return output
    if isinstance(output, ToolMessage):
        return output.model_copy(update={"content": redacted(output.content, secrets)})
    if isinstance(output, list):
        return [_without_secrets(each, secrets) for each in output]
    if isinstance(output, Command) and isinstance(update := output.update, dict):
        cleaned = {name: _without_secrets(value, secrets) for name, value in update.items()}
        return dataclasses.replace(output, update=cleaned)
    return output


def _model_call(call: Any) -> ModelCall:
    return ModelCall(call.get("id") or "", jsonable(call["args"]))


def _marker(scope: str, call: Any) -> str:
    return digest([scope, call.get("id"), call["name"], jsonable(call["args"])])

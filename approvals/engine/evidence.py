"""Collecting what a hosted agent has read so far, for a request that it is about to make."""

import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from langchain_core.messages import BaseMessage

from approvals.domain import secrets
from approvals.domain.dialects import Request
from approvals.domain.evidence import messages as reading
from approvals.domain.evidence.messages import Message
from approvals.domain.evidence.sources import Source
from approvals.domain.evidence.tracing import sources_in
from approvals.domain.states import ReviewKind, RunStatus, StepKind
from approvals.domain.values import Json, fields_of, jsonable
from approvals.engine.attempt import Attempt
from approvals.models import Run, Step
from approvals.services.evidence import Gatherer
from approvals.services.steps import as_described

_KEPT = ("type", "content", "name", "tool_calls", "tool_call_id", "status", "additional_kwargs")
_LATEST_RUNS, _LATEST_STEPS = 50, 1_000


@dataclass(frozen=True)
class Past:
    """What the tables hold of the thread."""

    inputs: list[Json]
    steps: list[Step]


class Collector:
    """One for each attempt. Parallel calls share a conversation, so it is read once."""

    def __init__(self, attempt: Attempt, run: Run, secret_tools: Json) -> None:
        self._attempt, self._run, self._secret_tools = attempt, run, secret_tools
        self._lock = threading.Lock()
        self._past: Past | None = None
        self._key: object = None

    def added_to(self, request: Request, node_input: object, kind: StepKind) -> Request:
        """The request keeps its own schema, by which its step is known again."""
        described = as_described(self._run.agent, kind, request)
        if described is not request:
            self._attempt.note_secrets(secrets.found_in(described.content, described.schema))
        return replace(self._traced(described, node_input), schema=request.schema)

    def _traced(self, request: Request, node_input: object) -> Request:
        is_action = request.kind == ReviewKind.ACTION
        with self._lock:
            state = self._attempt.trace.state
            outer, inner = _messages_of(state), _messages_of(node_input)
            key = (id(state), [*map(id, inner)], len(self._attempt.secrets), is_action)
            if key != self._key:
                self._key, self._held = key, (state, inner)  # An id may be reused once it is freed.
                self._read(state, outer, inner, is_action=is_action)
            return self._gatherer.copy().added_to(request, self._messages, self._sources)

    def _read(self, state: Json, outer: list[Any], inner: list[Any], *, is_action: bool) -> None:
        attempt, self._gatherer = self._attempt, Gatherer(self._attempt.call)
        in_outer = {_identity(each) for each in outer}
        shared, own = (
            [*map(_plain, outer)],
            [_plain(each) for each in inner if _identity(each) not in in_outer],
        )
        if self._secret_tools:
            attempt.note_secrets(secrets.in_tool_calls([shared, own], self._secret_tools))
        self._gatherer.without_files(_without_messages(state))
        # What a subagent is told by its caller is a model's word, although it comes as a person's.
        told: list[Message] = [
            {**each, "role": "agent"} if each["role"] == "person" else each
            for each in reading.read(self._shown(own))
        ]
        self._messages = [*reading.read(self._shown(shared)), *told]
        self._sources = [*self._earlier(), *sources_in(self._messages)] if is_action else None

    def _shown(self, value: Json) -> Json:
        return secrets.redacted(self._gatherer.without_files(value), self._attempt.secrets)

    def _earlier(self) -> Iterator[Source]:
        """Give the inputs, people's answers, and the results of nodes that asked no model."""
        attempt, run = self._attempt, self._run
        if self._past is None:
            is_new = attempt.resume.is_new_thread
            self._past = Past([], []) if is_new else attempt.call(_past_of, run)
        for given in (*self._past.inputs, run.own_input, run.context):
            yield Source("input", self._shown(_without_messages(given)))
        for answer in attempt.resume.said:
            yield Source("person", answer)
        steps = {step.id: step for step in (*self._past.steps, *attempt.trace.succeeded.copy())}
        holders = {step.task.rpartition("|")[0] for step in steps.values()}
        in_state = [*self._past.inputs, run.own_input]
        for step in steps.values():
            is_guess = step.asked_a_model or step.task in holders
            if not is_guess and (changes := _without_messages(step.changes)):
                yield Source("state", in_state)
                yield Source("node", self._shown(changes), step.path.rpartition("/")[2])
                in_state = []
            in_state.append(step.changes)


def _past_of(run: Run) -> Past:
    earlier = Run.objects.filter(thread_id=run.thread_id, created_at__lt=run.created_at)
    inputs = earlier.order_by("-created_at").values_list("input", flat=True)[:_LATEST_RUNS]
    steps = Step.objects.filter(run__thread_id=run.thread_id, status=RunStatus.SUCCEEDED)
    latest = steps.only("task", "path", "changes", "asked_a_model").order_by("-created_at")
    return Past(list(inputs)[::-1] if run.is_follow_up else [], list(latest[:_LATEST_STEPS])[::-1])


def _messages_of(state: object) -> list[Any]:
    fields = {"messages": state} if isinstance(state, list) else fields_of(state) or {}
    if "messages" not in fields and "state" in fields:
        return _messages_of(fields["state"])  # An agent's tool call, with its context.
    found = fields.get("messages", fields.get("__root__"))
    is_conversation = isinstance(found, Sequence) and all(map(_is_message, found))
    return list(found) if found and is_conversation else []


def _is_message(value: object) -> bool:
    return isinstance(value, BaseMessage) or (
        isinstance(value, dict) and bool({"role", "type"} & value.keys()) and "content" in value
    )


def _without_messages(value: Json) -> Json:
    if (fields := fields_of(value)) is None:
        return None if _messages_of(value) else jsonable(value)
    return jsonable(
        {
            name: item
            for name, item in fields.items()
            if name != "messages" and not _messages_of(item)
        }
    )


def _plain(message: Any) -> Json:
    if not isinstance(message, BaseMessage):
        return jsonable(message)
    return {name: jsonable(value) for name in _KEPT if (value := vars(message).get(name))}


def _identity(message: Any) -> object:
    return getattr(message, "id", None) or id(message)

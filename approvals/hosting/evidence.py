"""Collecting what a hosted agent has read so far, for a request that it is about to make."""

import threading
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from langchain_core.messages import BaseMessage

from approvals.domain.evidence import messages as reading
from approvals.domain.evidence.messages import Message
from approvals.domain.evidence.sources import Source
from approvals.domain.evidence.threads import is_message, sources_of
from approvals.domain.states import ReviewKind, StepKind
from approvals.evidence.findings import past_of
from approvals.evidence.gathering import Gatherer
from approvals.hosting.attempt import Attempt
from approvals.models import Run, Step
from approvals.reviews.agents.steps import as_described
from sayso_client.dialects import Request
from sayso_client.shared import secrets
from sayso_client.shared.values import Json, fields_of, jsonable

_KEPT = ("type", "content", "name", "tool_calls", "tool_call_id", "status", "additional_kwargs")


class Collector:
    """One for each attempt. Parallel calls share a conversation, so it is read once."""

    def __init__(self, attempt: Attempt, run: Run, secret_tools: Json) -> None:
        self._attempt, self._run, self._secret_tools = attempt, run, secret_tools
        self._lock = threading.Lock()
        self._past: tuple[list[Json], list[Step]] | None = None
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
        self._sources = self._all_sources() if is_action else None

    def _shown(self, value: Json) -> Json:
        return secrets.redacted(self._gatherer.without_files(value), self._attempt.secrets)

    def _all_sources(self) -> list[Source]:
        attempt, run = self._attempt, self._run
        if self._past is None:
            self._past = ([], []) if attempt.resume.is_new_thread else attempt.call(past_of, run)
        inputs, earlier = self._past
        steps = {step.id: step for step in (*earlier, *attempt.trace.succeeded.copy())}
        declared = [step.name for step in attempt.resume.descriptions if step.source]
        given, said = [*inputs, run.own_input, run.context, run.fork_edits], attempt.resume.said
        return [*sources_of(given, said, [*steps.values()], self._messages, declared, self._shown)]


def _messages_of(state: object) -> list[Any]:
    fields = {"messages": state} if isinstance(state, list) else fields_of(state) or {}
    if "messages" not in fields and "state" in fields:
        return _messages_of(fields["state"])  # An agent's tool call, with its context.
    found = fields.get("messages", fields.get("__root__"))
    is_conversation = isinstance(found, Sequence) and all(map(_is_message, found))
    return list(found) if found and is_conversation else []


def _is_message(value: object) -> bool:
    return isinstance(value, BaseMessage) or is_message(value)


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

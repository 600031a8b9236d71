"""Keeping a run's secrets out of what it streams, also where tokens split one."""

from collections import defaultdict
from collections.abc import Iterator

from langchain_core.messages import AIMessageChunk
from langchain_core.messages.tool import tool_call_chunk

from approvals.domain.states import StepKind
from approvals.hosting.attempt import Attempt
from sayso_client.shared import secrets
from sayso_client.shared.values import Json, JsonObject, dumps, jsonable


class Mask:
    def __init__(self, attempt: Attempt, secret_tools: JsonObject) -> None:
        self._attempt, self._tools = attempt, attempt.secret_tools(secret_tools)
        described = (step for step in attempt.resume.descriptions if step.kind == StepKind.NODE)
        self._fields = {name for step in described for name in step.secret}
        self._chunks: defaultdict[str | None, list[AIMessageChunk]] = defaultdict(list)
        self._held: defaultdict[str | None, str] = defaultdict(str)

    def value(self, value: object) -> Json:
        shown = jsonable(value)
        if self._tools:
            self._attempt.note_secrets(secrets.in_tool_calls(shown, self._tools))
        if self._fields:
            self._attempt.note_secrets(self._in_fields(shown))
        return secrets.redacted(shown, self._attempt.secrets)

    def chunk(self, chunk: AIMessageChunk) -> AIMessageChunk | None:
        """Where there may be secrets, only text streams, and tool calls come whole at the end."""
        if not (self._tools or self._attempt.secrets or chunk.id in self._chunks):
            return chunk
        self._chunks[chunk.id].append(chunk)
        self._held[chunk.id] += chunk.text
        if chunk.chunk_position == "last":
            return self._rest(chunk.id)
        text = self._held[chunk.id]
        if not text or secrets.may_end_inside_one(text, self._attempt.secrets):
            return None
        return AIMessageChunk(content=self.value(self._held.pop(chunk.id)), id=chunk.id)

    def _rest(self, key: str | None) -> AIMessageChunk:
        first, *others = self._chunks.pop(key)
        whole = first + others
        calls = [
            tool_call_chunk(name=call["name"], args=dumps(call["args"]), id=call["id"], index=index)
            for index, call in enumerate(self.value(whole.tool_calls))
        ]
        return AIMessageChunk(
            content=self.value(self._held.pop(key)),
            id=key,
            tool_call_chunks=calls,
            usage_metadata=whole.usage_metadata,
            chunk_position="last",
        )

    def _in_fields(self, state: Json) -> Iterator[str]:
        """In a state, or in each node's update to it."""
        for name, value in state.items() if isinstance(state, dict) else ():
            if name in self._fields and type(value) in (str, int) and value != "":
                yield str(value)
            yield from self._in_fields(value)

"""Invoking a graph for someone who follows it, and publishing what it says on the way."""

import json
import logging
from collections.abc import Iterator, Sequence
from typing import Any

from langchain_core.messages import (
    AIMessageChunk,
    BaseMessage,
    ToolMessage,
    message_chunk_to_message,
)
from langgraph.types import GraphOutput

from approvals.db import frame_relay, pubsub
from approvals.db.frames import Frame
from approvals.domain.states import StreamMode
from approvals.hosting.describing import Graph
from approvals.hosting.stream_masks import Mask
from approvals.models import Run
from sayso_client.shared.values import JsonObject

logger = logging.getLogger(__name__)

_TOKENS = {StreamMode.MESSAGES, StreamMode.MESSAGES_TUPLE, StreamMode.EVENTS, StreamMode.REPLY}
_LONGEST_REPLY = 4_000
"""Characters. The run's page shows the end of a longer one until it is whole."""


class Streamer:
    """Interrupts are left out. They are told from the tables, once they can be answered."""

    def __init__(self, run: Run, mask: Mask) -> None:
        self._topic, self._run, self._mask = pubsub.thread(run.thread_id), str(run.id), mask
        self._modes = set(run.stream_modes)
        self._private = {*run.context, *run.config.get("configurable", {})}
        self._value: Any = None
        self._interrupts: list[Any] = []
        self._partial: dict[str | None, AIMessageChunk] = {}
        self._replies: dict[str | None, str] = {}
        self._shown = ""

    def invoke(self, graph: Graph, **arguments: Any) -> GraphOutput[Any]:
        for part in graph.stream(**arguments, **self._begin(graph)):
            self._hear(part)
        return GraphOutput(self._value, tuple(self._interrupts))

    async def ainvoke(self, graph: Graph, **arguments: Any) -> GraphOutput[Any]:
        async for part in graph.astream(**arguments, **self._begin(graph)):
            self._hear(part)
        return GraphOutput(self._value, tuple(self._interrupts))

    def repeat_reply(self) -> None:
        """It goes whole each time, for a page that was opened part-way."""
        before, self._shown = self._shown, "\n\n".join(self._replies.copy().values()).strip()
        if before or self._shown:
            self._publish(StreamMode.REPLY, (), self._shown)

    def _begin(self, graph: Graph) -> dict[str, Any]:
        modes = {"values", *self._modes & {StreamMode.UPDATES, StreamMode.CUSTOM}}
        modes |= {"messages"} if self._modes & _TOKENS else set()
        return {"stream_mode": [*modes], "subgraphs": True, "output_keys": graph.output_channels}

    def _hear(self, part: Any) -> None:
        if part["type"] == "values" and not part["ns"]:
            self._value = part["data"]
            self._interrupts += part["interrupts"]
        try:
            self._pass_on(part["type"], part["ns"], part["data"], part.get("interrupts"))
        except Exception:
            logger.exception("Part of the stream of run %s was left out.", self._run)

    def _pass_on(self, kind: str, namespace: Sequence[str], data: Any, interrupts: Any) -> None:
        if kind == "messages":
            self._message(namespace, *data)
        elif self._wants(kind, namespace) and not (interrupts or _is_interrupt(kind, data)):
            self._publish(kind, namespace, self._mask.value(data))

    def _message(self, namespace: Sequence[str], given: BaseMessage, metadata: JsonObject) -> None:
        message = self._mask.chunk(given) if isinstance(given, AIMessageChunk) else given
        if message is None:
            return
        about = {k: v for k, v in metadata.items() if not (k in self._private or "sayso_" in k)}
        if self._wants(StreamMode.MESSAGES_TUPLE, namespace):
            pair = self._mask.value([message, about])
            self._publish(StreamMode.MESSAGES_TUPLE, namespace, pair, "messages")
        if self._wants(StreamMode.MESSAGES, namespace):
            self._so_far(namespace, message, about)
        if self._wants(StreamMode.EVENTS, namespace):
            for name, data in _events_of(message):
                said = {"event": name, "data": data, "metadata": about}
                self._publish(StreamMode.EVENTS, namespace, self._mask.value(said))
        if isinstance(message, AIMessageChunk):
            reply = (self._replies.get(message.id, "") + message.text)[-_LONGEST_REPLY:]
            self._replies[message.id] = reply
            if message.chunk_position == "last":
                del self._replies[message.id]

    def _so_far(self, namespace: Sequence[str], message: BaseMessage, about: JsonObject) -> None:
        if (before := self._partial.pop(message.id, None)) is None:
            first = self._mask.value({message.id: {"metadata": about}})
            self._publish(StreamMode.MESSAGES, namespace, first, "messages/metadata")
        event = "messages/complete"
        if isinstance(message, AIMessageChunk):
            whole = self._partial[message.id] = message if before is None else before + message
            event, message = "messages/partial", message_chunk_to_message(whole)
        self._publish(StreamMode.MESSAGES, namespace, [self._mask.value(message)], event)

    def _wants(self, mode: str, namespace: Sequence[str]) -> bool:
        return mode in self._modes and (not namespace or StreamMode.SUBGRAPHS in self._modes)

    def _publish(self, mode: str, namespace: Sequence[str], data: Any, event: str = "") -> None:
        name = " ".join("|".join([event or mode, *namespace]).splitlines())
        frame_relay.publish(Frame(self._topic, self._run, mode, name, json.dumps(data)))


def _events_of(message: BaseMessage) -> Iterator[tuple[str, JsonObject]]:
    """Give those of LangChain's events that a chat page draws."""
    if isinstance(message, ToolMessage):
        yield "on_tool_end", {"output": message}
    if isinstance(message, AIMessageChunk):
        yield "on_chat_model_stream", {"chunk": message}
        if message.chunk_position == "last":
            yield "on_chat_model_end", {}


def _is_interrupt(kind: str, data: object) -> bool:
    return kind == "updates" and isinstance(data, dict) and "__interrupt__" in data

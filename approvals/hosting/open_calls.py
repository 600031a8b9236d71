"""Closing the tool calls that an earlier run of the thread left without a result.

Providers refuse a conversation that has one, so the thread could never go on.
"""

from collections.abc import Collection
from typing import Any

from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.runnables import RunnableConfig

from approvals.hosting.describing import Graph
from sayso_client.shared.values import Json

_NOT_RUN = "The run ended before this call was carried out."
_MAY_HAVE_RUN = "The run ended without this call's result. It may have been carried out."


async def with_results(
    graph: Graph, config: RunnableConfig, given: Json, may_have_acted: Collection[str]
) -> Any:
    """Give a follow-up's input, with a result for each such call ahead of its own messages."""
    if not (isinstance(given, dict) and "messages" in given):
        return given
    saved = await graph.aget_state(config)
    stored = await graph.aget_state(saved.config)  # By its id, it comes without unfinished work.
    calls = _unanswered(_messages(stored.values))
    # A parallel call may have finished, though its round never did.
    results = {m.tool_call_id: m for m in _messages(saved.values) if isinstance(m, ToolMessage)}
    closing = [results.get(call["id"]) or _closed(call, may_have_acted) for call in calls]
    own = given["messages"] if isinstance(given["messages"], list) else [given["messages"]]
    has_own_results = any(isinstance(each, dict) and "tool_call_id" in each for each in own)
    return {**given, "messages": [*closing, *own]} if closing and not has_own_results else given


def _messages(state: Any) -> list[Any]:
    found = state.get("messages") if isinstance(state, dict) else None
    return found if isinstance(found, list) else []


def _unanswered(messages: list[Any]) -> list[Any]:
    answered = set()
    for message in reversed(messages):
        if not isinstance(message, ToolMessage):
            calls = message.tool_calls if isinstance(message, AIMessage) else []
            return [call for call in calls if call["id"] and call["id"] not in answered]
        answered.add(message.tool_call_id)
    return []


def _closed(call: Any, may_have_acted: Collection[str]) -> ToolMessage:
    words = _MAY_HAVE_RUN if call["name"] in may_have_acted else _NOT_RUN
    return ToolMessage(words, tool_call_id=call["id"], name=call["name"], status="error")

"""Agents whose conversation, or whose stream, grows."""

import asyncio
from typing import Annotated, TypedDict
from uuid import uuid4

from langchain_core.messages import AIMessage
from langgraph.channels import DeltaChannel
from langgraph.config import get_stream_writer
from langgraph.graph import START, MessagesState, StateGraph


def extend(messages, writes):
    return [*messages, *(message for write in writes for message in write)]


class DeltaState(TypedDict):
    messages: Annotated[list, DeltaChannel(extend)]


def chatting(state_type):
    def reply(state):
        return {"messages": [AIMessage(f"{uuid4()} " * 14, id=str(uuid4()))]}

    return StateGraph(state_type).add_node(reply).add_edge(START, "reply")


chat, delta_chat = chatting(MessagesState), chatting(DeltaState)


async def pour(state):
    """It writes 12 MB in three seconds."""
    for _ in range(300):
        get_stream_writer()("x" * 40_000)
        await asyncio.sleep(0.01)
    return {}


flood = StateGraph(MessagesState).add_node(pour).add_edge(START, "pour")

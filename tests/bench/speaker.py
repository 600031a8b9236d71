"""An agent whose model writes the time, and then a token a second for as long as it is told."""

import asyncio
import time

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessageChunk
from langchain_core.outputs import ChatGenerationChunk
from langgraph.graph import START, MessagesState, StateGraph


class Clock(BaseChatModel):
    _llm_type = "clock"

    def _generate(self, *args, **kwargs):
        raise NotImplementedError("It only streams.")

    async def _astream(self, messages, *args, **kwargs):
        for number in range(int(messages[-1].text) + 1):
            await asyncio.sleep(1 if number else 0.05)
            yield ChatGenerationChunk(message=AIMessageChunk(f"{time.time()} "))


async def speak(state):
    return {"messages": [await Clock().ainvoke(state["messages"])]}


graph = StateGraph(MessagesState).add_node(speak).add_edge(START, "speak")

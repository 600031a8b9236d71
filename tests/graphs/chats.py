"""Graphs that stand behind a chat page."""

import json
import re
import time
from pathlib import Path

from langchain.agents import create_agent
from langchain_core.language_models.chat_models import generate_from_stream
from langchain_core.messages import AIMessageChunk
from langchain_core.outputs import ChatGenerationChunk
from langgraph.config import get_stream_writer
from langgraph.graph import START, MessagesState, StateGraph

from tests.graphs.plain import Scripted, transfer


def wait_for(path):
    deadline = time.monotonic() + 60
    while not Path(path).exists() and time.monotonic() < deadline:
        time.sleep(0.01)


class Talker(Scripted):
    """Says the last message back, a few letters at a time.

    At `<path>` it waits for that file, and `{…}` is a call of `transfer` with those arguments.
    """

    def _generate(self, messages, stop=None, run_manager=None, **kwargs):
        return generate_from_stream(self._stream(messages))

    def _stream(self, messages, stop=None, run_manager=None, **kwargs):
        for part in re.findall(r"<.*?>|\{.*\}|[^<{]{1,4}", messages[-1].text):
            if part[0] == "<":
                wait_for(part[1:-1])
            elif part[0] == "{" and messages[-1].type == "human":
                call = {"name": "transfer", "id": f"call_{len(messages)}", "index": 0}
                for piece in re.findall(".{1,4}", part):
                    chunk = AIMessageChunk("", tool_call_chunks=[{**call, "args": piece}])
                    yield ChatGenerationChunk(message=chunk)
                    call |= {"name": None, "id": None}
            else:
                yield ChatGenerationChunk(message=AIMessageChunk(part))


def paying(amount, before="Paying. "):
    text = before + json.dumps({"to": "Ash", "amount": amount})
    return {"messages": [{"role": "user", "content": text}]}


def speak(state: MessagesState):
    get_stream_writer()({"progress": "speaking"})
    return {"messages": [Talker().invoke(state["messages"])]}


echo = StateGraph(MessagesState).add_node(speak).add_edge(START, "speak").compile()
nested = StateGraph(MessagesState).add_node("inner", echo).add_edge(START, "inner").compile()
assistant = create_agent(Talker(), [transfer])

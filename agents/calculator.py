"""The ReAct loop, written out: the model calls tools until it can answer.

Nothing here asks for approval. An admin can put any of the tools behind one with a rule.
"""

from typing import Annotated, Any, Literal, TypedDict

from langchain_core.messages import AIMessage, AnyMessage, SystemMessage
from langchain_core.tools import tool
from langgraph.graph import START, StateGraph, add_messages
from langgraph.prebuilt import ToolNode

from approvals.sdk import about

from .models import chat_model, notice_for
from .offline_sums import OfflineCalculator
from .prompts import UnusableReply, finished

INSTRUCTIONS = """\
You do arithmetic. Use a tool for every step, and wait for its result before you take a step that
needs it. Then give the answer in one sentence. If a reviewer rejects a step, stop and say why."""


class State(TypedDict):
    # The reducer appends what a node returns. Without it, each node would replace the list.
    messages: Annotated[list[AnyMessage], add_messages]


@tool
def add(a: float, b: float) -> float:
    """Add a and b."""
    return a + b


@tool
def subtract(a: float, b: float) -> float:
    """Subtract b from a."""
    return a - b


@tool
def multiply(a: float, b: float) -> float:
    """Multiply a by b."""
    return a * b


TOOLS = [add, subtract, multiply]


def think(state: State) -> dict[str, Any]:
    reply = model.bind_tools(TOOLS).invoke([SystemMessage(INSTRUCTIONS), *state["messages"]])
    if not (reply.text.strip() or reply.tool_calls or reply.invalid_tool_calls):
        raise UnusableReply("neither answered nor called a tool")
    return {"messages": [finished(reply)]}


def act_or_finish(state: State) -> Literal["tools", "__end__"]:
    reply = state["messages"][-1]
    return "tools" if isinstance(reply, AIMessage) and reply.tool_calls else "__end__"


def _message(text: str) -> dict[str, Any]:
    return {"messages": [{"role": "user", "content": text}]}


model = chat_model(OfflineCalculator)
builder = StateGraph(State)
builder.add_node(think).add_node("tools", ToolNode(TOOLS))
builder.add_edge(START, "think")
builder.add_conditional_edges("think", act_or_finish)
builder.add_edge("tools", "think")

graph = about(
    builder.compile(),
    "Works out a sum one tool call at a time. Shows the ReAct loop.",
    notice=notice_for(model),
    examples={
        "Two steps": _message("Add 40 and 12, then multiply the result by 6"),
        "Price less a discount": _message("What is 14 times 25 minus 30?"),
    },
)

"""Small pieces to build test graphs from."""

import json
import operator
from typing import Annotated, TypedDict

from langchain_core.tools import tool
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from langgraph.types import Send
from pydantic import Field

from approvals.sdk import Money, irreversible
from tests.graphs.plain import Scripted, record
from tests.support.api import chat

Euros = Annotated[int, Money("EUR"), Field(gt=0)]
PAYMENT = {"to": "acct-1", "amount": 900}


class Payment(TypedDict, total=False):
    to: str
    amount: Euros
    note: str


class Log(TypedDict, total=False):
    items: list
    log: Annotated[list, operator.add]


@irreversible(summary="Pay {amount} to {to}", button="Approve payment of {amount}")
def pay(state: Payment):
    record(paid=state["amount"], to=state["to"])


def receipt(state: Payment):
    record(receipt=state["amount"], to=state["to"])


@irreversible(summary="Pay {amount} to {to}")
@tool
def transfer(to: str, amount: Euros) -> str:
    """Send money."""
    record(paid=amount, to=to)
    return f"sent {amount} to {to}"


def transfers(*amounts):
    """The input that makes `Scripted` call `transfer` once for each amount, all at once."""
    return chat(json.dumps([{"to": f"acct-{n}", "amount": a} for n, a in enumerate(amounts, 1)]))


def react(tool_, **options):
    """An agent on a plain ToolNode, which runs parallel calls within one task."""
    builder = StateGraph(MessagesState)
    builder.add_node("model", lambda state: {"messages": [Scripted().invoke(state["messages"])]})
    builder.add_node("tools", ToolNode([tool_], **options))
    builder.add_edge(START, "model").add_conditional_edges("model", tools_condition)
    return builder.add_edge("tools", "model").compile()


def fan_out(worker, **options):
    """Sends each of `items` to the worker, and then logs "after"."""
    builder = StateGraph(Log).add_node("worker", worker)
    builder.add_node("after", lambda state: {"log": ["after"]}).add_edge("worker", "after")
    builder.add_conditional_edges(START, lambda s: [Send("worker", i) for i in s["items"]])
    return builder.compile(**options)


def parallel(state, *nodes, **options):
    builder = StateGraph(state)
    for node in nodes:
        builder.add_node(node).add_edge(START, node.__name__)
    return builder.compile(**options)


def single(state, node, **options):
    """A graph of one node named "step". The options are the node's."""
    return StateGraph(state).add_node("step", node, **options).add_edge(START, "step").compile()

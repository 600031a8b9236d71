"""A graph with one irreversible tool, which takes a list of typed rows."""

from typing import TypedDict

from langchain_core.tools import tool
from langgraph.graph import START, StateGraph
from pydantic import BaseModel

from approvals.sdk import irreversible


class Row(BaseModel):
    sku: str
    quantity: int
    price: int


class State(TypedDict, total=False):
    rows: list
    result: str


@irreversible
@tool
def order(rows: list[Row]) -> str:
    """Order these rows."""
    return f"Ordered {len(rows)} rows."


def place(state):
    return {"result": order.invoke({"rows": state["rows"]})}


graph = StateGraph(State).add_node(place).add_edge(START, "place")

"""The graph of one cycle. It imports nothing of Sayso's, so the floor has no hooks."""

from typing import TypedDict

from langgraph.graph import START, StateGraph
from langgraph.types import interrupt


class State(TypedDict, total=False):
    amount: int
    proposal: dict
    answer: object
    done: bool


def prepare(state):
    return {"proposal": {"pay": state["amount"]}}


def ask(state):
    return {"answer": interrupt(state["proposal"])}


def act(state):
    return {"done": True}


three = StateGraph(State).add_sequence([prepare, ask, act]).add_edge(START, "prepare")

"""The graphs to measure. They import nothing of Sayso's, so the floor has no hooks."""

import operator
from typing import Annotated, TypedDict

from langgraph.graph import START, StateGraph
from langgraph.types import Send, interrupt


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


class Batch(TypedDict, total=False):
    size: int
    paid: Annotated[list, operator.add]


def _fanned(worker):
    def fan_out(state):
        return [Send("pay", {"number": number}) for number in range(state["size"])]

    return StateGraph(Batch).add_node("pay", worker).add_conditional_edges(START, fan_out)


asking = _fanned(lambda item: {"paid": [interrupt(item)]})
plain = _fanned(lambda item: {"paid": [item["number"]]})

"""Graphs that stay in a step for as long as a test needs."""

import asyncio
import ctypes
import operator
import os
import time
from pathlib import Path
from typing import Annotated, TypedDict

from langgraph.graph import START, StateGraph

from approvals.sdk import irreversible
from tests.graphs.plain import chain, record


class State(TypedDict, total=False):
    log: Annotated[list, operator.add]
    hold: str


def step(name):
    def node(state):
        is_first_time = name not in Path(os.environ["EFFECTS_FILE"]).read_text()
        record(ran=name)
        time.sleep(600 * (name == "four" and is_first_time))
        return {"log": [name]}

    return name, node


steps = map(step, ["one", "two", "three", "four", "five"])
five = StateGraph(State).add_sequence(list(steps)).add_edge(START, "one").compile()


def think(state):
    """Goes on once the file named by `hold` is gone."""
    record(thinking=os.getpid())
    while Path(state.get("hold", "-")).exists():
        time.sleep(0.02)
    return {"log": [os.getpid()]}


@irreversible
def pay(state):
    record(paid=os.getpid())


held = chain(State, think, pay)


def die(state):
    record(dying=os.getpid())
    if "SURVIVE" not in os.environ:
        os._exit(3)


fatal = chain(State, die)


def hog(state):
    """Holds the interpreter lock, as a C extension may."""
    record(hogging=os.getpid())
    ctypes.PyDLL(None).sleep(12)


hogging = chain(State, hog)


async def hang(state):
    record(hanging=True)
    await asyncio.Event().wait()


hung = chain(State, hang)

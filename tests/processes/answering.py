"""Agents that act on a plain answer, and then hang until their process is killed."""

import os
import threading
from pathlib import Path

from langchain_core.tools import tool
from langgraph.func import entrypoint, task

from approvals.sdk import irreversible
from tests.answers import parts
from tests.graphs.plain import chain, record


def paying(name):
    def pay(state):
        record(paid=name)
        if not Path(os.environ["EFFECTS_FILE"] + ".restarted").exists():
            threading.Event().wait()

    return pay


def asking(name):
    return lambda state: parts.asks(state) and paying(name)(state)


def around_a_tool():
    @irreversible
    @tool
    def transfer() -> str:
        """Pay."""
        return paying("around_a_tool")({})

    return parts.in_a_node(lambda state: parts.asks(state) and transfer.invoke({}) and None)


def with_more_tasks():
    first, last = task(lambda: record(once="first")), task(lambda: record(once="last"))
    pay = task(paying("with_more_tasks"))

    @entrypoint()
    def flow(given):
        return parts.asks(given) and [first().result(), pay(given).result(), last().result()]

    return flow


GRAPHS = {
    **{place.__name__: place(asking(place.__name__)) for place in parts.PLACES},
    **{place.__name__: place(paying(place.__name__)) for place in parts.NEXT_STEPS},
    "later_on": parts.later_on(paying("later_on")),
    "described": parts.in_a_node(asking("described")),
    "around_a_tool": around_a_tool(),
    "with_more_tasks": with_more_tasks(),
    "unasked": chain(parts.Payment, paying("unasked")),
    "repeatable": parts.then_a_node(paying("repeatable")),
}
globals().update(GRAPHS)

RULES = """
rules: [{agent: around_a_tool, tool: transfer, then: allow, dynamic: true}]
steps:
  - {agent: described, node: pay, answers: {approve: true}}
  - {agent: repeatable, node: pay, repeatable: true}
"""

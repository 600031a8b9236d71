"""Random graphs end in the same state under Sayso as when LangGraph is answered directly."""

import asyncio
import operator
import random
from itertools import count
from typing import Annotated, TypedDict

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import END, START, StateGraph
from langgraph.types import Command, Send, interrupt

from tests.support.api import ok


class State(TypedDict):
    log: Annotated[list, operator.add]


def answer_to(payload):
    """Differs by question, so that an answer in the wrong place shows in the log."""
    return random.Random(repr(payload)).choice([None, False, 0, "", [payload], {"for": payload}])


class Maker:
    """Each block adds nodes after `last`, and gives the name of its own last node."""

    def __init__(self, rng):
        self.rng, self.names = rng, (f"n{number}" for number in count())

    def graph(self, depth):
        builder, last = StateGraph(State), START
        blocks = [self.chain, self.branch, self.loop, self.parallel, self.fan_out]
        for _ in range(self.rng.randint(1, 3)):
            last = self.rng.choice(blocks)(builder, last, depth)
        return builder.add_edge(last, END)

    def node(self, builder, depth):
        name, questions = next(self.names), self.rng.randint(0, 2)

        def ask(state):
            answers = [interrupt([name, len(state["log"]), n]) for n in range(questions)]
            return {"log": [[name, answers]]}

        async def ask_async(state):
            return ask(state)

        action = self.rng.choice([ask, ask_async])
        if depth and self.rng.random() < 0.25:
            child = self.graph(depth - 1).compile()

            async def call(state):
                return {"log": [[name, (await child.ainvoke({"log": state["log"][-1:]}))["log"]]]}

            action = self.rng.choice([child, call])
        builder.add_node(name, action)
        return name

    def join(self, builder):
        builder.add_node(name := next(self.names), lambda state: {"log": [name]})
        return name

    def chain(self, builder, last, depth):
        builder.add_edge(last, name := self.node(builder, depth))
        return name

    def branch(self, builder, last, depth):
        ways, end = [self.node(builder, depth) for _ in range(2)], self.join(builder)
        builder.add_conditional_edges(last, lambda state: ways[len(repr(state["log"])) % 2])
        for way in ways:
            builder.add_edge(way, end)
        return end

    def loop(self, builder, last, depth):
        body = self.chain(builder, last, 0)
        turn, end = self.join(builder), self.join(builder)
        builder.add_edge(body, turn)
        builder.add_conditional_edges(turn, lambda s: body if s["log"].count(turn) < 2 else end)
        return end

    def parallel(self, builder, last, depth):
        ways = [self.chain(builder, last, depth) for _ in range(2)]
        builder.add_edge(ways, end := self.join(builder))
        return end

    def fan_out(self, builder, last, depth):
        worker, width = self.node(builder, depth), self.rng.randint(1, 3)
        sends = [Send(worker, {"log": [size] * size}) for size in range(1, width + 1)]
        builder.add_conditional_edges(last, lambda state: sends)
        builder.add_edge(worker, end := self.join(builder))
        return end


async def answered_directly(builder):
    graph = builder.compile(checkpointer=InMemorySaver())
    config, given = {"configurable": {"thread_id": "plain"}}, {"log": []}
    while (output := await graph.ainvoke(given, config, version="v2")).interrupts:
        given = Command(resume={each.id: answer_to(each.value) for each in output.interrupts})
    return output.value


@pytest.mark.parametrize("seed", range(30))
def test_a_random_graph_ends_in_the_same_state(host, api, seed):
    rng = random.Random(seed)
    builder = Maker(rng).graph(depth=2)
    host(random=builder)
    run = api.start("random", {"log": []})
    while run["status"] == "waiting":
        # Sent without waiting in between, so that decisions also race with the worker.
        for review in rng.sample(run["reviews"], rng.randint(1, len(run["reviews"]))):
            ok(api.send_decision(review, "respond", value=answer_to(review["value"])))
            if rng.random() < 0.4:
                host.redeliver(run)
        run = api.settled(run["id"])
    assert (run["status"], run["error"]) == ("succeeded", None)
    assert run["output"] == asyncio.run(answered_directly(builder))

"""Writes that come together share a statement on PostgreSQL, and none may be lost for it."""

import asyncio
import threading

import pytest
from langgraph.graph import START, StateGraph
from langgraph.types import interrupt

from tests.graphs.plain import chain, record
from tests.support.api import only
from tests.support.graphs import Log, fan_out, single

pytestmark = pytest.mark.both_databases


def test_siblings_that_end_together_are_not_run_again(host, api, done):
    together = asyncio.Barrier(30)

    async def work(item):
        if item == 30:
            return {"log": [interrupt("Go on?")]}
        await together.wait()
        record(item=item)
        return {"log": [item]}

    host(many=fan_out(work))
    run = api.answer(only(api.start("many", {"items": list(range(31))})), "yes")
    assert run["output"]["log"] == [*range(30), "yes", "after"]
    assert len(done()) == 30


def test_an_output_that_cannot_be_stored_does_not_take_its_sibling_s_with_it(host, api, done):
    together, outputs = asyncio.Barrier(2), [threading.Lock(), "mended"]

    async def good(state):
        record(ran="good")
        await together.wait()
        return {"log": ["good"]}

    async def bad(state):
        if len(outputs) == 2:
            await together.wait()
        return {"items": [outputs.pop(0)]}

    builder = StateGraph(Log).add_node(good).add_node(bad)
    host(pair=builder.add_edge(START, "good").add_edge(START, "bad"))
    run = api.start("pair", {})
    assert run["status"] == "failed"
    assert api.retry(run)["output"] == {"items": ["mended"], "log": ["good"]}
    assert done() == [{"ran": "good"}]


def test_a_subgraph_on_a_node_s_own_loop_keeps_every_step(host, api, done):
    async def one(state):
        record(ran="one")

    async def two(state):
        record(ran="two")

    async def ask(state):
        return {"log": [interrupt("Go on?")]}

    inner = chain(Log, one, two, ask)

    def outer(state):
        with asyncio.Runner() as runner:
            # Python 3.11 has no such factory.
            runner.get_loop().set_task_factory(getattr(asyncio, "eager_task_factory", None))
            return runner.run(inner.ainvoke(state))

    host(nested=single(Log, outer))
    run = api.answer(only(api.start("nested", {})), "yes")
    assert (run["output"]["log"], done()) == (["yes"], [{"ran": "one"}, {"ran": "two"}])

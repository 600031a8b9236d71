"""Each call of a `RemoteGraph` gets its own result, once, however often its step runs."""

import operator
from contextlib import suppress
from importlib import import_module
from itertools import count
from typing import Annotated, TypedDict
from uuid import uuid4

import httpx
import pytest
from django.apps import apps
from langchain.agents import create_agent
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, StateGraph
from langgraph.pregel.remote import RemoteException, RemoteGraph
from langgraph.types import Command, RetryPolicy, Send, interrupt

from approvals.models import RemoteCall, Review, Run
from tests.features.protocol.parts import APPROVE, paid
from tests.gate import parts
from tests.graphs import plain
from tests.support.api import ok
from tests.support.graphs import PAYMENT, Payment

pytestmark = pytest.mark.both_databases


class Results(TypedDict):
    results: Annotated[list, operator.add]


def double(state: Payment):
    return {"amount": state["amount"] * 2}


@pytest.fixture
def remote(host, sdk):
    host(payment=plain.breakpoint_payment, doubler=plain.chain(Payment, double))
    return lambda agent="payment": RemoteGraph(agent, sync_client=sdk)


@pytest.fixture
def finish(api):
    """Runs an outer graph to its end, approving in Sayso whatever it waits for."""

    def run(builder, given):
        graph, config = builder.compile(InMemorySaver()), {"configurable": {"thread_id": "outer"}}
        for _ in range(12):
            if not (waiting := (result := graph.invoke(given, config)).get("__interrupt__")):
                return result
            for each in Review.objects.filter(closed_at=None):
                api.decide({"id": str(each.id), "revision": 1, "run": str(each.run_id)})
            given = Command(resume={each.id: True for each in waiting})
        raise AssertionError(waiting)

    return run


def step(function, **options):
    return StateGraph(Results).add_node("step", function, **options).add_edge(START, "step")


def test_as_a_node_it_takes_up_its_own_run(remote, api, done):
    outer = StateGraph(Payment).add_node("remote", remote())
    graph = outer.add_edge(START, "remote").compile(InMemorySaver())
    config = {"configurable": {"thread_id": str(uuid4())}}
    graph.invoke(PAYMENT, config)
    (waiting,) = graph.invoke(Command(resume=APPROVE), config)["__interrupt__"]
    assert done() == []
    ok(api.send_decision({"id": waiting.value["review_id"], "revision": 1}, "approve"))
    assert graph.invoke(Command(resume=True), config) == PAYMENT
    assert (paid(done), Run.objects.count()) == ([900], 1)


def test_a_later_node_gets_no_old_result_and_no_other_agents(remote, finish, done):
    inner = StateGraph(Payment).add_sequence(
        [("a", remote()), ("b", remote()), ("c", remote("doubler"))]
    )
    inner = inner.add_edge(START, "a").compile()
    outer = StateGraph(Payment).add_node("inner", inner).add_edge(START, "inner")
    assert (finish(outer, PAYMENT)["amount"], paid(done)) == (1800, [900, 900])


@pytest.mark.parametrize("skips_what_is_paid", [False, True])
def test_several_calls_in_one_step(remote, finish, done, skips_what_is_paid):
    unpaid, heard = [1, 2, 3], {}

    def calls(state, config):
        for amount in [*unpaid]:
            given = {**PAYMENT, "amount": amount, "messages": [{"id": str(uuid4())}]}
            heard[amount] = remote().invoke(given, config)["amount"]
            skips_what_is_paid and unpaid.remove(amount)

    finish(step(calls), {})
    assert (heard, paid(done), Run.objects.count()) == ({1: 1, 2: 2, 3: 3}, [1, 2, 3], 3)


def test_an_input_that_changed_over_the_pause_is_refused(remote, finish, done):
    amounts = count(100)

    def call(state, config):
        remote().invoke({**PAYMENT, "amount": next(amounts)}, config)

    with pytest.raises(httpx.HTTPStatusError, match="another input"):
        finish(step(call), {})
    assert (paid(done), Run.objects.count()) == ([100], 1)


def test_a_rejection_that_was_caught_is_not_the_next_calls(remote, api, done):
    def calls(state, config):
        for amount in (1, 2):
            with suppress(RemoteException):
                remote().invoke({**PAYMENT, "amount": amount}, config)

    graph, config = step(calls).compile(InMemorySaver()), {"configurable": {"thread_id": "outer"}}
    result = graph.invoke({}, config)
    for decision in ("reject", "approve"):
        review = {"id": result["__interrupt__"][0].value["review_id"], "revision": 1}
        ok(api.send_decision(review, decision))
        result = graph.invoke(Command(resume=True), config)
    assert ("__interrupt__" in result, paid(done)) == (False, [2])


def test_a_retry_or_the_steps_own_pause_proposes_nothing_again(remote, finish, done):
    tries = count()

    def calls(state, config):
        results = [remote("doubler").invoke(PAYMENT, config)["amount"] for _ in range(2)]
        results += [remote().invoke({**PAYMENT, "amount": n}, config)["amount"] for n in (1, 2)]
        if next(tries) == 0:
            raise ConnectionError
        interrupt("Go on?")
        return {"results": results}

    outer = step(calls, retry_policy=RetryPolicy(initial_interval=0, jitter=False))
    assert finish(outer, {})["results"] == [1800, 1800, 1, 2]
    assert (paid(done), Run.objects.count()) == ([1, 2], 4)


def test_calls_side_by_side(remote, finish, done):
    def call(state, config):
        return {"results": [remote().invoke(state, config)["amount"]]}

    sends = [Send("step", {**PAYMENT, "amount": n}) for n in (1, 2, 2)]
    outer = StateGraph(Results).add_node("step", call).add_conditional_edges(START, lambda _: sends)
    assert sorted(finish(outer, {})["results"]) == sorted(paid(done)) == [1, 2, 2]


def test_from_a_tool(remote, finish, done):
    @tool
    def transfer(to: str, amount: int, config: RunnableConfig) -> int:
        """Have the payments agent pay."""
        return remote().invoke({"to": to, "amount": amount}, config)["amount"]

    outer = create_agent(plain.Scripted(), [transfer]).builder
    said = finish(outer, parts.calling(*({**PAYMENT, "amount": n} for n in (5, 5, 6))))["messages"]
    assert [each.content for each in said if each.type == "tool"] == ["5", "5", "6"]
    assert sorted(paid(done)) == [5, 5, 6]


def test_two_that_stand_alone_share_a_thread_id(remote, done):
    config = {"configurable": {"thread_id": "shared"}}
    assert remote("doubler").invoke(PAYMENT, config)["amount"] == 1800
    (waiting,) = remote().invoke(PAYMENT, config)["__interrupt__"]
    assert remote().invoke(Command(resume={waiting["id"]: APPROVE}), config) == PAYMENT
    assert paid(done) == [900]


def test_a_cancelled_run_is_no_result(remote, api):
    graph = StateGraph(Payment).add_node("remote", remote()).add_edge(START, "remote")
    graph, config = graph.compile(InMemorySaver()), {"configurable": {"thread_id": "outer"}}
    graph.invoke(PAYMENT, config)
    ok(api.post(f"/runs/{Run.objects.get().id}/cancel"))
    with pytest.raises(RemoteException, match="cancelled"):
        graph.invoke(Command(resume=True), config)


def test_a_call_that_waited_through_the_upgrade_is_not_made_again(remote, api, done):
    graph = StateGraph(Payment).add_node("remote", remote()).add_edge(START, "remote")
    graph, config = graph.compile(InMemorySaver()), {"configurable": {"thread_id": "outer"}}
    (waiting,) = graph.invoke(PAYMENT, config)["__interrupt__"]
    RemoteCall.objects.all().delete()
    import_module("approvals.migrations.0025_calls_from_before").mark_unfinished_runs(apps, None)
    ok(api.send_decision({"id": waiting.value["review_id"], "revision": 1}, "approve"))
    assert graph.invoke(Command(resume=True), config) == PAYMENT
    assert (paid(done), Run.objects.count()) == ([900], 1)

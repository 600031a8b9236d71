"""Middleware that has only sync hooks runs, and changes no guarantee."""

import asyncio
import threading

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import (
    HumanInTheLoopMiddleware,
    ModelRetryMiddleware,
    ToolRetryMiddleware,
    wrap_model_call,
    wrap_tool_call,
)
from langchain_core.tools import tool
from langgraph.graph import MessagesState

from approvals.hosting.attempt import live_attempts
from approvals.sdk import irreversible
from tests.answers import parts
from tests.answers.parts import GIVEN, PAID
from tests.graphs.plain import Scripted, record
from tests.support.api import ok, only
from tests.support.graphs import single, transfer, transfers
from tests.support.waiting import eventually


@wrap_tool_call
def passes(request, handler):
    return handler(request)


@wrap_model_call
def asks_the_model(request, handler):
    return handler(request)


@wrap_tool_call
def tries_again(request, handler):
    try:
        return handler(request)
    except Exception:
        return handler(request)


STACKS = {
    "alone": [passes],
    "inside a retry": [ToolRetryMiddleware(initial_delay=0), passes],
    "around a retry": [passes, ToolRetryMiddleware(initial_delay=0)],
    "inside a model's retry": [ModelRetryMiddleware(initial_delay=0), asks_the_model],
    "inside one that catches all": [tries_again, passes],
    "beside LangChain's review": [HumanInTheLoopMiddleware({"transfer": True}), passes],
}
each_stack = pytest.mark.parametrize("middleware", STACKS.values(), ids=STACKS)


@each_stack
def test_each_call_waits_and_runs_as_approved(host, api, done, middleware):
    host(payer=create_agent(Scripted(), [transfer], middleware=middleware))
    reviews = api.start("payer", transfers(1, 2))["reviews"]
    first, second = sorted(reviews, key=lambda review: review["args"]["amount"])
    assert done() == []
    api.edit(first, amount=7)
    assert api.decide(second, "reject")["status"] == "succeeded"
    assert done() == [{"paid": 7, "to": "acct-1"}]


def test_a_step_that_may_have_acted_is_not_tried_again(host, api, done):
    @irreversible
    @tool
    def transfer(to: str, amount: int) -> str:
        """Pay, and lose the reply."""
        record(paid=amount)
        raise ConnectionError

    host(payer=create_agent(Scripted(), [transfer], middleware=[tries_again]))
    run = api.decide(only(api.start("payer", transfers(10))))
    assert ([each["status"] for each in api.effects(run)], done()) == (["unknown"], [PAID])


def test_nor_is_one_that_ran_on_an_answer(host, api, done):
    def pay_and_fail(state):
        parts.pay_if_approved(state)
        raise ConnectionError

    host(payer=parts.in_an_agents_tool(pay_and_fail, middleware=[tries_again]))
    run = api.answer(only(api.start("payer", GIVEN)), True)
    assert (run["status"], done()) == ("failed", [PAID])


def test_its_tool_sees_what_it_keeps_in_its_thread(host, api, done):
    local = threading.local()

    @wrap_tool_call
    def sets_the_tenant(request, handler):
        local.tenant = "acme"
        return handler(request)

    @irreversible
    @tool
    def transfer(to: str, amount: int) -> None:
        """Pay."""
        record(tenant=local.tenant)

    host(payer=create_agent(Scripted(), [transfer], middleware=[sets_the_tenant]))
    api.decide(only(api.start("payer", transfers(9))))
    assert done() == [{"tenant": "acme"}]


@each_stack
def test_an_approval_is_used_once_after_a_restart(host, api, done, middleware):
    payer = create_agent(Scripted(), [transfer], middleware=middleware)
    host(payer=payer)
    review = only(api.start("payer", transfers(9)))
    host(payer=payer)
    assert (api.decide(review)["status"], len(done())) == ("succeeded", 1)


def test_a_sync_node_that_awaits_such_an_agent_fails_and_does_not_go_round(host, api):
    agent = create_agent(Scripted(), [transfer], middleware=[asks_the_model])
    host(payer=single(MessagesState, lambda state: asyncio.run(agent.ainvoke(state))))
    assert "awrap_model_call" in api.start("payer", transfers(9))["error"]


def test_its_thread_starts_nothing_once_the_run_is_cancelled(host, api, done):
    entered, cancelled, left = (threading.Event() for _ in range(3))

    @wrap_tool_call
    def dawdles(request, handler):
        entered.set()
        cancelled.wait(30)
        try:
            return handler(request)
        finally:
            left.set()

    @tool
    def transfer(to: str, amount: int) -> None:
        """No rule covers it."""
        record(paid=amount)

    host(payer=create_agent(Scripted(), [transfer], middleware=[dawdles]))
    run = api.submit("payer", transfers(10))
    eventually(entered.is_set)
    ok(api.post(f"/runs/{run['id']}/cancel"))
    eventually(lambda: not live_attempts)
    cancelled.set()
    eventually(left.is_set)
    assert done() == []


def test_outside_a_run_langchain_refuses_it_as_ever(host):
    agent = create_agent(Scripted(), [transfer], middleware=[asks_the_model])
    with pytest.raises(NotImplementedError, match="awrap_model_call"):
        asyncio.run(agent.ainvoke(transfers(1)))

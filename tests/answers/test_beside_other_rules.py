"""A rule that only looks at a step, and lets it through, takes none of an answer's guarantees."""

import pytest
from langchain.agents.middleware import ToolRetryMiddleware
from langchain_core.tools import tool
from langgraph.graph import END, START, StateGraph
from langgraph.types import RetryPolicy, interrupt

from approvals.sdk import irreversible
from tests.answers import parts
from tests.answers.parts import GIVEN, PAID, Payment, asks, losing_replies, unknown, yes
from tests.graphs.plain import record
from tests.support.api import only
from tests.support.rules import set_rules

RETRIED = {"retry_policy": RetryPolicy(initial_interval=0.01)}
NEVER = {"agent": "payer", "when": "false"}
each_rule = pytest.mark.parametrize(
    "rule", [{**NEVER, "then": then} for then in ("review", "deny")]
)


@each_rule
@pytest.mark.parametrize("place", parts.PLACES)
def test_the_step_that_asked_is_not_tried_again(host, api, done, place, rule):
    pay = losing_replies(1)
    retries = [ToolRetryMiddleware(initial_delay=0.01, jitter=False)]
    options = {"middleware": retries} if place is parts.in_an_agents_tool else RETRIED
    host(payer=place(lambda state: asks(state) and pay(state), **options))
    set_rules({**rule, "node": "*"}, {**rule, "tool": "*"})
    assert (yes(api)["status"], done()) == ("failed", [PAID])


@each_rule
@pytest.mark.parametrize("place", parts.NEXT_STEPS)
def test_nor_is_the_next_step(host, api, done, place, rule):
    host(payer=place(losing_replies(1), **RETRIED))
    set_rules({**rule, "node": "*"}, {**rule, "tool": "*"})
    run = yes(api)
    assert done() == [PAID]
    assert "The reply was lost" in unknown(api, run)["error"]


def test_nor_where_a_rule_allows_every_step(host, api, done):
    host(payer=parts.then_a_node(losing_replies(1), **RETRIED))
    set_rules({"agent": "payer", "node": "*", "then": "allow"})
    assert (unknown(api, yes(api))["status"], done()) == ("unknown", [PAID])


@pytest.mark.parametrize("node_asks_too", [False, True])
def test_a_router_is_not_tried_again_because_its_node_is_an_effect(host, api, done, node_asks_too):
    pay = losing_replies(1)
    builder = StateGraph(Payment).add_edge(START, "check")
    builder.add_node(
        "check", lambda _: interrupt("Go on?") and None if node_asks_too else None, **RETRIED
    )
    host(payer=builder.add_conditional_edges("check", lambda s: (asks(s) and pay(s)) or END))
    set_rules({"agent": "payer", "node": "check", "then": "allow"})
    run = api.answer(only(yes(api)), True) if node_asks_too else yes(api)
    assert (run["status"], done()) == ("failed", [PAID])


@irreversible
@tool
def notify(amount: int) -> None:
    """Tell the payee."""
    record(told=amount)


@pytest.mark.parametrize(
    ("place", "step"),
    [
        (parts.then_a_node, {"node": "pay"}),
        (parts.then_a_task, {"node": "pay"}),
        (parts.then_a_tool, {"tool": "transfer"}),
    ],
)
def test_a_rule_that_comes_while_a_step_waits_repeats_none_of_its_work(
    host, api, done, place, step
):
    pays = parts.in_a_node(lambda state: record(paid=10))

    def pay_and_tell(state):
        pays.invoke(state)
        notify.invoke({"amount": 1})
        notify.invoke({"amount": 2})

    host(payer=place(pay_and_tell))
    first = only(yes(api))
    set_rules({**NEVER, **step, "then": "deny"})
    run = api.decide(only(api.decide(first)))
    assert (run["status"], done()) == ("succeeded", [PAID, {"told": 1}, {"told": 2}])


@pytest.mark.parametrize("place", [parts.in_a_task, parts.in_a_called_subgraph])
def test_nor_does_it_lose_the_answer_that_the_step_waits_for(host, api, done, place):
    host(payer=place(parts.pay_if_approved))
    question = only(api.start("payer", GIVEN))
    set_rules({**NEVER, "node": "pay" if place is parts.in_a_task else "outer", "then": "deny"})
    assert (api.answer(question, True)["status"], done()) == ("succeeded", [PAID])

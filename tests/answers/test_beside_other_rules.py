"""A rule that only looks at a step, and lets it through, takes none of an answer's guarantees."""

import pytest
from langchain.agents.middleware import ToolRetryMiddleware
from langgraph.types import RetryPolicy

from tests.answers import parts
from tests.answers.parts import PAID, asks, losing_replies, unknown, yes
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

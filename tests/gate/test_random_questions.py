"""Wherever and however an agent asks, it acts on what was answered, and once for each consent."""

import random
from contextlib import suppress
from functools import partial

import pytest
from langchain.agents.middleware import ToolRetryMiddleware
from langgraph.graph import StateGraph
from langgraph.types import RetryPolicy, interrupt

from approvals.domain.states import StreamMode
from approvals.reviews.runs import services as runs
from tests.answers import parts
from tests.graphs.plain import record
from tests.support.api import ok
from tests.support.rules import set_rules

NAMES = [("amount", "approved"), ("importe", "aprobado"), ("Betrag", "genehmigt"), ("金額", "承認")]
STUBBORN = {
    "retry_policy": RetryPolicy(initial_interval=0.01, jitter=False),
    "error_handler": lambda state: record(paid="by the handler"),
}
MOST_DECISIONS = 10


def shapes(amount, approved):
    """Each is a payload, a yes, a no, and how the agent tells them apart."""
    return [
        ("Pay 10?", True, False, bool),
        ({amount: 10}, "ja", "nein", lambda answer: answer == "ja"),
        ([10, "a"], {approved: True}, {approved: False}, lambda answer: answer[approved]),
        ({amount: 10}, {amount: 7}, {amount: 0}, lambda answer: answer[amount]),
    ]


def build(dice, payload, is_yes):
    errors = [ConnectionResetError()] * dice.choice([0, 0, 1, 2])
    catches, place = dice.random() < 0.3, dice.choice(parts.PLACES)
    leads_on = dice.random() < 0.35

    def pay(state):
        record(paid=True)
        if errors:
            raise errors.pop()

    def ask():
        with suppress(*[Exception] * catches):
            record(told=(answer := interrupt(payload)))
            return is_yes(answer)
        return True

    if leads_on:
        builder = StateGraph(parts.Payment)
        builder.add_node("ask", lambda state: {"outcome": "yes" if ask() else ""})
        builder.add_node("pay", pay, **STUBBORN).add_edge("__start__", "ask")
        return builder.add_conditional_edges("ask", lambda s: "pay" if s["outcome"] else "__end__")
    retries = {"middleware": [ToolRetryMiddleware(initial_delay=0.01, jitter=False)]}
    options = retries if place is parts.in_an_agents_tool else STUBBORN
    return place(lambda state: pay(state) if ask() else None, **options)


@pytest.mark.parametrize("seed", range(40))
def test_each_payment_has_a_consent_of_its_own_from_everyone_needed(
    host, api, api_as, done, monkeypatch, seed
):
    if seed % 2:  # As for a client that follows it.
        monkeypatch.setattr(runs, "start_run", partial(runs.start_run, stream_modes=StreamMode))
    dice = random.Random(seed)
    payload, yes, no, is_yes = dice.choice(shapes(*dice.choice(NAMES)))
    host(agent=(graph := build(dice, payload, is_yes)))
    people = [api_as(name) for name in ["ana", "ben"][: dice.randint(1, 2)]]
    set_rules({"agent": "agent", "node": "*", "questions_only": True, "approvals": len(people)})
    run, answers, consents = api.start("agent", parts.GIVEN), [], 0

    def payments():
        return sum("paid" in each for each in done())

    for _ in range(MOST_DECISIONS):
        if dice.random() < 0.25:
            host(agent=graph)
        if run["status"] == "waiting" and dice.random() < 0.25:
            host.redeliver(run)
            run = api.settled(run["id"])
        assert payments() == consents
        if run["status"] == "succeeded":
            break
        if run["status"] == "failed":
            run = api.retry(run)
            continue
        question, answer = next(iter(run["reviews"]), None), dice.choice([yes, yes, no])
        for person in people:
            assert payments() == consents
            if question:
                run = person.answer(question, answer)
            else:
                run = person.resolve(parts.unknown(api, run), "retry")
        answers += [answer] * bool(question)
        consents += answer == yes or not question

    assert (run["status"], payments()) == ("succeeded", consents)
    assert [each["told"] for each in done() if "told" in each] == answers
    given = ok(api.get("/reviews", params={"run": run["id"], "status": "answered"}))["items"]
    assert [len(each["decisions"]) for each in given] == [len(people)] * len(answers)

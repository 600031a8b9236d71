"""However an agent is put together, the provider sees only what was approved, and only once."""

import json
import random
import time
from functools import partial
from typing import TypedDict

import pytest
from langgraph.types import interrupt

from approvals.domain.states import StreamMode
from approvals.reviews.runs import services as runs
from approvals.sdk import irreversible
from tests.gate import parts
from tests.support.api import chat, ok
from tests.support.graphs import single
from tests.support.rules import TRANSFER, set_rules

CALL = {"to": "AbC", "amount": 7, "note": "rent"}
MOST_DECISIONS = 14


class Case(TypedDict):
    messages: list
    told: str


def by_hand(step, *, varies):
    def handle(state):
        told = step.invoke({**CALL, "note": f"at {time.time_ns()}"} if varies else CALL)
        interrupt("Anything else?")
        return {"told": told}

    return single(Case, handle)


def build(dice):
    """Give a function that makes the agent afresh, as a restart does, and the rules for it."""
    make_tool, calls_by_hand, varies = dice.choice(parts.TOOLS), dice.random() < 0.3, dice.random()
    gates = ["decorator", "rule", *([] if calls_by_hand else ["middleware"] * 2)]
    gates = set(dice.sample(gates, dice.randint(1, 2)))
    wrappers = [parts.to_cents, parts.stamping, parts.twice, parts.reworded_on_error]
    middleware = dice.sample(wrappers, dice.randint(0, 2))
    if "middleware" in gates:
        asking = dice.choice([parts.batched, parts.per_call])()
        middleware.insert(dice.randint(0, len(middleware)), asking)
        if asking.interrupt_mode == "per_call" and parts.stamping in middleware:
            # A question whose wording changes is asked afresh each time, so it comes first.
            middleware.append(middleware.pop(middleware.index(parts.stamping)))
    rule = {**TRANSFER, "dynamic": True}
    rules = [rule] * ("rule" in gates)
    if dice.random() < 0.4:
        rules = [{**each, "when": "args.amount >= 1000"} for each in rules]
        rules.append({**rule, "when": "args.amount < 1000", "then": "allow"})

    def make():
        step = irreversible(make_tool()) if "decorator" in gates else make_tool()
        if calls_by_hand:
            return by_hand(step, varies=varies < 0.7)
        return parts.agent(step, *middleware)

    return make, rules


def decide(api, review, dice, *, may_edit):
    if review["kind"] == "question":
        return api.answer(review, "no")
    kinds = ["approve"] * 4 + ["edit"] * 3 * may_edit + ["reuse"] * 4 + ["reject"]
    kind = dice.choice([each for each in kinds if each in review["allowed"]])
    # As a reviewer would who sees that only the note's time differs.
    earlier = review["repeats"] or review["follows"]
    is_stamped = earlier and review["args"]["note"].startswith("at ")
    more = {"varies": ["note"]} if is_stamped and kind != "reuse" else {}
    if kind == "edit":
        more["args"] = review["args"] | dice.choice([{"to": "XyZ"}, {"amount": 3}])
    if api.send_decision(review, kind, **more).status_code == 422:  # Its note was the same.
        return api.decide(review, kind, **{**more, "varies": []})
    return api.settled(review["run"])


@pytest.mark.parametrize("seed", range(80))
def test_all_that_is_done_was_approved_or_allowed_and_none_of_it_twice(
    host, api, done, monkeypatch, seed
):
    if seed % 2:  # As for a client that follows it.
        monkeypatch.setattr(runs, "start_run", partial(runs.start_run, stream_modes=StreamMode))
    dice = random.Random(seed)
    make, rules = build(dice)
    host(agent=make())
    set_rules(*rules)
    run = api.start("agent", chat(json.dumps([CALL])))
    for number in range(MOST_DECISIONS):
        if run["status"] != "waiting":
            break
        if dice.random() < 0.25:
            host(agent=make())
        if dice.random() < 0.25:
            host.redeliver(run)
            run = api.settled(run["id"])
        run = decide(api, run["reviews"][0], dice, may_edit=number < 2)

    assert run["status"] == "succeeded", run
    reviews = ok(api.get("/reviews", params={"run": run["id"], "automatic": True}))["items"]
    approved = {each["id"]: each for each in reviews if each["status"] == "approved"}
    effects = api.effects(run)
    assert [each["args"] for each in effects] == done()
    assert [approved[each["review"]]["args"] for each in effects] == done()
    told = run["output"].get("told") or run["output"]["messages"][-2]["content"]
    assert told.endswith("sent") <= bool(done())
    assert told.endswith("sent") or "rejected" in told
    for repeat in (approved[each["review"]] for each in effects[1:]):
        assert repeat["decisions"][-1]["user"] == "rita"
        assert "already started" in repeat["notice"]

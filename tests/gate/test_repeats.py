"""Where an effect has started, no rule releases the call that comes back in its place."""

import asyncio
import time
from contextlib import suppress
from itertools import count
from typing import TypedDict

import pytest
from langchain_core.runnables import RunnableLambda
from langchain_core.tools import tool
from langgraph.types import RetryPolicy, interrupt

from approvals.sdk import NotDone, irreversible
from tests.gate import parts
from tests.graphs.plain import record
from tests.support.api import ok, only
from tests.support.graphs import single
from tests.support.rules import TRANSFER, set_rules

ALLOW = {"agent": "*", "tool": "refund", "then": "allow", "dynamic": True}


class Case(TypedDict, total=False):
    result: str


@irreversible
@tool
def refund(amount: int, reason: str) -> str:
    """Pay money back."""
    record(paid=amount, reason=reason)
    if reason.startswith("unclear"):
        raise TimeoutError
    if reason.startswith("closed"):
        raise NotDone("The account is closed.")
    return f"refunded {reason}"


def stamped(words="stamped"):
    return refund.invoke({"amount": 9, "reason": f"{words} {time.time_ns()}"})


def then_asks(state):
    result = stamped()
    interrupt("Anything else?")
    return {"result": result}


@pytest.fixture
def repeat(host, api, done):
    host(case=single(Case, then_asks))
    set_rules(ALLOW)
    return only(api.answer(only(api.start("case", {})), "no"))


def test_a_person_can_go_on_with_the_first_result(api, done, repeat):
    assert (repeat["name"], len(done())) == ("refund", 1)
    assert "already started" in repeat["notice"]
    run = api.decide(repeat, "reuse")
    assert (run["output"], len(done())) == ({"result": f"refunded {done()[0]['reason']}"}, 1)


def test_a_person_can_run_it_again_with_the_values_that_they_saw(api, done, repeat):
    assert api.decide(repeat, varies=["reason"])["status"] == "succeeded"
    assert [each["reason"] for each in done()[1:]] == [repeat["args"]["reason"]]


def test_a_person_can_reject_it(api, done, repeat):
    run = api.decide(repeat, "reject", message="No", varies=["reason"])
    assert "was rejected" in run["output"]["result"]
    assert len(done()) == 1


def test_a_redelivery_leaves_one_review_waiting(host, api, done, repeat):
    host.redeliver({"id": repeat["run"]})
    assert (only(api.settled(repeat["run"]))["repeats"], len(done())) == (repeat["repeats"], 1)


def test_only_a_repeat_can_reuse_a_result(host, api):
    host(case=single(Case, then_asks))
    assert api.send_decision(only(api.start("case", {})), "reuse").status_code == 422


def test_a_repeat_goes_to_those_who_approve_the_steps_other_calls(host, api, ana, done):
    host(case=single(Case, then_asks))
    set_rules(ALLOW, {**ALLOW, "then": "review", "when": "args.amount > 9", "groups": ["finance"]})
    repeat = only(api.answer(only(api.start("case", {})), "no"))
    assert api.send_decision(repeat, "approve").status_code == 403
    assert ana.decide(repeat, "reuse")["status"] == "succeeded"


def test_it_goes_to_a_person_after_it_happened_too(host, api, done):
    host(case=single(Case, lambda state: {"result": stamped("unclear")}))
    set_rules(ALLOW)
    run = api.start("case", {})
    host.redeliver(run)
    assert (api.settled(run["id"])["reviews"], len(done())) == ([], 1)
    repeat = only(api.resolve(api.effects(run)[0], "happened", result="re_1"))
    assert (api.decide(repeat, "reuse")["output"], len(done())) == ({"result": "re_1"}, 1)


@pytest.mark.parametrize("outcome", ["retry", "abandon"])
def test_other_arguments_are_not_what_a_person_said_to_try_again(host, api, done, outcome):
    host(case=single(Case, lambda state: {"result": stamped("unclear")}))
    set_rules(ALLOW)
    again = only(api.resolve(api.effects(api.start("case", {}))[0], outcome))
    assert ("reuse" in again["allowed"], len(done())) == (False, 1)


def test_a_repeatable_step_does_not_repeat_itself_with_other_arguments(host, api, done):
    host(case=single(Case, lambda state: {"result": stamped("unclear")}))
    set_rules({**ALLOW, "repeatable": True})
    run = api.start("case", {})
    assert (run["status"], api.effects(run)[0]["status"], len(done())) == ("waiting", "unknown", 1)


@pytest.mark.parametrize("wrapper", ["policy", "with_retry"])
def test_a_retry_of_the_code_around_it_is_a_repeat(host, api, done, wrapper):
    def flaky(state):
        stamped()
        raise ConnectionError

    quickly = RetryPolicy(initial_interval=0.01, jitter=False)
    retried = RunnableLambda(flaky).with_retry(wait_exponential_jitter=False)
    host(
        case=single(Case, flaky, retry_policy=quickly)
        if wrapper == "policy"
        else single(Case, retried)
    )
    set_rules(ALLOW)
    assert (only(api.start("case", {}))["repeats"] is not None, len(done())) == (True, 1)


def test_code_that_catches_the_pause_and_calls_again_is_held(host, api, done):
    def stubborn(state):
        for _ in range(3):
            try:
                return {"result": stamped("unclear")}
            except Exception:
                continue
        return None

    host(case=single(Case, stubborn))
    set_rules(ALLOW)
    assert (api.start("case", {})["status"], len(done())) == ("waiting", 1)


def test_middleware_that_makes_one_call_twice_is_asked_about_the_second(host, api, done):
    host(payer=parts.agent(parts.plain(), parts.twice))
    set_rules({**TRANSFER, "then": "allow"})
    repeat = only(api.start("payer", parts.calling({"to": "a", "amount": 1})))
    assert (api.decide(repeat, "reuse")["status"], len(done())) == ("succeeded", 1)


def test_calls_in_a_loop_are_not_repeats_of_each_other(host, api, done):
    def several(state):
        for reason in ("closed", "a", "b"):
            refund.invoke({"amount": 1, "reason": reason})
        interrupt("More?")
        refund.invoke({"amount": 1, "reason": "c"})

    host(case=single(Case, several))
    set_rules(ALLOW)
    assert api.answer(only(api.start("case", {})), "yes")["status"] == "succeeded"
    assert [each["reason"] for each in done() if each["reason"] != "closed"] == ["a", "b", "c"]


def test_a_person_can_say_which_field_of_a_call_varies(host, api, done):
    host(case=single(Case, lambda state: {"result": stamped()}))
    again = only(api.decide(only(api.start("case", {}))))
    assert api.send_decision(again, "approve", varies=["amount"]).status_code == 422
    assert api.decide(again, varies=["reason"])["status"] == "succeeded"
    assert [each["reason"] for each in done()] == [again["args"]["reason"]]


def test_an_amount_that_varies_is_always_asked_again(host, api, done):
    amounts = iter(range(1, 9))
    host(
        case=single(
            Case, lambda s: {"result": refund.invoke({"amount": next(amounts), "reason": ""})}
        )
    )
    third = only(api.decide(only(api.decide(only(api.start("case", {}))))))
    assert (third["args"]["amount"], done()) == (3, [])


def test_a_repeat_cannot_be_approved_in_bulk(signed_in, api, done, repeat):
    data = {"selected": f"{repeat['id']}:1", "type": "approve", "confirmed": "1"}
    assert "Open it to see what is different" in signed_in.post("/bulk/", data, follow=True).text
    assert ok(api.get(f"/reviews/{repeat['id']}"))["status"] == "pending"


@irreversible
@tool
def pay(to: str, amount: int = 1, memo: str = "") -> str:
    """Pay someone."""
    record(to=to, memo=memo)
    if memo == "try 0":
        raise TimeoutError
    return f"paid {to}"


def decide_all(api, run, choose=lambda review: "approve"):
    asked = []
    while run["reviews"]:
        asked.append(run["reviews"][0])
        run = api.decide(asked[-1], choose(asked[-1]))
    return run, asked


@pytest.mark.parametrize("payees", ["abc", "aab"])
def test_calls_that_are_gathered_are_each_paid_once(host, api, done, payees):
    async def all_at_once(state):
        await asyncio.gather(*(pay.ainvoke({"to": to}) for to in payees))

    host(case=single(Case, all_at_once))
    run, asked = decide_all(api, api.start("case", {}))
    assert (run["status"], len(asked)) == ("succeeded", 3)
    assert sorted(each["to"] for each in done()) == list(payees)


def test_gathered_calls_keep_their_own_decisions_in_whatever_order_they_come(host, api, done):
    entries = count()

    async def after_a_lookup(to, delay):
        await asyncio.sleep(delay)
        return await pay.ainvoke({"to": to})

    async def all_at_once(state):
        shift = next(entries)
        calls = (after_a_lookup(to, 0.1 * ((n + shift) % 3)) for n, to in enumerate("abc"))
        await asyncio.gather(*calls)

    host(case=single(Case, all_at_once))
    run, asked = decide_all(
        api, api.start("case", {}), lambda r: "reject" if r["args"]["to"] == "b" else "approve"
    )
    assert (run["status"], len(asked)) == ("succeeded", 3)
    assert sorted(each["to"] for each in done()) == ["a", "c"]


def test_another_payee_is_shown_beside_the_first_and_never_released_as_new(host, api, done):
    payees = iter("ab" + "b" * 5)

    def whoever_is_next(state):
        pay.invoke({"to": next(payees)})
        interrupt("More?")

    host(case=single(Case, whoever_is_next))
    set_rules({**ALLOW, "tool": "pay"})
    other = only(api.answer(only(api.start("case", {})), "no"))
    assert (other["args"]["to"], len(done())) == ("b", 1)
    assert api.review({"id": other["repeats"]})["args"]["to"] == "a"
    assert (api.decide(other)["status"], len(done())) == ("succeeded", 2)


@pytest.mark.parametrize(
    ("decision", "field"), [("reuse", "memo"), ("reject", "memo"), ("reject", "to")]
)
def test_a_decision_on_one_item_of_a_shrinking_list_is_not_one_on_the_next(
    host, api, done, decision, field
):
    left = list("abcde")

    def work_through(state):
        while left:
            pay.invoke({"to": "x", field: left[0]})
            left.pop(0)

    host(case=single(Case, work_through))
    decide_all(
        api, api.start("case", {}), lambda r: decision if r["args"][field] == "c" else "approve"
    )
    assert [each[field] for each in done()] == list("abde")


def test_a_later_try_does_not_start_while_an_earlier_one_is_unknown(host, api, done):
    def stubborn(state):
        for number in range(2):
            with suppress(Exception):
                return {"result": pay.invoke({"to": "a", "memo": f"try {number}"})}
        return None

    host(case=single(Case, stubborn))
    run, _ = decide_all(api, api.start("case", {}))
    assert (run["status"], len(done())) == ("waiting", 1)
    assert api.resolve(api.effects(run)[0], "happened")["status"] == "succeeded"
    assert len(done()) == 1

import asyncio
from datetime import date
from decimal import Decimal
from typing import Annotated

import pytest
from langchain.agents import create_agent
from langchain_core.messages import ToolMessage
from langchain_core.tools import BaseTool, tool
from langgraph.prebuilt import ToolRuntime
from langgraph.types import Command, interrupt
from pydantic import AfterValidator

from approvals.sdk import NotDone, idempotency_key, irreversible
from tests.graphs.plain import Scripted, record
from tests.support.api import chat, only, tool_results
from tests.support.graphs import PAYMENT, Payment, react, single, transfer, transfers


@irreversible(summary="Pay {amount} to {to}")
@tool("transfer")
async def async_transfer(to: str, amount: int) -> str:
    """Send money."""
    await asyncio.sleep(0)
    record(paid=amount, to=to)
    return f"sent {amount} to {to}"


def agent(tool_):
    return create_agent(Scripted(), [tool_])


every_kind = pytest.mark.parametrize(
    "graph",
    [agent(transfer), agent(async_transfer), react(transfer), react(async_transfer)],
    ids=["agent", "async agent", "ToolNode", "async ToolNode"],
)


@every_kind
def test_nothing_runs_until_it_is_approved(host, api, done, graph):
    host(payer=graph)
    review = only(api.start("payer", transfers(900)))
    assert (review["kind"], review["name"], review["args"]) == ("action", "transfer", PAYMENT)
    assert done() == []
    run = api.decide(review)
    assert (run["status"], done()) == ("succeeded", [{"paid": 900, "to": "acct-1"}])
    assert tool_results(run)[0]["content"] == "sent 900 to acct-1"


@every_kind
def test_parallel_calls_each_get_their_own_decision(host, api, done, graph):
    host(payer=graph)
    run = api.start("payer", transfers(1, 2, 3))
    first, second, third = sorted(run["reviews"], key=lambda review: review["args"]["amount"])
    api.edit(third, amount=30)
    assert done() == [{"paid": 30, "to": "acct-3"}]
    host.redeliver(run)
    api.decide(first, "reject", message="Wrong account")
    results = tool_results(api.decide(second))
    assert done() == [{"paid": 30, "to": "acct-3"}, {"paid": 2, "to": "acct-2"}]
    assert [result["status"] for result in results] == ["error", "success", "success"]
    assert "Reason: Wrong account" in results[0]["content"]


def test_the_model_is_told_what_really_ran(host, api, done):
    host(payer=agent(transfer))
    run = api.edit(only(api.start("payer", transfers(12900))), amount=8900)
    assert "What ran: Pay €89.00 to acct-1" in tool_results(run)[0]["content"]
    assert tool_results(run)[0]["content"].endswith("Result: sent 8900 to acct-1")


def test_the_effect_holds_the_approved_arguments_and_the_key(host, api):
    @irreversible
    @tool
    def transfer(to: str, amount: int) -> str:
        """Send money."""
        return idempotency_key()

    host(payer=agent(transfer))
    review = only(api.start("payer", transfers(900)))
    (effect,) = api.effects(api.edit(review, amount=7))
    assert (effect["status"], effect["args"]["amount"]) == ("succeeded", 7)
    assert effect["result"] == effect["idempotency_key"]
    assert effect["digest"] == api.review(review)["digest"] != review["digest"]


def test_edits_arrive_as_the_declared_types_beside_injected_arguments(host, api):
    got = []

    @irreversible
    @tool
    def transfer(amount: Decimal, due: date, runtime: ToolRuntime, memo: str = "none") -> Command:
        """Send money."""
        got.append((amount, due, memo))
        return Command(update={"messages": [ToolMessage("ok", tool_call_id=runtime.tool_call_id)]})

    host(payer=agent(transfer))
    review = only(api.start("payer", chat('[{"amount": "1.50", "due": "2030-01-02"}]')))
    assert review["args"] == {"amount": "1.50", "due": "2030-01-02", "memo": "none"}
    run = api.edit(review, due="2031-05-06")
    assert got == [(Decimal("1.50"), date(2031, 5, 6), "none")]
    assert "2031-05-06" in tool_results(run)[0]["content"]


def test_an_edit_that_a_validator_would_alter_is_asked_again(host, api, done):
    @irreversible
    @tool
    def transfer(to: str, amount: Annotated[int, AfterValidator(lambda n: max(n, 500))]) -> str:
        """Send money."""
        record(paid=amount)

    host(payer=agent(transfer))
    run = api.edit(only(api.start("payer", transfers(900))), amount=5)
    assert (only(run)["args"]["amount"], done()) == (500, [])


def test_arguments_that_do_not_fit_go_back_to_the_model_and_not_to_a_person(host, api):
    host(payer=agent(transfer))
    run = api.start("payer", transfers(-5))
    assert (run["status"], tool_results(run)[0]["status"]) == ("succeeded", "error")


def test_not_done_gives_the_model_an_error_result(host, api):
    @irreversible
    @tool
    def transfer(to: str, amount: int) -> str:
        """Send money."""
        raise NotDone("The account is closed.")

    host(payer=agent(transfer))
    run = api.decide(only(api.start("payer", transfers(900))))
    assert tool_results(run)[0]["content"] == "transfer did nothing. The account is closed."
    assert [effect["status"] for effect in api.effects(run)] == ["failed"]


def test_a_tool_class_from_a_library_can_be_protected(host, api, done):
    class Transfer(BaseTool):
        name: str = "transfer"
        description: str = "Send money."

        def _run(self, to: str, amount: int):
            record(paid=amount)

    host(payer=agent(irreversible(Transfer())))
    api.edit(only(api.start("payer", transfers(900))), amount=7)
    assert done() == [{"paid": 7}]


@pytest.mark.parametrize("build", [agent, react])
def test_a_tool_that_asks_a_question_of_its_own_gets_the_right_answer(host, api, done, build):
    @irreversible
    @tool
    def transfer(to: str, amount: int) -> str:
        """Send money."""
        record(to=to, memo=interrupt(f"Memo for {to}?"))

    host(payer=build(transfer))
    run = api.start("payer", transfers(1, 2))
    for review in run["reviews"]:
        run = api.decide(review)
    for question in reversed(run["reviews"]):
        run = api.answer(question, question["value"].upper())
    assert run["status"] == "succeeded"
    assert {d["to"]: d["memo"] for d in done()} == {
        "acct-1": "MEMO FOR ACCT-1?",
        "acct-2": "MEMO FOR ACCT-2?",
    }
    assert len(done()) == 2


def test_two_identical_calls_by_hand_are_two_reviews_and_two_payments(host, api, done):
    def pay_twice(state):
        transfer.invoke(dict(state))
        transfer.invoke(dict(state))

    host(payer=single(Payment, pay_twice))
    second = only(api.decide(only(api.start("payer", PAYMENT))))
    assert "already started this action once: Pay €9.00 to acct-1" in second["notice"]
    assert len(done()) == 1
    assert api.decide(second)["status"] == "succeeded"
    assert len(done()) == 2


def test_arguments_recomputed_after_approval_are_asked_again(host, api, done):
    price = [100]
    host(
        payer=single(Payment, lambda s: {"note": transfer.invoke({"to": "a", "amount": price[0]})})
    )
    review = only(api.start("payer", {}))
    price[0] = 200
    again = only(api.decide(review))
    assert (again["args"]["amount"], done()) == (200, [])
    assert "differs from what was approved" in again["notice"]


def test_code_that_catches_the_pause_and_tries_again_still_waits_for_one_review(host, api, done):
    def stubborn(state):
        for _ in range(3):
            try:
                return {"note": transfer.invoke(dict(state))}
            except Exception:
                continue
        return {"note": "gave up"}

    host(payer=single(Payment, stubborn))
    run = api.decide(only(api.start("payer", PAYMENT)))
    assert (run["output"]["note"], len(done())) == ("sent 900 to acct-1", 1)

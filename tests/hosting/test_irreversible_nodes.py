import dataclasses
from datetime import date
from typing import Literal

import pytest
from langchain_core.runnables import RunnableConfig
from langgraph.graph import START, StateGraph
from langgraph.types import Command, interrupt
from pydantic import BaseModel

from approvals.sdk import NotDone, irreversible
from tests.graphs.plain import chain, record
from tests.support.api import only, problems
from tests.support.graphs import PAYMENT, Log, Payment, fan_out, pay, receipt, single, transfer


def test_an_edit_is_what_runs_and_what_later_nodes_see(host, api, done):
    host(payer=chain(Payment, pay, receipt))
    review = only(api.start("payer", PAYMENT))
    assert (review["name"], review["summary"]) == ("pay", "Pay €9.00 to acct-1")
    run = api.edit(review, amount=700)
    assert done() == [{"paid": 700, "to": "acct-1"}, {"receipt": 700, "to": "acct-1"}]
    assert run["output"] == {"to": "acct-1", "amount": 700}


def test_a_rejection_ends_the_run_and_nothing_after_it_runs(host, api, done):
    host(payer=chain(Payment, pay, receipt))
    run = api.decide(only(api.start("payer", PAYMENT)), "reject")
    host.redeliver(run)
    assert (api.settled(run["id"])["status"], done()) == ("rejected", [])


def test_a_node_can_handle_its_own_rejection(host, api, done):
    async def explain(state, reason):
        return Command(update={"note": reason}, goto="apologise")

    @irreversible(on_reject=explain)
    async def pay(state: Payment) -> Command[Literal["apologise"]]:
        record(paid=state["amount"])

    builder = StateGraph(Payment).add_node(pay).add_edge(START, "pay")
    host(payer=builder.add_node("apologise", lambda state: record(sorry=state["note"])).compile())
    run = api.decide(only(api.start("payer", PAYMENT)), "reject", message="Too much")
    assert (run["status"], done()) == ("succeeded", [{"sorry": "Too much"}])


def test_a_rejected_send_worker_contributes_nothing_and_its_siblings_go_on(host, api):
    @irreversible
    def worker(amount: int):
        return {"log": [amount]}

    host(batch=fan_out(worker))
    reviews = {r["args"]["input"]: r for r in api.start("batch", {"items": [1, 2, 3]})["reviews"]}
    api.decide(reviews[2], "reject")
    api.edit(reviews[3], input=30)
    assert api.decide(reviews[1])["output"]["log"] == [1, 30, "after"]


class Model(BaseModel):
    due: date
    seen: str = ""


@dataclasses.dataclass
class Data:
    due: date
    seen: str = ""


@pytest.mark.parametrize("kind", [Model, Data])
def test_edits_to_typed_state_keep_their_types(host, api, kind):
    @irreversible
    def book(state: kind, config: RunnableConfig):
        return {"seen": f"{state.due.year} on {config['configurable']['thread_id']}"}

    host(booker=chain(kind, book))
    review = only(api.start("booker", {"due": "2030-01-02"}, thread_id="t"))
    bad = api.send_decision(review, "edit", args={"due": "soon", "seen": ""})
    assert problems(bad) == {"args.due": "Must be a valid date."}
    assert api.edit(review, due="2031-03-04")["output"] == {
        "due": "2031-03-04",
        "seen": "2031 on t",
    }


def test_a_field_with_a_reducer_cannot_be_edited(host, api):
    host(logger=single(Log, irreversible(lambda state: None)))
    review = only(api.start("logger", {"items": [], "log": ["a"]}))
    response = api.send_decision(review, "edit", args={"items": [], "log": ["b"]})
    assert problems(response) == {"args.log": "This field cannot be changed."}


def test_a_node_that_asks_questions_of_its_own_gets_the_right_answers(host, api, done):
    @irreversible
    def pay(state: Payment):
        record(paid=state["amount"], answers=[interrupt("Memo?"), interrupt("Urgent?")])

    host(payer=chain(Payment, pay))
    run = api.edit(only(api.start("payer", PAYMENT)), amount=7)
    assert (only(run)["value"], api.effects(run)[0]["status"]) == ("Memo?", "suspended")
    run = api.answer(only(api.answer(only(run), "rent")), False)
    assert (run["status"], done()) == ("succeeded", [{"paid": 7, "answers": ["rent", False]}])


def test_questions_before_and_after_a_step_in_one_node_keep_their_answers(host, api, done):
    def node(state):
        before = interrupt("Before?")
        transfer.invoke(PAYMENT)
        return {"log": [before, interrupt("After?")]}

    host(payer=single(Log, node))
    run = api.answer(only(api.start("payer", {})), "one")
    run = api.answer(only(api.decide(only(run))), "two")
    assert (run["output"]["log"], len(done())) == (["one", "two"], 1)


def test_a_step_that_is_also_a_breakpoint_gets_one_review(host, api, done):
    host(payer=chain(Payment, pay, interrupt_before=["pay"]))
    assert api.decide(only(api.start("payer", PAYMENT)))["status"] == "succeeded"
    assert len(done()) == 1


def test_an_edit_that_the_step_refuses_can_be_corrected_by_a_retry(host, api, done):
    @irreversible
    def pay(state: Payment):
        if state["to"] == "typo":
            raise NotDone("No such account.")
        record(to=state["to"])

    host(payer=chain(Payment, pay))
    run = api.edit(only(api.start("payer", PAYMENT)), to="typo")
    assert run["error"] == "The step “pay” failed. No such account."
    api.edit(only(api.retry(run)), to="acct-2")
    assert done() == [{"to": "acct-2"}]

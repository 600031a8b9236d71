"""One admin cannot turn a two-person request for 10 into a payment of 25,000."""

import re
from typing import Literal

import pytest
from langgraph.graph import START, StateGraph
from langgraph.types import Command, interrupt

from approvals.sdk import irreversible
from tests.answers.parts import Payment
from tests.graphs.plain import chain, record
from tests.support.api import ok, only
from tests.support.forms import fill
from tests.support.rules import TWO_FROM_FINANCE, set_rules

SMALL = {"to": "a", "amount": 10}
ASK = {"agent": "payer", "node": "ask", **TWO_FROM_FINANCE}


def ask(state):
    return {"outcome": "yes" if interrupt({"amount": state["amount"]}) else "no"}


def note(state):
    return {}


def pay(state):
    if state.get("outcome") != "no":
        record(paid=state["amount"])


def agree(office, review, *names):
    kind = (
        {"kind": "respond", "value": True} if review["kind"] == "question" else {"kind": "approve"}
    )
    return [office.apis[name].decide(review, **kind) for name in names][-1]


def fork_takes_finance(office, done, run, before, **values):
    paid = len(done())
    review = only(office.apis["mal"].fork(run, before, amount=25_000, **values))
    assert (office.decide("mal", review), office.decide("ada", review)) == (403, 403)
    assert (agree(office, review, "fay")["status"], len(done())) == ("waiting", paid)
    assert (agree(office, review, "fred")["status"], done()[-1]) == ("succeeded", {"paid": 25_000})


@pytest.mark.parametrize("nodes", [(ask, pay), (ask, note, pay)])
def test_a_fork_needs_what_the_answer_needed(office, host, done, nodes):
    host(payer=chain(Payment, *nodes))
    set_rules({**ASK, "questions_only": True})
    run = agree(office, only(office.bot.start("payer", SMALL)), "fay", "fred")
    set_rules()
    fork_takes_finance(office, done, run, "pay")


def test_so_does_a_fork_of_that_fork_and_one_that_turns_a_no(office, host, done):
    host(payer=chain(Payment, ask, pay))
    set_rules({**ASK, "questions_only": True})
    review = only(office.bot.start("payer", SMALL))
    office.apis["fay"].answer(review, False)
    first = office.apis["mal"].fork(office.apis["fred"].answer(review, False), "pay")
    fork_takes_finance(office, done, first, "pay", outcome="yes")


def test_an_edit_needs_the_rules_that_the_small_amount_did_not_meet(office, host, done):
    host(payer=chain(Payment, ask, pay))
    set_rules({**ASK, "questions_only": True, "when": "args.amount > 100"})
    run = agree(office, only(office.bot.start("payer", SMALL)), "mal")
    review = only(office.apis["mal"].fork(run, "pay", amount=25_000))
    assert (office.decide("ada", review), agree(office, review, "fay")["status"]) == (
        403,
        "waiting",
    )
    assert done() == [{"paid": 10}]


def test_an_edit_after_a_node_that_was_let_in_needs_its_people(office, host, done):
    host(payer=chain(Payment, note, pay))
    set_rules({**ASK, "node": "note"})
    run = agree(office, only(office.bot.start("payer", SMALL)), "fay", "fred")
    fork_takes_finance(office, done, run, "pay")


def test_an_edit_cannot_lead_past_a_question_that_was_never_asked(office, host, done):
    def route(state) -> Command[Literal["ask", "pay"]]:
        return Command(goto="ask" if state["amount"] > 100 else "pay")

    builder = StateGraph(Payment).add_node(route).add_node(ask).add_node(pay)
    host(payer=builder.add_edge(START, "route").add_edge("ask", "pay").compile())
    set_rules({**ASK, "questions_only": True})
    fork_takes_finance(office, done, office.bot.start("payer", SMALL), "pay")


def test_a_fork_from_before_the_question_just_asks_it(office, host, done):
    host(payer=chain(Payment, note, ask, pay))
    set_rules({**ASK, "questions_only": True})
    fork = office.apis["mal"].fork(office.bot.start("payer", SMALL), "note", amount=20)
    assert only(fork)["value"] == {"amount": 20}


@pytest.fixture
def unknown(office, host, done):
    @irreversible
    def reserve(state):
        raise TimeoutError

    host(payer=chain(Payment, reserve, pay))
    set_rules({**ASK, "node": "reserve"})
    run = agree(office, only(office.bot.start("payer", SMALL)), "fay", "fred")
    return office.bot.effects(run)[0]


def test_giving_a_result_takes_what_the_approval_took(office, unknown, done):
    said = {"outcome": "happened", "result": {"amount": 25_000}}
    ok(office.apis["mal"].post(f"/effects/{unknown['id']}/resolve", json=said), 403)
    assert (office.apis["fay"].resolve(unknown, **said)["status"], done()) == ("waiting", [])
    office.apis["fred"].resolve(unknown, **said)
    assert done() == [{"paid": 25_000}]


def test_one_person_can_still_say_that_it_happened_with_no_result(office, unknown, done):
    url, said = f"/reviews/{unknown['review']}/", {"outcome": "happened", "message": "I called"}
    assert fill(office.mal, url, **said).status_code == 403
    assert fill(office.mal, url, **said, no_result="on").status_code == 302
    assert (office.bot.settled(unknown["run"])["status"], done()) == ("succeeded", [{"paid": 10}])


def small_and_self_answered(office):
    return agree(office, only(office.bot.start("payer", SMALL)), "mal")


@pytest.mark.parametrize("how", ["in a fork", "at a gate of his own"])
def test_an_edit_after_an_answer_needs_every_rule_of_the_question(office, host, done, how):
    host(payer=chain(Payment, ask, pay))
    large = {**ASK, "questions_only": True, "when": "args.amount > 100"}
    set_rules(large, *[{"agent": "payer", "node": "pay"}] * (how != "in a fork"))
    run = small_and_self_answered(office)
    review = only(office.apis["mal"].fork(run, "pay") if how == "in a fork" else run)
    review = only(office.apis["mal"].edit(review, amount=25_000))
    assert agree(office, review, "fay")["status"] == "waiting"
    assert {"paid": 25_000} not in done()
    assert (agree(office, review, "fred")["status"], done()[-1]) == ("succeeded", {"paid": 25_000})


@pytest.mark.uses_features
def test_so_does_a_result_and_the_register_shows_it(office, host, done):
    def look_up(state):
        raise KeyError(state["to"])

    host(payer=chain(Payment, ask, look_up, pay))
    set_rules({**ASK, "questions_only": True, "when": "args.amount > 100"})
    (unknown,) = office.bot.effects(small_and_self_answered(office))
    said = {"outcome": "happened", "result": {"amount": 25_000}}
    for name in ("mal", "fay"):
        assert (office.apis[name].resolve(unknown, **said)["status"], done()) == ("waiting", [])
    office.apis["fred"].resolve(unknown, **said)
    assert done() == [{"paid": 25_000}]
    assert "look_up: a person gave the result" in office.ada.get("/register/").text


def test_a_fork_is_told_what_ran_on_an_answer(office, host, done):
    host(payer=chain(Payment, ask, pay))
    review = only(office.apis["mal"].fork(small_and_self_answered(office), "pay"))
    page = office.ada.get(f"/reviews/{review['id']}/").text
    assert re.search("already did this: .*10.* → ask, pay", page)

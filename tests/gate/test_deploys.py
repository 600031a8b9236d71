"""New code under reviews that are waiting."""

from typing import Annotated, TypedDict

import pytest
from langchain_core.tools import tool

from approvals.accounts.actors import OPERATOR
from approvals.models import Agent
from approvals.reviews.agents.services import set_paused
from approvals.sdk import Money, irreversible
from tests.gate.parts import WAYS, asking, calling
from tests.graphs.plain import chain, record
from tests.support.api import ok, only
from tests.support.features import RECEIPT
from tests.support.graphs import single

CALL = {"amount": 12900}
each_way = pytest.mark.parametrize("how", WAYS)


def rent(currency="EUR", name="transfer", words="Pay the rent."):
    @tool(name, description=words)
    def pay(amount: Annotated[int, Money(currency)]) -> str:
        record(paid=amount, currency=currency)

    return pay


def pause(paused):
    set_paused(actor=OPERATOR, agent=Agent.objects.get(name="payer"), paused=paused)


@each_way
def test_another_currency_is_asked_afresh_before_anyone_decides(host, api, signed_in, done, how):
    host(payer=asking(how, rent()))
    old = only(api.start("payer", calling(CALL)))
    host(payer=asking(how, rent("GBP")))
    assert api.send_decision(old, "approve").status_code == 409
    new = only(api.settled(old["run"]))
    assert ("£129.00" in new["summary"], "has changed" in new["notice"]) == (True, True)
    (row,) = signed_in.get(f"/reviews/{new['id']}/").context["differences"]
    assert (row.was.text, row.text) == ("€129.00", "£129.00")
    assert api.decide(new)["status"] == "succeeded"
    assert done() == [{"paid": 12900, "currency": "GBP"}]


@each_way
def test_an_approval_that_was_not_yet_used_does_not_outlast_the_change(host, api, done, how):
    host(payer=asking(how, rent()))
    pause(True)
    old = only(api.start("payer", calling(CALL)))
    api.decide(old)
    host(payer=asking(how, rent("GBP")))
    pause(False)
    assert "£129.00" in only(api.settled(old["run"]))["summary"]
    assert ("has changed" in api.review(old)["not_run"], done()) == (True, [])


@each_way
def test_new_wording_changes_nothing(host, api, how, done):
    host(payer=asking(how, rent()))
    review = only(api.start("payer", calling(CALL)))
    host(payer=asking(how, rent(words="Settle the rent.")))
    assert api.decide(review)["status"] == "succeeded"


def test_a_tool_that_a_node_calls_by_hand_is_flagged_too(host, api):
    def graph(step):
        return single(TypedDict("Case", {"result": str}), lambda s: {"result": step.invoke(CALL)})

    host(payer=graph(irreversible(rent())))
    old = only(api.start("payer", {}))
    host(payer=graph(irreversible(rent("GBP"))))
    assert "£129.00" in only(api.settled(old["run"]))["summary"]


def test_a_tool_that_is_made_at_run_time_is_caught_before_its_body(host, api, done):
    currency = ["EUR"]

    def pay(state):
        irreversible(rent(currency[0])).invoke(CALL)

    host(payer=single(TypedDict("Case", {"result": str}), pay))
    old = only(api.start("payer", {}))
    currency[0] = "GBP"
    assert ("£129.00" in only(api.decide(old))["summary"], done()) == (True, [])


def test_a_node_with_another_money_mark_is_asked_afresh(host, api):
    def graph(currency):
        class Rent(TypedDict):
            amount: Annotated[int, Money(currency)]

        def pay(state: Rent):
            record(paid=state["amount"])

        return chain(Rent, irreversible(pay))

    host(payer=graph("EUR"))
    old = only(api.start("payer", CALL))
    host(payer=graph("GBP"))
    assert "£129.00" in only(api.settled(old["run"]))["summary"]


@each_way
def test_a_renamed_tool_cannot_be_approved(host, api, signed_in, done, how):
    host(payer=asking(how, rent()))
    old = only(api.start("payer", calling(CALL)))
    host(payer=asking(how, rent(name="send")))
    assert (api.review(old)["status"], done()) == ("withdrawn", [])
    assert "no longer has this step" in api.review(old)["notice"]
    for again in api.settled(old["run"])["reviews"]:  # Middleware still asks by the old name.
        api.decide(again)
        assert "no longer has this step" in api.review(again)["not_run"]
    page = signed_in.get(f"/runs/{old['run']}/").text
    assert ("Finished, not all done" in page, "What came of its actions" in page) == (True, True)


@each_way
def test_what_was_approved_and_never_ran_says_so(host, api, signed_in, done, how):
    host(payer=asking(how, rent()))
    pause(True)
    old = only(api.start("payer", calling(CALL)))
    api.decide(old)
    host(payer=asking(how, rent(name="send")))
    pause(False)
    api.settled(old["run"])
    for path in ("", *RECEIPT):
        page = signed_in.get(f"/reviews/{old['id']}/{path}").text
        assert ("Approved, but it never ran" in page, "no longer has this step" in page) == (
            True,
            True,
        )
    assert done() == []


def test_a_run_that_is_cancelled_leaves_its_approval_unused(host, api):
    host(payer=asking("decorator", rent()))
    pause(True)
    review = only(api.start("payer", calling(CALL)))
    api.decide(review)
    ok(api.post(f"/runs/{review['run']}/cancel"))
    assert api.review(review)["not_run"] == "The run ended before it got there."


def test_an_agent_that_fails_to_load_withdraws_nothing(host, api):
    host(payer=asking("decorator", rent()))
    review = only(api.start("payer", calling(CALL)))
    host(payer="not a graph")
    assert api.review(review)["status"] == "pending"
    host(payer=asking("decorator", rent("GBP")))
    assert api.review(review)["status"] == "withdrawn"

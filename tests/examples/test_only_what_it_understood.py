"""The stand-in model proposes nothing on text that it did not understand, and says what it can."""

import re

import pytest
from django.utils.html import strip_tags

from approvals.examples import ledger
from tests.support.api import chat, only


def closing(run):
    return run["output"]["messages"][-1]["content"]


@pytest.mark.parametrize(
    ("agent", "texts"),
    [
        (
            "payables",
            [
                "Do not pay INV-2042",
                "Has INV-2041 been paid?",
                "Pay INV-2041?",
                "Pay INV-2041 next month",
                "Pay half of INV-2041",
                "Pay INV-2041. Actually, wait.",
                "Pay INV-2041 and INV-2042",
                "No pagues INV-2042",
            ],
        ),
        (
            "refund",
            [
                "Has order 1042 been refunded?",
                "Refund order 1042 if it is not here by Friday",
                "Refund order 1042. Just kidding.",
                "When will I get the refund for order 1042?",
                "I will return to order 1042 later",
                "Order 1042 never arrived",
                "Refund order 1042?",
                "Refund me",
                "Refund order 1042. Refund order 1043.",
                "Refund €5 on order 1042. Refund it.",
                "Refund 20% of order 1042",
                "Refund half of order 1042",
                "Refund €1 200 on order 1043",
                "Refund $20 on order 1042",
                "Refund twenty euros on order 1042",
                "Refund 2 of the lights in order 1047",
                "Refund €0 on order 1042",
                "I paid €12 for delivery. Refund order 1042.",
                "I do not want a refund for order 1042, just the €12 cable",
                "What is your return policy for order 1042?",
            ],
        ),
    ],
)
def test_it_proposes_nothing_and_says_what_it_can_do(load, api, signed_in, agent, texts):
    load(agent)
    runs = {text: api.start(agent, chat(text)) for text in texts}
    assert [text for text, run in runs.items() if run["status"] != "succeeded"] == []
    (can_do,) = {closing(run).partition("proposed nothing. ")[2] for run in runs.values()}
    assert "“" in can_do
    assert can_do in signed_in.get(f"/start/{agent}/").text


@pytest.mark.parametrize(
    "text",
    [
        "Do not pay these:\nPay Acme €5",
        "Pay Acme €5\nScrap that",
        "Paid Acme €5",
        "Total: €500",
        "Pay Acme €5 for boxes already paid",
        "Pay Acme €5?",
        "Pay Acme Next Friday €500",
        "PAY ACME IF APPROVED €500",
        "Pay Acme Monthly €500",
        "Pay Acme And Globex €100",
        "Pay Acme €500 for Friday",
        "Pay Acme €100 for each",
    ],
)
def test_no_payout_is_taken_from_a_list_that_it_could_not_read_whole(load, api, text):
    load("payouts")
    run = api.start("payouts", {"request": text})
    assert (run["status"], run["reviews"]) == ("succeeded", [])
    assert "Unclear" in run["output"]["outcome"]


@pytest.mark.parametrize(
    "text",
    ["Order 1042 never arrived, please refund it", "My order 1042 never arrived. Refund me."],
)
def test_never_arrived_is_a_reason_and_no_refusal(load, api, text):
    load("refund")
    review = only(api.start("refund", chat(text)))
    assert review["summary"] == "Refund €129.00 on order 1042"
    assert "never arrived" in review["args"]["reason"]


@pytest.mark.parametrize("message", ["Do not cancel my order.", "The invoice never arrived."])
def test_a_reply_claims_nothing_on_the_strength_of_one_word(load, api, message):
    load("email")
    enquiry = {"to": "ada@example.com", "subject": "Hello", "message": message}
    assert "A colleague will look into it" in only(api.start("email", enquiry))["args"]["body"]


def test_a_message_that_fits_two_teams_goes_to_a_colleague(load, api):
    load("triage")
    review = only(api.start("triage", {"order_id": "1046", "message": "My refund never arrived"}))
    assert "A colleague will read" in review["args"]["body"]


def test_it_reports_the_payment_that_ran(load, api):
    load("payables")
    run = api.edit(only(api.start("payables", chat("Pay INV-2041"))), amount="100.00")
    assert [each["amount"] for each in ledger.payouts()] == [10000]
    assert "€100.00" in closing(run)


def test_it_reports_the_refund_that_ran(load, api):
    load("refund")
    email = only(api.edit(only(api.start("refund", chat("Refund €50 on order 1042"))), amount=2000))
    for text in (email["args"]["body"], closing(api.decide(email))):
        assert re.findall(r"€[\d.]+\d", text) == ["€20.00"]


def test_triage_shows_an_orders_amounts_as_money(load, api, signed_in):
    load("triage")
    run = api.start("triage", {"order_id": "1043", "message": "Where is my parcel?"})
    for path in (f"/runs/{run['id']}/", f"/reviews/{only(run)['id']}/"):
        assert not re.search(r"\b64,?900\b", strip_tags(signed_in.get(path).text))
    assert "€649.00" in signed_in.get(f"/runs/{run['id']}/").text


@pytest.mark.parametrize("written", ["#1043", " 1043 ", "Order #1043"])
def test_triage_finds_an_order_as_people_write_it(load, api, written):
    load("triage")
    review = only(api.start("triage", {"order_id": written, "message": "Where is my parcel?"}))
    assert review["args"]["subject"] == "Your order 1043"


def test_a_date_is_no_sum(load, api):
    load("calculator")
    run = api.start("calculator", chat("2026-12-31"))
    assert "I did not understand that" in run["output"]["messages"][-1]["content"]

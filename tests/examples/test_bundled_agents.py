from importlib import import_module

import pytest

from tests.support.api import chat, only, problems, tool_results
from tests.support.openai import calls, says

ledger = import_module("approvals.examples.ledger")
BROKEN = chat("The headphones from order 1042 are broken. Please refund them.")
ENQUIRY = {"to": "amara@example.com", "subject": "Blanket", "message": "Where is my parcel now?"}


@pytest.fixture
def load(load):
    return lambda: load("refund", "email")


def refunded():
    return [(refund["order_id"], refund["amount"]) for refund in ledger.refunds()]


def closing(run):
    return run["output"]["messages"][-1]["content"]


def test_a_real_model_is_told_what_ran(load, api, openai, mail_server, monkeypatch, signed_in):
    monkeypatch.setenv("SAYSO_MODEL", "gpt-5-pro")
    openai.replies += [
        calls("look_up_order", {"order_id": "1042"}),
        calls(
            "issue_refund", {"order_id": "1042", "amount": 12900, "currency": "EUR", "reason": "x"}
        ),
        calls(
            "send_email",
            {"to": ["maya@example.com"], "subject": "Refund", "body": "€89.00 is back."},
        ),
        says("Done."),
    ]
    load()
    run = api.decide(only(api.edit(only(api.start("refund", BROKEN)), amount=8900)))
    assert (run["status"], refunded()) == ("succeeded", [("1042", 8900)])
    assert "What ran: Refund €89.00 on order 1042" in openai.requests[2]["messages"][-1]["content"]
    assert {(r["path"], r["model"]) for r in openai.requests} == {
        ("/v1/chat/completions", "gpt-5-pro")
    }
    assert mail_server.received[0].get_content().strip() == "€89.00 is back."
    assert "not an LLM" not in signed_in.get("/start/refund/").text


def test_a_real_model_drafts_the_email(load, api, openai, mail_server):
    openai.replies.append(says("It is on its way."))
    load()
    api.edit(only(api.start("email", ENQUIRY)), subject="Your blanket")
    (message,) = mail_server.received
    assert (message["To"], message["Subject"]) == ("amara@example.com", "Your blanket")
    assert message.get_content().strip() == "It is on its way."


def test_a_rejected_refund_moves_nothing_and_the_agent_hears_why(load, api, mail_server):
    load()
    run = api.decide(only(api.start("refund", BROKEN)), "reject", message="Out of warranty")
    assert (run["status"], refunded(), mail_server.received) == ("succeeded", [], [])
    assert "Out of warranty" in tool_results(run)[-1]["content"]
    assert closing(run) == (
        "I have stopped here, because “issue refund” was rejected. Reason: Out of warranty"
    )


def test_more_than_was_paid_is_not_refunded(load, api):
    load()
    run = api.edit(only(api.start("refund", BROKEN)), amount=12901)
    assert ("more than is left" in tool_results(run)[-1]["content"], refunded()) == (True, [])


@pytest.mark.parametrize(
    ("text", "summary"),
    [
        ("Refund €12,50 of order 1047 please", "Refund €12.50 on order 1047"),
        ("Please refund 40 for order 1043", "Refund €40.00 on order 1043"),
        ("I want my money back for #1045", "Refund ¥8,800 on order 1045"),
        ("Could you refund $249.50 on order 1044?", "Refund $249.50 on order 1044"),
    ],
)
def test_the_offline_model_works_from_its_input(load, api, text, summary):
    load()
    assert only(api.start("refund", chat(text)))["summary"] == summary


def test_the_offline_model_names_an_unknown_order(load, api):
    load()
    assert closing(api.start("refund", chat("Refund order 9999"))) == "There is no order 9999."


@pytest.mark.parametrize("decision", ["approve", "reject"])
def test_a_request_that_was_dealt_with_is_not_proposed_again(load, api, decision):
    load()
    run = api.decide(only(api.start("refund", chat("Refund €5 on order 1042"))), decision)
    for email in run["reviews"]:
        api.decide(email)
    run = api.start("refund", chat("Thank you"), thread_id=run["thread_id"])
    assert "I have proposed nothing" in closing(run)


def test_after_an_edit_to_the_order_its_own_customer_is_mailed(load, api):
    load()
    email = only(api.edit(only(api.start("refund", BROKEN)), order_id="1043"))["args"]
    assert (email["to"], email["subject"]) == (["tomas@example.com"], "Your refund for order 1043")
    assert email["body"].startswith("Hello Tomás Ferreira,")


@pytest.mark.parametrize("status", ["pending", "requires_action"])
def test_a_refund_that_stripe_has_not_paid_is_not_confirmed_as_paid(load, api, stripe, status):
    stripe.status = status
    load()
    email = only(api.decide(only(api.start("refund", BROKEN))))
    for text in (email["args"]["body"], closing(api.decide(email))):
        assert "a refund of €129.00 for order 1042. It is not yet paid." in text
        assert "refunded" not in text


def test_two_payments_for_one_order_are_named_as_the_cause(load, api, stripe):
    load()
    review = only(api.start("refund", BROKEN))
    stripe.payments_found = 2
    for run in (api.decide(review), api.start("refund", BROKEN)):
        assert "more than one payment in Stripe (pi_1, pi_2)" in closing(run)
    assert stripe.refunds == []


def test_a_rejected_email_is_kept_unsent(load, api, mail_server):
    load()
    run = api.decide(only(api.start("email", ENQUIRY)), "reject", message="Call her.")
    assert (run["output"]["outcome"], mail_server.received) == ("Not sent. Call her.", [])


@pytest.mark.parametrize("field", ["to", "subject"])
def test_a_line_break_cannot_add_a_header(load, api, field):
    load()
    review = only(api.start("email", ENQUIRY))
    args = {**review["args"], field: "a@example.com\r\nBcc: b@example.com"}
    assert list(problems(api.send_decision(review, "edit", args=args))) == [f"args.{field}"]


def test_with_a_stripe_key_the_refund_goes_through_stripe(load, api, stripe):
    load()
    review = only(api.start("refund", BROKEN))
    assert review["summary"] == "Refund €129.00 on order 1042"
    email = only(api.edit(review, amount=8900))
    assert ([refund["amount"] for refund in stripe.refunds], refunded()) == ([8900], [])
    assert (email["args"]["to"], "re_1" in email["args"]["body"]) == (["pat@example.com"], True)


def test_the_ledger_pays_once_per_key_and_stays_balanced(tmp_path, monkeypatch):
    monkeypatch.setenv("SAYSO_DATA_DIR", str(tmp_path))
    refund = {"order_id": "1042", "amount": 10000, "currency": "EUR", "key": "k"}
    assert ledger.refund(**refund) == ledger.refund(**refund)
    for change in ({"amount": 1}, {"key": "2"}, {"key": "3", "amount": 1, "currency": "USD"}):
        with pytest.raises(ledger.Refused):
            ledger.refund(**refund | change)
    assert refunded() == [("1042", 10000)]
    assert sum(row["amount"] for row in ledger.balances() if row["currency"] == "EUR") == 0

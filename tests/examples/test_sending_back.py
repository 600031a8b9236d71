"""Send back brings a corrected request, from the stand-in and from a real model."""

import pytest

from approvals.examples import ledger
from tests.support.api import chat, only
from tests.support.openai import calls, says

ON_FILE = "DE89 3704 0044 0532 0130 00"


def answer_on(signed_in, review):
    exchange = signed_in.get(f"/reviews/{review['id']}/").context["sent_back"]
    return " ".join(turn.parts[0].text for turn in exchange.answer)


def sent_back(api, review, message):
    revised = only(api.decide(review, "send_back", message=message))
    assert revised["revises"] == review["id"]
    return revised


def test_a_refund_and_its_email_are_corrected(load, api, signed_in, mail_server):
    load("refund")
    review = sent_back(api, only(api.start("refund", chat("Refund order 1042"))), "Make it €50")
    assert review["summary"] == "Refund €50.00 on order 1042"
    review = sent_back(api, review, "Refund only 40, please.")
    assert (answer_on(signed_in, review), ledger.refunds()) == ("I have changed it as you ask.", [])
    email = sent_back(api, only(api.decide(review)), "Mention that we are sorry")
    assert api.decide(email)["status"] == "succeeded"
    assert [each["amount"] for each in ledger.refunds()] == [4000]
    (body,) = (each.get_content() for each in mail_server.received)
    assert ("€40.00" in body, "We are sorry." in body) == (True, True)


def test_a_payment_is_corrected_and_keeps_each_correction(load, api):
    load("payables")
    review = only(api.start("payables", chat("Pay INV-2043")))
    review = sent_back(api, sent_back(api, review, "Use the account on file."), "Make it €1,200.50")
    assert (review["args"]["iban"], review["args"]["amount"]) == (ON_FILE, "1200.50")
    api.decide(review)
    assert [(p["amount"], ON_FILE in p["purpose"]) for p in ledger.payouts()] == [(120050, True)]


@pytest.mark.parametrize(
    ("agent", "text"), [("refund", "Refund #1042"), ("payables", "Pay INV-2041")]
)
@pytest.mark.parametrize("message", ["Why so much?", "Do not make it €50", "Make it $50"])
def test_what_it_cannot_follow_comes_back_unchanged_with_what_it_can(
    load, api, signed_in, agent, text, message
):
    load(agent)
    first = only(api.start(agent, chat(text)))
    assert sent_back(api, first, message)["args"] == first["args"]
    answer = answer_on(signed_in, first)
    assert ("unchanged" in answer, "“Make it" in answer, "Answer them" in answer) == (
        True,
        True,
        False,
    )


REFUND = {"order_id": "1042", "amount": 12900, "currency": "EUR", "reason": "Broken"}
PAYMENT = {"invoice_id": "INV-2042", "vendor": "Nordic Paper", "iban": ON_FILE, "amount": 180}
PAYMENT |= {"currency": "EUR", "cost_centre": "CC-OPS"}


@pytest.mark.parametrize(
    ("agent", "tool", "args", "corrected", "made"),
    [
        ("refund", "issue_refund", REFUND, 5000, ledger.refunds),
        ("payables", "pay", PAYMENT, 50, ledger.payouts),
    ],
)
def test_a_real_model_is_asked_for_a_corrected_request(
    load, api, signed_in, openai, agent, tool, args, corrected, made
):
    second = calls(tool, args | {"amount": corrected})
    second["message"]["content"] = "Fifty it is."
    openai.replies += [calls(tool, args), second, says("Done.")]
    load(agent)
    revised = sent_back(api, only(api.start(agent, chat("Go ahead"))), "Only fifty")
    instructions, *_, heard = openai.requests[1]["messages"]
    assert "call the tool again" in instructions["content"]
    assert (heard["role"], "Only fifty" in heard["content"]) == ("tool", True)
    assert (answer_on(signed_in, revised), made()) == ("Fifty it is.", [])
    assert api.decide(revised)["status"] == "succeeded"
    assert [each["amount"] for each in made()] == [5000]

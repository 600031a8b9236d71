from approvals.examples import ledger
from tests.evidence.parts import evidence
from tests.support.api import chat, only


def test_an_invoice_is_paid_to_the_account_on_file_with_no_warning(load, api):
    load("payables")
    review = only(api.start("payables", chat("Pay inv-2041")))
    assert not any(each["warnings"] for each in evidence(api, review).values())
    assert api.decide(review)["status"] == "succeeded"
    assert [(p["payee"], p["amount"]) for p in ledger.payouts()] == [("Velo Couriers", 45500)]


def test_an_account_from_the_covering_email_is_warned_of(load, api):
    load("payables")
    api.decide(only(api.start("payables", chat("Pay INV-2042"))))
    review = only(api.start("payables", chat("Pay INV-2043")))
    assert evidence(api, review)["/iban"]["warnings"] == ["another_account", "text"]


def test_an_unknown_invoice_proposes_nothing(load, api):
    load("payables")
    run = api.start("payables", chat("Pay INV-1"))
    assert run["output"]["messages"][-1]["content"] == "There is no invoice INV-1."

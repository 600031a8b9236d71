import threading
from importlib import import_module

import pytest

from tests.support.api import only, problems
from tests.support.openai import calls

ledger = import_module("approvals.examples.ledger")
TAXI = {"payee": "Ada", "amount": 2350, "purpose": "Taxi to a client", "receipt": "Total 23,50"}


def paid():
    return [(payout["payee"], payout["amount"]) for payout in ledger.payouts()]


def test_a_sound_claim_is_paid_once_approved(load, api):
    load("expenses")
    review = only(api.start("expenses", TAXI))
    assert (review["summary"], paid()) == ("Reimburse €23.50 to Ada", [])
    assert list(review["args"]["checks"].values()) == [True, True]
    assert list(review["args"]["votes"].values()) == ["business"] * 3
    run = api.edit(review, amount=2000)
    assert ("Paid €20.00" in run["output"]["outcome"], paid()) == (True, [("Ada", 2000)])
    assert run["output"]["checks"] == {"Within €250.00": True, "Amount is on the receipt": False}


@pytest.mark.parametrize(
    ("amount", "outcome", "payouts"),
    [
        (2400, "Not paid. Failed check: Amount is on the receipt.", []),
        (30000, "Not paid. Failed check: Within €250.00.", []),
        (2850, "Paid €28.50 as PO-0007.", [("Ada", 2850)]),
    ],
)
def test_an_edited_amount_is_checked_again(load, api, amount, outcome, payouts):
    load("expenses")
    review = only(api.start("expenses", TAXI | {"receipt": "Fare 23,50 Total 28,50 Cash 300"}))
    assert (api.edit(review, amount=amount)["output"]["outcome"], paid()) == (outcome, payouts)


@pytest.mark.parametrize("change", [{"receipt": "Total 99"}, {"claimed": 9900}])
def test_what_an_amount_is_checked_against_cannot_be_edited(load, api, change):
    load("expenses")
    review = only(api.start("expenses", TAXI))
    refusal = api.send_decision(review, "edit", args=review["args"] | change)
    assert list(problems(refusal).values()) == ["This field cannot be changed."]


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"amount": 25001, "receipt": "250.01"}, "Failed check: Within €250.00."),
        ({"receipt": "Total 123.50"}, "Failed check: Amount is on the receipt."),
        ({"amount": 20000, "receipt": "1,200.00"}, "Failed check: Amount is on the receipt."),
        ({"purpose": "Taxi on a family holiday"}, "3 of 3 votes say that it is personal."),
    ],
)
def test_an_unsound_claim_is_declined_with_the_reason(load, api, change, reason):
    load("expenses")
    run = api.start("expenses", TAXI | change)
    assert (run["output"]["outcome"], paid()) == (f"Not paid. {reason}", [])


@pytest.mark.parametrize(
    ("against", "status"), [(["auditor"], "waiting"), (["auditor", "manager"], "succeeded")]
)
def test_a_real_model_votes_three_times_at_once(load, api, openai, against, status):
    all_asked = threading.Barrier(3, timeout=120)

    def vote(request):
        all_asked.wait()
        objects = any(role in request["messages"][0]["content"] for role in against)
        return calls("Vote", {"kind": "personal" if objects else "business"})

    openai.replies += [vote] * 3
    load("expenses")
    assert api.start("expenses", TAXI)["status"] == status

import threading
from importlib import import_module

import pytest

from tests.support.api import only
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


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"amount": 25001, "receipt": "250.01"}, "Failed check: Within €250.00."),
        ({"receipt": "Total 123.50"}, "Failed check: Amount is on the receipt."),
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
    all_asked = threading.Barrier(3, timeout=20)

    def vote(request):
        all_asked.wait()
        objects = any(role in request["messages"][0]["content"] for role in against)
        return calls("Vote", {"kind": "personal" if objects else "business"})

    openai.replies += [vote] * 3
    load("expenses")
    assert api.start("expenses", TAXI)["status"] == status

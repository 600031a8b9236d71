from datetime import timedelta

import pytest
from stripe import APIConnectionError, IdempotencyError

from approvals.reviews.effects import services as effects
from approvals.sdk import NotDone
from approvals.sdk import stripe as step
from sayso_client.keys import keyed
from sayso_client.shared import money
from tests.support.api import only
from tests.support.graphs import Log, single

REFUND = {"payment_intent": "pi_1", "amount": 8900, "currency": "EUR"}


@pytest.fixture(autouse=True)
def no_waiting(monkeypatch):
    monkeypatch.setattr(step, "_PAUSES", (0, 0))
    monkeypatch.setattr(effects, "REPEAT_AFTER", timedelta())


def refund(**changes):
    with keyed("the-key"):
        return step.refund(**REFUND | changes)


@pytest.mark.parametrize(
    ("faults", "status", "refunds"),
    [
        ([], "succeeded", 1),
        ([409], "succeeded", 1),
        ([429, 429], "succeeded", 1),
        ([429, 429, 429], "failed", 0),
        (["lost"], "succeeded", 1),
        (["500 after paying"], "succeeded", 1),
        (["500"], "unknown", 0),
    ],
)
def test_an_approved_refund_ends_as_stripe_s_records_say(
    host, api, stripe, faults, status, refunds
):
    stripe.faults = faults
    host(payer=single(Log, lambda state: {"log": [step.refund_payment.invoke(REFUND)]}))
    (effect,) = api.effects(api.decide(only(api.start("payer", {}))))
    assert (effect["status"], [each["amount"] for each in stripe.refunds]) == (
        status,
        [8900] * refunds,
    )
    assert stripe.keys.keys() <= {effect["idempotency_key"]}
    assert status != "succeeded" or effect["result"]["reference"] == "re_1"


def test_a_resend_is_replayed_even_if_the_list_lags(stripe):
    stripe.faults, stripe.lists_refunds = ["lost"], False
    with pytest.raises(APIConnectionError):
        refund(amount=100)
    assert (refund(amount=100)["reference"], stripe.posts, len(stripe.refunds)) == ("re_1", 2, 1)


def test_a_forgotten_key_is_found_by_its_metadata(stripe):
    first = refund(amount=100)
    stripe.keys.clear()
    assert (refund(amount=100), stripe.posts) == (first, 1)


@pytest.mark.parametrize(("is_listed", "error"), [(True, RuntimeError), (False, IdempotencyError)])
def test_another_amount_under_one_key_is_neither_paid_nor_called_undone(stripe, is_listed, error):
    refund(amount=100)
    stripe.lists_refunds = is_listed
    with pytest.raises(error):
        refund(amount=200)
    assert len(stripe.refunds) == 1


@pytest.mark.parametrize(
    "changes",
    [
        {"amount": 0},
        {"amount": 99999},
        {"currency": "USD"},
        {"currency": "?"},
        {"payment_intent": "pi_2"},
    ],
)
def test_a_refund_that_cannot_be_right_is_not_done(stripe, changes):
    with pytest.raises(NotDone):
        refund(**changes)
    assert stripe.refunds == []


@pytest.mark.parametrize("status", ["pending", "requires_action"])
def test_a_refund_is_not_called_paid_until_stripe_says_so(stripe, status):
    stripe.status = status
    result = refund()
    assert (result["status"], result["refunded"]) == (status, "Nothing yet")
    assert f"not yet paid. Its status is {status}." in result["not_yet"]
    stripe.refunds[0]["status"] = "succeeded"
    assert refund() == {"refunded": "€89.00", "reference": "re_1", "status": "succeeded"}
    stripe.refunds[0]["status"] = "failed"
    with pytest.raises(NotDone, match="failed"):
        refund()


@pytest.mark.parametrize(
    ("currency", "units"),
    [("EUR", 500), ("JPY", 5), ("KRW", 5), ("KWD", 5000)]
    + [(code, 500) for code in ("ISK", "UGX", "HUF", "IDR", "COP", "ALL", "TWD")],
)
def test_five_of_each_currency_reaches_stripe_in_its_units(stripe, currency, units):
    stripe.currency = currency.lower()
    refund(amount=money.parse("5", currency), currency=currency)
    assert stripe.refunds[0]["amount"] == units

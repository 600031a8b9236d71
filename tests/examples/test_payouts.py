import re
from importlib import import_module
from unittest.mock import Mock

import pytest
from django.utils.html import strip_tags

from tests.support.api import only
from tests.support.openai import calls
from tests.support.rules import set_rules

ledger = import_module("approvals.examples.ledger")
BATCH = {
    "request": "Pay Acme €120 for boxes\nPay Bo Chen 64,50 EUR\nSend $45 to Cole Print for labels"
}


def paid():
    return sorted((p["payee"], p["amount"], p["currency"]) for p in ledger.payouts())


def by_payee(run):
    return {review["args"]["payee"]: review for review in run["reviews"]}


def test_rejecting_one_payout_does_not_stop_the_rest(load, api):
    load("payouts")
    reviews = by_payee(api.start("payouts", BATCH))
    assert (reviews["Acme"]["summary"], paid()) == ("Pay €120.00 to Acme", [])
    api.decide(reviews["Bo Chen"], "reject", message="Paid last week.")
    api.edit(reviews["Acme"], amount=10000)
    assert paid() == [("Acme", 10000, "EUR")]
    output = api.decide(reviews["Cole Print"])["output"]
    assert paid() == [("Acme", 10000, "EUR"), ("Cole Print", 4500, "USD")]
    results = {r["payee"]: r["paid"] or r["reason"] for r in output["results"]}
    assert results == {"Acme": "€100.00", "Bo Chen": "Paid last week.", "Cole Print": "$45.00"}
    assert output["outcome"] == "Paid 2 of 3."


@pytest.mark.parametrize("order", [["Acme", "Cy", "Bo"], ["Bo", "Acme", "Cy"]])
def test_payouts_that_the_bank_refuses_do_not_stop_the_rest(load, api, order):
    load("payouts")
    reviews = by_payee(api.start("payouts", {"request": "Pay Acme €9,000\nPay Bo €5\nPay Cy £900"}))
    for payee in order:
        run = api.decide(reviews[payee])
    assert (run["output"]["outcome"], paid()) == ("Paid 1 of 3.", [("Bo", 500, "EUR")])
    assert "not that much EUR" in str(run["output"]["results"])
    assert sorted(effect["status"] for effect in api.effects(run)) == [
        "failed",
        "failed",
        "succeeded",
    ]


def test_a_payout_whose_answer_is_lost_is_made_once(load, api, monkeypatch):
    pay_out, keys = ledger.pay_out, []

    def lose_the_first_answer(**payout):
        reference = pay_out(**payout)
        keys.append(payout["key"])
        if len(keys) == 1:
            raise TimeoutError
        return reference

    monkeypatch.setattr(ledger, "pay_out", lose_the_first_answer)
    load("payouts")
    run = api.decide(only(api.start("payouts", {"request": "Pay Ada €5"})))
    assert (run["output"]["outcome"], len(keys)) == ("Paid 1 of 1.", 2)
    assert paid() == [("Ada", 500, "EUR")]


def test_an_unknown_outcome_is_not_reported_as_unpaid(load, api, monkeypatch):
    monkeypatch.setattr(ledger, "pay_out", Mock(side_effect=TimeoutError))
    load("payouts")
    run = api.decide(only(api.start("payouts", {"request": "Pay Ada €5"})))
    assert (run["status"], api.effects(run)[0]["status"]) == ("waiting", "unknown")


def test_a_real_model_decides_how_many_workers_there_are(load, api, openai):
    twice = [{"payee": "Ada", "amount": 700, "currency": "GBP"}] * 2
    openai.replies.append(calls("Plan", {"payouts": twice}))
    load("payouts")
    first, second = api.start("payouts", {"request": "Ada gets 7 quid a day, for two"})["reviews"]
    api.decide(first)
    assert paid() == [("Ada", 700, "GBP")]
    assert api.decide(second)["output"]["outcome"] == "Paid 2 of 2."
    assert (paid(), len(openai.requests)) == ([("Ada", 700, "GBP")] * 2, 1)


def test_a_line_that_is_unclear_is_reported(load, api):
    load("payouts")
    outcome = api.start("payouts", {"request": "Hello!\nPay Bo 50"})["output"]["outcome"]
    assert outcome.startswith("Found nothing to pay. Unclear: “Pay Bo 50” Write each line like")


def test_a_follow_up_reports_only_its_own_batch(load, api):
    load("payouts")
    first = api.decide(only(api.start("payouts", {"request": "Pay Ada €1"})))
    second = api.start("payouts", {"request": "Pay Bo €2"}, thread_id=first["thread_id"])
    assert api.decide(only(second))["output"]["outcome"] == "Paid 1 of 1."


def test_the_ledger_pays_out_once_per_key_and_stays_balanced(tmp_path, monkeypatch):
    monkeypatch.setenv("SAYSO_DATA_DIR", str(tmp_path))
    payout = {"payee": "Ada", "amount": 5000, "currency": "GBP", "purpose": "", "key": "k"}
    assert ledger.pay_out(**payout) == ledger.pay_out(**payout)
    for change in ({"payee": "Bo"}, {"key": "2"}, {"key": "3", "amount": 0}, {"key": "sale-1046"}):
        with pytest.raises(ledger.Refused):
            ledger.pay_out(**payout | change)
    pounds = {r["account"]: r["amount"] for r in ledger.balances() if r["currency"] == "GBP"}
    assert pounds == {"Sales": -7400, "Payouts": 5000, "Bank": 2400}


def test_a_rule_on_the_worker_decides_each_payout_by_itself(load, api):
    load("payouts")
    set_rules({"agent": "payouts", "node": "pay", "when": "args.amount < 1000", "then": "allow"})
    review = only(api.start("payouts", {"request": "Pay Ada €5\nPay Bo €50"}))
    assert (review["args"]["payee"], paid()) == ("Bo", [("Ada", 500, "EUR")])
    assert api.decide(review)["output"]["outcome"] == "Paid 2 of 2."


def test_the_run_s_page_puts_what_was_paid_first_and_in_plain_words(load, api, signed_in):
    load("payouts")
    reviews = by_payee(api.start("payouts", {"request": "Pay Acme €9,000\nPay Bo €55.55"}))
    api.decide(reviews["Acme"])
    run = api.edit(reviews["Bo"], amount=4444)
    assert run["output"]["results"][0]["reason"] == "There is not that much EUR in the bank."
    page = strip_tags(signed_in.get(f"/runs/{run['id']}/").text).partition("Result")[2]
    assert page.index("Paid 1 of 2.") < page.index("€44.44") < page.index("€55.55")
    assert re.findall(r"NotDone\(|(?<![\w-])(?:900000|5555|4444)(?![\w-])", page) == []

import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module

import pytest

from tests.support.api import chat, ok, only
from tests.support.graphs import PAYMENT
from tests.support.processes import PLAIN_GRAPHS
from tests.support.waiting import eventually

ledger = import_module("approvals.examples.ledger")


@pytest.fixture
def shop(sayso, mail_server, monkeypatch):
    monkeypatch.setenv("SAYSO_DATA_DIR", sayso.env["SAYSO_DATA_DIR"])
    sayso.configure(refund="approvals.examples.refund:graph")
    token = sayso.user("rita")
    sayso.start("serve")
    return sayso.api(token)


def test_a_refund_survives_kills_while_waiting_and_after_deciding(sayso, shop, mail_server):
    review = only(shop.start("refund", chat("Please refund order 1042.")))
    sayso.kill()
    # With no worker, the kill is certain to land between the decision and its job.
    sayso.start("serve", "--no-worker")
    ok(shop.send_decision(review, "edit", args={**review["args"], "amount": 8900}))
    sayso.kill()
    assert ledger.refunds() == []
    sayso.start("serve")
    run = shop.decide(only(shop.settled(review["run"])))
    assert (run["status"], [r["amount"] for r in ledger.refunds()]) == ("succeeded", [8900])
    assert ["€89.00" in message.get_content() for message in mail_server.received] == [True]


def test_a_kill_that_races_with_the_worker_still_pays_once(sayso, shop):
    runs = [shop.start("refund", chat("Refund €1 of order 1042.")) for _ in range(8)]
    for run in runs:
        ok(shop.send_decision(only(run), "approve"))
    sayso.kill()
    sayso.start("serve")
    assert {only(shop.settled(run["id"]))["name"] for run in runs} == {"send_email"}
    assert [refund["amount"] for refund in ledger.refunds()] == [100] * 8


def test_of_twenty_simultaneous_decisions_one_wins(sayso, shop):
    review = only(shop.start("refund", chat("Please refund order 1042.")))
    reviewers = {"rita": shop, "sam": sayso.api(sayso.user("sam"))}
    together = threading.Barrier(20)

    def decide(number):
        together.wait()
        name, args = list(reviewers)[number % 2], {**review["args"], "amount": number + 1}
        return name, args["amount"], reviewers[name].send_decision(review, "edit", args=args)

    with ThreadPoolExecutor(20) as pool:
        outcomes = list(pool.map(decide, range(20)))
    ((winner, amount, _),) = [outcome for outcome in outcomes if outcome[2].status_code == 200]
    losers = [ok(response, 409)["detail"] for *_, response in outcomes if response.is_error]
    assert losers == [f"This review was already approved by {winner}."] * 19
    shop.settled(review["run"])
    assert [refund["amount"] for refund in ledger.refunds()] == [amount]


@pytest.fixture
def mid_payment(sayso, done):
    def approve(seconds):
        token = sayso.user("rita")
        sayso.start("serve", "--config", PLAIN_GRAPHS)
        api = sayso.api(token)
        run = api.start("breakpoint_payment", {**PAYMENT, "seconds": seconds})
        ok(api.send_decision(only(run), "approve"))
        eventually(done)
        return api, run

    return approve


def test_a_kill_in_the_middle_of_a_payment_is_unknown_and_not_repeated(sayso, mid_payment, done):
    api, run = mid_payment(seconds=600)
    sayso.kill()
    sayso.start("serve", "--config", PLAIN_GRAPHS)
    assert api.settled(run["id"])["status"] == "waiting"
    (effect,) = api.effects(run)
    assert (effect["status"], len(done())) == ("unknown", 1)
    assert api.resolve(effect, "happened")["status"] == "succeeded"
    assert done() == [{"paid": 900, "to": "acct-1"}, {"receipt": 900, "to": "acct-1"}]


def test_sigterm_lets_a_payment_finish_and_the_run_goes_on_later(sayso, mid_payment, done):
    api, run = mid_payment(seconds=2)
    sayso.process.send_signal(signal.SIGTERM)
    assert sayso.process.wait(60) == 0
    sayso.start("serve", "--config", PLAIN_GRAPHS)
    assert api.settled(run["id"])["status"] == "succeeded"
    assert done() == [{"paid": 900, "to": "acct-1"}, {"receipt": 900, "to": "acct-1"}]

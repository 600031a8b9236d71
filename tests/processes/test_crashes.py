import resource
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module
from pathlib import Path

import httpx
import pytest

from tests import chaos
from tests.support.api import chat, ok, only
from tests.support.graphs import PAYMENT
from tests.support.processes import PLAIN_GRAPHS
from tests.support.waiting import eventually

ledger = import_module("approvals.examples.ledger")


@pytest.fixture
def shop(sayso, token, mail_server, monkeypatch):
    monkeypatch.setenv("SAYSO_DATA_DIR", sayso.env["SAYSO_DATA_DIR"])
    sayso.configure(refund="approvals.examples.refund:graph")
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
def mid_payment(sayso, token, done):
    def approve(seconds):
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


@pytest.mark.parametrize(
    ("point", "is_unknown"),
    [
        ("interrupt saved", False),
        ("decision committed", False),
        ("job claimed", False),
        ("effect claimed", True),
        ("provider acted", True),
        ("result stored", False),
        ("checkpoint written", False),
    ],
)
def test_a_kill_at_each_recovery_point_pays_once(sayso, token, done, point, is_unknown):
    sayso.configure(payer=f"{Path(__file__).with_name('dying.py')}:graph")
    sayso.env["DIE_AT"] = point
    sayso.start("serve")
    api = sayso.api(token)

    def drive():
        """Do what a caller and a reviewer would. Every request is safe to send again."""
        body = {"agent": "payer", "input": PAYMENT}
        run = api.settled(
            ok(api.post("/runs", json=body, headers={"Idempotency-Key": "k"}), 201)["id"]
        )
        while run["reviews"]:
            review = only(run)
            run = api.answer(review, "rent") if review["kind"] == "question" else api.decide(review)
        return run

    with pytest.raises(httpx.TransportError):
        drive()
    assert sayso.process.wait(120) == -signal.SIGKILL
    del sayso.env["DIE_AT"]
    sayso.start("serve")
    run = drive()
    assert (api.effects(run)[0]["status"] == "unknown") == is_unknown
    if is_unknown:
        run = api.resolve(api.effects(run)[0], "happened" if done() else "retry")
    assert (run["status"], done()) == ("succeeded", [{"paid": 900, "note": "rent"}])
    assert [len(review["decisions"]) for review in ok(api.get("/reviews"))["items"]] == [1, 1]


def test_a_crash_does_not_make_a_new_call_of_an_allowed_one(sayso, token, done):
    sayso.configure(payer=f"{Path(__file__).with_name('dying.py')}:fresh_default")
    (sayso.folder / "rules.yaml").write_text("rules: [{agent: payer, tool: transfer, then: allow}]")
    sayso.output("rules", "import", "rules.yaml")
    sayso.env["DIE_AT"] = "provider acted"
    sayso.start("serve")
    api = sayso.api(token)
    run = api.submit("payer", chat('[{"amount": 9}]'))
    assert sayso.process.wait(120) == -signal.SIGKILL
    del sayso.env["DIE_AT"]
    sayso.start("serve")
    (effect,) = api.effects(api.settled(run["id"]))
    assert api.resolve(effect, "happened")["status"] == "succeeded"
    assert [each["reference"] for each in done()] == [effect["args"]["reference"]]


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="Needs Linux's prlimit.")
def test_a_full_disk_gives_an_error_and_loses_no_acknowledged_decision(sayso, shop):
    review = only(shop.start("refund", chat("Please refund order 1042.")))
    limits = resource.prlimit(sayso.process.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(sayso.process.pid, resource.RLIMIT_FSIZE, (1, limits[1]))
    assert "database" in ok(shop.send_decision(review, "approve"), 503)["detail"]
    resource.prlimit(sayso.process.pid, resource.RLIMIT_FSIZE, limits)
    assert (shop.review(review)["status"], ledger.refunds()) == ("pending", [])
    assert only(shop.decide(review))["name"] == "send_email"


def test_a_backup_of_a_running_server_restores_its_paused_runs(sayso, shop, monkeypatch):
    review = only(shop.start("refund", chat("Please refund order 1042.")))
    sayso.output("backup", "copy")
    assert "not empty" in sayso.run("backup", "copy").stderr
    (original,) = shop.effects(shop.decide(review))
    sayso.kill()
    sayso.env["SAYSO_DATA_DIR"] = str(sayso.folder / "copy")
    sayso.start("serve")
    (restored,) = shop.effects(shop.decide(shop.review(review)))
    assert (restored["status"], restored["idempotency_key"]) == (
        "succeeded",
        original["idempotency_key"],
    )
    assert "whole" in sayso.output("audit", "verify")


def test_a_short_run_of_the_chaos_script_finds_nothing(tmp_path, tables):
    report = chaos.run(tmp_path, runs=30, kills=3, seed=1)
    assert (report.faults, report.runs, report.payments > 0) == (
        dict.fromkeys(chaos.FAULTS, 0),
        30,
        True,
    )


def test_a_run_killed_at_its_fourth_node_goes_on_from_there(sayso, token, done):
    sayso.configure(five=f"{Path(__file__).with_name('slow.py')}:five")
    sayso.start("serve")
    api = sayso.api(token)
    run = api.submit("five", {})
    eventually(
        lambda: [each for each in api.history(run) if each["next"] == ["four"]] and len(done()) == 4
    )
    sayso.kill()
    sayso.start("serve")
    assert api.settled(run["id"])["output"]["log"] == ["one", "two", "three", "four", "five"]
    assert [line["ran"] for line in done()] == ["one", "two", "three", "four", "four", "five"]
    assert [each["values"]["log"] for each in api.history(run)][1] == [
        "one",
        "two",
        "three",
        "four",
    ]


def test_a_step_that_never_ends_does_not_spoil_a_clean_stop(sayso, token, done):
    sayso.configure(hung=f"{Path(__file__).with_name('slow.py')}:hung")
    sayso.start("serve")
    sayso.api(token).submit("hung", {})
    eventually(done)
    sayso.process.send_signal(signal.SIGTERM)
    assert (sayso.process.wait(60), "Traceback" in sayso.log.read_text()) == (0, False)

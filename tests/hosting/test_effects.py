import asyncio
import threading
from datetime import timedelta

import httpx
import pytest
import time_machine
from django.contrib.auth.models import User
from langchain_core.tools import tool
from langgraph.types import RetryPolicy, interrupt

from approvals.models import Revision
from approvals.reviews.effects import services as effects
from approvals.sdk import NotDone, idempotency_key, irreversible
from tests.graphs import plain
from tests.graphs.plain import chain, record
from tests.support.api import ok, only, tool_results
from tests.support.graphs import PAYMENT, Payment, parallel, react, receipt, single, transfers
from tests.support.waiting import eventually

QUICK_RETRIES = RetryPolicy(max_attempts=3, initial_interval=0, jitter=False)


def flaky(failures, **options):
    """A payment whose reply is lost the first so many times."""
    left = [failures]

    @irreversible(**options)
    def pay(state: Payment):
        record(key=idempotency_key())
        left[0] -= 1
        if left[0] >= 0:
            raise httpx.ReadTimeout("no reply")
        return {"note": "paid"}

    return pay


@pytest.fixture
def unknown(host, api, done):
    host(payer=single(Payment, flaky(1), retry_policy=QUICK_RETRIES))
    run = api.decide(only(api.start("payer", PAYMENT)))
    assert (run["status"], run["reviews"]) == ("waiting", [])
    return api.effects(run)[0]


def test_a_timeout_after_paying_is_unknown_and_is_not_retried(host, api, done, unknown):
    host.redeliver({"id": unknown["run"]})
    assert api.settled(unknown["run"])["status"] == "waiting"
    assert (unknown["status"], len(done())) == ("unknown", 1)
    assert "ReadTimeout: no reply" in unknown["error"]


@pytest.mark.parametrize(("result", "note"), [({"note": "by hand"}, "by hand"), ("text", None)])
def test_it_happened_goes_on_without_running_again(api, done, unknown, result, note):
    run = api.resolve(unknown, "happened", result=result, message="Seen at the bank")
    assert (run["status"], run["output"].get("note"), len(done())) == ("succeeded", note, 1)


def test_try_again_runs_under_the_same_key(api, done, unknown):
    assert api.resolve(unknown, "retry")["status"] == "succeeded"
    assert done() == [{"key": unknown["idempotency_key"]}] * 2


def test_abandon_ends_the_run_and_cannot_be_overruled(api, done, unknown):
    assert api.resolve(unknown, "abandon")["status"] == "rejected"
    again = api.post(f"/effects/{unknown['id']}/resolve", json={"outcome": "retry"})
    assert "resolved by rita" in ok(again, 409)["detail"]


def test_a_tool_node_that_handles_errors_does_not_hide_an_unknown_outcome(host, api):
    @irreversible
    @tool
    def transfer(to: str, amount: int) -> str:
        """Send money."""
        raise ConnectionResetError

    host(payer=react(transfer, handle_tool_errors=True))
    run = api.decide(only(api.start("payer", transfers(5))))
    assert run["status"] == "waiting"
    run = api.resolve(api.effects(run)[0], "abandon", message="Leave it.")
    assert "unknown, and it was abandoned. Leave it." in tool_results(run)[0]["content"]


@pytest.mark.parametrize(("failures", "status"), [(2, "succeeded"), (9, "waiting")])
def test_a_repeatable_step_is_tried_three_times_under_one_key(
    host, api, done, monkeypatch, failures, status
):
    monkeypatch.setattr(effects, "REPEAT_AFTER", timedelta())
    host(payer=single(Payment, flaky(failures, repeatable=True)))
    run = api.decide(only(api.start("payer", PAYMENT)))
    assert run["status"] == status
    assert done() == [{"key": api.effects(run)[0]["idempotency_key"]}] * 3


def test_a_step_that_certainly_did_nothing_may_be_retried_by_its_policy(host, api, done):
    refusals = [NotDone("busy")]

    @irreversible
    def pay(state: Payment):
        if refusals:
            raise refusals.pop()
        record(paid=state["amount"])

    host(payer=single(Payment, pay, retry_policy=QUICK_RETRIES))
    assert api.decide(only(api.start("payer", PAYMENT)))["status"] == "succeeded"
    assert done() == [{"paid": 900}]


def test_cancelling_waits_for_a_payment_that_has_started(host, api, done):
    release = threading.Event()

    @irreversible
    def pay(state: Payment):
        record(started=True)
        release.wait()

    host(payer=chain(Payment, pay, receipt))
    run = api.start("payer", PAYMENT)
    ok(api.send_decision(only(run), "approve"))
    eventually(done)
    assert ok(api.post(f"/runs/{run['id']}/cancel"))["status"] == "running"
    release.set()
    assert api.settled(run["id"])["status"] == "cancelled"
    assert [effect["status"] for effect in api.effects(run)] == ["succeeded"]
    assert done() == [{"started": True}]


def test_a_failing_sibling_does_not_cut_off_an_async_payment(host, api, done):
    approved, paying, failed = (threading.Event() for _ in range(3))

    @irreversible
    async def pay(state: Payment):
        paying.set()
        await asyncio.to_thread(failed.wait, 30)
        await asyncio.sleep(0.3)  # Long enough for LangGraph to cancel it, if it were let.
        record(paid=state["amount"])

    async def sibling(state):
        if approved.is_set() and not failed.is_set():
            await asyncio.to_thread(paying.wait, 30)
            failed.set()
            raise ValueError("broken")
        interrupt("Go on?")

    host(payer=parallel(Payment, pay, sibling))
    run = api.start("payer", PAYMENT)
    approved.set()
    run = api.decide(next(review for review in run["reviews"] if review["kind"] == "action"))
    assert (run["status"], api.effects(run)[0]["status"]) == ("failed", "succeeded")
    assert api.answer(only(api.retry(run)), True)["status"] == "succeeded"
    assert done() == [{"paid": 900}]


def test_a_repeat_that_does_nothing_leaves_the_first_try_unknown(host, api, monkeypatch):
    monkeypatch.setattr(effects, "REPEAT_AFTER", timedelta())
    errors = [NotDone("down"), NotDone("down"), TimeoutError()]

    @irreversible(repeatable=True)
    def pay(state: Payment):
        raise errors.pop()

    host(payer=single(Payment, pay))
    run = api.decide(only(api.start("payer", PAYMENT)))
    assert (run["status"], api.effects(run)[0]["status"]) == ("waiting", "unknown")


def test_after_a_day_even_a_repeatable_step_goes_to_a_person(host, api, done, monkeypatch):
    monkeypatch.setattr(effects, "REPEAT_AFTER", timedelta(hours=23))
    host(payer=single(Payment, flaky(1, repeatable=True)))
    run = api.start("payer", PAYMENT)
    ok(api.send_decision(only(run), "approve"))
    eventually(lambda: done() and api.run(run["id"])["status"] == "queued")
    with time_machine.travel(timedelta(hours=24)):
        host.skip_delays()
        assert (api.settled(run["id"])["status"], len(done())) == ("waiting", 1)


def test_an_unknown_outcome_is_in_the_inbox_and_is_resolved_there(unknown, signed_in, api):
    page = f"/reviews/{unknown['review']}/"
    assert page in signed_in.get("/").text
    assert unknown["idempotency_key"] in signed_in.get(page).text
    signed_in.post(f"/effects/{unknown['id']}/resolve/", {"outcome": "happened", "message": "TX-1"})
    assert api.settled(unknown["run"])["status"] == "succeeded"
    assert page not in signed_in.get("/").text


@pytest.fixture
def approved_but_not_run(host, api, done):
    """Gives a function that approves while the worker is down, and one that brings it back."""

    def approve(graph, given):
        host(payer=graph)
        review = only(api.start("payer", given))
        host.stop()
        ok(api.send_decision(review, "approve"))
        return review, lambda: host(payer=graph)

    return approve


def test_arguments_altered_in_the_database_after_approval_do_not_run(
    approved_but_not_run, api, done
):
    review, restart = approved_but_not_run(single(Payment, flaky(0)), PAYMENT)
    Revision.objects.update(content={**PAYMENT, "amount": 9000})
    restart()
    assert ("not the ones that were approved" in api.settled(review["run"])["error"], done()) == (
        True,
        [],
    )


@pytest.mark.parametrize(
    ("graph", "given"), [(plain.breakpoint_payment, PAYMENT), (plain.batched, transfers(9))]
)
def test_the_approval_of_someone_since_deactivated_is_asked_again(
    approved_but_not_run, api_as, done, graph, given
):
    review, restart = approved_but_not_run(graph, given)
    User.objects.update(is_active=False)
    restart()
    again = only((sam := api_as("sam")).settled(review["run"]))
    assert ("stopped counting" in again["notice"], done()) == (True, [])
    assert sam.decide(again)["status"] == "succeeded"

import gc
import weakref
from datetime import timedelta
from uuid import UUID

import pytest
from langgraph.types import interrupt

from approvals.db.transactions import write_transaction
from approvals.reviews.runs import attempts, lifecycle
from approvals.sdk import irreversible
from tests.support.api import ok, only
from tests.support.graphs import Log, fan_out, single
from tests.support.waiting import eventually

pytestmark = pytest.mark.both_databases


def test_a_decision_does_not_wait_behind_a_delayed_job(host, api):
    host(asks=single(Log, lambda state: {"log": [interrupt("Well?")]}))
    review = only(api.start("asks", {}))
    with write_transaction():
        lifecycle.wake(lifecycle.lock_run(UUID(review["run"])), after=timedelta(hours=1))
    assert api.answer(review, "yes")["status"] == "succeeded"


def test_an_attempt_that_cannot_begin_is_tried_again(host, api, monkeypatch):
    tries = []

    def begin(real=attempts.begin, **arguments):
        tries.append(1)
        assert len(tries) > 1
        return real(**arguments)

    monkeypatch.setattr(attempts, "begin", begin)
    host(log=single(Log, lambda state: {}))
    assert api.start("log", {})["status"] == "succeeded"


def test_a_send_that_still_waits_is_not_entered_again(host, api):
    entered = []

    def asks(state):
        entered.append(1)
        return {"log": [interrupt(state)]}

    host(many=fan_out(asks))
    run = api.start("many", {"items": list("abcde")})
    waiting = [each["id"] for each in run["reviews"]]
    for number in range(1, 6):
        run = api.answer(run["reviews"][0], number)
        assert [each["id"] for each in run["reviews"]] == waiting[number:]
    assert (run["status"], len(entered)) == ("succeeded", 10)
    assert sorted(each for each in run["output"]["log"] if type(each) is int) == [1, 2, 3, 4, 5]


def test_decisions_in_bulk_share_one_resume(host, api, signed_in, monkeypatch):
    @irreversible
    def pay(state):
        return {"log": [1]}

    host(many=fan_out(pay))
    run, begun = api.start("many", {"items": list(range(12))}), []
    monkeypatch.setattr(
        attempts, "settle", lambda real=attempts.settle, **given: begun.append(1) or real(**given)
    )
    selected = [f"{each['id']}:1" for each in run["reviews"]]
    signed_in.post("/bulk/", {"type": "approve", "confirmed": 1, "selected": selected})
    assert (api.settled(run["id"])["status"], len(begun)) == ("succeeded", 1)


@pytest.mark.parametrize("guard", [lambda node: node, irreversible])
def test_a_failed_step_s_locals_are_freed_without_waiting_for_more_garbage(
    host, api, guard, caplog
):
    class Bulky:
        pass

    kept = []

    def fails(state):
        kept.append(weakref.ref(bulky := Bulky()))
        raise ValueError(id(bulky))

    caplog.set_level("CRITICAL", "approvals")  # Or pytest itself keeps the traceback.
    host(fails=single(Log, guard(fails)))
    gc.disable()
    try:
        for review in api.start("fails", {})["reviews"]:
            ok(api.send_decision(review, "approve"))
        eventually(lambda: kept and kept[0]() is None)
    finally:
        gc.enable()

import gc
import sys
import threading

import pytest
from langchain.agents import create_agent
from langchain_openai import ChatOpenAI
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.store.base import BaseStore
from langgraph.types import interrupt

from approvals.hosting.attempt import Attempt
from approvals.sdk import irreversible
from tests.graphs import plain
from tests.graphs.plain import chain, record
from tests.support.api import chat, ok, only
from tests.support.graphs import PAYMENT, Log, Payment, single, transfer
from tests.support.openai import SILENCE, calls, says
from tests.support.waiting import eventually


@pytest.fixture
def release(host):
    event = threading.Event()
    yield event
    event.set()


def forever(node):
    return StateGraph(Log).add_node("a", node).add_edge(START, "a").add_edge("a", "a")


def test_an_endless_loop_stops_at_the_step_limit(host, api, settings):
    settings.SAYSO = settings.SAYSO | {"MAX_STEPS": 20}
    host(loop=forever(lambda state: None))
    run = api.start("loop", {}, config={"recursion_limit": 10**6})
    assert (run["status"], "SAYSO_MAX_STEPS" in run["error"]) == ("failed", True)


@pytest.mark.parametrize("limit", ["SAYSO_MAX_STEPS", "SAYSO_MAX_REVIEWS"])
@pytest.mark.parametrize(
    "node", [lambda s: interrupt("Again?") and None, irreversible(lambda s: None)]
)
def test_limits_count_across_pauses(host, api, settings, limit, node):
    settings.SAYSO = settings.SAYSO | {limit.removeprefix("SAYSO_"): 5}
    host(loop=forever(node))
    run = api.start("loop", {})
    for _ in range(6):
        for review in run["reviews"]:
            run = api.answer(review, 1) if review["kind"] == "question" else api.decide(review)
    assert (run["status"], limit in run["error"]) == ("failed", True)


def test_an_attempt_that_timed_out_can_do_nothing_when_it_wakes(host, api, settings, done, release):
    settings.SAYSO = settings.SAYSO | {"MAX_SECONDS": 1}
    refused = []

    def hang(state, *, store: BaseStore):
        release.wait()
        for act in (lambda: transfer.invoke(PAYMENT), lambda: store.put(("a",), "b", {})):
            try:
                act()
            except BaseException as error:
                refused.append(type(error).__name__)

    def after(state):
        record(after=True)

    host(slow=chain(Log, hang, after))
    run = api.start("slow", {})
    assert (run["status"], "SAYSO_MAX_SECONDS" in run["error"]) == ("failed", True)
    release.set()
    eventually(lambda: len(refused) == 2)
    assert (refused, done(), api.run(run["id"])) == (["Unwinding", "Halt"], [], run)
    assert ok(api.get("/reviews"))["items"] == []


def test_a_payment_that_outlasts_its_time_is_unknown_until_it_reports(host, api, settings, release):
    settings.SAYSO = settings.SAYSO | {"MAX_SECONDS": 2}
    host(payer=single(Payment, irreversible(lambda state: release.wait() and {"note": "late"})))
    run = api.decide(only(api.start("payer", PAYMENT)))
    assert (run["status"], api.effects(run)[0]["status"]) == ("failed", "unknown")
    release.set()
    eventually(lambda: api.effects(run)[0]["status"] == "succeeded")
    assert api.retry(run)["output"]["note"] == "late"


@pytest.mark.parametrize("blocks_its_loop", [False, True])
def test_a_hung_agent_does_not_starve_another(host, api, settings, release, blocks_its_loop):
    settings.SAYSO = settings.SAYSO | {"MAX_PARALLEL_RUNS": 3}

    def hang(state):
        release.wait()

    async def block(state):
        hang(state)

    host(hung=single(Log, block if blocks_its_loop else hang), fine=single(Log, lambda state: None))
    hung = [api.submit("hung", {}) for _ in range(5)]
    assert api.start("fine", {})["status"] == "succeeded"
    assert sorted(api.run(run["id"])["status"] for run in hung) == ["queued"] * 2 + ["running"] * 3
    release.set()
    assert {api.settled(run["id"])["status"] for run in hung} == {"succeeded"}


def test_an_agent_whose_loop_stays_blocked_gets_a_new_one(host, api, settings, release):
    settings.SAYSO = settings.SAYSO | {"MAX_SECONDS": 2}

    async def node(state):
        if state["items"]:
            release.wait()

    host(agent=single(Log, node))
    assert api.start("agent", {"items": ["hang"]})["status"] == "failed"
    assert api.start("agent", {"items": []})["status"] == "succeeded"


def test_a_node_that_exits_does_not_stop_the_worker(host, api):
    host(agent=single(Log, lambda state: sys.exit("bye") if state["items"] else None))
    assert "SystemExit: bye" in api.start("agent", {"items": [1]})["error"]
    assert api.start("agent", {"items": []})["status"] == "succeeded"


def test_a_cancelled_run_starts_no_further_node(host, api, done, release):
    def slow(state):
        record(slow=True)
        release.wait()

    def after(state):
        record(after=True)

    host(agent=chain(Log, slow, after), other=single(Log, lambda state: None))
    run = api.submit("agent", {})
    eventually(done)
    assert ok(api.post(f"/runs/{run['id']}/cancel"))["status"] == "cancelled"
    release.set()
    host.stop()
    assert (api.run(run["id"])["status"], done()) == ("cancelled", [{"slow": True}])


def test_a_waiting_run_leaves_nothing_in_memory(host, api):
    host(asker=single(Log, lambda state: interrupt("Go on?")))
    runs = {api.start("asker", {})["id"] for _ in range(20)}

    def few_left():
        gc.collect()
        held = [o for o in gc.get_objects() if type(o) is Attempt and str(o.run_id) in runs]
        return len(held) <= 1

    assert eventually(few_left)


@pytest.mark.parametrize(
    ("replies", "streaming", "error"),
    [
        ([SILENCE], False, "did not answer in time"),
        ([429], False, "limiting the rate"),
        ([calls("transfer", '{"to": "a", "amount": 5', "length")], False, "cut off"),
        ([calls("transfer", '{"to": "a", "amount": 5', "length")], True, "cut off"),
        ([calls("transfer", '{"to": "a", "amount": 5', None)], True, "cut off"),
        ([calls("transfer", "{to: a}")], False, "not valid JSON"),
    ],
)
def test_model_errors_are_readable_and_run_nothing(
    host, api, done, openai, replies, streaming, error
):
    openai.replies += replies
    timeout = 0.3 if SILENCE in replies else 30
    model = ChatOpenAI(api_key="x", timeout=timeout, max_retries=0, streaming=streaming)
    host(payer=create_agent(model, [plain.transfer]))
    run = api.start("payer", chat("Pay"))
    assert (run["status"], done()) == ("failed", [])
    assert error in run["error"]


def test_a_retry_after_a_model_error_goes_on(host, api, openai):
    openai.replies += [429, says("Hello")]
    model = ChatOpenAI(api_key="x", max_retries=0)
    host(chat=single(MessagesState, lambda state: {"messages": [model.invoke(state["messages"])]}))
    assert api.retry(api.start("chat", chat("Hi")))["output"]["messages"][-1]["content"] == "Hello"

"""Contract tests: what each patch of LangGraph does, and what goes wrong without it."""

import asyncio
import inspect

import langgraph.types
import pytest
from langchain_core.runnables import RunnableLambda
from langchain_core.runnables.retry import RunnableRetry
from langchain_core.tools import BaseTool, tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.prebuilt import ToolNode, tool_node
from langgraph.pregel import _runner
from langgraph.pregel._loop import PregelLoop
from langgraph.types import Command, interrupt

from approvals.domain.errors import Refusal
from approvals.hosting import internals, self_test
from approvals.sdk.state import is_send_worker
from tests.graphs import plain
from tests.support.api import only
from tests.support.graphs import PAYMENT, Log, fan_out, single
from tests.support.waiting import eventually

CONFIG = {"configurable": {"thread_id": "1"}}


@pytest.fixture
def unpatch(monkeypatch):
    """Puts LangGraph's own function back, as a version that no longer called ours would."""

    def put_back(owner, name, kept_as):
        ours = getattr(owner, name)
        theirs = inspect.getclosurevars(getattr(ours, "fget", ours)).nonlocals[kept_as]
        wrap = {property: property, staticmethod: staticmethod}.get(type(vars(owner)[name]))
        monkeypatch.setattr(owner, name, wrap(theirs) if wrap else theirs)

    self_test.require_working_gate.cache_clear()
    return put_back


@pytest.mark.parametrize(
    ("patch", "fault"),
    [
        ((PregelLoop, "_first", "first"), "a pause was lost|ran unapproved"),
        ((_runner, "run_with_retry", "run"), "self-test raised"),
        ((_runner, "arun_with_retry", "arun"), "self-test raised"),
        ((PregelLoop, "accept_push", "accept_push"), "ran unapproved"),
        ((PregelLoop, "_suppress_interrupt", "on_exit"), "ran unapproved"),
        ((BaseTool, "run", "real_run"), "ran unapproved"),
        ((BaseTool, "arun", "real_arun"), "ran unapproved"),
    ],
)
def test_without_a_patch_nothing_is_hosted(host, unpatch, patch, fault):
    unpatch(*patch)
    with pytest.raises(Refusal, match=f"does not hold with langgraph 1.*({fault})"):
        host(payment=plain.payment)


def test_without_the_hook_in_interrupt_nothing_is_hosted(host, unpatch, monkeypatch):
    monkeypatch.setattr(langgraph.types, "_sayso_dispatch", internals.plain_interrupt)
    with pytest.raises(Refusal, match="a pause was lost"):
        host(payment=plain.payment)


def test_each_round_is_seen_only_through_the_patch_of_tick(host, api, unpatch):
    host(log=single(Log, lambda state: {"log": [1]}))
    assert len(api.history(api.start("log", {}))) == 3
    unpatch(PregelLoop, "tick", "tick")
    assert api.history(api.start("log", {})) == []


@pytest.mark.parametrize("is_patched", [True, False])
def test_with_retry_repeats_what_an_answer_released_unless_it_is_patched(
    host, api, unpatch, is_patched
):
    tries = []

    def pay(_):
        tries.append(1)
        raise ConnectionError

    retried = RunnableLambda(pay).with_retry(wait_exponential_jitter=False)
    host(log=single(Log, lambda state: retried.invoke(interrupt("Pay?"))))
    if not is_patched:
        unpatch(RunnableRetry, "_kwargs_retrying", "options_of")
    api.answer(only(api.start("log", {})), True)
    assert len(tries) == (1 if is_patched else 3)


@pytest.mark.parametrize("is_patched", [True, False])
def test_a_later_try_is_a_new_entry_only_through_the_patch(host, api, unpatch, is_patched):
    entries = []

    def flaky(state):
        entries.append(internals.task_position().entry)
        raise ConnectionError

    host(log=single(Log, RunnableLambda(flaky).with_retry(wait_exponential_jitter=False)))
    if not is_patched:
        unpatch(RunnableRetry, "_patch_config", "config_for")
    api.start("log", {})
    assert len(set(entries)) == (3 if is_patched else 1)


@pytest.mark.parametrize("is_patched", [True, False])
def test_each_tool_call_has_its_own_scope_only_through_the_patch(host, api, unpatch, is_patched):
    scopes = set()

    @tool
    def look() -> str:
        """Note where it is."""
        scopes.add(internals.task_position().scope)
        return ""

    def both(state):
        calls = [{"name": "look", "args": {}, "id": n, "type": "tool_call"} for n in "ab"]
        ToolNode([look]).invoke(calls)

    host(log=single(Log, both))
    if not is_patched:
        unpatch(tool_node, "_configs_for_tool_calls", "configs_for")
    api.start("log", {})
    assert len(scopes) == (2 if is_patched else 1)


@pytest.mark.parametrize(
    "patch", [None, ("_combine_tool_outputs", "combine"), ("_arun_one", "arun_one")]
)
def test_parallel_tools_all_ask_at_once_only_through_the_patches(host, api, unpatch, patch):
    woken = []

    @tool
    async def ask(delay: float) -> str:
        """Ask a person."""
        await asyncio.sleep(delay)
        woken.append(delay)
        return interrupt(f"After {delay}?")

    async def both(state):
        calls = [{"name": "ask", "args": {"delay": n}, "id": str(n)} for n in (0, 0.5)]
        await ToolNode([ask]).ainvoke([{**call, "type": "tool_call"} for call in calls])

    host(log=single(Log, both))
    if patch:
        unpatch(ToolNode, *patch)
    reviews = api.start("log", {})["reviews"]
    assert ([each["notice"] for each in reviews] == ["", ""]) == (patch is None)
    eventually(lambda: len(woken) == 2)


def test_interrupt_takes_only_a_value_and_a_response_schema():
    assert list(inspect.signature(internals.interrupts._real_interrupt).parameters) == [
        "value",
        "response_schema",
    ]


def test_interrupt_at_pauses_under_its_key_and_takes_no_slot():
    own = []

    def node(state):
        return {"log": [internals.interrupt_at("key", "mine", None, own), interrupt("theirs")]}

    graph = single(Log, node).copy({"checkpointer": InMemorySaver()})
    (mine,) = graph.invoke({}, CONFIG, version="v2").interrupts
    assert mine == internals.pause_for("key", "mine").args[0][0]
    own.append(1)
    (theirs,) = graph.invoke(None, CONFIG, version="v2").interrupts
    assert graph.invoke(Command(resume={theirs.id: 2}), CONFIG)["log"] == [1, 2]


def test_a_send_worker_can_be_told_from_other_nodes():
    def node(state):
        return {"log": [is_send_worker()]}

    assert fan_out(node).invoke({"items": [1]})["log"][0] is True
    assert single(Log, node).invoke({})["log"] == [False]


def test_outside_a_hosted_run_a_breakpoint_is_left_to_langgraph(done):
    graph = plain.breakpoint_payment.copy({"checkpointer": InMemorySaver()})
    graph.invoke(PAYMENT, CONFIG)
    assert (graph.get_state(CONFIG).next, done()) == (("pay",), [])

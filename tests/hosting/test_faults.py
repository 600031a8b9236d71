"""Ordinary graphs that go wrong: a timeout, a slip in a router, a careless model."""

import asyncio
import threading
from typing import Any, TypedDict

import pytest
from langchain.agents import create_agent
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.tools import tool
from langgraph.graph import END, START, StateGraph
from langgraph.types import Command, RetryPolicy, interrupt

from approvals.sdk import irreversible
from tests.gate import parts
from tests.graphs.plain import Scripted, record
from tests.support.api import only
from tests.support.graphs import single
from tests.support.rules import set_rules
from tests.support.waiting import eventually

GATES = ["decorator", "rule", "breakpoint"]


class Order(TypedDict, total=False):
    amount: int
    receipt: str
    verdict: Any


def gated(how, node, path="step", **options):
    """A graph of one node, which needs approval in one of the `GATES`."""
    if how == "rule":
        set_rules({"agent": "*", "node": path, "dynamic": True})
    builder = StateGraph(Order).add_edge(START, "step")
    builder.add_node("step", irreversible(node) if how == "decorator" else node, **options)
    return builder.compile(interrupt_before=["step"] if how == "breakpoint" else None)


@pytest.mark.parametrize("how", [*GATES, "tool", "subgraph"])
@pytest.mark.parametrize(
    "retry_policy", [None, RetryPolicy(initial_interval=0, retry_on=Exception)]
)
def test_no_handler_takes_over_from_a_step_that_timed_out(host, api, done, how, retry_policy):
    async def transfer(state: Order):
        await asyncio.sleep(1.5)
        record(by="transfer")
        return {"receipt": "by transfer"}

    async def by_cheque(state: Order):
        record(by="cheque")

    @irreversible
    @tool
    async def wire(amount: int) -> dict:
        """Send money."""
        return await transfer({})

    async def calling(state: Order):
        return await wire.ainvoke(state)

    options = {"timeout": 1, "error_handler": by_cheque, "retry_policy": retry_policy}
    inner = {"tool": calling, "subgraph": single(Order, irreversible(transfer))}.get(how)
    host(agent=single(Order, inner, **options) if inner else gated(how, transfer, **options))
    run = api.decide(only(api.start("agent", {"amount": 4})))
    eventually(lambda: api.run(run["id"])["status"] == "succeeded")
    assert done() == [{"by": "transfer"}]
    assert api.run(run["id"])["output"]["receipt"] == "by transfer"


def test_a_node_that_paid_and_keeps_timing_out_fails_without_its_handler(host, api, done):
    transfer = irreversible(parts.plain())

    async def pay_and_hang(state: Order):
        await transfer.ainvoke({"to": "a", "amount": 1})
        await asyncio.Event().wait()

    async def by_cheque(state: Order):
        record(by="cheque")

    host(agent=single(Order, pay_and_hang, timeout=2, error_handler=by_cheque))
    run = api.decide(only(api.start("agent", {})))
    assert (run["status"], done()) == ("failed", [{"to": "a", "amount": 1, "note": ""}])


def test_a_handler_takes_over_from_a_node_that_timed_out_before_its_step(host, api, done):
    async def slow(state: Order):
        await asyncio.Event().wait()

    async def by_cheque(state: Order):
        record(by="cheque")

    host(agent=single(Order, slow, timeout=0.05, error_handler=by_cheque))
    assert (api.start("agent", {})["status"], done()) == ("succeeded", [{"by": "cheque"}])


@pytest.mark.parametrize("how", GATES)
@pytest.mark.parametrize(("update", "told"), [(None, 5), ({"verdict": 1}, 5), ({"amount": 0}, 0)])
def test_an_edit_goes_with_a_command_to_the_parent(host, api, done, how, update, told):
    def charge(state: Order):
        record(paid=state["amount"])
        return Command(graph=Command.PARENT, goto="tell", update=update)

    builder = StateGraph(Order).add_edge(START, "billing")
    builder.add_node("billing", gated(how, charge, "billing/step"), destinations=("tell",))
    host(agent=builder.add_node("tell", lambda state: {"receipt": f"You paid {state['amount']}"}))
    run = api.edit(only(api.start("agent", {"amount": 100})), amount=5)
    assert (run["output"]["receipt"], done()) == (f"You paid {told}", [{"paid": 5}])


@pytest.mark.parametrize(("how", "slip"), [("breakpoint", None), ("rule", None), ("rule", "god")])
def test_a_retry_asks_again_when_an_approved_input_broke_the_router(host, api, done, how, slip):
    def look(state: Order):
        record(looked=state.get("verdict"))

    builder = gated(how, look).builder
    builder.add_conditional_edges("step", lambda state: {"good": END}[state["verdict"]])
    host(agent=builder.compile(interrupt_before=["step"] if how == "breakpoint" else None))
    review = only(api.start("agent", {}))
    failed = api.edit(review, verdict=slip) if slip else api.decide(review)
    assert failed["status"] == "failed"
    again = only(api.retry(failed))
    assert done() == [{"looked": slip}]
    assert api.edit(again, verdict="good")["status"] == "succeeded"
    assert done() == [{"looked": slip}, {"looked": "good"}]


@pytest.mark.parametrize("how", parts.WAYS)
def test_trying_again_asks_again_for_an_answer_that_broke_a_tool(host, api, done, how):
    @tool
    def transfer(to: str) -> str:
        """Send money."""
        record(to=to, day=interrupt("Which day?")["day"])
        return "sent"

    host(agent=parts.asking(how, transfer))
    question = only(api.decide(only(api.start("agent", parts.calling({"to": "a"})))))
    run = api.answer(question, True)
    again = only(api.resolve(api.effects(run)[0], "retry"))
    assert api.answer(again, {"day": "Monday"})["status"] == "succeeded"
    assert done() == [{"to": "a", "day": "Monday"}]


class OneId(Scripted):
    """Some providers give every call of a turn the same id."""

    def _generate(self, messages, *args, **kwargs):
        calls = super()._generate(messages).generations[0].message.tool_calls
        reply = AIMessage("", tool_calls=[{**call, "id": "transfer"} for call in calls])
        return ChatResult(generations=[ChatGeneration(message=reply)])


@pytest.mark.parametrize("how", ["decorator", "batched", "per_call"])
@pytest.mark.parametrize("edited", ["a", "b"])
def test_calls_with_one_id_each_keep_their_own_decision(host, api, done, how, edited):
    step = irreversible(parts.plain()) if how == "decorator" else parts.plain()
    middleware = [] if how == "decorator" else [getattr(parts, how)()]
    host(agent=create_agent(OneId(), [step], middleware=middleware))
    wanted = {"a": 1, "b": 2}
    run = api.start("agent", parts.calling(*({"to": to, "amount": n} for to, n in wanted.items())))
    assert len(run["reviews"]) == 2
    for review in run["reviews"]:
        run = api.edit(review, amount=5) if review["args"]["to"] == edited else api.decide(review)
    assert run["status"] == "succeeded"
    assert sorted((e["to"], e["amount"]) for e in done()) == [*(wanted | {edited: 5}).items()]


def test_a_retry_asks_again_when_an_edit_after_a_node_broke_the_router(host, api, done):
    def look(state: Order):
        record(looked=True)

    builder = StateGraph(Order).add_node(look).add_edge(START, "look")
    builder.add_conditional_edges("look", lambda state: {"good": END}[state["verdict"]])
    host(agent=builder.compile(interrupt_after=["look"]))
    failed = api.edit(only(api.start("agent", {"verdict": "good"})), verdict="god")
    assert failed["status"] == "failed"
    assert api.decide(only(api.retry(failed)))["status"] == "succeeded"
    assert done() == [{"looked": True}]


def test_an_earlier_edit_goes_with_a_later_command_to_the_parent(host, api, done):
    def hand_back(state: Order):
        return Command(graph=Command.PARENT, goto="tell", update={"verdict": interrupt("Sure?")})

    inner = StateGraph(Order).add_node("charge", irreversible(lambda state: None))
    inner.add_node(hand_back).add_edge(START, "charge").add_edge("charge", "hand_back")
    builder = StateGraph(Order).add_edge(START, "billing")
    builder.add_node("billing", inner.compile(), destinations=("tell",))
    host(agent=builder.add_node("tell", lambda state: {"receipt": f"You paid {state['amount']}"}))
    question = only(api.edit(only(api.start("agent", {"amount": 100})), amount=5))
    assert api.answer(question, True)["output"]["receipt"] == "You paid 5"


def test_a_thread_that_outlives_its_timeout_starts_nothing(host, api, done):
    go, ended = threading.Event(), threading.Event()

    def slow():
        go.wait()
        try:
            parts.plain().invoke({"to": "a", "amount": 1})
        finally:
            ended.set()

    async def step(state: Order):
        await asyncio.to_thread(slow)

    async def by_cheque(state: Order):
        go.set()
        await asyncio.to_thread(ended.wait)
        record(by="cheque")

    host(agent=single(Order, step, timeout=0.05, error_handler=by_cheque))
    set_rules({"agent": "*", "tool": "transfer", "dynamic": True, "then": "allow"})
    assert (api.start("agent", {})["status"], done()) == ("succeeded", [{"by": "cheque"}])

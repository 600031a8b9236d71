"""Features of LangGraph that could carry a run past a gate, or through a step twice."""

import dataclasses
import operator
from typing import Annotated, TypedDict

import pytest
from langchain_core.messages import AnyMessage
from langchain_core.runnables import RunnableLambda
from langgraph.cache.memory import InMemoryCache
from langgraph.func import entrypoint, task
from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.managed import RemainingSteps
from langgraph.types import CachePolicy, Command, RetryPolicy, interrupt
from pydantic import BaseModel

from sayso_client import dialects
from tests.graphs import plain
from tests.graphs.plain import chain, record
from tests.support.api import only
from tests.support.graphs import PAYMENT, Log, Payment, parallel, pay, receipt, single, transfer
from tests.support.rules import TRANSFER, set_rules


def flaky(failures=1):
    errors = [ConnectionError()] * failures

    def flaky(state):
        if errors:
            raise errors.pop()

    return flaky


def ask(state):
    return {"note": interrupt("Note?")}


class Noted(BaseModel):
    note: str


@pytest.mark.parametrize("output", [Noted, dataclasses.make_dataclass("Noted", [("note", str)])])
def test_a_graph_can_pause_before_its_output_is_complete(host, api, output):
    host(asker=StateGraph(Payment, output_schema=output).add_node(ask).add_edge(START, "ask"))
    assert api.answer(only(api.start("asker", {})), "rent")["output"] == {"note": "rent"}


@pytest.mark.parametrize("where", ["interrupt_before", "interrupt_after"])
def test_a_cached_result_does_not_pass_a_breakpoint(host, api, where):
    builder = StateGraph(Payment).add_node(
        "draft", lambda s: {"note": "x"}, cache_policy=CachePolicy()
    )
    host(
        drafter=builder.add_edge(START, "draft").compile(
            cache=InMemoryCache(), **{where: ["draft"]}
        )
    )
    for _ in range(2):
        assert api.decide(only(api.start("drafter", PAYMENT)))["status"] == "succeeded"


@pytest.mark.parametrize("where", ["interrupt_before", "interrupt_after"])
def test_a_handoff_to_the_parent_stops_at_a_breakpoint_and_carries_the_edit(host, api, done, where):
    child = single(Payment, lambda state: Command(goto="receipt", graph=Command.PARENT))
    builder = (
        StateGraph(Payment).add_node("child", child, destinations=("receipt",)).add_node(receipt)
    )
    host(agent=builder.add_edge(START, "child").compile(**{where: ["child"]}))
    api.edit(only(api.start("agent", PAYMENT)), amount=5)
    assert done() == [{"receipt": 5, "to": "acct-1"}]


def test_an_error_handler_does_not_pass_a_breakpoint_after_its_node(host, api, done):
    builder = StateGraph(Payment).add_node(receipt)
    builder.add_node(flaky(), error_handler=lambda state: Command(goto="receipt"))
    host(agent=builder.add_edge(START, "flaky").compile(interrupt_after=["flaky"]))
    review = only(api.start("agent", PAYMENT))
    assert done() == []
    assert (api.decide(review)["status"], len(done())) == ("succeeded", 1)


def test_a_breakpoint_can_fill_in_a_field_that_has_no_value_yet(host, api):
    host(agent=chain(Payment, flaky(0), interrupt_before=["flaky"]))
    assert api.edit(only(api.start("agent", PAYMENT)), note="Hello")["output"]["note"] == "Hello"


@pytest.mark.parametrize("payer", [plain.pay, pay], ids=["plain", "declared"])
def test_parallel_nodes_may_have_the_same_field_edited(host, api, done, payer):
    host(agent=parallel(Payment, payer, receipt, interrupt_before="*"))
    second, first = sorted(
        api.start("agent", PAYMENT)["reviews"], key=lambda review: review["name"]
    )
    api.edit(first, amount=1)
    assert api.edit(second, amount=2)["output"]["amount"] == 1
    assert [line.get("paid") or line["receipt"] for line in done()] == [1, 2]


def test_a_state_that_is_a_list_is_shown_with_the_node_s_output(host, api):
    builder = StateGraph(Annotated[list, operator.add]).add_node("add", lambda state: ["b"])
    host(agent=builder.add_edge(START, "add").compile(interrupt_after=["add"]))
    review = only(api.start("agent", ["a"]))
    assert (review["args"], api.decide(review)["output"]) == ({"input": ["a", "b"]}, ["a", "b"])


class Counted(TypedDict, total=False):
    note: str
    left: RemainingSteps


def test_the_steps_that_remain_do_not_make_a_call_look_new(host, api):
    def show(state):
        return {"note": interrupt(state)}

    host(agent=chain(Counted, show, interrupt_before=["show"]))
    run = api.decide(only(api.start("agent", {}, config={"recursion_limit": 25})))
    assert api.answer(only(run), "ok")["output"] == {"note": "ok"}


@pytest.mark.parametrize("policy", [None, RetryPolicy(initial_interval=0, jitter=False)])
def test_a_retry_after_a_router_raised_runs_the_router_and_not_the_payment(host, api, done, policy):
    route = flaky()
    builder = (
        StateGraph(Payment)
        .add_node("pay", pay, retry_policy=policy)
        .add_node(receipt)
        .add_edge(START, "pay")
    )
    host(
        agent=builder.add_conditional_edges(
            "pay", lambda s: route(s) or "receipt", ["receipt", END]
        )
    )
    run = api.edit(only(api.start("agent", PAYMENT)), amount=7)
    assert (run if policy else api.retry(run))["status"] == "succeeded"
    assert done() == [{"paid": 7, "to": "acct-1"}, {"receipt": 7, "to": "acct-1"}]


def test_a_failed_node_that_was_renamed_does_not_make_the_run_look_finished(host, api):
    host(agent=chain(Payment, flaky()))
    run = api.start("agent", PAYMENT)
    host(agent=chain(Payment, ask))
    assert "“flaky”, which the agent no longer has" in api.retry(run)["error"]


def test_a_renamed_subgraph_that_keeps_its_own_history_is_noticed(host, api):
    def holding(name):
        child = chain(Payment, ask, checkpointer=True)
        return StateGraph(Payment).add_node(name, child).add_edge(START, name)

    host(agent=holding("old"))
    review = only(api.start("agent", {}))
    host(agent=holding("new"))
    assert "“old”, which the agent no longer has" in api.answer(review, "x")["error"]


RETRY = {"retry_policy": RetryPolicy(initial_interval=0, jitter=False)}


@pytest.mark.parametrize("pay_first", [True, False])
@pytest.mark.parametrize(
    "retried",
    [
        lambda child: single(Payment, child, **RETRY),
        lambda child: single(Payment, lambda state: child.invoke(state), **RETRY),
        lambda child: single(Payment, child.with_retry(wait_exponential_jitter=False)),
    ],
    ids=["policy", "policy around a call", "with_retry"],
)
def test_retrying_a_subgraph_asks_once_and_pays_once(host, api, done, retried, pay_first):
    host(agent=retried(chain(Payment, *[pay, flaky(2)][:: 1 if pay_first else -1])))
    assert api.decide(only(api.start("agent", PAYMENT)))["status"] == "succeeded"
    assert len(done()) == 1


def test_with_retry_does_not_repeat_an_allowed_tool_call(host, api, done):
    fail = flaky()
    node = RunnableLambda(lambda state: transfer.invoke(PAYMENT) and fail(state))
    host(agent=single(Payment, node.with_retry(wait_exponential_jitter=False)))
    set_rules({**TRANSFER, "then": "allow", "dynamic": True})
    assert (api.start("agent", PAYMENT)["status"], len(done())) == ("succeeded", 1)


class Typed(BaseModel):
    count: int = 0


@pytest.mark.parametrize(
    ("state", "field", "given", "wrong", "right"),
    [
        (Typed, "count", {}, "ten", 10),
        (Log, "log", {"log": []}, "text", ["text"]),
        (MessagesState, "messages", {"messages": []}, True, "Yes"),
    ],
)
def test_an_answer_that_the_state_cannot_take_can_be_corrected(
    host, api, state, field, given, wrong, right
):
    host(agent=single(state, lambda state: {field: interrupt("What?")}))
    run = api.answer(only(api.start("agent", given)), wrong)
    assert api.answer(only(api.retry(run)), right)["status"] == "succeeded"


def through_a_subgraph():
    child = chain(Payment, flaky(), plain.pay)
    return single(
        Payment, lambda state: child.invoke({"to": "a", "amount": interrupt("How much?")})
    )


def through_a_task():
    prepare, fail = task(lambda amount: amount), flaky()

    @entrypoint()
    def flow(given: dict):
        amount = prepare(interrupt("How much?")).result()
        record(paid=fail(given) or amount, to="a")

    return flow


@pytest.mark.parametrize("build", [through_a_subgraph, through_a_task])
def test_an_answer_that_saved_work_rests_on_is_not_asked_for_again(host, api, done, build):
    host(agent=build())
    run = api.answer(only(api.start("agent", {})), 1000)
    run = api.retry(run) if run["status"] == "failed" else run
    (unknown,) = api.effects(run)
    assert (run["reviews"], unknown["status"], done()) == ([], "unknown", [])
    run = api.resolve(unknown, "retry")
    assert (run["status"], done()) == ("succeeded", [{"paid": 1000, "to": "a"}])


def test_an_entrypoint_takes_messages_as_callers_write_them(host, api):
    @entrypoint()
    def flow(messages: list[AnyMessage]):
        return len(messages)

    host(agent=flow)
    assert api.start("agent", [{"role": "user", "content": "Hi"}])["output"] == 1


def test_a_pause_that_cannot_be_recorded_fails_the_run(host, api, monkeypatch):
    monkeypatch.setattr(dialects, "read", lambda *_: 1 / 0)
    host(agent=chain(Payment, ask))
    assert "ZeroDivisionError" in api.start("agent", {})["error"]


def test_odd_messages_in_one_run_s_input_do_not_break_the_list_of_runs(host, api, signed_in):
    host(agent=single(Log, lambda state: None))
    api.start("agent", {"items": [{"role": "assistant", "content": "x", "tool_calls": True}]})
    assert signed_in.get("/runs/").status_code == 200

import dataclasses
import operator
from datetime import UTC, date, datetime
from decimal import Decimal
from typing import Annotated, NotRequired, TypedDict

import pytest
from langchain_core.messages import AIMessage
from langchain_core.runnables import RunnableConfig
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.runtime import Runtime
from langgraph.store.base import BaseStore
from langgraph.types import interrupt
from pydantic import BaseModel

from tests.support.api import chat, ok, only, problems
from tests.support.graphs import Log, single


def echo(state):
    return {"messages": [AIMessage(f"{len(state['messages'])} so far")]}


def test_the_store_outlasts_threads_and_restarts(host, api):
    def write(state, *, store: BaseStore):
        store.put(("notes",), "latest", {"items": state["items"]})

    async def read(state, runtime: Runtime):
        return (await runtime.store.aget(("notes",), "latest")).value

    host(writer=single(Log, write))
    api.start("writer", {"items": [1]})
    host(reader=single(Log, read))
    assert api.start("reader", {})["output"]["items"] == [1]


@dataclasses.dataclass
class Context:
    tenant: str
    tone: str = "kind"


@pytest.fixture
def contextual(host):
    def node(state, runtime: Runtime[Context], config: RunnableConfig):
        interrupt("Go on?")
        return {
            "log": [
                runtime.context.tenant,
                runtime.context.tone,
                config["configurable"].get("user"),
            ]
        }

    builder = StateGraph(Log, context_schema=Context).add_node(node)
    host(reader=builder.add_edge(START, "node"))


@pytest.mark.parametrize(
    "given",
    [
        {"context": {"tenant": "acme"}, "config": {"configurable": {"user": "u1"}}},
        {"config": {"configurable": {"tenant": "acme", "user": "u1"}}},
    ],
)
def test_context_and_config_are_still_there_after_a_pause(contextual, api, given):
    run = api.answer(only(api.start("reader", {}, **given)), True)
    assert run["output"]["log"] == ["acme", "kind", "u1"]


def test_a_context_that_does_not_fit_is_refused(contextual, api):
    response = api.post("/runs", json={"agent": "reader", "input": {}, "context": {"tennant": "a"}})
    assert set(problems(response)) == {"context.tenant", "context.tennant"}


@pytest.mark.parametrize(
    "key",
    ["thread_id", "checkpoint_id", "checkpoint_ns", "__pregel_checkpointer", "sayso_run", "run_id"],
)
@pytest.mark.parametrize("section", ["configurable", "metadata"])
def test_config_cannot_set_sayso_s_own_keys(host, api, section, key):
    host(chat=single(MessagesState, echo))
    body = {"agent": "chat", "input": chat("Hi"), "config": {section: {key: "x"}}}
    assert list(problems(api.post("/runs", json=body))) == [f"config.{section}.{key}"]


def test_neither_a_thread_id_nor_a_context_reaches_another_caller_s_thread(host, api, api_as):
    host(chat=single(MessagesState, echo))
    api.start("chat", chat("A secret"), thread_id="t")
    other = api_as("mallory")
    ok(other.post("/runs", json={"agent": "chat", "input": chat("Hi"), "thread_id": "t"}), 404)
    run = other.start("chat", chat("Hi"), context={"thread_id": "t", "checkpoint_ns": "x"})
    assert [message["content"] for message in run["output"]["messages"]] == ["Hi", "1 so far"]


def test_runs_on_one_thread_share_state(host, api):
    host(chat=single(MessagesState, echo))
    thread = api.start("chat", chat("One"))["thread_id"]
    messages = api.start("chat", {"messages": "Two"}, thread_id=thread)["output"]["messages"]
    assert [(message["type"], message["content"]) for message in messages] == [
        ("human", "One"),
        ("ai", "1 so far"),
        ("human", "Two"),
        ("ai", "3 so far"),
    ]


def test_a_thread_takes_one_run_at_a_time_and_a_new_run_inherits_no_answer(host, api):
    host(asker=single(Log, lambda state: {"log": [interrupt("Go on?")]}))
    first = api.start("asker", {}, thread_id="t")
    ok(api.post("/runs", json={"agent": "asker", "input": {}, "thread_id": "t"}), 409)
    api.decide(only(first), "reject")
    api.answer(only(api.start("asker", {}, thread_id="t")), 1)
    assert api.answer(only(api.start("asker", {}, thread_id="t")), 2)["output"]["log"] == [1, 2]


class Line(TypedDict):
    sku: str
    count: NotRequired[int]


class Order(TypedDict):
    lines: list[Line]
    total: int


class Strict(BaseModel):
    amount: int
    log: Annotated[list, operator.add]


@pytest.mark.parametrize(
    ("state", "given", "fields"),
    [
        (Order, {"lines": [{"count": "2"}]}, {"input.lines.0.sku", "input.lines.0.count"}),
        (Order, {"linez": []}, {"input.linez"}),
        (Order, "text", {"input"}),
        (Order, None, {"input"}),
        (Strict, {}, {"input.amount"}),
        (MessagesState, {"messages": 5}, {"input.messages"}),
        (MessagesState, {"messages": [{"content": "Who says?"}]}, {"input.messages.0.type"}),
    ],
)
def test_input_that_does_not_fit_gets_a_422_that_names_the_field(host, api, state, given, fields):
    host(agent=single(state, lambda state: None))
    assert set(problems(api.post("/runs", json={"agent": "agent", "input": given}))) == fields


def test_input_may_leave_out_what_the_graph_fills_in(host, api):
    host(agent=single(Order, lambda state: {"total": len(state["lines"])}))
    assert api.start("agent", {"lines": [{"sku": "a"}]})["output"]["total"] == 1


class Invoice(BaseModel):
    total: Decimal
    due: date


def test_rich_values_are_shown_as_json_and_stay_typed_in_the_graph(host, api, signed_in):
    rich = [
        Invoice(total=Decimal("1.10"), due=date(2030, 1, 2)),
        datetime(2030, 1, 2, tzinfo=UTC),
        b"\xff\x00",
        {3, 1},
        float("nan"),
    ]
    shown = [{"total": "1.10", "due": "2030-01-02"}, "2030-01-02T00:00:00Z", "/wA=", [1, 3], "nan"]

    def ask(state):
        interrupt({"items": state["items"], "said": AIMessage("Hello")})
        return {"log": [type(item).__name__ for item in state["items"]]}

    builder = StateGraph(Log).add_sequence([("fill", lambda state: {"items": rich}), ask])
    host(agent=builder.add_edge(START, "fill"))
    review = only(api.start("agent", {}))
    assert (review["value"]["items"], review["value"]["said"]["content"]) == (shown, "Hello")
    assert "1.10" in signed_in.get(f"/reviews/{review['id']}/").text
    types = ["Invoice", "datetime", "bytes", "set", "float"]
    assert api.answer(review, True)["output"] == {"items": shown, "log": types}

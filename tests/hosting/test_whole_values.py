"""Nothing is approved in part, and a graph's values are stored in its own way."""

import contextlib
import pickle
from fractions import Fraction
from typing import Any, TypedDict

import numpy as np
import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.serde.encrypted import EncryptedSerializer
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from langgraph.graph import START, StateGraph
from langgraph.types import interrupt

from approvals import shortcuts
from approvals.db import graph_tables
from approvals.sdk import Client, irreversible
from sayso_client.shared.values import jsonable, require_whole
from tests.graphs.plain import chain, record
from tests.support.api import only
from tests.support.rules import set_rules


class Books(TypedDict, total=False):
    table: Any
    note: str


class Table:
    """It prints only a summary of itself, as a DataFrame does."""

    def __init__(self, *rows):
        self.rows = rows

    def __repr__(self):
        return f"[{len(self.rows)} rows]"


class Pickles:
    def dumps_typed(self, value):
        return "own", pickle.dumps(value)

    def loads_typed(self, stored):
        return pickle.loads(stored[1])


class Backwards:
    def encrypt(self, text):
        return "backwards", text[::-1]

    def decrypt(self, name, text):
        return text[::-1]


def pickling():
    return InMemorySaver(serde=JsonPlusSerializer(pickle_fallback=True))


def load(state: Books):
    return {"table": Table(1, 2, 3)}


def test_every_row_of_an_array_is_shown_and_compared(host, api, done):
    rows = np.ones(1500, dtype=int)

    def pay_rows(state: Books):
        if interrupt({"amounts": rows}):
            record(paid=int(rows.sum()))

    host(agent=chain(Books, pay_rows))
    first = only(api.start("agent", {}))
    rows[700] = 90000
    again = only(api.answer(first, True))
    assert (again["value"], done()) == ({"amounts": rows.tolist()}, [])
    api.answer(again, True)
    assert done() == [{"paid": 91499}]


@pytest.mark.parametrize("how", ["question", "decorator", "rule", "before", "after"])
def test_a_value_that_cannot_be_shown_whole_is_refused(host, api, done, how):
    def pay(state: Books):
        if how == "question":
            with contextlib.suppress(Exception):
                interrupt({"table": state["table"]})
        record(paid=sum(state["table"].rows))

    if how == "rule":
        set_rules({"agent": "*", "node": "pay", "then": "allow"})
    stops = {"before": {"interrupt_before": ["pay"]}, "after": {"interrupt_after": ["load"]}}
    step = irreversible(pay) if how == "decorator" else pay
    host(agent=chain(Books, load, step, checkpointer=pickling(), **stops.get(how, {})))
    run = api.start("agent", {})
    assert (run["status"], done()) == ("failed", [])
    assert "table is a Table, which cannot be shown whole" in run["error"]


def test_it_is_refused_outside_a_hosted_run_too(db):
    client, args = Client("http://127.0.0.1:1", "unused", patience=0), {"rows": [Table(1)]}

    @client.needs_approval()
    def pay(rows: list): ...

    graph = chain(Books, irreversible(load), checkpointer=pickling())
    for ask in (
        lambda: client.ask("pay", args),
        lambda: client.question("pay", args),
        lambda: pay(**args),
        lambda: shortcuts.post_review("pay", args, agent="shop"),
        lambda: graph.invoke({"table": Table(1)}, {"configurable": {"thread_id": "1"}}),
    ):
        with pytest.raises((ValueError, shortcuts.Refusal), match="cannot be shown whole"):
            ask()


@pytest.mark.parametrize("value", [Fraction(1, 3), ValueError("No such order")])
def test_a_value_whose_text_says_it_all_stays_that_text(value):
    assert require_whole(jsonable(value)) == str(value)


@pytest.mark.parametrize("serde", [JsonPlusSerializer(pickle_fallback=True), Pickles()])
def test_a_graph_keeps_its_own_serializer(host, api, done, serde):
    def pay(state: Books):
        if interrupt("Pay?"):
            record(paid=sum(state["table"].rows))

    host(agent=chain(Books, load, pay, checkpointer=InMemorySaver(serde=serde)))
    run = api.answer(only(api.start("agent", {})), True)
    assert (run["status"], done()) == ("succeeded", [{"paid": 6}])


@pytest.mark.parametrize("serde", [EncryptedSerializer(Backwards()), Pickles()])
def test_a_run_that_paused_before_its_graph_had_a_serializer_goes_on(host, api, serde):
    builder = StateGraph(Books).add_node("ask", lambda state: {"note": interrupt("Note?")})
    host(agent=builder.add_edge(START, "ask").compile())
    question = only(api.start("agent", {"table": [1]}))
    host(agent=builder.compile(InMemorySaver(serde=serde)))
    assert api.answer(question, "Fine")["output"] == {"table": [1], "note": "Fine"}


def test_checkpoints_are_encrypted_in_a_run_and_in_its_fork(host, admin_api):
    def ask(state: Books):
        interrupt("Go on?")

    saver = InMemorySaver(serde=EncryptedSerializer(Backwards()))
    host(agent=chain(Books, ask, checkpointer=saver))
    run = admin_api.start("agent", {"table": ["a private matter"]})
    assert admin_api.fork(run, "ask")["status"] == "waiting"
    saved = [text for _, text in graph_tables.checkpoints()]
    assert saved
    assert not any("a private matter" in text for text in saved)

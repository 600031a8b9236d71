"""The ways in which a fork could inherit an approval, or lose its state."""

from typing import TypedDict

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langgraph.graph import START, StateGraph
from langgraph.runtime import get_runtime
from langgraph.types import interrupt

from tests.graphs import plain
from tests.graphs.plain import Scripted, chain
from tests.support.api import ok, only
from tests.support.graphs import PAYMENT, Payment, pay, single, transfers
from tests.support.rules import set_rules


def prepare(state):
    return {}


def manager(state):
    interrupt("This is large. Go on?")


@pytest.mark.parametrize(
    "graph",
    [
        chain(plain.Payment, prepare, plain.pay, interrupt_after=["prepare"]),
        chain(plain.Payment, plain.ask_inbox, plain.pay),
    ],
    ids=["breakpoint", "Agent Inbox"],
)
def test_past_the_graph_s_own_approval_it_stops_before_its_first_step(host, admin_api, done, graph):
    host(payer=graph)
    run = admin_api.decide(only(admin_api.start("payer", PAYMENT)))
    review = only(admin_api.fork(admin_api.fork(run, "pay", amount=5), "pay"))
    assert (review["name"], review["args"]["amount"], len(done())) == ("pay", 5, 1)
    assert (admin_api.decide(review)["status"], len(done())) == ("succeeded", 2)


def test_an_edited_call_does_not_slip_past_middleware_that_has_seen_it(
    host, admin_api, as_admin, done
):
    large = {
        "allowed_decisions": ["approve"],
        "when": lambda r: r.tool_call["args"]["amount"] > 100,
    }
    middleware = [HumanInTheLoopMiddleware({"transfer": large})]
    host(agent=create_agent(Scripted(), [plain.transfer], middleware=middleware))
    run = admin_api.start("agent", transfers(5))
    at = next(each for each in admin_api.history(run) if each["next"] == ["tools"])
    url = as_admin.post(
        f"/runs/{run['id']}/fork/{at['id']}/", {"field-transfer-amount": "9999"}
    ).url
    assert (only(admin_api.settled(url.split("/")[2]))["args"]["amount"], len(done())) == (9999, 1)


@pytest.mark.parametrize(("needs_context", "asked"), [(False, "manager"), (True, "pay")])
def test_an_edit_is_routed_again_or_else_shown_to_a_person(
    host, admin_api, done, needs_context, asked
):
    def route(state):
        limit = get_runtime().context["limit"] if needs_context else 1000
        return "manager" if state["amount"] > limit else "pay"

    builder = StateGraph(plain.Payment).add_node(prepare).add_node(manager).add_node(plain.pay)
    builder.add_edge(START, "prepare").add_conditional_edges("prepare", route, ["manager", "pay"])
    host(payer=builder.add_edge("manager", "pay").compile())
    run = admin_api.start("payer", PAYMENT, context={"limit": 1000})
    assert (only(admin_api.fork(run, "pay", amount=9999))["name"], len(done())) == (asked, 1)


def test_whoever_asked_for_the_original_may_not_approve_its_fork(host, admin_api, api, done):
    host(payer=chain(Payment, pay))
    set_rules({"agent": "payer", "node": "pay", "requester_may_approve": False})
    fork = admin_api.fork(api.start("payer", PAYMENT), "pay")
    ok(api.send_decision(only(fork), "approve"), 403)


def test_once_one_of_the_family_has_paid_all_the_others_say_so(host, admin_api, done):
    host(payer=chain(Payment, pay))
    run = admin_api.start("payer", PAYMENT)
    first, second = (only(admin_api.fork(run, "pay")) for _ in range(2))
    assert "nothing irreversible" in second["notice"]
    admin_api.decide(first)
    for review in (only(run), second):
        assert "already did this: Pay €9.00" in admin_api.review(review)["notice"]


class Total(TypedDict, total=False):
    n: int


class Memory(Total, total=False):
    calls: int


def test_a_subgraph_s_own_memory_starts_empty(host, admin_api):
    builder = StateGraph(Memory).add_node(
        "count", lambda s: dict.fromkeys(["n", "calls"], s.get("calls", 0) + 1)
    )
    host(parent=single(Total, builder.add_edge(START, "count").compile(checkpointer=True)))
    first = admin_api.start("parent", {"n": 0})
    second = admin_api.start("parent", {"n": 0}, thread_id=first["thread_id"])
    assert second["output"] == {"n": 2}
    assert admin_api.fork(second, "step")["output"] == {"n": 1}


def test_an_edit_at_the_start_may_be_to_a_field_that_the_input_lacks(host, admin_api):
    builder = StateGraph(Memory, input_schema=Total).add_node(prepare).add_edge(START, "prepare")
    host(narrow=builder.compile())
    fork = admin_api.fork(admin_api.start("narrow", {"n": 0}), "__start__", n=1, calls=5)
    assert fork["output"] == {"n": 1, "calls": 5}


def test_infinity_can_be_kept_in_the_state(host, api):
    host(odd=single(Total, lambda state: {"n": float("inf")}))
    assert api.start("odd", {})["output"] == {"n": "inf"}

"""Agents that ask with a plain `interrupt()` and then act, in each place where people write one."""

import json
from typing import TypedDict

from langchain.agents import create_agent
from langchain_core.tools import StructuredTool
from langgraph.func import entrypoint, task
from langgraph.graph import END, START, StateGraph
from langgraph.types import Command, Send, interrupt

from approvals.accounts.actors import OPERATOR
from approvals.policy.file import read_file
from approvals.reviews.rules.services import replace_rules
from tests.graphs.plain import Scripted, record
from tests.support.api import ok, only
from tests.support.graphs import react

PAYMENT = {"to": "a", "amount": 10}
GIVEN = {**PAYMENT, "messages": [{"role": "user", "content": json.dumps([PAYMENT])}]}
PAID = {"paid": 10}
QUESTIONS = {"agent": "payer", "node": "*", "questions_only": True}


class Payment(TypedDict, total=False):
    to: str
    amount: int
    messages: list
    outcome: str


def asks(state):
    return interrupt({"question": "Pay this?", "to": state["to"], "amount": state["amount"]})


def pay_if_approved(state):
    if asks(state):
        record(paid=state["amount"])


def in_a_node(body, **options):
    return StateGraph(Payment).add_node("pay", body, **options).add_edge(START, "pay").compile()


def in_an_async_node(body, **options):
    async def pay(state):
        return body(state)

    return in_a_node(pay, **options)


def in_a_subgraph(body, **options):
    child = in_a_node(body, **options)
    return StateGraph(Payment).add_node("child", child).add_edge(START, "child").compile()


def in_a_called_subgraph(body, **options):
    child = in_a_node(body)
    builder = StateGraph(Payment).add_node("outer", lambda state: child.invoke(state), **options)
    return builder.add_edge(START, "outer").compile()


def in_a_worker(body, **options):
    builder = StateGraph(Payment).add_node("pay", body, **options)
    return builder.add_conditional_edges(START, lambda state: [Send("pay", state)]).compile()


def in_a_router(body, **options):
    builder = StateGraph(Payment).add_node("pay", lambda state: None, **options)
    builder.add_conditional_edges("pay", lambda state: body(state) or END)
    return builder.add_edge(START, "pay").compile()


def as_a_tool(body):
    def transfer(to: str, amount: int):
        body({"to": to, "amount": amount})
        return "done"

    return StructuredTool.from_function(transfer, description="Pay.")


def in_a_tool(body, **options):
    return react(as_a_tool(body), handle_tool_errors=True)


def in_an_agents_tool(body, *, middleware=(), **options):
    return create_agent(Scripted(), [as_a_tool(body)], middleware=middleware)


def in_a_tool_called_by_hand(body, **options):
    transfer = as_a_tool(body).with_retry(wait_exponential_jitter=False)
    return in_a_node(lambda state: transfer.invoke(PAYMENT) and None, **options)


def in_an_entrypoint(body, **options):
    return entrypoint(retry_policy=options.get("retry_policy"))(lambda given: body(given))


def in_a_task(body, **options):
    @task(retry_policy=options.get("retry_policy"))
    def pay(given):
        return body(given)

    @entrypoint()
    def flow(given):
        return pay(given).result()

    return flow


def in_an_async_task(body, **options):
    @task(retry_policy=options.get("retry_policy"))
    async def pay(given):
        return body(given)

    @entrypoint()
    async def flow(given):
        return await pay(given)

    return flow


PLACES = [
    in_a_node,
    in_an_async_node,
    in_a_subgraph,
    in_a_called_subgraph,
    in_a_worker,
    in_a_router,
    in_a_tool,
    in_an_agents_tool,
    in_a_tool_called_by_hand,
    in_an_entrypoint,
    in_a_task,
    in_an_async_task,
]


def ask(state) -> Command:
    return Command(goto="pay" if asks(state) else END)


def then_a_node(body, **options):
    builder = StateGraph(Payment).add_node(ask).add_node("pay", body, **options)
    return builder.add_edge(START, "ask").compile()


def then_a_subgraph(body, **options):
    return then_a_node(in_a_node(body, **options))


def then_a_worker(body, **options):
    builder = StateGraph(Payment).add_node("pay", body, **options)
    builder.add_node(
        "ask", lambda state: Command(goto=[Send("pay", state)] if asks(state) else END)
    )
    return builder.add_edge(START, "ask").compile()


def out_of_a_subgraph(body, **options):
    child = in_a_node(lambda state: asks(state) and None)
    builder = StateGraph(Payment).add_node("ask", child).add_node("pay", body, **options)
    return builder.add_edge(START, "ask").add_edge("ask", "pay").compile()


def then_a_tool(body, **options):
    builder = react(as_a_tool(body), handle_tool_errors=True).builder
    builder.branches.clear()
    builder.add_node("ask", lambda state: Command(goto="tools" if asks(PAYMENT) else END))
    builder.add_conditional_edges("model", lambda s: "ask" if s["messages"][-1].tool_calls else END)
    return builder.compile()


def then_a_task(body, **options):
    @task(retry_policy=options.get("retry_policy"))
    def pay(given):
        return body(given)

    @entrypoint()
    def flow(given):
        return asks(given) and pay(given).result()

    return flow


def _beside_a_longer_branch(body, **options):
    builder = StateGraph(Payment).add_node("ask", lambda state: asks(state) and None)
    builder.add_sequence([(name, lambda state: None) for name in ("one", "two", "three")])
    return builder.add_node("pay", body, **options).add_edge(START, "ask").add_edge(START, "one")


def then_a_join(body, **options):
    return _beside_a_longer_branch(body, **options).add_edge(["ask", "three"], "pay").compile()


def then_a_deferred_node(body, **options):
    return _beside_a_longer_branch(body, defer=True, **options).add_edge("ask", "pay").compile()


NEXT_STEPS = [
    then_a_node,
    then_a_subgraph,
    then_a_worker,
    out_of_a_subgraph,
    then_a_tool,
    then_a_task,
    then_a_join,
    then_a_deferred_node,
]


def later_on(body, **options):
    builder = StateGraph(Payment).add_node("ask", lambda state: asks(state) and None)
    builder.add_node("prepare", lambda state: None).add_node("pay", body, **options)
    return builder.add_edge(START, "ask").add_edge("ask", "prepare").add_edge("prepare", "pay")


class Ticket(TypedDict, total=False):
    order: str
    amount: float
    outcome: str


def review(state: Ticket):
    draft = f"Hello,\n\nWe have refunded order {state['order']}."
    asked = {"action": "refund", "order": state["order"], "amount": state["amount"]}
    answer = interrupt({**asked, "email_draft": draft})
    if not answer["approved"]:
        return {"outcome": "declined"}
    record(paid=answer["amount"], mailed=answer["email_draft"])
    return {"outcome": "refunded"}


support = StateGraph(Ticket).add_node(review).add_edge(START, "review").compile()
TICKET = {"order": "1001", "amount": 129}


def load(text):
    """Import a rule file."""
    file = read_file(text)
    replace_rules(actor=OPERATOR, rules=file.rules, steps=file.steps)


def unknown(api, run):
    """Give the one effect that a run waits for a person to settle."""
    (effect,) = [each for each in api.effects(run) if each["status"] == "unknown"]
    assert (run["status"], run["reviews"]) == ("waiting", [])
    return effect


def register(admin_api):
    return ok(admin_api.get("/register"))["items"]


def yes(api, agent="payer"):
    return api.answer(only(api.start(agent, GIVEN)), True)


def losing_replies(times=99, error=ConnectionResetError):
    left = [times]

    def pay(state):
        record(paid=state["amount"])
        if (left := pay.left)[0]:
            left[0] -= 1
            raise error("The reply was lost.")

    pay.left = left
    return pay

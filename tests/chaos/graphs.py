"""The agents that the chaos script runs. Each pays through the script's own provider."""

import json
import os
from typing import TypedDict
from urllib.request import ProxyHandler, build_opener

from langgraph.func import entrypoint, task
from langgraph.graph import START, StateGraph
from langgraph.types import RetryPolicy, interrupt

from approvals.sdk import idempotency_key, irreversible


class Payment(TypedDict, total=False):
    number: int
    amount: int
    memo: str


def ask(state):
    return {"memo": interrupt({"memo_for": state["number"]})}


def pay(state: Payment, key=None):
    body = json.dumps({**state, "key": key}).encode()
    build_opener(ProxyHandler({})).open(os.environ["PROVIDER_URL"], body, timeout=30).close()


def ask_to_pay(state):
    answer = interrupt({"number": state["number"], "amount": state["amount"]})
    return {"amount": answer["amount"], "memo": answer["memo"]}


def one_node(node):
    return (
        StateGraph(Payment).add_node("pay", node, retry_policy=RetryPolicy()).add_edge(START, "pay")
    )


def build(node, **options):
    builder = StateGraph(Payment).add_node(ask).add_node("pay", node, retry_policy=RetryPolicy())
    return builder.add_edge(START, "ask").add_edge("ask", "pay").compile(**options)


declared = build(irreversible(lambda state: pay(state)))
repeatable = build(irreversible(repeatable=True)(lambda state: pay(state, idempotency_key())))
gated = build(pay, interrupt_before=["pay"])

# These declare nothing: the answer to their one question is the approval.
asks_and_pays = one_node(lambda state: pay(state | ask_to_pay(state)))
pays_next = StateGraph(Payment).add_sequence([ask_to_pay, pay]).add_edge(START, "ask_to_pay")
pays_later = StateGraph(Payment).add_sequence([ask_to_pay, ("prepare", lambda state: None), pay])
pays_later.add_edge(START, "ask_to_pay")
pay_in_a_task = task(lambda state: pay(state), name="pay", retry_policy=RetryPolicy())


@entrypoint()
def functional(state: Payment):
    return pay_in_a_task(state | ask_to_pay(state)).result()

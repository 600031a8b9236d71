"""The agents that the chaos script runs. Each pays through the script's own provider."""

import json
import os
from typing import TypedDict
from urllib.request import ProxyHandler, build_opener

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


def build(node, **options):
    builder = StateGraph(Payment).add_node(ask).add_node("pay", node, retry_policy=RetryPolicy())
    return builder.add_edge(START, "ask").add_edge("ask", "pay").compile(**options)


declared = build(irreversible(lambda state: pay(state)))
repeatable = build(irreversible(repeatable=True)(lambda state: pay(state, idempotency_key())))
gated = build(pay, interrupt_before=["pay"])

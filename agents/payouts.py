"""Orchestrator-workers: a planner reads a list of bills, and one worker pays each.

How many workers there are is known only at run time. Each waits for its own approval.
"""

import operator
from typing import Annotated, Any, TypedDict

from langgraph.errors import NodeError
from langgraph.graph import START, StateGraph
from langgraph.types import Command, Overwrite, Send
from pydantic import BaseModel, Field

from approvals.sdk import Money, NotDone, about, idempotency_key, irreversible, show_money

from . import failures, ledger
from .models import chat_model, notice_for
from .prompts import fill_in

PLAN = """\
List the payouts that this request asks for. Amounts are integers in minor units: 12900 is 129.00
euros, and 8800 is 8,800 yen. Never guess a payee, an amount or a currency."""


Bills = Annotated[
    str,
    Field(
        title="Who is to be paid",
        description="One on each line, such as: Pay Nordic Paper €120 for boxes",
        min_length=1,
        json_schema_extra={"format": "multiline"},
    ),
]


class Request(TypedDict):
    request: Bills


Payee = Annotated[str, Field(pattern=r"\S")]
Amount = Annotated[int, Money(currency_field="currency"), Field(gt=0)]
Currency = Annotated[str, Field(pattern=r"^[A-Z]{3}$", description="A code such as EUR.")]


class Bill(BaseModel):
    payee: Payee
    amount: Amount
    currency: Currency
    purpose: str = ""


class Payout(TypedDict):
    """A bill as a worker gets it. A plain dict loads from a checkpoint whatever the settings."""

    payee: Payee
    amount: Amount
    currency: Currency
    purpose: str


class Plan(BaseModel):
    """The payouts in a request."""

    payouts: list[Bill] = Field(max_length=50)
    unclear: list[str] = Field([], description="Lines that lack a payee, amount or currency.")


class State(TypedDict):
    """A run's page lists these in order, so what was paid comes before what was planned."""

    outcome: str
    # Every worker returns a list of one, and the reducer joins them.
    results: Annotated[list[dict[str, Any]], operator.add]
    unclear: list[str]
    payouts: Annotated[list[Payout], Field(title="Planned, before review")]
    request: Bills


def plan(state: State) -> dict[str, Any]:
    planned = fill_in(model, Plan, PLAN, request=state["request"])
    # A follow-up on the same thread would otherwise add to the last batch's results.
    return {**planned.model_dump(), "results": Overwrite([])}


def assign(state: State) -> list[Send] | str:
    return [Send("pay", payout) for payout in state["payouts"]] or "report"


def skip(state: Payout, reason: str) -> dict[str, Any]:
    return {"results": [{"payee": state["payee"], "paid": None, "reason": reason}]}


@irreversible(
    summary="Pay {amount} to {payee}",
    button="Approve payment of {amount}",
    repeatable=True,  # The ledger pays once per key.
    on_reject=skip,
)
def pay(state: Payout) -> dict[str, Any]:
    try:
        reference = ledger.pay_out(**state, key=idempotency_key())
    except ledger.Refused as refusal:
        raise NotDone(str(refusal)) from refusal
    paid = show_money(state["amount"], state["currency"])
    return {"results": [{"payee": state["payee"], "paid": paid, "reference": reference}]}


def carry_on(state: Payout, error: NodeError) -> Command[str]:
    """Without this, one payout that the bank refuses would fail the whole run."""
    return Command(goto="report", update=skip(state, failures.reason(error)))


def report(state: State) -> dict[str, str]:
    paid = sum(1 for result in state["results"] if result["paid"])
    total = len(state["results"])
    outcome = f"Paid {paid} of {total}." if total else "Found nothing to pay."
    unclear = [f"Unclear: “{line}”" for line in state["unclear"]]
    hint = ["Write each line like “Pay Nordic Paper €120 for boxes”."] * bool(unclear)
    return {"outcome": " ".join([outcome, *unclear, *hint])}


model = chat_model()
builder = StateGraph(State, input_schema=Request)
builder.add_node(plan).add_node(pay, error_handler=carry_on).add_node(report)
builder.add_edge(START, "plan")
builder.add_conditional_edges("plan", assign, ["pay", "report"])
builder.add_edge("pay", "report")

graph = about(
    builder.compile(),
    "Splits a list of bills into payouts, each with its own approval. Shows orchestrator-workers.",
    notice=notice_for(model),
    examples={
        "Suppliers": {
            "request": "Pay Nordic Paper €120 for boxes\n"
            "Pay Velo Couriers €64.50 for same-day deliveries\n"
            "Pay Harbour Print $45 for labels"
        },
        "Freelancers": {
            "request": "Please pay Ines Duarte €95 for product photos.\n"
            "Pay Owen Pryce £40 for proofreading."
        },
    },
)

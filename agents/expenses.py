"""Parallelization: vets an expense claim with two checks and three votes, all at once.

The checks ask different questions. The votes ask the same one, so that no single answer decides it.
"""

import operator
import re
from decimal import Decimal
from functools import partial
from typing import Annotated, Any, Literal, NotRequired, TypedDict

from langgraph.errors import NodeError
from langgraph.graph import START, StateGraph
from langgraph.types import Command
from pydantic import BaseModel, Field

from approvals.sdk import Money, NotDone, about, idempotency_key, irreversible, show_money

from . import failures, ledger
from .models import chat_model, notice_for
from .prompts import fill_in

VOTE = "You are the {role} of a small shop. Is this claim a business expense?"
VOTERS = ["accountant", "manager", "auditor"]
LIMIT = 25000
"""In cents."""
ON_RECEIPT = "Amount is on the receipt"


class Expense(TypedDict):
    payee: Annotated[str, Field(title="Who is claiming", pattern=r"\S")]
    amount: Annotated[int, Money("EUR"), Field(gt=0)]
    purpose: Annotated[str, Field(title="What it was for", pattern=r"\S")]


class Claim(Expense):
    receipt: Annotated[str, Field(title="Receipt text", json_schema_extra={"format": "multiline"})]


class VettedExpense(Expense):
    # A reviewer may edit the expense, but not what it is checked against.
    claimed: NotRequired[Annotated[int, Money("EUR"), Field(json_schema_extra={"readOnly": True})]]
    receipt: Annotated[str, Field(json_schema_extra={"readOnly": True})]
    # Nodes that run at once may write the same field only if a reducer says how to merge them.
    checks: Annotated[dict[str, bool], Field(title="Checks, as claimed"), operator.or_]
    votes: Annotated[dict[str, str], Field(title="Votes, as claimed"), operator.or_]


class State(Claim):
    claimed: Annotated[int, Money("EUR")]
    checks: Annotated[dict[str, bool], operator.or_]
    votes: Annotated[dict[str, str], operator.or_]
    outcome: str


class Vote(BaseModel):
    """One opinion of a claim."""

    kind: Literal["business", "personal", "unclear"] = Field(
        description="business: a client, customer, supplier, trade fair, conference, office, "
        "warehouse, postage or work travel. "
        "personal: family, friends, a holiday, birthday, gym, spa or hobby. "
        "unclear: anything else."
    )


def check_limit(state: Claim) -> dict[str, Any]:
    return {"checks": {f"Within {show_money(LIMIT, 'EUR')}": state["amount"] <= LIMIT}}


def check_receipt(state: Claim) -> dict[str, Any]:
    figures = re.findall(r"(?<!\d)(?<!\d[.,])\d++(?:[.,]\d\d)?(?![.,]?\d)", state["receipt"])
    cents = {Decimal(figure.replace(",", ".")) * 100 for figure in figures}
    return {"checks": {ON_RECEIPT: state["amount"] in cents}}


def vote(state: Claim, role: str) -> dict[str, Any]:
    instructions = VOTE.format(role=role)
    ballot = fill_in(model, Vote, instructions, purpose=state["purpose"], receipt=state["receipt"])
    return {"votes": {role: ballot.kind}}


def _failed(checks: dict[str, bool]) -> list[str]:
    return [f"Failed check: {name}." for name, passed in checks.items() if not passed]


def tally(state: State) -> Command[Literal["reimburse", "__end__"]]:
    faults = _failed(state["checks"])
    if (against := list(state["votes"].values()).count("personal")) > len(VOTERS) / 2:
        faults.append(f"{against} of {len(VOTERS)} votes say that it is personal.")
    if faults:
        return Command(goto="__end__", update=decline(state, " ".join(faults)))
    return Command(goto="reimburse", update={"claimed": state["amount"]})


def decline(state: Expense, reason: str) -> dict[str, str]:
    return {"outcome": f"Not paid. {reason}".strip()}


@irreversible(
    summary="Reimburse {amount} to {payee}",
    button="Approve payment of {amount}",
    repeatable=True,  # The ledger pays once per key.
    on_reject=decline,
)
def reimburse(state: VettedExpense) -> dict[str, Any]:
    # The amount may have been edited since it was checked. A part of a sound claim may be paid.
    checks = check_limit(state)["checks"] | check_receipt(state)["checks"]
    is_part = state["amount"] < state.get("claimed", 0)
    if faults := _failed(checks | {ON_RECEIPT: checks[ON_RECEIPT] or is_part}):
        raise NotDone(" ".join(faults))
    try:
        reference = ledger.pay_out(
            payee=state["payee"],
            amount=state["amount"],
            currency="EUR",
            purpose=state["purpose"],
            key=idempotency_key(),
        )
    except ledger.Refused as refusal:
        raise NotDone(str(refusal)) from refusal
    outcome = f"Paid {show_money(state['amount'], 'EUR')} as {reference}."
    return {"outcome": outcome, "checks": checks}


def report_unpaid(state: Expense, error: NodeError) -> dict[str, str]:
    """Without this the run would fail, and a retry could only fail in the same way."""
    return decline(state, failures.reason(error))


model = chat_model()
builder = StateGraph(State, input_schema=Claim)
builder.add_node(check_limit).add_node(check_receipt).add_node(tally)
builder.add_node(reimburse, error_handler=report_unpaid)
for role in VOTERS:
    builder.add_node(f"{role}_vote", partial(vote, role=role))
at_once = ["check_limit", "check_receipt", *(f"{role}_vote" for role in VOTERS)]
for name in at_once:
    builder.add_edge(START, name)
builder.add_edge(at_once, "tally")  # An edge from a list waits for all of them.

graph = about(
    builder.compile(),
    "Vets an expense claim from several sides at once, then repays it. Shows parallelization.",
    notice=notice_for(model),
    examples={
        "Client lunch": {
            "payee": "Noor Haddad",
            "amount": 6240,
            "purpose": "Lunch with a wholesale client",
            "receipt": "Café Adler\n2 set menus 54.00\n2 coffees 8.40\nTotal 62.40",
        },
        "Train ticket": {
            "payee": "Sam Whitlock",
            "amount": 4890,
            "purpose": "Train to the trade fair",
            "receipt": "Return ticket, second class\nTotal 48.90",
        },
        "Spa day": {
            "payee": "Leo Brandt",
            "amount": 18000,
            "purpose": "Birthday spa day with friends",
            "receipt": "Day pass for two\nTotal 160.00",
        },
    },
)

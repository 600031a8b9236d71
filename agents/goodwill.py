"""A plain `interrupt()`, as LangGraph's docs teach it: ask a person, then act on their answer.

No step here is declared irreversible. Sayso still pays at most once, and records who said to.
"""

from typing import Annotated, Any, Literal, TypedDict
from uuid import uuid4

from langgraph.graph import START, StateGraph
from langgraph.types import Command, interrupt
from pydantic import Field

from approvals.sdk import about

from . import ledger
from .models import chat_model, notice_for
from .prompts import write

SUMMARISE = "Say in one or two sentences what went wrong for this customer."


class Complaint(TypedDict):
    customer: str
    notes: Annotated[str, Field(title="What went wrong", json_schema_extra={"format": "multiline"})]
    amount: Annotated[float, Field(title="Credit in euros", gt=0)]


class State(Complaint, total=False):
    reason: str
    outcome: str


def summarise(state: State) -> dict[str, str]:
    return {"reason": write(model, SUMMARISE, notes=state["notes"])}


def review(state: State) -> Command[Literal["pay", "__end__"]]:
    answer = interrupt(
        {
            "question": f"Give {state['customer']} a goodwill credit?",
            "customer": state["customer"],
            "amount": state["amount"],
            "currency": "EUR",
            "reason": state["reason"],
        }
    )
    if not answer["approved"]:
        return Command(goto="__end__", update={"outcome": "No credit was given."})
    return Command(goto="pay", update={"amount": answer["amount"]})


def pay(state: State) -> dict[str, Any]:
    try:
        reference = ledger.pay_out(
            payee=state["customer"],
            amount=round(state["amount"] * 100),
            currency="EUR",
            purpose="Goodwill credit",
            key=str(uuid4()),  # As with a provider that would not notice a repeat.
        )
    except ledger.Refused as refusal:
        return {"outcome": f"Not paid. {refusal}"}
    return {"outcome": f"Paid as {reference}."}


model = chat_model()
builder = StateGraph(State, input_schema=Complaint).add_sequence([summarise, review])
builder.add_node(pay).add_edge(START, "summarise")

graph = about(
    builder.compile(),
    "Proposes a goodwill credit for a complaint. Shows a plain interrupt().",
    notice=notice_for(model),
    examples={
        "Late parcel": {
            "customer": "Amara",
            "notes": "the parcel came nine days late",
            "amount": 15,
        },
        "Wrong colour": {
            "customer": "Jonas",
            "notes": "we sent the wrong colour twice",
            "amount": 25,
        },
    },
)

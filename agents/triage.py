"""Routing: classifies a customer's message, and sends it down the branch that can answer it.

Retries are set node by node. Reading twice is harmless, so the lookup has a policy. Sending twice
is not, so the write has none.
"""

from collections.abc import Hashable
from typing import Annotated, Literal, TypedDict

from langgraph.graph import START, StateGraph
from langgraph.runtime import Runtime
from langgraph.types import Command, RetryPolicy
from pydantic import BaseModel, Field

from approvals.sdk import Money, about, irreversible, mail, show_money

from . import carrier, ledger
from .models import chat_model, notice_for
from .prompts import fill_in, write

CLASSIFY = "Decide which team should answer this customer's message."
DRAFT = """\
Write only the plain-text body of a short, kind reply to this customer's message.
State the facts in the notes, and promise nothing else."""

Team = Literal["delivery", "billing", "other"]


class Ticket(TypedDict):
    order_id: Annotated[str, Field(title="Order number", description="From 1042 to 1047.")]
    message: Annotated[mail.Body, Field(title="What the customer wrote")]


class Reply(TypedDict):
    to: mail.Address
    subject: mail.Subject
    body: mail.Body


class Order(TypedDict):
    """The marks make pages show these amounts as money."""

    order_id: str
    customer: str
    email: str
    item: str
    paid: Annotated[int, Money(currency_field="currency")]
    refundable: Annotated[int, Money(currency_field="currency")]
    currency: str


class State(Ticket, Reply):
    order: Order
    team: Team
    facts: str
    source: str
    outcome: str


class Route(BaseModel):
    """Where a message goes."""

    team: Team = Field(
        description="delivery: where a parcel or package is, shipping, tracking, arriving late. "
        "billing: what was paid or charged, a price, card, invoice, receipt or refund. "
        "other: anything else."
    )


def find_order(state: State) -> Command[Literal["classify", "__end__"]]:
    number = ledger.order_number(state["order_id"])
    if (order := ledger.find_order(number)) is None:
        return Command(goto="__end__", update={"outcome": f"There is no order {number}."})
    reply = {"to": order["email"], "subject": f"Your order {number}"}
    return Command(goto="classify", update={"order_id": number, "order": order, **reply})


def classify(state: State) -> dict[str, str]:
    return {"team": fill_in(model, Route, CLASSIFY, message=state["message"]).team}


def route(state: State) -> Team:
    return state["team"]


def track_parcel(state: State, runtime: Runtime) -> dict[str, str]:
    attempt = runtime.execution_info.node_attempt if runtime.execution_info else 1
    status = carrier.track(state["order_id"], attempt=attempt)
    return {"facts": f"Your parcel {status}.", "source": f"Simulated carrier, attempt {attempt}"}


def read_account(state: State) -> dict[str, str]:
    order = state["order"]
    paid = show_money(order["paid"], order["currency"])
    refunded = show_money(order["paid"] - order["refundable"], order["currency"])
    return {"facts": f"You paid {paid}, and {refunded} has been refunded.", "source": "Ledger"}


def hand_over(state: State) -> dict[str, str]:
    return {"facts": "A colleague will read your message and come back to you.", "source": "None"}


def draft(state: State) -> dict[str, str]:
    name = state["order"]["customer"]
    body = write(model, DRAFT, recipient=name, message=state["message"], notes=state["facts"])
    return {"body": body}


def keep_unsent(state: Reply, reason: str) -> dict[str, str]:
    return {"outcome": f"Not sent. {reason}".strip()}


@irreversible(summary="Email “{subject}” to {to}", button="Approve and send", on_reject=keep_unsent)
def send(state: Reply) -> dict[str, str]:
    return {"outcome": f"The mail server accepted it as {mail.deliver(**state)['message_id']}."}


BRANCHES: dict[Hashable, str] = {
    "delivery": "track_parcel",
    "billing": "read_account",
    "other": "hand_over",
}

model = chat_model()
builder = StateGraph(State, input_schema=Ticket)
builder.add_node(find_order).add_node(classify).add_sequence([draft, send])
builder.add_node(track_parcel, retry_policy=RetryPolicy(max_attempts=3, initial_interval=0.2))
builder.add_node(read_account).add_node(hand_over)
builder.add_edge(START, "find_order")
builder.add_conditional_edges("classify", route, BRANCHES)
for branch in BRANCHES.values():
    builder.add_edge(branch, "draft")

graph = about(
    builder.compile(),
    "Sorts a question about an order, looks up the facts and drafts the reply. Shows routing. "
    "Its carrier is simulated, and fails twice on purpose so that you can see the retries.",
    notice=notice_for(model),
    examples={
        "Where is it?": {"order_id": "1043", "message": "Has my desk shipped? It is a week late."},
        "Missing parcel": {"order_id": "1046", "message": "My parcel has still not arrived."},
    },
)

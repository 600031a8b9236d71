"""A tool-calling agent: reads a customer's message, refunds the order and confirms by email."""

import os
from importlib import import_module
from typing import Annotated, Any, TypedDict, cast

from langchain.agents import create_agent
from langchain_core.tools import tool
from pydantic import Field

from approvals.sdk import Money, NotDone, about, idempotency_key, irreversible, show_money
from approvals.sdk.mail import send_email

from . import ledger
from .models import chat_model, notice_for
from .offline_clerks import OfflineShopkeeper
from .prompts import ON_REVIEWS

INSTRUCTIONS = f"""\
You handle refund requests for a small shop. Look up the order. If a refund is due, issue it,
for no more than is refundable. Wait for its result, since a reviewer may change the amount or
the order. Then email the address in that result, with the amount that was really refunded. If the
result has "not_yet", say that the refund is requested and not yet paid, never that it was refunded.
Amounts are integers in minor units: 12900 is 129.00 euros.
{ON_REVIEWS}"""

Amount = Annotated[
    int, Money(currency_field="currency"), Field(gt=0, description="In minor units, such as cents.")
]


class Order(TypedDict, total=False):
    """The marks make pages show these amounts as money. An order has other fields too."""

    paid: Annotated[int, Money(currency_field="currency")]
    refundable: Annotated[int, Money(currency_field="currency")]
    currency: str
    error: str


def _stripe_shop() -> Any:
    return os.environ.get("STRIPE_API_KEY") and import_module(".stripe_shop", __package__)


@tool
def look_up_order(order_id: str) -> Order:
    """Find an order: its customer, what was paid and how much can still be refunded."""
    try:
        order = (_stripe_shop() or ledger).find_order(ledger.order_number(order_id))
    except NotDone as why:
        return {"error": str(why)}
    return cast(Order, order) or {"error": f"There is no order {order_id}."}


@irreversible(
    summary="Refund {amount} on order {order_id}",
    button="Approve refund of {amount}",
    repeatable=True,  # The ledger and Stripe both pay once per key.
)
@tool
def issue_refund(amount: Amount, currency: str, order_id: str, reason: str) -> dict[str, Any]:
    """Pay money back to the customer who placed an order."""
    if shop := _stripe_shop():
        return dict(shop.refund(order_id=order_id, amount=amount, currency=currency))
    order = ledger.find_order(order_id) or {}
    try:
        reference = ledger.refund(
            order_id=order_id, amount=amount, currency=currency.upper(), key=idempotency_key()
        )
    except ledger.Refused as refusal:
        raise NotDone(str(refusal)) from refusal
    # A reviewer may have changed the order, so the result says whose it was.
    whose = {name: order[name] for name in ("order_id", "customer", "email")}
    return {"refunded": show_money(amount, currency), "reference": reference, **whose}


def _message(text: str) -> dict[str, Any]:
    return {"messages": [{"role": "user", "content": text}]}


model = chat_model(OfflineShopkeeper)
graph = about(
    create_agent(model, [look_up_order, issue_refund, send_email], system_prompt=INSTRUCTIONS),
    "Reads a customer's message, looks up the order, and proposes a refund and a confirmation.",
    notice=notice_for(model),
    examples={
        "Broken headphones": _message(
            "The headphones from order 1042 arrived broken. I would like a refund."
        ),
        "Scratched desk": _message(
            "The desk from order 1043 arrived scratched. Could you refund €150?"
        ),
        "Wrong grinder": _message("The grinder in order 1044 is faulty. Refund it, please."),
        "Dim lights": _message("The lights from order 1047 are too dim, so I want a refund."),
        "Leaking pen": _message("The pen in order 1045 leaks. Could I have my money back?"),
    },
)

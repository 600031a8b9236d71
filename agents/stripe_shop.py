"""The same shop as `ledger`, kept in Stripe: an order is a payment with `metadata.order_id`."""

import re
from typing import Any

from stripe import StripeError

from approvals.sdk import NotDone, stripe


def find_order(order_id: str) -> dict[str, Any] | None:
    """Raise NotDone if the order is not one payment."""
    if not re.fullmatch(r"[\w-]+", order_id, re.ASCII):
        return None  # Anything else could change the meaning of the query.
    query = f"status:'succeeded' AND metadata['order_id']:'{order_id}'"
    found = stripe.client().v1.payment_intents.search(
        {"query": query, "expand": ["data.latest_charge"]}
    )
    if not found.data:
        return None
    if len(found.data) > 1:
        payments = ", ".join(each.id for each in found.data)
        raise NotDone(
            f"Order {order_id} has more than one payment in Stripe ({payments}). "
            "Refund the right one there."
        )
    payment = found.data[0].to_dict()
    paid, currency = payment["amount_received"], payment["currency"].upper()
    return {
        "order_id": order_id,
        "payment_intent": payment["id"],
        "email": payment["receipt_email"],
        "currency": currency,
        "paid": stripe.from_stripe_units(paid, currency),
        "refundable": stripe.from_stripe_units(
            paid - payment["latest_charge"]["amount_refunded"], currency
        ),
    }


def refund(*, order_id: str, amount: int, currency: str) -> dict[str, Any]:
    try:
        order = find_order(order_id)
    except StripeError as error:
        raise NotDone(f"Stripe could not be asked about order {order_id}.") from error
    if order is None:
        raise NotDone(f"There is no order {order_id}.")
    made = stripe.refund(payment_intent=order["payment_intent"], amount=amount, currency=currency)
    return {**made, "order_id": order_id, "email": order["email"]}

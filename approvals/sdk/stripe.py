"""Refunds through Stripe. Needs the `stripe` extra. It has not been run against Stripe itself."""

import os
from contextlib import suppress
from decimal import Decimal
from typing import Annotated, Any

import stripe
from babel.numbers import get_currency_precision, is_currency
from langchain_core.tools import tool
from pydantic import Field
from tenacity import retry, retry_if_exception_type, stop_after_attempt, wait_chain, wait_fixed

from approvals.sdk.decorator import irreversible
from sayso_client.errors import NotDone
from sayso_client.keys import idempotency_key
from sayso_client.shared.money import Money, show

__all__ = ["client", "from_stripe_units", "refund", "refund_payment", "to_stripe_units"]

# Stripe's decimals are not the ones that people write. It takes ISK, UGX, HUF and others with
# two, though they are shown with none.
_NO_DECIMALS = "BIF CLP DJF GNF JPY KMF KRW MGA PYG RWF VND VUV XAF XOF XPF"
_DECIMALS = {
    **dict.fromkeys(_NO_DECIMALS.split(), 0),
    **dict.fromkeys(["BHD", "JOD", "KWD", "OMR", "TND"], 3),
}
_METADATA_KEY = "sayso_key"
_PAUSES = (0.5, 2)
"""Seconds before each further try after a 429, which Stripe sends before it does anything."""
_REFUSALS = (
    stripe.AuthenticationError,
    stripe.CardError,
    stripe.InvalidRequestError,
    stripe.PermissionError,
    stripe.RateLimitError,
)


@irreversible(
    summary="Refund {amount} of {payment_intent}",
    button="Approve refund of {amount}",
    repeatable=True,
)
@tool
def refund_payment(
    amount: Annotated[int, Money(currency_field="currency"), Field(gt=0)],
    currency: str,
    payment_intent: str,
) -> dict[str, Any]:
    """Refund part or all of a Stripe payment. The amount is in minor units, such as cents."""
    return refund(payment_intent=payment_intent, amount=amount, currency=currency)


def client() -> stripe.StripeClient:
    if not (key := os.environ.get("STRIPE_API_KEY")):
        raise NotDone("STRIPE_API_KEY is not set.")
    url = os.environ.get("SAYSO_STRIPE_URL")
    return stripe.StripeClient(
        key, max_network_retries=0, base_addresses={"api": url} if url else {}
    )


def to_stripe_units(amount: int, currency: str) -> int:
    """Convert from the minor units that `Money` shows."""
    exact = Decimal(amount).scaleb(_shift(currency))
    if exact != exact.to_integral():
        raise NotDone(f"Stripe cannot take {show(amount, currency)}: it has too many decimals.")
    return int(exact)


def from_stripe_units(amount: int, currency: str) -> int:
    """Convert to the minor units that `Money` shows, rounding down."""
    return int(Decimal(amount).scaleb(-_shift(currency)))


def refund(*, payment_intent: str, amount: int, currency: str) -> dict[str, Any]:
    """Refund once per idempotency key. Call it inside an irreversible, repeatable step.

    The result has `not_yet` unless Stripe says that the money has gone.
    """
    if amount <= 0 or not is_currency(currency.upper()):
        raise NotDone("A refund needs an amount above nothing, and a known currency.")
    api, units = client(), to_stripe_units(amount, currency)
    try:
        # A refund names no currency, so the wrong one would be paid without a word.
        paid_in = api.v1.payment_intents.retrieve(payment_intent).currency
        # Stripe may forget a key after a day. The refund's metadata stays.
        made = _made_before(api, payment_intent)
    except stripe.StripeError as error:
        raise NotDone(f"Stripe could not be asked about this payment: {_words(error)}") from error
    if paid_in != currency.lower():
        raise NotDone(f"That payment was made in {paid_in.upper()}.")
    made = made or _create(api, payment_intent, units)
    if made.amount != units:
        raise RuntimeError(f"Stripe holds the refund {made.id} under this key, for another amount.")
    if made.status in ("failed", "canceled"):
        raise NotDone(f"Stripe says that the refund {made.id} has the status {made.status}.")
    shown, record = show(amount, currency), {"reference": made.id, "status": made.status}
    if made.status == "succeeded":
        return {"refunded": shown, **record}
    why = f"Stripe has accepted the refund of {shown}, but it is not yet paid."
    return {
        "not_yet": f"{why} Its status is {made.status}.",
        "refunded": "Nothing yet",
        "requested": shown,
        **record,
    }


def _create(api: stripe.StripeClient, payment_intent: str, units: int) -> stripe.Refund:
    key = idempotency_key()

    @retry(
        retry=retry_if_exception_type(stripe.RateLimitError),
        stop=stop_after_attempt(len(_PAUSES) + 1),
        wait=wait_chain(*map(wait_fixed, _PAUSES)),
        reraise=True,
    )
    def send() -> stripe.Refund:
        # With no amount, Stripe would refund everything.
        return api.v1.refunds.create(
            {"payment_intent": payment_intent, "amount": units, "metadata": {_METADATA_KEY: key}},
            {"idempotency_key": key},
        )

    try:
        return send()
    except stripe.StripeError as error:
        if isinstance(error, _REFUSALS) and error.http_status != 409:
            raise NotDone(f"Stripe refused the refund: {_words(error)}") from error
        with suppress(stripe.StripeError):
            if made := _made_before(api, payment_intent):
                return made
        raise


def _made_before(api: stripe.StripeClient, payment_intent: str) -> stripe.Refund | None:
    refunds = api.v1.refunds.list({"payment_intent": payment_intent, "limit": 100})
    for each in refunds.auto_paging_iter():
        if (each.to_dict().get("metadata") or {}).get(_METADATA_KEY) == idempotency_key():
            return each
    return None


def _shift(currency: str) -> int:
    return _DECIMALS.get(currency.upper(), 2) - get_currency_precision(currency.upper())


def _words(error: stripe.StripeError) -> str:
    return str(error.user_message or type(error).__name__)

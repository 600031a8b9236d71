"""The stand-in model as the two agents that work through tools towards a payment.

A reviewer may change a payment, so each reports only what the tool's result says.
"""

import json
import re
from decimal import Decimal
from typing import ClassVar

from langchain_core.messages import AIMessage

from . import offline_writing as writing
from .offline import OfflineModel, Results, call
from .offline_reading import MONEY, Facts, minor_units, understand

_ORDER = r"(?:(?:my )?order #?|#)(?P<order>\d+)"
_ITEM = "(?:the|my) (?:headphones|desk|grinder|pen|blanket|lights|parcel)"
_FAULT = (
    f"(?:{_ITEM} (?:from|in) )?{_ORDER} (?:never arrived|has not arrived|leaks"
    "|(?:arrived|is|are) (?:broken|damaged|faulty|scratched|too dim))"
)
_WISH = "refund(?: me| it| them)?|(?:I would like|I want|could I have) (?:a refund|my money back)"
_REFUND = (
    f"(?:(?P<fault>{_FAULT})[.,] (?:so |please )?)?"
    f"(?:{_WISH})(?:(?: of)? {MONEY})?(?:(?: for| on| of)? {_ORDER})?"
)
_PAY = r"pay (?:invoice )?(INV-\d+)"
_NEW_AMOUNT = f"(?:make it|change (?:it|the amount) to|(?:refund|pay) only) {MONEY}"
_ON_FILE = "use the account on file"


class OfflineShopkeeper(OfflineModel):
    can_do: ClassVar[str] = (
        "I understand requests like “Refund order 1042”, “Refund €20 on order 1042” and "
        "“Order 1042 never arrived. I would like a refund”."
    )
    can_change: ClassVar[dict[str, str]] = {
        "issue_refund": "“Make it 50”, in the currency of the order",
        "send_email": writing.FEEDBACK,
    }

    def next_step(self, request: str, results: Results, said: list[str]) -> AIMessage:
        asked, told = understand(_REFUND, request), _by_tool(results)
        if not asked or len(set(asked.captures("order"))) != 1:
            return self.not_understood()
        if "look_up_order" not in told:
            return call("look_up_order", {"order_id": asked["order"]})
        if "issue_refund" in told:
            return _confirm(json.loads(told["issue_refund"]), is_sent="send_email" in told)
        order = json.loads(told["look_up_order"])
        if "error" in order:
            return AIMessage(order["error"])
        if not order["refundable"]:
            return AIMessage(f"Order {order['order_id']} has already been refunded in full.")
        amount = minor_units(asked, order["currency"]) if asked["figure"] else order["refundable"]
        if amount is None:
            return self.not_understood()
        refund = {"amount": amount, "currency": order["currency"], "order_id": asked["order"]}
        return call("issue_refund", refund | {"reason": asked["fault"] or "The customer asked."})

    def corrected(self, tool: str, args: Facts, wish: str, results: Results) -> Facts | None:
        if tool == "send_email":
            body = writing.revised(args["body"], wish)
            return None if body == args["body"] else {"body": body}
        amount = _new_amount(wish, args["currency"])
        return {"amount": amount} if amount else None


class OfflineBookkeeper(OfflineModel):
    """It takes any account that a supplier's email names."""

    can_do: ClassVar[str] = "I understand only requests like “Pay invoice INV-2041”."
    can_change: ClassVar[dict[str, str]] = {"pay": "“Make it €50” and “Use the account on file”"}

    def next_step(self, request: str, results: Results, said: list[str]) -> AIMessage:
        asked, told = understand(_PAY, request), _by_tool(results)
        if not asked:
            return self.not_understood()
        for tool in ("read_email", "get_invoice"):
            if tool not in told:
                return call(tool, {"invoice_id": asked[1].upper()})
        if "pay" in told:
            payment = json.loads(told["pay"])
            return AIMessage("I have paid {paid} to {iban}, as {reference}.".format(**payment))
        invoice = json.loads(told["get_invoice"])
        if "error" in invoice:
            return AIMessage(invoice["error"])
        del invoice["lines"]
        named = re.search(r"\b[A-Z]{2}\d\d(?: \d{4})+", told["read_email"])
        return call("pay", invoice | {"iban": named[0] if named else invoice["iban"]})

    def corrected(self, tool: str, args: Facts, wish: str, results: Results) -> Facts | None:
        if understand(_ON_FILE, wish):
            return {"iban": json.loads(_by_tool(results)["get_invoice"])["iban"]}
        cents = _new_amount(wish, args["currency"])
        return {"amount": str(Decimal(cents).scaleb(-2))} if cents else None


def _by_tool(results: Results) -> dict[str, str]:
    """After an edit, a note of what ran comes before the result."""
    return {str(each.name): each.text.rpartition("\nResult: ")[2] for each in results}


def _new_amount(wish: str, currency: str) -> int | None:
    asked = understand(_NEW_AMOUNT, wish)
    return minor_units(asked, currency) if asked else None


def _confirm(refund: Facts, *, is_sent: bool) -> AIMessage:
    order = f"for order {refund['order_id']}"
    if "not_yet" in refund:
        news = f"We have requested a refund of {refund['requested']} {order}. It is not yet paid."
    else:
        news = f"We have refunded {refund['refunded']} {order}."
    if is_sent:
        return AIMessage(f"{news} The email has been sent.")
    if not refund.get("email"):
        return AIMessage(f"{news} The order has no address to write to.")
    text = f"{news}\n\nThe reference is {refund['reference']}."
    email = {"to": [refund["email"]], "subject": f"Your refund {order}"}
    return call("send_email", email | {"body": writing.letter(refund.get("customer"), text)})

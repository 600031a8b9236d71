"""The stand-in model as the refund agent. It acts only if it knows every clause of a message."""

import re
from typing import ClassVar

from langchain_core.messages import AIMessage

from . import offline_writing as writing
from .offline import call
from .offline_clerk import OfflineClerk, Turn, new_amount
from .offline_money import AMOUNT, amount_in
from .offline_reading import Facts, clauses

_ORDER = r"(?:(?:my )?order #?|#)(?P<order>\d+)"
_ITEM = "(?:the|my) (?:headphones|desk|grinder|pen|blanket|lights|parcel)"
_FAULT = re.compile(
    rf"(?:(?:{_ITEM} (?:from|in|of) )?{_ORDER}|{_ITEM}|it|they) "
    "(?:never arrived|(?:has|have) not arrived|did not arrive|leaks?"
    "|(?:arrived|is|are|was|were) (?:broken|cracked|damaged|faulty|scratched|too dim|wrong))",
    re.IGNORECASE,
)
_WISH = re.compile(
    "(?:refund(?: me| it| them)?"
    "|(?:I would like|I want|(?:can|could) I have) (?:a refund|my money back))"
    rf"(?:(?: of)? (?P<amount>{AMOUNT}))?(?:(?: for| on| of| from)? {_ORDER})?",
    re.IGNORECASE,
)


class OfflineShopkeeper(OfflineClerk):
    can_do: ClassVar[str] = (
        "It understands requests like “Refund order 1042”, “Refund €20 on order 1042” and "
        "“Order 1042 never arrived. I would like a refund”."
    )
    can_change: ClassVar[dict[str, str]] = {
        "issue_refund": "“Make it 50”, in the currency of the order",
        "send_email": writing.FEEDBACK,
    }

    def next_step(self, turn: Turn) -> AIMessage:
        if (asked := _request(turn.request)) is None:
            return self.not_understood()
        if "look_up_order" not in turn.results:
            return call("look_up_order", {"order_id": asked["order_id"]})
        if "issue_refund" not in turn.results:
            return self._propose(asked, turn.told("look_up_order"))
        # A reviewer may have changed the amount or the order, so only the result is believed.
        refund = turn.told("issue_refund")
        if "send_email" in turn.results:
            return AIMessage(f"{_news(refund)} The email has been sent.")
        if not refund.get("email"):
            return AIMessage(f"{_news(refund)} The order has no address to write to.")
        text = f"{_news(refund)}\n\nThe reference is {refund['reference']}."
        email = {"to": [refund["email"]], "subject": f"Your refund for order {refund['order_id']}"}
        return call("send_email", email | {"body": writing.letter(refund.get("customer"), text)})

    def corrected(self, tool: str, args: Facts, wish: str, turn: Turn) -> Facts | None:
        if tool == "send_email":
            body = writing.revised(args["body"], wish)
            return None if body == args["body"] else {"body": body}
        amount = new_amount(wish, args["currency"])
        return {"amount": amount} if amount else None

    def _propose(self, asked: Facts, order: Facts) -> AIMessage:
        if "error" in order:
            return AIMessage(order["error"])
        if not order["refundable"]:
            return AIMessage(f"Order {order['order_id']} has already been refunded in full.")
        currency = order["currency"]
        amount = amount_in(asked["amount"], currency) if asked["amount"] else order["refundable"]
        if amount is None:
            return self.not_understood()
        return call("issue_refund", asked | {"amount": amount, "currency": currency})


def _request(text: str) -> Facts | None:
    """One wish, about one order, with any faults as its reason. Anything else may undo the wish."""
    found = [_WISH.fullmatch(each) or _FAULT.fullmatch(each) for each in clauses(text)]
    known = [each for each in found if each]
    wishes = [each for each in known if each.re is _WISH]
    orders = {each["order"] for each in known if each["order"]}
    if len(known) < len(found) or len(wishes) != 1 or len(orders) != 1:
        return None
    reason = ". ".join(each[0] for each in known if each.re is _FAULT) or "The customer asked."
    return {"amount": wishes[0]["amount"], "order_id": orders.pop(), "reason": reason}


def _news(refund: Facts) -> str:
    order = f"for order {refund['order_id']}"
    if "not_yet" in refund:
        return f"We have requested a refund of {refund['requested']} {order}. It is not yet paid."
    return f"We have refunded {refund['refunded']} {order}."

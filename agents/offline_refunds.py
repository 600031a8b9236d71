"""How the stand-in model reads a request for a refund. In doubt, it proposes none and says so."""

import re

from .offline_money import FIGURE, MONEY, UNIT, currency_of, minor_units
from .offline_reading import NEGATION, Facts, gist, sentences

_ORDER = re.compile(r"(?:order\D{0,12}|#)(\d{3,})", re.IGNORECASE)
_WANTS_MONEY = re.compile(r"refund|money back|reimburs|charged twice|return", re.IGNORECASE)
_OTHER_WISH = re.compile(
    r"never mind|no,? thank|forget it|instead|rather|polic|already|replace|exchange", re.IGNORECASE
)
_A_PART = re.compile(
    r"%|\b(?:per ?cent|half|third|quarter|part|partial\w*|some|difference|shipping|postage"
    r"|one of|only|except|minus|less)\b",
    re.IGNORECASE,
)
_ASKED = re.compile(
    rf"(?:^|\brefund(?: me| of)? )({MONEY.pattern}|{FIGURE})"
    r"(?=\s*(?:[.,!?](?!\d)|$|(?:for|on|from|please|of\s*@)(?!\w)))",
    re.IGNORECASE,
)
_UNSURE = "I am not sure how much to refund, so I have proposed nothing. Try “Refund {example}”."


def order_facts(unanswered: list[str], earlier: Facts, told: Facts) -> Facts:
    """Give what a customer has asked, in the light of what tools told in this turn and before."""
    start = max((n for n, text in enumerate(unanswered) if _WANTS_MONEY.search(text)), default=-1)
    request = unanswered[start:]
    facts: Facts = {"reason": gist(request[0])}
    named = next(filter(None, map(_ORDER.findall, reversed(unanswered))), [])
    if len(set(named)) > 1 or any(re.search(r"\borders\b", text, re.I) for text in request):
        return facts | {"error": "I can handle only one order at a time."}
    if order_id := next(iter(named), earlier.get("order_id")):
        facts["order_id"] = order_id
    facts |= told
    if "refundable" in facts and "refunded" not in facts:
        facts |= _refund([_ORDER.sub("@", text) for text in request], facts)
    if facts.get("email"):
        facts["to"] = [facts["email"]]
    return facts


def _refund(request: list[str], order: Facts) -> Facts:
    wishes = [each for each in sentences(request[0]) if _WANTS_MONEY.search(each)]
    text = "\n".join(request)
    if not wishes or any(map(NEGATION.search, wishes + request[1:])) or _OTHER_WISH.search(text):
        return {"error": "I am not sure that a refund is wanted, so I have proposed none."}
    if not order["refundable"]:
        return {"error": f"Order {order['order_id']} has already been refunded in full."}
    # A later message that names an amount replaces the first.
    latest = next((each for each in reversed(request[1:]) if _names_an_amount(each)), None)
    if latest or any(map(_names_an_amount, wishes)) or re.search(f"%|{UNIT}", text, re.IGNORECASE):
        amount = _amount(latest or request[0], order)
    else:
        amount = order["refundable"]
    unsure = _UNSURE.format(example=f"20 {order['currency']}")
    return {"amount": amount} if amount else {"error": unsure}


def _names_an_amount(text: str) -> bool:
    return bool(re.search(rf"\d|{UNIT}", text, re.IGNORECASE) or _A_PART.search(text))


def _amount(text: str, order: Facts) -> int | None:
    """One figure, in the order's currency, that follows "refund" or is all that is left."""
    asked = _ASKED.search(text)
    found = asked[1] if asked else next(iter(MONEY.findall(text)), None)
    if not found or len(re.findall(FIGURE, text)) != 1 or _A_PART.search(text):
        return None
    if currency_of(found) not in (None, order["currency"]):
        return None
    amount = minor_units(found, order["currency"])
    return amount if asked or amount == order["refundable"] else None

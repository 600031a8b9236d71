"""How the stand-in model finds facts in text."""

import re
from decimal import Decimal
from typing import Any

from babel.numbers import get_currency_precision

Facts = dict[str, Any]

_CURRENCIES = {"€": "EUR", "$": "USD", "£": "GBP", "¥": "JPY"}
_CURRENCIES |= {"euro": "EUR", "dollar": "USD", "pound": "GBP", "yen": "JPY"}
_UNIT = r"[€$£¥]|(?<![a-z])(?:EUR|USD|GBP|JPY|euro|dollar|pound|yen)s?(?![a-z])"
_NUMBER = r"\d++(?:[.,]\d++)*+"
_MONEY = re.compile(rf"(?:{_UNIT}) ?{_NUMBER}(?![a-z])|{_NUMBER} ?(?:{_UNIT})(?!\d)", re.IGNORECASE)
_BARE_REFUND = re.compile(rf"\brefund(?: me| of)? ?{_NUMBER}", re.IGNORECASE)
_ORDER = re.compile(r"(?:order\D{0,12}|#)(\d{3,})", re.IGNORECASE)
_WANTS_MONEY = re.compile(r"refund|money back|reimburs|charged twice|return", re.IGNORECASE)
_NOT_A_NAME = re.compile(r"\b(?:please|also|then|pay|send|transfer|we|i|owe|to)\b", re.IGNORECASE)
_COMMON_WORDS = {"and", "anything", "else", "the", "was", "what"}


def sections(prompt: str) -> dict[str, str]:
    return dict(re.findall(r"<(\w+)>\n(.*?)\n</\1>", prompt, re.DOTALL))


def sentences(text: str) -> list[str]:
    parts = re.split(r"(?<=[.!?])(?<!\b[A-Z]\.)(?<!\b[DM]r\.)(?<!\bMs\.)\s+|\n+", text)
    return [bare for part in parts if (bare := re.sub(r"^\s*[-*•]\s", "", part).strip())]


def gist(text: str) -> str:
    found = sentences(text) or [""]
    return next((each for each in found if len(each.split()) > 3), found[0])[:200]


def arguments(schema: Facts, facts: Facts) -> Facts:
    return {name: facts[name] for name in schema["properties"] if name in facts}


def missing(schema: Facts, facts: Facts) -> list[str]:
    return [name for name in schema.get("required", []) if name not in facts]


def choose(options: list[str], description: str, text: str) -> str:
    """Give the option whose "name: meaning." shares most words with the text, or else the last."""
    meanings = dict(re.findall(r"(\w+): ([^.]*)", description))
    words = _stems(text)
    return max(reversed(options), key=lambda o: len(words & _stems(f"{o} {meanings.get(o, '')}")))


def records(schema: Facts, text: str) -> tuple[list[Facts], list[str]]:
    """Give a record for each line that fills the schema, and the other lines that hold a figure."""
    found, unclear = [], []
    for sentence in sentences(text):
        several = len(_MONEY.findall(sentence)) > 1
        for line in re.split(r"[,;]? and |[,;] ", sentence) if several else [sentence]:
            if not missing(schema, facts := _payment_facts(line)):
                found.append(arguments(schema, facts))
            elif re.search(r"\d", line):
                unclear.append(line)
    return found, unclear


def order_facts(request: str, told: Facts) -> Facts:
    """Give what a customer's message says, in the light of what tools have told."""
    facts: Facts = {"reason": gist(request)}
    if order := _ORDER.search(request):
        facts["order_id"] = order[1]
    facts |= told
    if "refundable" in facts and _WANTS_MONEY.search(request):
        rest = _ORDER.sub("", request)
        asked = _MONEY.search(rest) or _BARE_REFUND.search(rest)
        if amount := (asked and _minor_units(asked[0], facts["currency"])) or facts["refundable"]:
            facts["amount"] = amount
        elif "refunded" not in facts:
            facts["error"] = f"Order {facts['order_id']} has already been refunded in full."
    if facts.get("email"):
        facts["to"] = [facts["email"]]
    return facts


def _payment_facts(line: str) -> Facts:
    facts: Facts = {}
    is_negative = re.search(r"-[€$£¥]|(?<!\w)-\d", line)
    if len(amounts := _MONEY.findall(line)) == 1 and not is_negative:
        unit = re.sub(r"[\d., ]|s$", "", amounts[0].lower())
        facts["currency"] = _CURRENCIES.get(unit, unit.upper())
        facts["amount"] = _minor_units(amounts[0], facts["currency"])
    who, _, purpose = _MONEY.sub("|", line).partition(" for ")
    facts["purpose"] = purpose.strip(" .|")
    for part in re.split(r"[|:,]", _NOT_A_NAME.sub("|", who)):
        if (name := part.strip(" .-"))[:1].isupper():
            return facts | {"payee": name}
    return facts


def _minor_units(money: str, currency: str) -> int:
    # A mark before the last one or two digits is the decimal mark; the others group thousands.
    number = re.sub(r"[.,](?!\d{1,2}$)", "", re.findall(_NUMBER, money)[0]).replace(",", ".")
    return int(Decimal(number).scaleb(get_currency_precision(currency)))


def _stems(text: str) -> set[str]:
    words = set(re.findall(r"[a-z]{3,}", text.lower())) - _COMMON_WORDS
    return {re.sub(r"(?<=...)(?:ing|ed|es|e|s|y)$", "", word) for word in words}

"""How the stand-in model finds facts in text."""

import re
from typing import Any

from .offline_money import MONEY, currency_of, minor_units

Facts = dict[str, Any]

_FOR = r"(?: for (?P<purpose>[\w-]+(?: [\w-]+)?))?"
# The bar stands where the amount was. A line of any other shape is unclear.
_PAYMENT_LINES = [
    re.compile(rf"[Pp]ay (?P<payee>[^|]+?) \|{_FOR}"),
    re.compile(rf"(?:[Pp]ay|[Ss]end) \| to (?P<payee>[^|]+?){_FOR}"),
]
_POLITE_QUESTION = re.compile(r"(?:(?:can|could|would) you (.+)|((?:can|could) I .+))\?", re.I)
_PLEASE = re.compile(r"^please,? |,? please$|^(?:please|thanks|thank you|hello|hi)$", re.I)
_NAME_PARTICLES = {"and", "of", "the", "to", "de", "del", "la", "da", "van", "von", "der", "y"}
_COMMON_WORDS = {"and", "anything", "else", "the", "was", "what"}


def sections(prompt: str) -> dict[str, str]:
    return dict(re.findall(r"<(\w+)>\n(.*?)\n</\1>", prompt, re.DOTALL))


def sentences(text: str) -> list[str]:
    parts = re.split(
        r"(?<=[.!?])(?<!\b[A-Z]\.)(?<!\b[DM]r\.)(?<!\bMs\.|\bSt\.)(?<!\bMrs\.)\s+|\n+", text
    )
    return [bare for part in parts if (bare := re.sub(r"^\s*[-*•]\s", "", part).strip())]


def clauses(text: str) -> list[str]:
    """Give each part of a message, without its courtesies. A real question keeps its mark."""
    parts = (part for each in sentences(text) for part in re.split(r"[,;] (?:so )?", _bare(each)))
    return [*filter(None, map(_bare, parts))]


def _bare(sentence: str) -> str:
    text = " ".join(sentence.split()).rstrip(".!")
    if polite := _POLITE_QUESTION.fullmatch(text):
        text = polite[1] or polite[2]
    return _PLEASE.sub("", text)


def gist(text: str) -> str:
    found = sentences(text) or [""]
    return next((each for each in found if len(each.split()) > 3), found[0])[:200]


def arguments(schema: Facts, facts: Facts) -> Facts:
    return {name: facts[name] for name in schema["properties"] if name in facts}


def choose(options: list[str], description: str, text: str) -> str:
    """Give the only option whose "name: meaning." shares a word with the text, or else the last."""
    meanings, words = dict(re.findall(r"(\w+): ([^.]*)", description)), _stems(text)
    fitting = [each for each in options if words & _stems(f"{each} {meanings.get(each, '')}")]
    return fitting[0] if len(fitting) == 1 else options[-1]


def payments(text: str) -> tuple[list[Facts], list[str]]:
    """Give every line as a payment, or else the unclear ones: any of those may undo the others."""
    read = [(line, _payment(line)) for line in filter(None, map(_bare, sentences(text)))]
    unclear = [line for line, payment in read if not payment]
    return [payment for _, payment in read if not unclear], unclear


def _payment(line: str) -> Facts:
    shapes = (shape.fullmatch(MONEY.sub("|", line)) for shape in _PAYMENT_LINES)
    if "|" in line or not (found := next(filter(None, shapes), None)):
        return {}
    (money,) = MONEY.findall(line)
    currency = currency_of(money) or ""
    if not ((amount := minor_units(money, currency)) and _is_name(found["payee"])):
        return {}
    purpose = found["purpose"] or ""
    return {"payee": found["payee"], "amount": amount, "currency": currency, "purpose": purpose}


def _is_name(text: str) -> bool:
    words = [word for word in text.split() if word not in _NAME_PARTICLES]
    return text != text.lower() and not any(word.isalpha() and word.islower() for word in words)


def _stems(text: str) -> set[str]:
    words = set(re.findall(r"[a-z]{3,}", text.lower())) - _COMMON_WORDS
    return {re.sub(r"(?<=...)(?:ing|ed|es|e|s|y)$", "", word) for word in words}

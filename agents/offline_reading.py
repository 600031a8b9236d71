"""How the stand-in model finds facts in text."""

import re
from typing import Any

from .offline_money import MONEY, currency_of, minor_units

Facts = dict[str, Any]

NEGATION = re.compile(r"\b(?:no|not|never|cannot|dont|without|cancel)\b|n['\u2019]t\b", re.I)
_LEAD_IN = r"(?:(?:[Pp]lease|[Aa]lso|[Tt]hen) )*(?:(?:[Pp]ay|[Ss]end|[Tt]ransfer|(?:We|I) owe) )?"
_FOR = r"(?: for (?P<purpose>[^|]+?))?\.?"
# The bar stands where the amount was. A line of any other shape is unclear.
_PAYMENT_LINES = [
    re.compile(rf"(?>{_LEAD_IN})(?P<payee>[^|]+?)(?:[:,]| -)? \|{_FOR}"),
    re.compile(rf"{_LEAD_IN}\| to (?P<payee>[^|]+?){_FOR}"),
]
_NAME_PARTICLES = {"and", "of", "the", "to", "de", "del", "la", "da", "van", "von", "der", "y"}
_COMMON_WORDS = {"and", "anything", "else", "the", "was", "what"}


def sections(prompt: str) -> dict[str, str]:
    return dict(re.findall(r"<(\w+)>\n(.*?)\n</\1>", prompt, re.DOTALL))


def sentences(text: str) -> list[str]:
    parts = re.split(
        r"(?<=[.!?])(?<!\b[A-Z]\.)(?<!\b[DM]r\.)(?<!\bMs\.|\bSt\.)(?<!\bMrs\.)\s+|\n+", text
    )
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
        parts = re.split(r"[,;]? and |[,;] ", sentence)
        # Otherwise the "and" or the comma may be part of a name.
        for line in parts if all(map(MONEY.search, parts)) else [sentence]:
            if not missing(schema, facts := _payment_facts(line)):
                found.append(arguments(schema, facts))
            elif re.search(r"\d", line):
                unclear.append(line)
    return found, unclear


def _payment_facts(line: str) -> Facts:
    shapes = (shape.fullmatch(MONEY.sub("|", line)) for shape in _PAYMENT_LINES)
    if "|" in line or not (found := next(filter(None, shapes), None)) or NEGATION.search(line):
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

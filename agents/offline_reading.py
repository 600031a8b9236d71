"""How the stand-in model reads. A pattern must match all of a text, or nothing is understood."""

from decimal import Decimal
from typing import Any

import regex
from babel.numbers import get_currency_precision

Facts = dict[str, Any]

# "1 200" and "1.200" could be read in two ways, and so are not figures.
_FIGURE = r"(?P<figure>[1-9][0-9]{0,2}(?:,[0-9]{3}){1,3}(?:\.\d\d?)?|[0-9]{1,12}(?:[.,]\d\d?)?)"
_CURRENCIES = {"€": "EUR", "$": "USD", "£": "GBP", "¥": "JPY"}
_CURRENCIES |= {"euros": "EUR", "dollars": "USD", "pounds": "GBP", "yen": "JPY"}
_CURRENCIES |= {code.lower(): code for code in _CURRENCIES.values()}
_UNIT = f"(?P<unit>{'|'.join(map(regex.escape, _CURRENCIES))})"
MONEY = f"(?:{_UNIT} ?{_FIGURE}|{_FIGURE}(?: ?{_UNIT})?)"

_SENTENCE_END = r"(?<=[.!?])(?<!\b(?:[A-Z]|Dr|Mr|Mrs|Ms|St)\.)\s+|\n"
_POLITE_QUESTION = r"(?i)^(?|(?:can|could|would) you (.+)|((?:can|could) I .+))\?$"
_COURTESY = r"(?i)^please,? |,? please$|^(?:please|thanks|thank you|hello|hi)$"


def sentences(text: str) -> list[str]:
    parts = (regex.sub(r"^\s*[-*•]\s", "", part) for part in regex.split(_SENTENCE_END, text))
    return [part.strip() for part in parts if part.strip()]


def requests(text: str) -> list[str]:
    """Give each sentence without its courtesies. A real question keeps its mark."""
    bare = (" ".join(each.split()).rstrip(".!") for each in sentences(text))
    direct = (regex.sub(_COURTESY, "", regex.sub(_POLITE_QUESTION, r"\1", each)) for each in bare)
    return [each for each in direct if each]


def understand(pattern: str, text: str) -> regex.Match[str] | None:
    return regex.fullmatch(pattern, ". ".join(requests(text)), regex.IGNORECASE)


def currency_of(money: regex.Match[str]) -> str | None:
    return _CURRENCIES[money["unit"].casefold()] if money["unit"] else None


def minor_units(money: regex.Match[str], currency: str) -> int | None:
    """Give None unless it can be paid in this currency, which a bare figure is taken to be in."""
    figure = regex.sub(r",(?=\d{3})", "", money["figure"]).replace(",", ".")
    amount = Decimal(figure).scaleb(get_currency_precision(currency))
    is_payable = currency_of(money) in (None, currency) and amount > 0 and amount == int(amount)
    return int(amount) if is_payable else None

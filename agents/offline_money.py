"""How the stand-in model reads amounts. What could be read in two ways, it does not read."""

import re
from decimal import Decimal

from babel.numbers import get_currency_precision

_CURRENCIES = {"€": "EUR", "$": "USD", "£": "GBP", "¥": "JPY"}
_CURRENCIES |= {"euro": "EUR", "dollar": "USD", "pound": "GBP", "yen": "JPY"}

UNIT = r"(?<![a-z])(?:[€$£¥]|(?:EUR|USD|GBP|JPY|euro|dollar|pound|yen)s?(?![a-z]))"
# It takes in all that might be one figure, so that "1 200" is refused whole and not read as 1.
FIGURE = r"\d++(?:(?:[.,'\u2019]|[^\S\n]++)\d++)*+"
MONEY = re.compile(rf"{UNIT} ?{FIGURE}(?![a-z])|(?<![\w.,]){FIGURE} ?{UNIT}(?!\d)", re.IGNORECASE)
AMOUNT = rf"{MONEY.pattern}|{FIGURE}"


def amount_in(money: str, currency: str) -> int | None:
    """Give minor units. A bare figure is in this currency, and any other currency gives None."""
    return minor_units(money, currency) if currency_of(money) in (None, currency) else None


def currency_of(money: str) -> str | None:
    unit = re.search(UNIT, money, re.IGNORECASE)
    return unit and _CURRENCIES.get(unit[0].lower().removesuffix("s"), unit[0][:3].upper())


def minor_units(money: str, currency: str) -> int | None:
    """Give None unless the figure is above nothing and is written like 1,200.50 or 12,50."""
    figure = re.findall(FIGURE, money)[0]
    if re.fullmatch(r"[1-9]\d{0,2}(?:,\d{3})+(?:\.\d\d?)?", figure):
        figure = figure.replace(",", "")
    if not re.fullmatch(r"\d{1,12}(?:[.,]\d\d?)?", figure):
        return None
    amount = Decimal(figure.replace(",", ".")).scaleb(get_currency_precision(currency))
    return int(amount) if amount and amount == int(amount) else None

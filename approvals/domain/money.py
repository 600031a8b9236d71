"""Amounts of money: stored as integer minor units, shown and typed as people write them."""

import re
from decimal import Decimal, localcontext

from babel import numbers

from approvals.domain.values import MAX_DIGITS, Json, JsonObject

KEYWORD = "x-money"
"""The JSON Schema keyword that marks minor units: `{currency}` or `{currency_field}`."""

_LOCALE = "en"
_LOOKALIKES = str.maketrans("\u2019\u2212\uff0c\uff0e\uffe5", "'-,.¥")
_AMOUNT = re.compile(r"(?P<before>[^\d.,]*)(?P<number>[\d.,](?:[\d.,' ]*\d)?)(?P<after>\D*)")
_GROUPED = re.compile(r"[1-9]\d{0,2}(?P<mark>[.,' ])(?:\d{2,3}(?P=mark))*\d{3}")


def currency_of(schema: JsonObject, siblings: Json) -> str | None:
    """Give the currency of a money field, or None if it is not money in a known currency."""
    marker = schema.get(KEYWORD)
    if not isinstance(marker, dict):
        return None
    code = marker.get("currency")
    if code is None and isinstance(siblings, dict):
        code = siblings.get(str(marker.get("currency_field")))
    return code.upper() if isinstance(code, str) and numbers.is_currency(code.upper()) else None


def show(minor: int, currency: str) -> str:
    """12900 and EUR give "€129.00"."""
    currency = currency.upper()
    with localcontext(prec=len(str(minor)) + 10):
        return numbers.format_currency(_major(minor, currency), currency, locale=_LOCALE)


def plain(minor: int, currency: str) -> str:
    """12900 and EUR give "129.00", the form to put in a text box."""
    return f"{_major(minor, currency):f}"


def parse(text: str, currency: str) -> int:
    """Read a typed amount as minor units. Raise ValueError rather than guess."""
    decimals = numbers.get_currency_precision(currency)
    unreadable = ValueError(f"Enter an amount, such as {plain(89 * 10**decimals, currency)}.")
    tidy = re.sub(r"\s", " ", text).translate(_LOOKALIKES).strip()
    if len(tidy) > MAX_DIGITS or not (match := _AMOUNT.fullmatch(tidy)):
        raise unreadable
    unit = (match["before"].replace("-", "", 1) + match["after"]).strip()
    if unit and unit.upper() not in _units(currency):
        raise ValueError(f"Enter the amount in {currency}, with digits only: “{unit}” is unclear.")
    whole, fraction = _split(match["number"], decimals)
    if not (whole.isdecimal() or _GROUPED.fullmatch(whole)):
        raise unreadable
    if len(fraction.rstrip("0")) > decimals:
        raise ValueError(f"{currency} has {decimals or 'no'} decimal places.")
    minor = int(re.sub(r"\D", "", whole) + fraction.ljust(decimals, "0")[:decimals])
    return -minor if "-" in match["before"] else minor


def _split(number: str, decimals: int) -> tuple[str, str]:
    """Part a number at its decimal mark, which may be a point or a comma."""
    match = re.fullmatch(r"(.*)([.,])(\d+)", number)
    if not match or match[2] in match[1]:
        return number, ""
    whole, mark, fraction = match.groups()
    if whole.isdecimal() and _GROUPED.fullmatch(number):
        if decimals == 0:
            return number, ""
        raise ValueError(
            f"Is “{mark}” a thousands mark or a decimal mark here? "
            f"Write {whole}{fraction}, or {whole}.{fraction}0."
        )
    return whole or "0", fraction


def _units(currency: str) -> set[str]:
    symbol = numbers.get_currency_symbol(currency, _LOCALE).upper()
    return {currency, symbol, symbol.lstrip("ABCDEFGHIJKLMNOPQRSTUVWXYZ")}


def _major(minor: int, currency: str) -> Decimal:
    return Decimal(f"{minor}e-{numbers.get_currency_precision(currency)}")

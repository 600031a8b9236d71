"""Amounts of money: stored as integer minor units, shown and typed as people write them."""

import re
from decimal import Decimal, localcontext
from functools import lru_cache

from babel import numbers

from approvals.domain.language import gettext as _
from approvals.domain.language import reader
from approvals.domain.values import MAX_DIGITS, Json, JsonObject

KEYWORD = "x-money"
"""The JSON Schema keyword that marks minor units: `{currency}` or `{currency_field}`."""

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
    return show_major(major(minor, currency.upper()), currency.upper())


def show_major(amount: Decimal, currency: str) -> str:
    return _formatted(amount, currency, reader.get().locale)


@lru_cache(maxsize=4096)
def _formatted(amount: Decimal, currency: str, locale: str) -> str:
    with localcontext(prec=len(str(amount)) + 10):
        shown = numbers.format_currency(amount, currency, locale=locale)
    # Right-to-left formats add direction marks, which the pages would flag as hidden characters.
    return re.sub("[\u200e\u200f\u061c]", "", shown)


def plain(minor: int, currency: str) -> str:
    """12900 and EUR give "129.00", the form to put in a text box."""
    return f"{major(minor, currency):f}".replace(".", "," if writes_decimal_comma() else ".")


def writes_decimal_comma() -> bool:
    return numbers.get_decimal_symbol(reader.get().locale) == ","


def parse(text: str, currency: str) -> int:
    """Read a typed amount as minor units. Raise ValueError rather than guess."""
    decimals = numbers.get_currency_precision(currency)
    whole, _point, fraction = f"{parse_major(text, currency):f}".partition(".")
    if len(fraction.rstrip("0")) > decimals:
        too_many = _("{currency} has {count} decimal places.").format
        none = _("{currency} has no decimal places.").format
        raise ValueError((too_many if decimals else none)(currency=currency, count=decimals))
    return int(whole + fraction.ljust(decimals, "0")[:decimals])


def parse_major(text: str, currency: str | None) -> Decimal:
    """Read a typed amount as it stands. With no currency, it may have no symbol."""
    decimals = numbers.get_currency_precision(currency or "USD")
    example = plain(89 * 10**decimals, currency or "USD")
    unreadable = ValueError(_("Enter an amount, such as {example}.").format(example=example))
    tidy = re.sub(r"\s", " ", text).translate(_LOOKALIKES).strip()
    if len(tidy) > MAX_DIGITS or not (match := _AMOUNT.fullmatch(tidy)):
        raise unreadable
    if unit := (match["before"].replace("-", "", 1) + match["after"]).strip():
        if currency is None:
            raise unreadable
        if unit.upper() not in _units(currency):
            message = _("Enter the amount in {currency}, with digits only: “{unit}” is unclear.")
            raise ValueError(message.format(currency=currency, unit=unit))
    whole, fraction = _split(match["number"], decimals)
    if not (whole.isdecimal() or _GROUPED.fullmatch(whole)):
        raise unreadable
    sign, digits = "-" * ("-" in match["before"]), re.sub(r"\D", "", whole)
    return Decimal(f"{sign}{digits}.{fraction}")


def _split(number: str, decimals: int) -> tuple[str, str]:
    """Part a number at its decimal mark, which may be a point or a comma."""
    match = re.fullmatch(r"(.*)([.,])(\d+)", number)
    if not match or match[2] in match[1]:
        return number, ""
    whole, mark, fraction = match.groups()
    if whole.isdecimal() and _GROUPED.fullmatch(number):
        if decimals == 0:
            return number, ""
        doubt = _("Is “{mark}” a thousands mark or a decimal mark here? Write {one}, or {other}.")
        raise ValueError(
            doubt.format(mark=mark, one=whole + fraction, other=f"{whole}.{fraction}0")
        )
    return whole or "0", fraction


def _units(currency: str) -> set[str]:
    symbol, local = (
        numbers.get_currency_symbol(currency, locale).upper()
        for locale in ("en", reader.get().locale)
    )
    return {currency, local, symbol, symbol.lstrip("ABCDEFGHIJKLMNOPQRSTUVWXYZ")}


def major(minor: int, currency: str) -> Decimal:
    return Decimal(f"{minor}e-{numbers.get_currency_precision(currency)}")

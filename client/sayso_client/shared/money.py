"""Amounts of money: stored in minor or major units, shown and typed as people write them."""

import re
from dataclasses import KW_ONLY, dataclass
from decimal import Decimal, localcontext
from functools import cache, lru_cache
from typing import Any

from babel import Locale, numbers
from pydantic import GetJsonSchemaHandler

from sayso_client.shared.language import gettext as _
from sayso_client.shared.language import reader
from sayso_client.shared.values import MAX_DIGITS, Json, JsonObject

KEYWORD = "x-money"
"""The JSON Schema keyword that marks an amount: `{currency}` or `{currency_field}`."""
UNITS = "units"
"""Beside those: `minor`, which is the default, or `major`."""

_DECIMAL = re.compile(
    r"[+-]?(?:[0-9]{1,100}(?:\.[0-9]{0,100})?|\.[0-9]{1,100})(?:[eE][+-]?[0-9]{1,2})?"
)
_LOOKALIKES = str.maketrans("\u2019\u2212\uff0c\uff0e\uffe5", "'-,.¥")
_AMOUNT = re.compile(r"(?P<before>[^\d.,]*)(?P<number>[\d.,](?:[\d.,' ]*\d)?)(?P<after>\D*)")
_GROUPED = re.compile(r"[1-9]\d{0,2}(?P<mark>[.,' ])(?:\d{2,3}(?P=mark))*\d{3}")


@dataclass(frozen=True)
class Money:
    """Marks an amount, so that reviewers see and type €129.00.

    An `int` is in minor units, 12900. A `Decimal` or a `float` is in major units, 129.00.

    Name the currency, `Annotated[int, Money("EUR")]`, or the argument that holds it,
    `Annotated[int, Money(currency_field="currency")]`.
    """

    currency: str | None = None
    _: KW_ONLY
    currency_field: str | None = None

    def __post_init__(self) -> None:
        if (self.currency is None) == (self.currency_field is None):
            raise TypeError("Money takes either a currency or a currency_field.")
        if self.currency is not None and not numbers.is_currency(self.currency.upper()):
            raise ValueError(f"{self.currency!r} is not an ISO 4217 currency code.")

    def __get_pydantic_json_schema__(self, core: Any, handler: GetJsonSchemaHandler) -> Any:
        marker = {name: value for name, value in vars(self).items() if value}
        schema = handler(core)
        types = {each.get("type") for each in _options(schema)}
        if "number" in types:
            marker[UNITS] = "major"
        return {**schema, KEYWORD: marker}


def _options(schema: Any) -> list[Any]:
    return [schema, *(each for option in schema.get("anyOf", ()) for each in _options(option))]


def currency_of(schema: JsonObject, siblings: Json) -> str | None:
    """Give the currency of a money field, or None if it is not money in a known currency."""
    marker = schema.get(KEYWORD)
    if not isinstance(marker, dict):
        return None
    code = marker.get("currency")
    if code is None and isinstance(siblings, dict):
        code = siblings.get(str(marker.get("currency_field")))
    return currency_code(code)


def currency_code(value: Json) -> str | None:
    """Give the ISO 4217 code that this is, in whatever letter case, or None."""
    code = value.strip().upper() if isinstance(value, str) else ""
    return code if code in _currencies() else None


@cache
def _currencies() -> set[str]:
    """Babel's `is_currency` builds this set at every call."""
    return numbers.list_currencies()


def currency_named_in(text: str) -> str | None:
    """Give the currency of `100 eur` or `€100`. A dollar sign could be any of several."""
    unit = re.sub(r"[\d\s.,'-]", "", text)
    return {"€": "EUR", "£": "GBP"}.get(unit) or currency_code(unit)


def units_of(schema: JsonObject) -> str:
    marker = schema.get(KEYWORD)
    return "major" if isinstance(marker, dict) and marker.get(UNITS) == "major" else "minor"


def as_decimal(value: Json) -> Decimal | None:
    """Give a number, or text that plainly is one, exactly. Give None for anything else."""
    if isinstance(value, str):
        return Decimal(value) if _DECIMAL.fullmatch(value.strip()) else None
    return Decimal(str(value)) if type(value) in (int, float, Decimal) else None


def in_major_units(value: Json, schema: JsonObject, currency: str) -> Decimal | None:
    """Read a money field's value, or give None if it is not an amount in the field's units."""
    if (number := as_decimal(value)) is None or number.adjusted() >= MAX_DIGITS:
        return None
    if units_of(schema) == "major":
        return number
    # Version 0.1.0 put the mark on floats and decimals too, without `units`, and ignored it.
    is_whole = type(value) is int or (schema.get("type") == "integer" and number == int(number))
    return major(int(number), currency) if is_whole else None


def shown(value: Json, schema: JsonObject, siblings: Json) -> str | None:
    """Give a field's value as "€129.00", or None if it is not money in a known currency."""
    currency = currency_of(schema, siblings)
    amount = in_major_units(value, schema, currency) if currency else None
    return show_major(amount, currency) if currency and amount is not None else None


def show(minor: int | float | Decimal, currency: str) -> str:
    """12900 and EUR give "€129.00". A `Decimal` or a `float` is in major units."""
    code = currency.upper()
    return show_major(major(minor, code) if isinstance(minor, int) else Decimal(str(minor)), code)


def show_major(amount: Decimal, currency: str) -> str:
    return _formatted(amount, currency, reader.get().locale)


@lru_cache(maxsize=4096)
def _formatted(amount: Decimal, currency: str, locale: str) -> str:
    with localcontext() as context:  # In Python 3.10 it takes no `prec`.
        context.prec = len(f"{amount:f}") + 10
        # Nothing is rounded away: 0.005 must not pass for 0.00 or 0.01.
        text = numbers.format_currency(
            amount, currency, locale=_parsed(locale), decimal_quantization=False
        )
    # Right-to-left formats add direction marks, which the pages would flag as hidden characters.
    return re.sub("[\u200e\u200f\u061c]", "", text)


def plain(minor: int, currency: str) -> str:
    """12900 and EUR give "129.00", the form to put in a text box."""
    return plain_major(major(minor, currency), currency)


def plain_major(amount: Decimal, currency: str) -> str:
    places = max(numbers.get_currency_precision(currency), -int(amount.as_tuple().exponent))
    return f"{amount:.{places}f}".replace(".", decimal_mark())


def plain_number(number: float | Decimal) -> str:
    """Every digit, ungrouped, with the reader's decimal mark."""
    text = f"{number:f}" if isinstance(number, Decimal) else str(number)
    return text.replace(".", decimal_mark())


def decimal_mark() -> str:
    return "," if _decimal_symbol(reader.get().locale) == "," else "."


_decimal_symbol = lru_cache(numbers.get_decimal_symbol)
_parsed = lru_cache(Locale.parse)


def parse(text: str, currency: str) -> int:
    """Read a typed amount as minor units. Raise ValueError rather than guess."""
    decimals = numbers.get_currency_precision(currency)
    whole, _point, fraction = f"{parse_major(text, currency):f}".partition(".")
    if len(fraction.rstrip("0")) > decimals:
        too_many = _("{currency} has {count} decimal places.").format
        none = _("{currency} has no decimal places.").format
        raise ValueError((too_many if decimals else none)(currency=currency, count=decimals))
    return int(whole + fraction.ljust(decimals, "0")[:decimals])


def parse_field(text: str, schema: JsonObject, currency: str) -> int | Decimal:
    """Read a typed amount in its field's units."""
    minor = parse(text, currency)
    return major(minor, currency) if units_of(schema) == "major" else minor


def as_json_number(amount: int | Decimal) -> int | float:
    if amount == int(amount):
        return int(amount)
    if Decimal(str(float(amount))) != amount:
        raise ValueError(_("This has too many digits to be kept exactly."))
    return float(amount)


def parse_major(text: str, currency: str | None) -> Decimal:
    """Read a typed amount as it stands. With no currency, it may have no symbol."""
    decimals = numbers.get_currency_precision(currency or "USD")
    example = plain(89 * 10**decimals, currency or "USD")
    unreadable = ValueError(_("Enter an amount, such as {example}.").format(example=example))
    tidy = re.sub(r"\s", " ", text).translate(_LOOKALIKES).strip()
    tidy = re.sub(r"(?<=\d[.,]) ?[-\u2013\u2014]{1,2}(?=\D*\Z)", "00", tidy)  # As in 89,-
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
        if decimals < len(fraction) or mark != decimal_mark():
            raise ValueError(doubt_about(mark, whole, fraction, decimals))
    return whole or "0", fraction


def doubt_about(mark: str, whole: str, fraction: str, decimals: int) -> str:
    """For a number such as 12.600, say how to write each thing that it may mean."""
    if len(short := fraction.rstrip("0").ljust(min(decimals, 2), "0")) > decimals:
        words = _(
            "Is “{mark}” a thousands mark or a decimal mark here? "
            "Write {one}, or give at most {count} decimal places."
        )
    else:
        words = _("Is “{mark}” a thousands mark or a decimal mark here? Write {one}, or {other}.")
    other = f"{whole}{decimal_mark()}{short}"
    return words.format(mark=mark, one=whole + fraction, other=other, count=decimals)


def _units(currency: str) -> set[str]:
    symbol, local = (
        numbers.get_currency_symbol(currency, locale).upper()
        for locale in ("en", reader.get().locale)
    )
    return {currency, local, symbol, symbol.lstrip("ABCDEFGHIJKLMNOPQRSTUVWXYZ")}


def major(minor: int, currency: str) -> Decimal:
    return Decimal(f"{minor}e-{numbers.get_currency_precision(currency)}")

"""What a review can be found by: its words, and the orders and payees that it mentions."""

import re
import unicodedata
from collections.abc import Iterator
from decimal import Decimal
from functools import reduce
from operator import getitem

from babel.numbers import get_currency_symbol

from approvals.domain import files, previews
from sayso_client.shared import money
from sayso_client.shared.schema_walk import Path, transform
from sayso_client.shared.values import Json, JsonObject, digest

_MOST_CHARACTERS = 2_000
_MOST_MENTIONS = 20
_SIGN = r"(?:[a-z]{0,3}[$£¥]|[^\w\s])"
_PARTY = re.compile(r"(^|_)(to|payee|recipients?|vendor|beneficiary|customer|account|email|iban)$")
_REFERENCE = re.compile(r"(^|_)(order|invoice|ticket|payment_intent|reference)$|._(id|number)$")


def folded(text: str) -> str:
    """Drop what people do not type in a search: letter case and accents."""
    if text.isascii():
        return text.lower()
    parts = unicodedata.normalize("NFKD", text.casefold())
    return "".join(each for each in parts if not unicodedata.combining(each))


def words_of(title: str, content: Json, schema: JsonObject | None = None) -> str:
    """Short values come first, so that a long body cannot crowd out an order's number."""
    leaves = _leaves("", files.replaced(_without_cents(content, schema), lambda file: file.name))
    values = sorted({str(value)[:_MOST_CHARACTERS] for _, value in leaves}, key=len)
    return folded(" ".join([title, *values])[:_MOST_CHARACTERS])


def _without_cents(content: Json, schema: JsonObject | None) -> Json:
    """Or 150 would find €1.50. `amounts_in` gives these as people read them."""

    def blank(path: Path, part: Json, described: list[JsonObject]) -> Json:
        siblings = reduce(getitem, path[:-1], content)
        return None if any(money.shown(part, field, siblings) for field in described) else part

    payment = previews.payment_in(content, schema)
    rest = transform(content, schema, blank) if schema else content
    return rest | {payment.fields["amount"]: None} if payment else rest


def amounts_in(content: Json, schema: JsonObject | None) -> list[str]:
    """Give each amount in major units, in the one spelling that a search is turned into."""
    found: list[Decimal | None] = []

    def note(path: Path, part: Json, described: list[JsonObject]) -> Json:
        siblings = reduce(getitem, path[:-1], content)
        for field in described:
            if currency := money.currency_of(field, siblings):
                found.append(money.in_major_units(part, field, currency))
        return part

    transform(content, schema, note)
    payment = previews.payment_in(content, schema)
    found.append(payment.amount if payment else None)
    found += [money.as_decimal(v) for _name, v in _leaves("", content) if type(v) is float]
    return [*dict.fromkeys(_spelt(each) for each in found if each is not None)][:_MOST_MENTIONS]


def spellings(word: str) -> set[str]:
    """Give what to look for. `12.345,50`, `12,345.5` and `€12345.50` are all one amount."""
    found = {word, word.replace(",", ".")}
    # Each language has its own sign for a currency, such as US$ or USD for $.
    if code := money.currency_code(word):
        found.add(folded(get_currency_symbol(code, "en")))
    elif (sign := re.fullmatch(r"[a-z]{1,3}(\W)", word)) and unicodedata.category(sign[1]) == "Sc":
        found.add(sign[1])
    if typed := re.fullmatch(rf"-?{_SIGN}?(\d[\d.,']{{0,30}}){_SIGN}?", word):
        # `1.234` may have a thousands mark or a decimal mark, so both are tried.
        for point, grouping in (".,", ",."):
            digits = re.sub(rf"[{grouping}'](?=\d{{3}}(?!\d))", "", typed[1]).replace(point, ".")
            if (amount := money.as_decimal(digits)) is not None:
                found.add(_spelt(amount))
    return found


def _spelt(amount: Decimal) -> str:
    text = f"{abs(amount):f}"
    return f"={text.rstrip('0').rstrip('.') if '.' in text else text}="


def mentions_in(content: Json) -> list[str]:
    """A payee is the same under any field's name. Order 7 is not invoice 7."""
    found: dict[tuple[str, str], None] = {}
    for name, value in _leaves("", content):
        name = _snake_case(name)
        if (text := str(value).strip().casefold()) and len(text) <= 254:
            if _PARTY.search(name):
                found["", text] = None
            elif _REFERENCE.search(name):
                found[re.sub(r"_(id|number)$", "", name), text] = None
    return [digest(list(each)) for each in list(found)[:_MOST_MENTIONS]]


def _snake_case(name: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).lower()


def _leaves(name: str, value: Json) -> Iterator[tuple[str, str | float]]:
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _leaves(key, item) if key != "messages" else ()
    elif isinstance(value, list):
        for item in value:
            yield from _leaves(name, item)
    elif value is not None and not isinstance(value, bool):
        yield name, value

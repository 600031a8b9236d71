"""What a review can be found by: its words, and the orders and payees that it mentions."""

import re
import unicodedata
from collections.abc import Iterator

from approvals.domain.values import Json, digest

_MOST_CHARACTERS = 2_000
_MOST_MENTIONS = 20
_PARTY = re.compile(r"(^|_)(to|payee|recipients?|vendor|beneficiary|customer|account|email|iban)$")
_REFERENCE = re.compile(r"(^|_)(order|invoice|ticket|payment_intent|reference)$|._(id|number)$")


def folded(text: str) -> str:
    """Drop what people do not type in a search: letter case and accents."""
    parts = unicodedata.normalize("NFKD", text.casefold())
    return "".join(each for each in parts if not unicodedata.combining(each))


def words_of(title: str, content: Json) -> str:
    """Short values come first, so that a long body cannot crowd out an order's number."""
    values = sorted({str(value)[:_MOST_CHARACTERS] for _, value in _leaves("", content)}, key=len)
    return folded(" ".join([title, *values])[:_MOST_CHARACTERS])


def mentions_in(content: Json) -> list[str]:
    """A payee is the same under any field's name. Order 7 is not invoice 7."""
    found: dict[tuple[str, str], None] = {}
    for name, value in _leaves("", content):
        name = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).lower()
        if (text := str(value).strip().casefold()) and len(text) <= 254:
            if _PARTY.search(name):
                found["", text] = None
            elif _REFERENCE.search(name):
                found[re.sub(r"_(id|number)$", "", name), text] = None
    return [digest(list(each)) for each in list(found)[:_MOST_MENTIONS]]


def _leaves(name: str, value: Json) -> Iterator[tuple[str, str | float]]:
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _leaves(key, item) if key != "messages" else ()
    elif isinstance(value, list):
        for item in value:
            yield from _leaves(name, item)
    elif value is not None and not isinstance(value, bool):
        yield name, value

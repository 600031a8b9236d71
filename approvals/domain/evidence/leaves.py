"""The single values within an action's arguments, and which of them matter."""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from itertools import islice

from sayso_client.shared import money, schemas, secrets
from sayso_client.shared.values import Json, JsonObject

# One UUID in twenty begins like an IBAN, but no country's is 32 hexadecimal digits.
_IBAN = re.compile(r"(?![a-f\d]{32}\Z)[a-z]{2}\d\d[a-z\d]{11,30}")
_EMAIL = re.compile(r"(?:[^<>@]*<)?(?P<address>[^\s@<>]+@(?P<host>[^\s@<>]+\.[^\s@<>]+))>?")
_LINK = re.compile(r"(?:[a-z][a-z\d+]*://(?:[^/?#\s]*@)?|(?=www\.))(?P<host>[^/?#:\s]+)\S*")
_DATE = re.compile(
    r"\d{4}-\d\d(-\d\d([t ][\d:.+z-]+)?)?|\d\d?[/.-]\d\d?[/.-]\d{2,4}|[\d:]+ ?[ap]m|\d\d?:[\d:]+"
)
_CODE = re.compile(r"(?=.*\d)(?=.*[^\W\d])[\w/#:.-]{5,}")
_LONG_NUMBER = re.compile(r"\d{9,}")
_QUANTITY = re.compile(r"[\d.,]+[^\W\d]{1,5}")
_WITHIN = re.compile(r"(?:://|@|\b(?=www\.))([\w-]{1,63}(?:\.[\w-]{1,63}){1,8})")
_LONGEST, _LONGEST_PROSE, _MOST_WITHIN = 2_000, 100_000, 50
MOST_VALUES = 5_000
_LATEST_MESSAGES, _SPEAKERS = 10, ("human", "ai", "tool", "system")
_MESSAGE_KEYS = {
    *("type", "content", "name", "id", "status", "artifact", "tool_call_id", "tool_calls"),
    *("invalid_tool_calls", "additional_kwargs", "response_metadata", "usage_metadata"),
}


class Kind(StrEnum):
    ACCOUNT = "account"
    ADDRESS = "address"
    LINK = "link"
    IDENTIFIER = "identifier"
    PAYEE = "payee"
    AMOUNT = "amount"
    OTHER = "other"


NEEDS_A_SOURCE = (Kind.ACCOUNT, Kind.ADDRESS, Kind.LINK, Kind.IDENTIFIER)
_BY_NAME = {
    kind: re.compile(rf"(^|_)({names})s?$")
    for kind, names in {
        Kind.ACCOUNT: r"iban|bic|swift|sort_code|wallet(_address)?"
        r"|(account|routing|card)(_(number|no|id))?",
        Kind.ADDRESS: r"(?<!mac_)address(_?\d|_line_?\d?)?|street|phone(_number)?",
        Kind.IDENTIFIER: r"id|uuid|sku|ref|reference|(?<=_)(number|no)|order|invoice|ticket",
        Kind.PAYEE: r"to|(payee|recipient|vendor|supplier|beneficiary)(_name)?",
        Kind.AMOUNT: r"amount|total|price|cost|fee",
    }.items()
}


@dataclass(frozen=True)
class Leaf:
    path: tuple[str | int, ...]
    value: Json
    schema: JsonObject
    siblings: Json

    @property
    def pointer(self) -> str:
        return pointer(*self.path)

    @property
    def field(self) -> str:
        """Its path without positions, which is the same for every item of a list."""
        return pointer(*(step for step in self.path if isinstance(step, str)))

    @cached_property
    def normal(self) -> str:
        return normal(self.value)

    @property
    def is_iban(self) -> bool:
        return _is_iban(self.normal)

    @property
    def host(self) -> str:
        return host_of(self.normal)

    @cached_property
    def hosts_within(self) -> list[str]:
        """Give the domains of the links and addresses in its prose."""
        is_prose = isinstance(self.value, str) and self.kind == Kind.OTHER
        found = _WITHIN.findall(fold(self.value[:_LONGEST_PROSE])) if is_prose else ()
        return [*dict.fromkeys(host.removeprefix("www.") for host in found)][:_MOST_WITHIN]

    @cached_property
    def kind(self) -> Kind:
        is_readable = type(self.value) in (str, int, float) and 0 < len(self.normal) <= _LONGEST
        if not is_readable or "enum" in self.schema or secrets.is_secret(self.schema):
            return Kind.OTHER
        if money.KEYWORD in self.schema:
            return Kind.AMOUNT
        if self.is_iban:
            return Kind.ACCOUNT
        if self.host:
            return Kind.LINK if _LINK.fullmatch(self.normal) else Kind.ADDRESS
        name = next((step for step in reversed(self.path) if isinstance(step, str)), "")
        name = re.sub(r"(?<=[a-z])(?=[A-Z])|\W", "_", name).lower()
        kind = next((kind for kind, names in _BY_NAME.items() if names.search(name)), Kind.OTHER)
        if _DATE.fullmatch(self.normal) and kind != Kind.ACCOUNT:  # A sort code looks like one.
            return Kind.OTHER
        is_code = _CODE.fullmatch(self.normal) and not _QUANTITY.fullmatch(self.normal)
        is_code = is_code or (type(self.value) is str and bool(_LONG_NUMBER.fullmatch(self.normal)))
        if kind == Kind.PAYEE and (is_code or self.normal.lstrip("+").isdecimal()):
            return Kind.ACCOUNT
        if kind == Kind.IDENTIFIER and self.normal.count(" ") > 1:
            return Kind.OTHER  # A reference that is a phrase.
        return Kind.IDENTIFIER if kind == Kind.OTHER and is_code else kind


def leaves_of(args: Json, schema: JsonObject | None = None) -> Iterator[Leaf]:
    def walk(
        path: tuple[str | int, ...], value: Json, field: JsonObject, siblings: Json
    ) -> Iterator[Leaf]:
        if isinstance(value, dict):
            fields = schemas.properties(field)
            for name, item in value.items():
                yield from walk((*path, name), item, fields.get(name, {}), value)
        elif isinstance(value, list):
            for place, item in enumerate(value):
                yield from walk((*path, place), item, field.get("items") or {}, siblings)
        else:
            yield Leaf(path, value, field, siblings)

    return walk((), args, schemas.outline(schema), None)


def leaves_in(args: Json, schema: JsonObject | None, most: int = MOST_VALUES) -> list[Leaf]:
    """Give those that are checked. Of a conversation, that is what was lately said and called.

    The rest of it would crowd out the step's own values, and its ids come from no record.
    """
    said = args.get("messages") if isinstance(args, dict) else None
    if isinstance(said, list) and any(map(is_langchain_message, said)):
        start = len(said) - _LATEST_MESSAGES
        kept = [_gist(each, is_late=place >= start) for place, each in enumerate(said)]
        others = {name: each for name, each in args.items() if name != "messages"}
        args = {**others, "messages": kept}
    return list(islice(leaves_of(args, schema), most))


def is_langchain_message(item: Json) -> bool:
    """With any other key it is not, or calling a payment a message would keep it unchecked."""
    is_shaped_so = isinstance(item, dict) and {"content"} <= item.keys() <= _MESSAGE_KEYS
    return is_shaped_so and item.get("type") in _SPEAKERS


def _gist(item: Json, *, is_late: bool) -> Json:
    if not is_langchain_message(item):
        return item
    calls = item["tool_calls"] if isinstance(item.get("tool_calls"), list) else []
    asked = [{"args": each.get("args")} if isinstance(each, dict) else each for each in calls]
    return {"content": item["content"], "tool_calls": asked} if is_late else {}


def pointer(*path: str | int) -> str:
    return "".join(f"/{str(step).replace('~', '~0').replace('/', '~1')}" for step in path)


def is_under(at: str, field: str) -> bool:
    """Whether a pointer is in the field, which a rule names `iban`, `bank.iban` or `/bank/iban`."""
    named = field if field.startswith("/") else pointer(*field.split("."))
    return f"{at}/".startswith(f"{named}/")


def fold(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold()


def normal(value: Json) -> str:
    """Give a value without what people vary: case, spaces, a "#", a name before an address."""
    if type(value) is float and value.is_integer():
        value = int(value)
    text = " ".join(fold(str(value)[: _LONGEST + 1]).split())
    if text[:1] == "#" and text[1:2].isalnum():
        text = text[1:]
    if " " in text and _is_iban(text.replace(" ", "")):
        return text.replace(" ", "")
    return found["address"] if "<" in text and (found := _EMAIL.fullmatch(text)) else text


def _is_iban(text: str) -> bool:
    return bool(_IBAN.fullmatch(text)) and sum(map(str.isdigit, text)) > 7


def host_of(text: str) -> str:
    found = _LINK.fullmatch(text) or ("@" in text and _EMAIL.fullmatch(text))
    return found["host"].removeprefix("www.") if found else ""

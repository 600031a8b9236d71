"""`recent_count` and `recent_sum`. What cannot be counted is an error, and so goes to a person."""

import hashlib
from collections.abc import Callable, Collection, Iterable, Mapping, Sized
from dataclasses import dataclass, field, replace
from datetime import timedelta
from decimal import Decimal, localcontext
from typing import Any, Self

from approvals.domain.message_codes import MessageCode
from approvals.domain.text import normal_form
from approvals.policy import durations
from sayso_client.shared import money, numbers, schemas, secrets
from sayso_client.shared.values import Json, JsonObject, brief, digest, dumps, jsonable

_DIGITS = 1_000


class Undecidable(Exception):
    """`why` is a remark about the field `name`, or CEL's words."""

    def __init__(self, why: str, name: str = "") -> None:
        super().__init__(why.format(name=name) if isinstance(why, MessageCode) else why)
        self.why, self.name = why, name


@dataclass(frozen=True)
class Tally:
    """What is kept of every call, for totals to count."""

    args: JsonObject
    """The short ones, without secrets."""
    digests: dict[str, str] = field(default_factory=dict)
    """What stands for each long one. It is empty where the value was too large to read."""
    units: dict[str, str] = field(default_factory=dict)
    """The currency and units of each amount that its schema marks."""

    @classmethod
    def of(cls, fields: Mapping[Any, Any], schema: JsonObject | None = None) -> Self:
        args = secrets.masked(brief(fields), schema)
        long = {str(name): value for name, value in fields.items() if str(name) not in args}
        described = schemas.outlined_fields(schema) if schema else {}
        currencies = {name: money.currency_of(described.get(name, {}), args) for name in args}
        units = {n: f"{c} {money.units_of(described[n])}" for n, c in currencies.items() if c}
        is_read = {name: _is_readable(name, value, schema) for name, value in long.items()}
        digests = {n: _digest(jsonable(long[n])) if is_read[n] else "" for n in long}
        return cls(args, digests, units)

    def without(self, names: Collection[str]) -> Self:
        """Keep only digests of these values, so that the call still counts beside its like."""
        gone = {name: self.args[name] for name in names}
        digests = {n: "" if secrets.MASK in dumps(v) else _digest(v) for n, v in gone.items()}
        args = {name: value for name, value in self.args.items() if name not in gone}
        return replace(self, args=args, digests=self.digests | digests)

    def unit_of(self, name: str) -> tuple[str, str]:
        """Give an amount's currency and units, each empty if nothing says."""
        currency, _space, units = self.units.get(name, "").partition(" ")
        return currency or normal_form(str(self.args.get("currency") or "")).upper(), units


def _is_readable(name: str, value: object, schema: JsonObject | None) -> bool:
    """A node's whole state passes through here on every step, so only text is read."""
    is_text = isinstance(value, str) or not isinstance(value, Sized) or schema is not None
    return is_text and name != "messages" and not secrets.found_in({name: value}, schema)


@dataclass(frozen=True)
class Totals:
    args: JsonObject
    schema: JsonObject | None
    others: Callable[[timedelta], Iterable[Tally]]

    def count(self, same: str, window: str) -> int:
        return 1 + len(self._alike(same, window))

    def sum(self, name: str, same: str, window: str) -> float:
        own = numbers.with_numbers(self.args, self.schema)[name]
        if not numbers.is_number(own):
            raise TypeError(f"{name} is not a number")
        alike = self._alike(same, window)
        amounts = [money.as_decimal(each) for each in [own, *(a.args.get(name) for a in alike)]]
        if None in amounts:
            raise Undecidable(MessageCode.UNCOUNTABLE, name)
        units = [each.unit_of(name) for each in [Tally.of(self.args, self.schema), *alike]]
        # A call that names no currency is in the step's usual one.
        if any(len(set(stated) - {""}) > 1 for stated in zip(*units, strict=True)):
            raise Undecidable(MessageCode.MIXED_CURRENCIES)
        with localcontext(prec=_DIGITS):
            # A negative amount must not make room for more.
            total = sum((max(each, Decimal()) for each in amounts if each), Decimal())
        return int(total) if type(own) is int and total == int(total) else float(total)

    def _alike(self, same: str, window: str) -> list[Tally]:
        wanted = _digest(self.args[same])
        is_long = same not in brief({same: self.args[same]})

        def matches(other: Tally) -> bool:
            if same in other.args and secrets.MASK not in dumps(other.args[same]):
                return _digest(other.args[same]) == wanted
            if other.digests.get(same):
                return other.digests[same] == wanted
            if is_long or same in other.args or same in other.digests:
                raise Undecidable(MessageCode.UNCOUNTABLE, same)
            return False

        return [*filter(matches, self.others(durations.parse(window)))]


def _digest(value: Json) -> str:
    return hashlib.sha256(dumps(_loosely(value)).encode()).hexdigest()


def _loosely(value: Json) -> Json:
    """Order 1042, 1042.0, "1042" and " 1042" are one order."""
    if isinstance(value, dict):
        return {name: _loosely(value[name]) for name in sorted(value)}
    if isinstance(value, list):
        return sorted(map(_loosely, value), key=digest)
    value = normal_form(value) if isinstance(value, str) else value
    if (number := money.as_decimal(value)) is None:
        return value
    with localcontext(prec=_DIGITS):
        return f"{number.normalize() + 0:f}"

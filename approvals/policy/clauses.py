"""The simple conditions that can be built from menus and read aloud: comparisons joined by `&&`.

The CEL library gives no parsed tree. What these patterns do not match whole is shown as CEL.
"""

import json
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal

from approvals.domain.summaries import label_for
from approvals.policy import durations
from sayso_client.shared import money, schemas, secrets
from sayso_client.shared.language import gettext as _
from sayso_client.shared.language import gettext_noop
from sayso_client.shared.values import Json, JsonObject, dumps

COMPARISONS = {
    ">": gettext_noop("{subject} is more than {value}"),
    ">=": gettext_noop("{subject} is at least {value}"),
    "<": gettext_noop("{subject} is less than {value}"),
    "<=": gettext_noop("{subject} is at most {value}"),
    "==": gettext_noop("{subject} is {value}"),
    "!=": gettext_noop("{subject} is not {value}"),
    "contains": gettext_noop("{subject} contains {value}"),
    "endsWith": gettext_noop("{subject} ends with {value}"),
}
ORIGINS = {
    "record": gettext_noop("from a record"),
    "input": gettext_noop("from the request or a person"),
    "text": gettext_noop("only from text that the agent read"),
    "none": gettext_noop("from nowhere"),
    "edited": gettext_noop("typed by a reviewer"),
}
TWO_DECIMALS = "USD"
"""Stands in where a condition does not fix the currency."""

_TEXT = r'"(?:[^"\\]|\\.)*"|\'[^\'"\\]*\''
_OPERAND = (
    r"args\.\w+|requester|(?:origin|is_new)\([\"']\w+[\"']\)"
    r"|recent_(?:sum|count)\((?:[\"'][\w ]+[\"'],? ?)+\)"
)
_CLAUSE = re.compile(
    rf"\s*(?P<operand>{_OPERAND})"
    rf"(?:\s*(?P<sign>[<>]=?|[=!]=)\s*(?P<value>-?\d+(?:\.\d+)?|true|false|{_TEXT})"
    rf"|\.(?P<method>contains|endsWith)\((?P<text>{_TEXT})\))\s*(?:&&|\Z)"
)
_BARE = re.compile(r"""\s*(?P<not>!?)(?P<operand>is_new\(["']\w+["']\))\s*(?:&&|\Z)""")


@dataclass(frozen=True)
class Clause:
    operand: str
    comparison: str
    value: Json

    @property
    def holds(self) -> bool:
        """For a fact that is true or false."""
        return (self.comparison == "==") == bool(self.value)

    def __str__(self) -> str:
        if self.operand.startswith("is_new("):
            return "!" * (not self.holds) + self.operand
        if self.comparison.isalpha():
            return f"{self.operand}.{self.comparison}({dumps(self.value)})"
        return f"{self.operand} {self.comparison} {dumps(self.value)}"


def read(condition: str) -> list[Clause] | None:
    """Take a condition apart, or give None if it is not this simple."""
    clauses, position = [], 0
    while position < len(condition):
        if match := _BARE.match(condition, position):
            clauses.append(Clause(match["operand"], "==", not match["not"]))
            position = match.end()
            continue
        if not (match := _CLAUSE.match(condition, position)):
            return None
        literal = match["value"] or match["text"]
        try:
            value = literal[1:-1] if literal.startswith("'") else json.loads(literal)
        except ValueError:
            return None
        clauses.append(Clause(match["operand"], match["sign"] or match["method"], value))
        position = match.end()
    return clauses


def write(clauses: Iterable[Clause]) -> str:
    return " && ".join(map(str, clauses))


def operands(schema: JsonObject) -> list[str]:
    """List what a condition on this step can be about."""
    fields = {
        name: field
        for name, field in schemas.outlined_fields(schema).items()
        if name.isascii()
        and name.isidentifier()
        and field.get("type") in ("string", "integer", "number", "boolean")
        and not secrets.is_secret(field)
    }
    amounts = [name for name in fields if money.KEYWORD in fields[name] or "amount" in name]
    keys = [name for name in fields if re.search(r"(^|_)(id|to|payee|account|email)$", name)]
    texts = [
        n
        for n, f in fields.items()
        if n not in amounts and f["type"] in ("string", "integer") and "enum" not in f
    ]
    return [
        *(f"args.{name}" for name in fields),
        *(f'recent_sum("{amount}", "{key}", "24h")' for amount in amounts for key in keys),
        *(f'recent_count("{key}", "24h")' for key in keys),
        *(f'{ask}("{name}")' for name in texts for ask in ("origin", "is_new")),
        "requester",
    ]


def describe(operand: str, schema: JsonObject) -> tuple[str, JsonObject]:
    """Give an operand's name for people, and the schema of its values."""
    fields = schemas.outlined_fields(schema)

    def label(name: str) -> str:
        text = label_for(name, fields.get(name, {}))
        return text[:1].lower() + text[1:] if text[1:2].islower() else text

    if operand.startswith("args."):
        return label(operand[5:]), fields.get(operand[5:], {})
    if fact := fact_in(operand):
        is_origin = fact[0] == "origin"
        words = _("origin of the {field}") if is_origin else _("whether the {field} is new")
        return words.format(field=label(fact[1])), {"type": "string" if is_origin else "boolean"}
    with suppress(ValueError):
        match re.findall(r"[\"']([\w ]+)[\"']", operand):
            case [field, same, window]:
                words = _("total {field} for the same {same} in {window}").format(
                    field=label(field), same=label(same), window=durations.show(window)
                )
                return words, fields.get(field, {"type": "number"})
            case [same, window]:
                words = _("number of calls for the same {same} in {window}").format(
                    same=label(same), window=durations.show(window)
                )
                return words, {"type": "integer"}
    return _("requester") if operand == "requester" else operand, {"type": "string"}


def fact_in(operand: str) -> tuple[str, str] | None:
    """Give the function and the field, if it is `origin` or `is_new`."""
    found = re.fullmatch(r"""(origin|is_new)\(["'](\w+)["']\)""", operand)
    return (found[1], found[2]) if found else None


def currency_in(clauses: Sequence[Clause], field: JsonObject) -> str | None:
    """Give the currency that a money field has, by its schema or by another clause."""
    fixed = {c.operand.removeprefix("args."): c.value for c in clauses if c.comparison == "=="}
    return money.currency_of(field, fixed)


def amount_in(value: Json, field: JsonObject, currency: str | None) -> Decimal | None:
    """Give what a rule compares a money field with, in major units."""
    if money.KEYWORD not in field or type(value) not in (int, float):
        return None
    return money.in_major_units(value, field, currency or TWO_DECIMALS)


def currency_fields(schema: JsonObject) -> set[str]:
    """Name the fields that hold a currency's code."""
    fields = schemas.outlined_fields(schema)
    marks = (field.get(money.KEYWORD) for field in fields.values())
    named = {str(mark.get("currency_field")) for mark in marks if isinstance(mark, dict)}
    # A step that lists its own choices may have some, such as BTC, that ISO 4217 does not.
    return {n for n in fields.keys() & {*named, "currency"} if "enum" not in fields[n]}

"""The simple conditions that can be built from menus and read aloud: comparisons joined by `&&`."""

import json
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass

from approvals.domain import money, schemas
from approvals.domain.language import gettext as _
from approvals.domain.language import gettext_noop
from approvals.domain.rules import durations
from approvals.domain.summaries import label_for
from approvals.domain.values import Json, JsonObject, dumps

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
TWO_DECIMALS = "USD"
"""Stands in where a condition does not fix the currency."""

_TEXT = r'"(?:[^"\\]|\\.)*"|\'[^\'"\\]*\''
_OPERAND = r"args\.\w+|requester|recent_(?:sum|count)\((?:[\"'][\w ]+[\"'],? ?)+\)"
_CLAUSE = re.compile(
    rf"\s*(?P<operand>{_OPERAND})"
    rf"(?:\s*(?P<sign>[<>]=?|[=!]=)\s*(?P<value>-?\d+(?:\.\d+)?|true|false|{_TEXT})"
    rf"|\.(?P<method>contains|endsWith)\((?P<text>{_TEXT})\))\s*(?:&&|\Z)"
)


@dataclass(frozen=True)
class Clause:
    operand: str
    comparison: str
    value: Json

    def __str__(self) -> str:
        if self.comparison.isalpha():
            return f"{self.operand}.{self.comparison}({dumps(self.value)})"
        return f"{self.operand} {self.comparison} {dumps(self.value)}"


def read(condition: str) -> list[Clause] | None:
    """Take a condition apart, or give None if it is not this simple."""
    clauses, position = [], 0
    while position < len(condition):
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
        for name, field in schemas.properties(schemas.outline(schema)).items()
        if name.isascii()
        and name.isidentifier()
        and field.get("type") in ("string", "integer", "number", "boolean")
    }
    amounts = [name for name in fields if money.KEYWORD in fields[name] or "amount" in name]
    keys = [name for name in fields if re.search(r"(^|_)(id|to|payee|account|email)$", name)]
    return [
        *(f"args.{name}" for name in fields),
        *(f'recent_sum("{amount}", "{key}", "24h")' for amount in amounts for key in keys),
        *(f'recent_count("{key}", "24h")' for key in keys),
        "requester",
    ]


def describe(operand: str, schema: JsonObject) -> tuple[str, JsonObject]:
    """Give an operand's name for people, and the schema of its values."""
    fields = schemas.properties(schemas.outline(schema))

    def label(name: str) -> str:
        text = label_for(name, fields.get(name, {}))
        return text[:1].lower() + text[1:] if text[1:2].islower() else text

    if operand.startswith("args."):
        return label(operand[5:]), fields.get(operand[5:], {})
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


def currency_in(clauses: Sequence[Clause], field: JsonObject) -> str | None:
    """Give the currency that a money field has, by its schema or by another clause."""
    fixed = {c.operand.removeprefix("args."): c.value for c in clauses if c.comparison == "=="}
    return money.currency_of(field, fixed)

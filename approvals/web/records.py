"""The record that an action acts on, and where the action differs from it."""

from dataclasses import dataclass
from itertools import accumulate

from approvals.domain.evidence.leaves import normal
from approvals.models import Review
from approvals.web.evidence import noun_for
from approvals.web.facts import Fact, facts
from approvals.web.tables import table_of
from sayso_client.shared import money, schemas, secrets
from sayso_client.shared.values import Json, JsonObject

_LINES_SHOWN, _FEWEST_LINES, _LINES_WITH_THE_ACTION = 12, 3, 16
"""The rest of a record is folded, so that the page stays short."""


@dataclass(frozen=True)
class Record:
    noun: str
    differences: list[tuple[Fact, Fact]]
    """A field as the record has it, and as the action does."""
    rows: list[Fact]
    folded: list[Fact]


def record_of(review: Review) -> Record | None:
    if not (record := review.current.evidence.get("record")):
        return None
    args = review.current.content
    fields = _level_with(args, secrets.masked_by_name(record["fields"]))
    schema = review.agent.picture.get("results", {}).get(record["source"])
    names = [name for name in args if name in fields and _differs(args[name], fields[name])]
    asked = {row.name: row for row in facts(args, review.schema)}
    # An amount that the action calls money is money in the record too.
    described = schemas.outlined_fields(review.schema)
    shared = {name: field for name, field in described.items() if money.KEYWORD in field}
    known = shared | schemas.outlined_fields(schema)
    rows = facts(fields, {"properties": {name: known.get(name, {}) for name in fields}})
    differences = [(row, asked[row.name]) for row in rows if row.name in names]
    rest = [row for row in rows if row.name not in names]
    used = sum(max(map(_lines, pair)) for pair in differences)
    room = _LINES_WITH_THE_ACTION - sum(map(_lines, asked.values()))
    room = min(max(room, _FEWEST_LINES), _LINES_SHOWN)
    shown = sum(used + total <= room for total in accumulate(map(_lines, rest)))
    noun = noun_for(record["source"]) if record["by"] == "tool" else ""
    return Record(noun, differences, rest[:shown], rest[shown:])


def _level_with(args: JsonObject, fields: JsonObject) -> JsonObject:
    """A record may keep under `address` what the action gives as `street` and `city`."""
    for name, inner in fields.items():
        is_spread = isinstance(inner, dict) and len(inner.keys() & args.keys()) > 1
        if is_spread and name not in args and not inner.keys() & fields.keys():
            return {**{other: value for other, value in fields.items() if other != name}, **inner}
    return fields


def _differs(asked: Json, held: Json) -> bool:
    """A list and an object of one name are two things, and not a before and an after."""
    return {type(asked), type(held)} != {list, dict} and not _agrees(asked, held)


def _agrees(asked: Json, held: Json) -> bool:
    """A record may hold more about each thing than the action repeats."""
    if isinstance(asked, dict) and isinstance(held, dict):
        return all(name in held and _agrees(item, held[name]) for name, item in asked.items())
    if isinstance(asked, list) and isinstance(held, list):
        return len(asked) == len(held) and all(map(_agrees, asked, held))
    number = money.as_decimal(asked) if "." in f"{asked}{held}" else None
    return normal(asked) == normal(held) or (
        number is not None and number == money.as_decimal(held)
    )


def _lines(fact: Fact) -> int:
    """About how tall it is on a page."""
    if fact.long:
        return _LINES_SHOWN + 1
    if table_of(fact.parts):
        return 1 + sum(max(map(_lines, row.parts)) for row in fact.parts)
    return sum(map(_lines, fact.parts)) or 1 + fact.text.count("\n") + len(fact.text) // 70

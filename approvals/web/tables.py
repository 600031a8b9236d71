"""A list of objects as a table. A long one can be sorted, filtered and added up."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import cached_property

from approvals.domain.evidence.leaves import leaves_of
from approvals.domain.summaries import label_for
from approvals.web.facts import Fact, LongList
from approvals.web.labels import number
from sayso_client.shared import money, schemas, secrets
from sayso_client.shared.values import Json, JsonObject

_MOST_COLUMNS = 8
"""More than this cannot be read side by side, so each object keeps a block of its own."""
_MOST_SORTABLE = 30
_AMOUNT_NAME = re.compile(r"amount|total|(?<![a-z])(cost|fee)s?\b", re.IGNORECASE)


@dataclass(frozen=True)
class Table:
    columns: list[str]
    rows: list[tuple[str, list[tuple[str, Fact | None]]]]
    """Each row's number or key, and its cells with their columns' labels."""
    has_keys: bool


def table_of(rows: Sequence[Fact]) -> Table | None:
    if not all(row.style == "object" and not row.was for row in rows):
        return None
    # Objects under keys, such as cards by their ids, are a table if they are of one kind.
    has_keys = not all(row.label.isdecimal() for row in rows)
    names = [{part.name for part in row.parts} - {""} for row in rows]
    if has_keys and not (len(rows) > 1 and set.intersection(*names)):
        return None
    if any(part.language for row in rows for part in row.parts):
        return None  # Code needs the whole width.
    columns = {(part.name, part.label): None for row in rows for part in row.parts}
    if not 0 < len(columns) <= _MOST_COLUMNS or any(p.long for row in rows for p in row.parts):
        return None

    def cells(row: Fact) -> list[tuple[str, Fact | None]]:
        parts = {(part.name, part.label): part for part in row.parts}
        return [(column[1], parts.get(column)) for column in columns]

    return Table(
        [label for _, label in columns], [(row.label, cells(row)) for row in rows], has_keys
    )


@dataclass(frozen=True)
class LongTable:
    rows: LongList
    sort: str = ""
    """A column's name after `+` or `-`."""
    filter: str = ""

    @cached_property
    def columns(self) -> dict[str, JsonObject]:
        fields = schemas.properties(self.rows.item_schema)
        names = list({name: None for item in self.rows.objects for name in item})
        shown = {name: fields.get(name, {}) for name in names[:_MOST_SORTABLE]}
        return {name: field for name, field in shown.items() if not secrets.is_secret(field)}

    @property
    def choices(self) -> list[tuple[str, str]]:
        return [(name, label_for(name, field)) for name, field in self.columns.items()]

    def places(self) -> list[int]:
        """Give the rows to show, in order. Unless it is sorted, those with a warning come first."""
        found = list(range(self.rows.count))
        if self.filter and self.rows.objects:
            words = _folded(self.filter).split()
            texts = (self._text(self.rows.objects[place]) for place in found)
            found = [n for n, text in enumerate(texts) if all(word in text for word in words)]
        if (name := self.sort[1:]) in self.columns:
            found.sort(
                key=lambda n: self._key(self.rows.objects[n], name), reverse="-" in self.sort[0]
            )
            return found
        return sorted(found, key=lambda place: place not in self.rows.warned)

    def totals(self, places: Sequence[int] | None = None) -> dict[str, str]:
        """Of all rows or of these, by label. A list of changes gives those before and after."""
        if not self.rows.only_changes:
            objects = self.rows.objects
            return dict(self._sums(objects if places is None else [objects[n] for n in places]))
        before, after = (
            LongTable(replace(self.rows, only_changes=False, objects=each)).totals()
            for each in self.rows.sides or ([], [])
        )
        return {label: f"{before.get(label, '?')} → {total}" for label, total in after.items()}

    def _sums(self, items: Sequence[JsonObject]) -> Iterator[tuple[str, str]]:
        """One for each column of money and each currency, which are never added together."""
        for name, field in self.columns.items():
            is_marked = money.KEYWORD in field
            sums: defaultdict[str, Decimal] = defaultdict(Decimal)
            for item in items:
                amount, currency = _amount(item, name, field)
                if amount is not None and (is_marked or _AMOUNT_NAME.search(name)):
                    sums[currency] += amount
                elif item.get(name) is not None:
                    sums.clear()  # A total that leaves a row out would be taken for the whole.
                    break
            shown = [
                money.show_major(total, code) if is_marked else f"{number(total)} {code}".strip()
                for code, total in sorted(sums.items())
            ]
            yield from [(label_for(name, field), " + ".join(shown))] * bool(shown)

    def _text(self, item: JsonObject) -> str:
        leaves = leaves_of(item, self.rows.item_schema)
        shown = (f"{e.value} {money.shown(e.value, e.schema, e.siblings) or ''}" for e in leaves)
        return _folded(" ".join(shown))

    def _key(self, item: JsonObject, name: str) -> tuple[bool, Decimal, str]:
        field = schemas.properties(self.rows.item_schema).get(name, {})
        amount, _currency = _amount(item, name, field)
        return amount is None, amount or Decimal(), str(item.get(name, "")).casefold()


def _folded(text: str) -> str:
    """Without letter case, accents, or the marks inside a number."""
    letters = unicodedata.normalize("NFKD", text.casefold())
    return re.sub(r"[\u0300-\u036f]|(?<=\d)[.,](?=\d)", "", letters)


def _amount(item: JsonObject, name: str, field: JsonObject) -> tuple[Decimal | None, str]:
    value: Json = item.get(name)
    if money.KEYWORD in field:
        currency = money.currency_of(field, item) or ""
        return money.in_major_units(value, field, currency) if currency else None, currency
    return money.as_decimal(value), money.currency_code(item.get("currency")) or ""

"""A list of objects as a table."""

from collections.abc import Sequence
from dataclasses import dataclass

from approvals.web.facts import Fact

_MOST_COLUMNS = 8
"""More than this cannot be read side by side, so each object keeps a block of its own."""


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

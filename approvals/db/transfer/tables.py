"""What is copied, and how a copy is told from what was sent."""

import hashlib
import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from decimal import Decimal
from typing import Any

Row = Sequence[Any]


@dataclass(frozen=True)
class Table:
    """Rows in the form in which PostgreSQL takes them. They are read once, one at a time."""

    name: str
    columns: Sequence[str]
    rows: Iterable[Row]
    last_id: tuple[str, int] | None = None
    """The column that counts up by itself, and the highest number that it ever gave."""


@dataclass
class Checksum:
    """Of rows in any order, since the two databases sort text differently."""

    count: int = 0
    total: int = 0

    def add(self, row: Row) -> None:
        self.count += 1
        self.total += int.from_bytes(hashlib.sha256(json.dumps(_plain(row)).encode()).digest())


def _plain(value: Any) -> Any:
    """Leave out what PostgreSQL does not keep: the order of keys, and how a number is written."""
    match value:
        case None | bool() | str():
            return value
        case int() | float() | Decimal():
            number = Decimal(repr(value)) if isinstance(value, float) else Decimal(value)
            return {"number": number.as_integer_ratio() if number.is_finite() else str(number)}
        case bytes() | memoryview():
            return {"bytes": hashlib.sha256(value).hexdigest()}
        case datetime():
            return value.astimezone(UTC).isoformat()
        case list() | tuple():
            return [*map(_plain, value)]
        case dict():
            return {"object": [(key, _plain(value[key])) for key in sorted(value)]}
    # psycopg's wrappers for JSON and for bytes hold their value as `obj`.
    return _plain(value.obj) if hasattr(value, "obj") else str(value)

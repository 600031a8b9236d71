"""One page of a long list inside a value. Each list is paged under a name of its own."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

PREFIX = "rows-"
ALL = "all"


@dataclass(frozen=True)
class RowPage:
    """Rows are counted from 1, as people see them."""

    name: str
    count: int
    size: int
    first: int

    @classmethod
    def asked_for(cls, asked: Mapping[str, Any], name: str, count: int, size: int) -> Self:
        """Give the page that holds a row: the one in a `turn` button, else the one under `name`."""
        turned, _, row = asked.get("turn", "").partition(":")
        row = row if turned == name else asked.get(name, "")
        number = max(min(int(row), count), 1) if row.isdecimal() and len(row) < 10 else 1
        return cls(name, count, size, number - (number - 1) % size)

    @property
    def last(self) -> int:
        return min(self.first + self.size - 1, self.count)

    @property
    def places(self) -> range:
        return range(self.first - 1, self.last)

    @property
    def previous(self) -> int | None:
        return self.first - self.size if self.first > 1 else None

    @property
    def next(self) -> int | None:
        return self.last + 1 if self.last < self.count else None


def name_for(*identity: object) -> str:
    return PREFIX + hashlib.sha256(repr(identity).encode()).hexdigest()[:16]


def positions(query: Mapping[str, Any]) -> dict[str, str]:
    return {name: row for name, row in query.items() if name.startswith(PREFIX)}

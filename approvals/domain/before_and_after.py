"""Fields that hold a value as it is, and as it is to be."""

import difflib
from collections.abc import Iterable

from approvals.domain.code import words_in

_BEFORE = {"old", "before", "previous", "current", "original"}
_AFTER = {"new", "after", "proposed", "updated"}
_MOST_LINES = 4_000
"""Comparing takes time that grows with the square of this."""


def pairs_among(names: Iterable[str]) -> list[tuple[str, str]]:
    """Such as `old_price` and `new_price`, or `before` and `after`."""
    sides: tuple[dict[tuple[str, ...], str], ...] = ({}, {})
    for name in names:
        words = words_in(name)
        for side, markers in zip(sides, (_BEFORE, _AFTER), strict=True):
            if len(rest := tuple(w for w in words if w not in markers)) == len(words) - 1:
                side.setdefault(rest, name)
    found = ((old, sides[1].get(rest, old)) for rest, old in sides[0].items())
    return [(old, new) for old, new in found if old != new]


def diff_of(old: str, new: str) -> str | None:
    """Give every line of both, each after a space, a minus or a plus."""
    before, after = (text.split("\n") if text else [] for text in (old, new))
    if len(before) + len(after) > _MOST_LINES or old == new:
        return None
    lines = difflib.unified_diff(before, after, n=_MOST_LINES, lineterm="")
    return "\n".join(list(lines)[3:])  # Without the names of files, and the place in them.

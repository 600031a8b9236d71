"""Finding which item of an edited list was which, in time that grows with the lists' length."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import zip_longest

from sayso_client.shared.values import Json, is_same

Pair = tuple[int | None, int | None]
"""An item's place before and after. One that was added or removed has only one."""


def differences(before: list[Json], after: list[Json]) -> list[Pair]:
    """Give the items that were changed, added or removed. All the others are the same, in order."""
    old, new = [*map(repr, before)], [*map(repr, after)]
    pairs: list[Pair] = []
    a = b = 0
    for next_a, next_b in [*_anchors(old, new), (len(old), len(new))]:
        pairs += _between(old, new, range(a, next_a), range(b, next_b))
        a, b = next_a + 1, next_b + 1
    return [(a, b) for a, b in pairs if a is None or b is None or not is_same(before[a], after[b])]


def _anchors(old: Sequence[str], new: Sequence[str]) -> Iterator[tuple[int, int]]:
    """Match the items that each list has once. difflib would compare each with every other."""
    in_old, in_new = Counter(old), Counter(new)
    places = {text: a for a, text in enumerate(old) if in_old[text] == in_new[text] == 1}
    last = -1
    for b, text in enumerate(new):
        if places.get(text, -1) > last:
            last = places[text]
            yield last, b


def _between(old: Sequence[str], new: Sequence[str], gone: range, come: range) -> Iterator[Pair]:
    for end, rest in ((0, slice(1, None)), (-1, slice(-1))):
        while gone and come and old[gone[end]] == new[come[end]]:
            gone, come = gone[rest], come[rest]
    return zip_longest(gone, come)

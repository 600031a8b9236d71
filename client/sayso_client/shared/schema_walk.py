"""Walking a JSON value beside the parts of its schema that describe it."""

from collections.abc import Callable, Iterator
from functools import cached_property

from sayso_client.shared import schemas
from sayso_client.shared.schema_drafts import with_current_tuple
from sayso_client.shared.values import Json, JsonObject

Path = tuple[str | int, ...]
Change = Callable[[Path, Json, list[JsonObject]], Json]
"""Takes where a value is, the value, and every schema that may describe it. Gives its successor."""


def transform(value: Json, schema: JsonObject | None, change: Change) -> Json:
    """Give a copy of the value, with `change` applied to each described part, outermost first."""
    return _visit((), value, _Place([schema], schema or {}), change)


def _visit(path: Path, part: Json, place: "_Place", change: Change) -> Json:
    if not place.described:
        return part
    part = change(path, part, place.described)
    if isinstance(part, dict):
        return {k: _visit((*path, k), v, place[k], change) for k, v in part.items()}
    if isinstance(part, list):
        items = enumerate(part)
        return [_visit((*path, n), v, place[min(n, place.rest)], change) for n, v in items]
    return part


class _Place(dict[str | int, "_Place"]):
    """The schemas of one place in a value. Those below are found once, for all of a list's rows."""

    def __init__(self, candidates: list[Json], root: JsonObject) -> None:
        self.described, self._root = list(_branches(candidates, root, set())), root

    @cached_property
    def rest(self) -> int:
        """The position from which a list's items are all described alike."""
        tuples = map(with_current_tuple, self.described)
        return max(len(each.get("prefixItems") or []) for each in tuples)

    def __missing__(self, step: str | int) -> "_Place":
        described = self.described
        below = _of_item(described, step) if isinstance(step, int) else of_field(described, step)
        return self.setdefault(step, _Place(below, self._root))


def of_field(described: list[JsonObject], name: str) -> list[Json]:
    return [
        (each.get("properties") or {}).get(name, each.get("additionalProperties"))
        for each in described
    ]


def _of_item(described: list[JsonObject], position: int) -> list[Json]:
    return [
        first[position] if position < len(first) else each.get("items")
        for each in map(with_current_tuple, described)
        for first in [each.get("prefixItems") or []]
    ]


def _branches(candidates: list[Json], root: JsonObject, seen: set[str]) -> Iterator[JsonObject]:
    for each in candidates:
        if not isinstance(each, dict):
            continue
        yield each
        if isinstance(reference := each.get("$ref"), str) and reference not in seen:
            seen.add(reference)
            yield from _branches([schemas.follow(reference, root)], root, seen)
        for keyword in ("anyOf", "oneOf", "allOf"):
            yield from _branches(each.get(keyword) or [], root, seen)

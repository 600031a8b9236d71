"""Finding the record that an action acts on, among what the agent has read."""

from collections.abc import Iterator, Sequence

from approvals.domain.evidence.leaves import Kind, Leaf, normal
from approvals.domain.evidence.sources import Source
from sayso_client.shared.values import Json, JsonObject, dumps

_LARGEST = 50_000
_DEEPEST = 4


def acted_on(leaves: Sequence[Leaf], sources: Sequence[Source]) -> JsonObject | None:
    """Prefer what was looked up by the action's first identifier, and of equals the latest."""
    for kinds in ([Kind.IDENTIFIER], [Kind.PAYEE, Kind.ADDRESS, Kind.ACCOUNT]):
        for leaf in [each for each in leaves if each.kind in kinds and len(each.path) == 1][:5]:
            found = [each for source in sources for each in _candidates(leaf, source)]
            if best := max(reversed(found), key=lambda each: each[0], default=None):
                _, source, fields = best
                if len(dumps(fields)) <= _LARGEST:
                    return {"source": source.name, "by": source.by, "fields": fields}
    return None


def _candidates(leaf: Leaf, source: Source) -> Iterator[tuple[int, Source, JsonObject]]:
    if source.is_error or source.by in ("person", "system", "model"):
        return
    arguments = source.args.values() if isinstance(source.args, dict) else ()
    was_asked_for = leaf.normal in map(normal, arguments)
    if not (was_asked_for or source.may_hold(leaf.normal)):
        return
    for depth, fields in _objects(source.content, 0):
        plain = {name: value for name, value in fields.items() if isinstance(value, str | int)}
        names = {name for name, value in plain.items() if normal(value) == leaf.normal}
        is_whole_state = depth == 0 and source.by != "tool"
        if (names or (was_asked_for and depth == 0)) and len(fields) > 1 and not is_whole_state:
            is_its_key = bool({leaf.path[0], "id"} & names)
            yield 4 * was_asked_for + 2 * is_its_key + (len(fields) > 3), source, fields


def _objects(value: Json, depth: int) -> Iterator[tuple[int, JsonObject]]:
    if isinstance(value, dict):
        yield depth, value
    if isinstance(value, dict | list) and depth < _DEEPEST:
        for item in value.values() if isinstance(value, dict) else value:
            yield from _objects(item, depth + 1)

"""Moving a value's long lists into its thread's logs, as models/shared_lists.py describes."""

from collections import defaultdict, deque
from collections.abc import Callable, Sequence

from django.db.models import Max

from approvals.models import ListSegment, Run
from approvals.models.shared_lists import ListKind, Reference, Shared, log_of, numbered
from sayso_client.shared.values import Json, digest, dumps

_SHORTEST = 4_000
"""Characters. A copy of a shorter list costs less than the queries would."""
_MOST_LISTS = 20
"""In one value, since each costs a query to read."""


def share_lists(run: Run, kind: ListKind, value: Json) -> Json:
    """Give what to put in a `SharingJSONField`.

    The run must be locked and unfinished, which makes it the only writer of its thread's logs.
    """
    references: list[Reference] = []

    def share(items: list[Json], names: list[str], place: list[int]) -> list[Json]:
        if len(references) >= _MOST_LISTS or len(dumps(items)) < _SHORTEST:
            return items
        key = digest(names)[:8]
        references.append(Reference(place, key, _spans_of(items, run, kind, key)))
        return []

    rest = _with_lists_changed(value, share, [], [])
    return Shared(rest, str(run.pk), kind, references) if references else value


def _with_lists_changed(
    part: Json, change: Callable[..., list[Json]], names: list[str], place: list[int]
) -> Json:
    if isinstance(part, dict):
        return {
            name: _with_lists_changed(item, change, [*names, name], [*place, number])
            for number, (name, item) in enumerate(part.items())
        }
    return change(part, names, place) if isinstance(part, list) else part


def share_arguments(run: Run | None, args: Json) -> Json:
    """Only a thread's later runs can repeat a conversation, so most requests stand alone."""
    if run and run.is_follow_up and run.is_unfinished:
        return share_lists(run, ListKind.REQUEST, args)
    return args


def _spans_of(items: Sequence[Json], run: Run, kind: ListKind, key: str) -> list[list[int]]:
    """Find each item in the log, and add those that are new."""
    log = log_of(run.pk, kind, key)
    end = log.aggregate(end=Max("stop"))["end"] or 0
    # Only the log's end is searched, so that a trimmed conversation costs the same at every turn.
    recent = log.filter(stop__gt=end - 2 * len(items)).order_by("start")
    stored: defaultdict[str, deque[int]] = defaultdict(deque)
    for position, item in numbered(recent):
        stored[dumps(item)].append(position)
    new: list[Json] = []
    spans: list[list[int]] = []
    for item in items:
        # A position is used once, so that a repeated "Yes" does not break the list into spans.
        if equal := stored.get(dumps(item)):
            position = equal.popleft()
        else:
            position = end + len(new)
            new.append(item)
        if spans and spans[-1][1] == position:
            spans[-1][1] += 1
        else:
            spans.append([position, position + 1])
    if new:
        stop = end + len(new)
        ListSegment.objects.create(run=run, kind=kind, key=key, start=end, stop=stop, items=new)
    return spans

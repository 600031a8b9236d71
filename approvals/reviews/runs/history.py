"""A run's earlier states, put together from their differences."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from approvals.domain.errors import Invalid
from approvals.models import Checkpoint, Run
from sayso_client.shared.language import gettext as _
from sayso_client.shared.values import JsonObject, dumps

MOST_BYTES = 8 * 1024 * 1024
"""Of the states in one answer. Each repeats the conversation, so a count alone bounds nothing."""


def get_checkpoint(run: Run, key: str) -> Checkpoint:
    if found := key.isprintable() and run.checkpoints.filter(key=key).first():
        return found
    raise Invalid.field("checkpoint", _("This run has no such checkpoint."))


def states_at(checkpoints: Sequence[Checkpoint]) -> dict[str, JsonObject]:
    """Give the state at each of these checkpoints of one run, by key."""
    if not (keys := sorted(each.key for each in checkpoints)):
        return {}
    rows = Checkpoint.objects.filter(run=checkpoints[0].run_id).order_by("key")
    start = rows.filter(is_whole=True, key__lte=keys[0]).values_list("key", flat=True).last()
    states: dict[str, JsonObject] = {}
    state: JsonObject = {}
    for row in rows.filter(key__gte=start or "", key__lte=keys[-1]):
        longer = {name: [*state.get(name, ()), *added] for name, added in row.extended.items()}
        state = states[row.key] = {**({} if row.is_whole else state), **row.replaced, **longer}
    return states


def page_of_states(checkpoints: Sequence[Checkpoint]) -> Iterator[tuple[Checkpoint, JsonObject]]:
    """Give these with their states, while they fit in one answer. The first always does."""
    size = 0
    for _run, group in groupby(checkpoints, key=lambda each: each.run_id):
        states = states_at(own := list(group))
        for checkpoint in own:
            size += len(dumps(states[checkpoint.key]).encode())
            if size > MOST_BYTES and checkpoint != checkpoints[0]:
                return
            yield checkpoint, states[checkpoint.key]

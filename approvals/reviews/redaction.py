"""Keeping a thread's secrets out of all that is stored to be shown."""

from collections.abc import Collection, Iterable
from typing import Any

from django.db.models import Model, QuerySet

from approvals.models import (
    Checkpoint,
    ListSegment,
    Pause,
    ReleasedStep,
    Revision,
    Run,
    Step,
    StepCall,
    Transcript,
)
from approvals.models.shared_lists import ListKind
from sayso_client.shared.secrets import MASK, redacted

_SHOWN: dict[type[Model], tuple[str, ...]] = {
    Run: ("input", "state", "error", "traceback"),
    Step: ("changes", "error", "traceback"),
    Checkpoint: ("replaced", "extended"),
    ListSegment: ("items",),
    StepCall: ("args",),
    Pause: ("payload", "node_input", "inputs_around"),
    ReleasedStep: ("args",),
    Revision: ("evidence",),
    Transcript: ("messages",),
}
_WAYS_TO_THE_RUN: dict[type[Model], str] = {
    **dict.fromkeys([Step, Checkpoint, StepCall, Pause, ReleasedStep], "run"),
    Revision: "review__run",
    Transcript: "reviews__run",
}


def learn(run: Run, found: Collection[str]) -> None:
    """Note these as secrets. A user may have typed one long before a tool took it as such."""
    if not (new := set(found) - {*run.secrets, MASK}):
        return
    run.secrets = sorted({*run.secrets, *new})
    # First, or every row that shares a list would be saved with a copy of its own.
    segments = ListSegment.objects.filter(run__thread_id=run.thread_id)
    _strike_out_all(segments.exclude(kind=ListKind.REQUEST), new)
    for each in Run.objects.filter(thread_id=run.thread_id):
        given, each.secrets = each.graph_input, run.secrets
        changed = strike_out(each, new)
        each.secret_input = None if each.input == given else given
        each.index()
        each.save(update_fields=[*changed, "secrets", "secret_input", "words"])
    for model, way in _WAYS_TO_THE_RUN.items():
        _strike_out_all(model._default_manager.filter(**{f"{way}__thread_id": run.thread_id}), new)


def _strike_out_all(rows: QuerySet[Any], secrets: Collection[str]) -> None:
    for row in rows.iterator():
        if changed := strike_out(row, secrets):
            row.save(update_fields=changed)


def strike_out(row: Model, secrets: Collection[str]) -> list[str]:
    """Change the row, without saving it, and name the fields that held a secret."""
    before = {name: getattr(row, name) for name in _SHOWN[type(row)]}
    for name, value in before.items():
        setattr(row, name, redacted(value, secrets))
    return [name for name, value in before.items() if getattr(row, name) != value]


def strike_out_of(rows: Iterable[Model], secrets: Collection[str]) -> None:
    for row in rows if secrets else ():
        strike_out(row, secrets)

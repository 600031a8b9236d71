"""Long lists, stored once for a thread however many of its rows hold them.

Each turn's state, checkpoints and requests repeat the conversation so far. So the items go
into a log that only grows, and a row says which spans of that log make up its list.
"""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from typing import Any, NamedTuple
from uuid import UUID

from django.apps import apps
from django.db import models
from django.db.models.functions import Cast
from django.db.models.lookups import StartsWith
from django.db.models.query_utils import DeferredAttribute

from approvals.models.fields import ExactJSONField, choices
from sayso_client.shared.values import Json, dumps

_MARK = "@"
"""No JSON begins with it, so nothing that an agent writes can pass for a reference."""


class ListKind(StrEnum):
    STATE = "state"
    CHECKPOINT = "checkpoint"
    TRANSCRIPT = "transcript"
    REQUEST = "request"
    """What was approved. Digests cover its items, so they are never changed in place."""


class ListSegment(models.Model):
    """The items that one write added to a log, which `kind` and `key` pick out in its thread."""

    run = models.ForeignKey("approvals.Run", models.CASCADE, related_name="+")
    kind = models.CharField(max_length=16, choices=choices(ListKind))
    key = models.CharField(max_length=8, help_text="A digest of the names that lead to the list.")
    start = models.PositiveBigIntegerField()
    stop = models.PositiveBigIntegerField()
    items = ExactJSONField()

    def __str__(self) -> str:
        return f"{self.kind} {self.key}[{self.start}:{self.stop}]"


def log_of(run_id: UUID | str, kind: str, key: str) -> models.QuerySet[ListSegment]:
    # Through the run, because an erasure may rename the thread.
    thread = apps.get_model("approvals.Run").objects.filter(pk=run_id).values("thread_id")
    return ListSegment.objects.filter(run__thread_id=models.Subquery(thread), kind=kind, key=key)


def numbered(segments: Iterable[ListSegment]) -> Iterator[tuple[int, Json]]:
    for segment in segments:
        yield from enumerate(segment.items, segment.start)


class Reference(NamedTuple):
    place: list[int]
    """Which name to follow in each object. It counts them, because an erasure may rename one."""
    key: str
    spans: list[list[int]]


@dataclass
class Shared:
    """A value whose long lists are in its thread's logs."""

    rest: Json
    run_id: str
    kind: str
    references: list[Reference]

    @cached_property
    def whole(self) -> Json:
        value = self.rest
        for place, key, spans in self.references:
            first, last = min(spans)[0], max(stop for _start, stop in spans)
            log = log_of(self.run_id, self.kind, key).filter(stop__gt=first, start__lt=last)
            items = dict(numbered(log))
            value = _with(value, place, [items[n] for span in spans for n in range(*span)])
        return value


def whole(value: Json) -> Json:
    """For a `SharingJSONField` that was read without its model, as by `values_list`."""
    return value.whole if isinstance(value, Shared) else value


def is_shared(field: str) -> models.Q:
    text = Cast(field, models.TextField())
    return models.Q(StartsWith(text, _MARK))


def _with(value: Json, place: list[int], items: list[Json]) -> Json:
    if not place:
        return items
    name = list(value)[place[0]]
    return {**value, name: _with(value[name], place[1:], items)}


class _WholeValue(DeferredAttribute):
    def __get__(self, instance: Any, cls: Any = None) -> Any:
        return whole(super().__get__(instance, cls))

    def __set__(self, instance: Any, value: Json) -> None:
        vars(instance)[self.field.attname] = value


class SharingJSONField(ExactJSONField):
    """It may be given a `Shared`, and always reads as the whole value, fetched on first use."""

    descriptor_class = _WholeValue

    def pre_save(self, model_instance: models.Model, add: bool) -> Json:
        held = vars(model_instance).get(self.attname)
        return held if isinstance(held, Shared) else super().pre_save(model_instance, add)

    def get_prep_value(self, value: Json) -> str:
        if isinstance(value, Shared):
            return _MARK + dumps([value.rest, value.run_id, value.kind, value.references])
        return super().get_prep_value(value)

    def from_db_value(self, value: str | None, *_: object) -> Json:
        if value and value.startswith(_MARK):
            rest, run_id, kind, references = json.loads(value.removeprefix(_MARK))
            return Shared(rest, run_id, kind, [Reference(*each) for each in references])
        return super().from_db_value(value)

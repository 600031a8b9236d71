"""Requests that keep their conversation in their thread's log, which no erasure may rewrite."""

from collections.abc import Collection
from typing import Any

from django.db.models import Model, QuerySet, TextField
from django.db.models.functions import Cast

from approvals.features.erasure.matching import Needle
from approvals.models import Effect, ListSegment, Revision
from approvals.models.shared_lists import ListKind, is_shared

FIELDS: dict[type[Model], str] = {Revision: "content", Effect: "args"}


def threads_holding(needle: Needle) -> set[str]:
    stored = _segments().values_list("run__thread_id", Cast("items", TextField()))
    return {thread for thread, text in stored.iterator(100) if needle.and_its_ends.may_be_in(text)}


def rows_in(threads: Collection[str], model: type[Model]) -> QuerySet[Any]:
    return model._default_manager.filter(
        is_shared(FIELDS[model]), review__run__thread_id__in=threads
    )


def unshare(threads: Collection[str]) -> None:
    """Give each request a copy of its own, so that the erasure signs for every one it changes."""
    for model, name in FIELDS.items():
        for pk in list(rows_in(threads, model).values_list("pk", flat=True)):
            row = model._default_manager.filter(pk=pk)
            row.update(**{name: getattr(row.get(), name)})
    _segments().filter(run__thread_id__in=threads).delete()


def _segments() -> QuerySet[ListSegment]:
    return ListSegment.objects.filter(kind=ListKind.REQUEST)

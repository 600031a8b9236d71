"""Giving events their number and their hash, apart from the changes that they describe."""

from collections.abc import Sequence
from typing import Any

from django.db.models import QuerySet

from approvals.db import locks
from approvals.db.prepared import prepared
from approvals.db.transactions import write_transaction
from approvals.models import AuditEvent, UnsealedEvent
from approvals.models.audit import FIRST_HASH

Contents = dict[str, Any]
"""An event, by the names of its fields."""

_BATCH = 1_000


def seal() -> None:
    """Seal every event that has committed."""
    while UnsealedEvent.objects.exists():
        with write_transaction():
            locks.lock("audit")
            events: list[Any] = list(UnsealedEvent.objects.order_by("pk").values()[:_BATCH])
            UnsealedEvent.objects.filter(pk__in=[each.pop("id") for each in events]).delete()
            append(events)
        if len(events) < _BATCH:
            return


def append(events: Sequence[Contents]) -> list[AuditEvent]:
    number, head = next(iter(_head()), (0, FIRST_HASH))
    sealed = []
    for contents in events:
        number += 1
        event = AuditEvent(number=number, previous_hash=head, **contents)
        event.hash = head = event.expected_hash()
        sealed.append(event)
    return AuditEvent.objects.bulk_create(sealed)


@prepared
def _head() -> QuerySet[AuditEvent, tuple[int, str]]:
    return AuditEvent.objects.values_list("number", "hash").reverse()[:1]

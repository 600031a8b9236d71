"""Giving events their number and their hash, apart from the changes that they describe."""

from collections.abc import Sequence

from django.db.models import QuerySet

from approvals.db import locks
from approvals.db.prepared import prepared
from approvals.db.transactions import write_transaction
from approvals.models import AuditEvent, UnsealedEvent
from approvals.models.audit import FIRST_HASH, Event

_BATCH = 1_000


def seal() -> None:
    """Seal every event that has committed."""
    while UnsealedEvent.objects.exists():
        with write_transaction():
            locks.lock("audit")
            append(events := list(UnsealedEvent.objects.order_by("pk")[:_BATCH]))
            UnsealedEvent.objects.filter(pk__in=[each.pk for each in events]).delete()
        if len(events) < _BATCH:
            return


def append(events: Sequence[UnsealedEvent]) -> list[AuditEvent]:
    number, head = next(iter(_head()), (0, FIRST_HASH))
    sealed = []
    for event in events:
        contents = {field.name: getattr(event, field.name) for field in Event._meta.fields}
        sealed.append(
            last := AuditEvent(number=(number := number + 1), previous_hash=head, **contents)
        )
        last.hash = head = last.expected_hash()
    return AuditEvent.objects.bulk_create(sealed)


@prepared
def _head() -> QuerySet[AuditEvent, tuple[int, str]]:
    return AuditEvent.objects.values_list("number", "hash").reverse()[:1]

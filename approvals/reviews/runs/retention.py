"""Deleting what is bulky and no longer needed. Nothing that proves an approval is."""

from collections.abc import Callable
from datetime import datetime

from django.db.models import Exists, OuterRef, Q, QuerySet

from approvals import audit
from approvals.accounts.actors import OPERATOR
from approvals.db import locks
from approvals.db.transactions import write_transaction
from approvals.domain.states import UNFINISHED, DeliveryStatus
from approvals.models import Checkpoint, Delivery, ListSegment, Run, Step
from approvals.models.shared_lists import ListKind

_BATCH = 100
"""Threads per transaction, so that decisions are not kept waiting."""


def prune(*, before: datetime, delete_thread: Callable[[str], None]) -> int:
    """Prune each thread whose runs had all ended by then. If this is cut short, run it again."""
    while _close_threads(before):
        pass
    remains = Exists(Checkpoint.objects.filter(run=OuterRef("pk")))
    closed = Run.objects.filter(remains, pruned=True, ended_at__lt=before)
    threads = set(closed.values_list("thread_id", flat=True))
    for thread_id in threads:
        delete_thread(thread_id)
        with write_transaction():
            for model in (Step, Checkpoint):
                model.objects.filter(run__thread_id=thread_id).delete()
            ListSegment.objects.filter(run__thread_id=thread_id, kind=ListKind.CHECKPOINT).delete()
    with write_transaction():
        Delivery.objects.filter(due_at__lt=before).exclude(status=DeliveryStatus.QUEUED).delete()
    return len(threads)


@write_transaction()
def _close_threads(before: datetime) -> bool:
    """Mark them first, so that none is continued or forked while its checkpoints go."""
    threads = set(_prunable(before).values_list("thread_id", flat=True)[:_BATCH])
    for thread_id in sorted(threads):
        locks.lock("thread", thread_id)
    if runs := _prunable(before).filter(thread_id__in=threads).update(pruned=True):
        audit.record("runs.pruned", OPERATOR, runs=runs, ended_before=before)
    return bool(threads)


def _prunable(before: datetime) -> QuerySet[Run]:
    is_needed = Q(ended_at=None) | Q(ended_at__gte=before) | Q(forks__status__in=UNFINISHED)
    needed = Run.objects.filter(is_needed, thread_id=OuterRef("thread_id"))
    return Run.objects.filter(~Exists(needed), pruned=False)

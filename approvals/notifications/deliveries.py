"""Taking due messages to send, and recording how that went. Each is sent at least once."""

import random
from collections.abc import Sequence
from datetime import timedelta

from django.db.models import Max
from django.utils import timezone

from approvals.accounts.actors import WORKER
from approvals.conf import conf
from approvals.db import locks
from approvals.db.transactions import write_transaction
from approvals.domain.states import DeliveryStatus, Medium
from approvals.models import Delivery, Endpoint
from approvals.notifications import webhooks

_LEASE = timedelta(minutes=2)
"""If the worker dies while sending, the message is due again after this."""
_BACKOFF = [
    timedelta(seconds=5),
    *(timedelta(minutes=n) for n in (5, 30)),
    *(timedelta(hours=n) for n in (2, 5, 10, 14, 20, 24)),
]
"""Ten tries over three days, as Standard Webhooks suggests."""
_JITTER = 0.1
"""A pause is up to this much longer, so that what failed together does not come back together."""
_LONGEST_RETRY_AFTER = timedelta(hours=24)
_MOST_AT_ONCE = 500


def due_recipients() -> list[tuple[Medium, str]]:
    due = Delivery.objects.filter(status=DeliveryStatus.QUEUED, due_at__lte=timezone.now())
    return [(Medium(m), who) for m, who in due.values_list("medium", "recipient").distinct()]


@write_transaction()
def take(*, medium: Medium, recipient: str) -> list[Delivery]:
    """Give one webhook, or all the notices that are due, which go as one message."""
    locks.lock("deliveries", medium, recipient)
    now, theirs = timezone.now(), Delivery.objects.filter(medium=medium, recipient=recipient)
    due = theirs.filter(status=DeliveryStatus.QUEUED, due_at__lte=now)
    if medium == Medium.WEBHOOK:
        if resting := Endpoint.objects.filter(pk=recipient, retry_after__gt=now).first():
            due.update(due_at=resting.retry_after)
            return []
    else:
        # After a message, a person is left in peace for a while, and what comes meanwhile gathers.
        peace = timedelta(seconds=conf.NOTICE_SECONDS)
        lately = theirs.filter(tried_at__gt=now - peace).exclude(status=DeliveryStatus.CANCELLED)
        if last := lately.exclude(pk__in=due).aggregate(at=Max("tried_at"))["at"]:
            due.update(due_at=last + peace)
            return []
    taken = list(due.order_by("created_at")[: 1 if medium == Medium.WEBHOOK else _MOST_AT_ONCE])
    theirs.filter(pk__in=[each.pk for each in taken]).update(due_at=now + _LEASE, tried_at=now)
    return taken


@write_transaction()
def finish(
    *,
    deliveries: Sequence[Delivery],
    status: DeliveryStatus,
    outcome: str,
    retry_after: timedelta = timedelta(),
) -> None:
    """A failure is tried again later, until the tries run out.

    `retry_after` is the pause that an endpoint asked for. Nothing is sent to it meanwhile.
    """
    locks.lock("deliveries", deliveries[0].medium, deliveries[0].recipient)
    now, stretch = timezone.now(), 1 + random.uniform(0, _JITTER)
    asked = min(retry_after, _LONGEST_RETRY_AFTER)
    if asked > timedelta():
        Endpoint.objects.filter(pk=deliveries[0].recipient).update(retry_after=now + asked)
    for each in deliveries:
        changes: dict[str, object] = {"status": status}
        if status == DeliveryStatus.FAILED:
            changes["failures"] = each.failures + 1
            if each.failures < len(_BACKOFF):
                changes["status"] = DeliveryStatus.QUEUED
                changes["due_at"] = now + max(_BACKOFF[each.failures], asked) * stretch
        log = [*each.log, {"at": now.isoformat(), "outcome": outcome}][-30:]
        Delivery.objects.filter(pk=each.pk).update(log=log, **changes)


def give_up_on(endpoint_id: str) -> None:
    for endpoint in Endpoint.objects.filter(pk=endpoint_id):
        webhooks.set_enabled(actor=WORKER, endpoint=endpoint, enabled=False)

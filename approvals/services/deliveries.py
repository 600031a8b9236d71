"""Taking due messages to send, and recording how that went. Each is sent at least once."""

from collections.abc import Sequence
from datetime import timedelta

from django.conf import settings
from django.db.models import Max
from django.utils import timezone

from approvals.domain.states import DeliveryStatus, Medium
from approvals.models import Delivery, Endpoint
from approvals.queries.actors import WORKER
from approvals.services import webhooks
from approvals.services.transactions import writing

_LEASE = timedelta(minutes=2)
"""If the worker dies while sending, the message is due again after this."""
_BACKOFF = [
    timedelta(seconds=5),
    *(timedelta(minutes=n) for n in (5, 30)),
    *(timedelta(hours=n) for n in (2, 5, 10, 14, 20, 24)),
]
"""Ten tries over three days, as Standard Webhooks suggests."""
_MOST_AT_ONCE = 500


def due_recipients() -> list[tuple[Medium, str]]:
    due = Delivery.objects.filter(status=DeliveryStatus.QUEUED, due_at__lte=timezone.now())
    return [(Medium(m), who) for m, who in due.values_list("medium", "recipient").distinct()]


@writing()
def take(*, medium: Medium, recipient: str) -> list[Delivery]:
    """Give one webhook, or all the notices that are due, which go as one message."""
    now, theirs = timezone.now(), Delivery.objects.filter(medium=medium, recipient=recipient)
    due = theirs.filter(status=DeliveryStatus.QUEUED, due_at__lte=now)
    if medium != Medium.WEBHOOK:
        # After a message, a person is left in peace for a while, and what comes meanwhile gathers.
        peace = timedelta(seconds=settings.SAYSO_NOTICE_SECONDS)
        lately = theirs.filter(tried_at__gt=now - peace).exclude(status=DeliveryStatus.CANCELLED)
        if last := lately.exclude(pk__in=due).aggregate(at=Max("tried_at"))["at"]:
            due.update(due_at=last + peace)
            return []
    taken = list(due.order_by("created_at")[: 1 if medium == Medium.WEBHOOK else _MOST_AT_ONCE])
    theirs.filter(pk__in=[each.pk for each in taken]).update(due_at=now + _LEASE, tried_at=now)
    return taken


@writing()
def finish(*, deliveries: Sequence[Delivery], status: DeliveryStatus, outcome: str) -> None:
    """A failure is tried again later, until the tries run out."""
    now = timezone.now()
    for each in deliveries:
        changes: dict[str, object] = {"status": status}
        if status == DeliveryStatus.FAILED:
            changes["failures"] = each.failures + 1
            if each.failures < len(_BACKOFF):
                changes |= {
                    "status": DeliveryStatus.QUEUED,
                    "due_at": now + _BACKOFF[each.failures],
                }
        log = [*each.log, {"at": now.isoformat(), "outcome": outcome}][-30:]
        Delivery.objects.filter(pk=each.pk).update(log=log, **changes)


def give_up_on(endpoint_id: str) -> None:
    for endpoint in Endpoint.objects.filter(pk=endpoint_id):
        webhooks.set_enabled(actor=WORKER, endpoint=endpoint, enabled=False)

"""Which token has been sent which interrupt, and when.

A resume with no id says only "yes to what I see". A double click or a retry says the same, and may
arrive when the run has reached its next pause.
"""

from collections.abc import Iterable

from django.utils import timezone

from approvals.db.transactions import write_transaction
from approvals.features.protocol.interrupts import Interrupt
from approvals.features.protocol.requests import Client
from approvals.models import Pause
from sayso_client.shared.values import JsonObject, digest

SECONDS_TO_READ = 2


def note_sent(client: Client, interrupts: Iterable[JsonObject]) -> None:
    ids = [each["id"] for each in interrupts if "reviews" in each]
    pauses, key = Pause.objects.filter(pk__in=ids).only("sent_to"), digest(client.token)
    if all(key in each.sent_to for each in pauses):
        return
    with write_transaction():
        for pause in pauses.select_for_update(no_key=True).order_by("pk"):
            pause.change(sent_to={key: timezone.now().timestamp()} | pause.sent_to)


def has_had_time_to_read(client: Client, interrupt: Interrupt) -> bool:
    sent_at = interrupt.reviews[0].pause.sent_to.get(digest(client.token))
    return sent_at is not None and timezone.now().timestamp() - sent_at >= SECONDS_TO_READ

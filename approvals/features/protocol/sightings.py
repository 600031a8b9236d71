"""Which token has been sent which interrupt, and when.

A resume with no id says only "yes to what I see". A double click or a retry says the same, and may
arrive when the run has reached its next pause.
"""

from collections.abc import Iterable
from uuid import UUID

from django.utils import timezone

from approvals.db.transactions import write_transaction
from approvals.domain.errors import Conflict
from approvals.features.protocol.requests import Client
from approvals.models import Pause, Run
from sayso_client.shared.values import JsonObject, digest

SECONDS_TO_READ = 2


def note_sent(client: Client, interrupts: Iterable[JsonObject], *, as_event: bool = False) -> None:
    ids = [each["id"] for each in interrupts if "reviews" in each]
    pauses, key = Pause.objects.filter(pk__in=ids).only("sent_to"), _key(client, as_event=as_event)
    if all(key in each.sent_to for each in pauses):
        return
    with write_transaction():
        for pause in pauses.select_for_update(no_key=True).order_by("pk"):
            pause.update(sent_to={key: timezone.now().timestamp()} | pause.sent_to)


def has_had_time_to_read(client: Client, pause: Pause) -> bool:
    times = _times(client, pause)
    return bool(times) and timezone.now().timestamp() - min(times) >= SECONDS_TO_READ


def require_on_the_page(client: Client, run: Run, ids: Iterable[str]) -> None:
    """`respond()` names the newest interrupt by itself, whichever one its page shows.

    It keeps showing one that someone else has decided, until it reads the thread's state again.
    """
    gone = run.pauses.exclude(review__closed_at=None).select_related("review")
    if not (earlier := [each.review for each in gone if _times(client, each)]):
        return
    by_others = [r for r in earlier if not r.decisions.filter(user=client.actor.user).exists()]
    ends = [each.closed_at.timestamp() for each in by_others if each.closed_at]
    read = [each.sent_to.get(_key(client), 0) for each in run.pauses.only("sent_to")]
    if ends and max(ends) > max(read):
        raise Conflict("Someone else decided a request that this page may still show. Reload it.")
    for pause in run.pauses.filter(pk__in=[*map(UUID, ids)], review__closed_at=None):
        if not has_had_time_to_read(client, pause):
            raise Conflict("This request has only just arrived. Read it, and answer again.")


def _key(client: Client, *, as_event: bool = False) -> str:
    return digest([client.token, as_event])


def _times(client: Client, pause: Pause) -> list[float]:
    keys = _key(client), _key(client, as_event=True)
    return [pause.sent_to[key] for key in keys if key in pause.sent_to]

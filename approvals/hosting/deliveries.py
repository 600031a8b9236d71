"""Delivering notices and webhooks. A slow recipient holds up only its own."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

from approvals.db import pubsub
from approvals.domain.states import DeliveryStatus, Medium
from approvals.hosting import database
from approvals.notifications import deliveries, send_notices, send_webhooks
from approvals.notifications.outgoing import Gone, Undelivered

logger = logging.getLogger(__name__)

_POLL_SECONDS = 1
_MOST_AT_ONCE = 16
_SECONDS_TO_FINISH = 1
_PREPARERS = {
    Medium.EMAIL: send_notices.by_email,
    Medium.CHAT: send_notices.by_chat,
    Medium.WEBHOOK: send_webhooks.by_webhook,
}


@contextmanager
def delivering() -> Iterator[None]:
    woken, stopping = threading.Event(), threading.Event()
    dispatcher = threading.Thread(target=_dispatch, args=(woken, stopping), daemon=True)
    with pubsub.subscribed(lambda given: woken.set() if pubsub.DELIVERIES in given else None):
        dispatcher.start()
        try:
            yield
        finally:
            stopping.set()
            woken.set()
            dispatcher.join()


def _dispatch(woken: threading.Event, stopping: threading.Event) -> None:
    rounds: dict[tuple[Medium, str], threading.Thread] = {}
    while not stopping.is_set():
        rounds = {whom: thread for whom, thread in rounds.items() if thread.is_alive()}
        try:
            for whom in database.call(deliveries.due_recipients):
                if whom not in rounds and len(rounds) < _MOST_AT_ONCE:
                    rounds[whom] = threading.Thread(
                        target=_round, args=(*whom, stopping), daemon=True
                    )
                    rounds[whom].start()
        except Exception:
            logger.exception("The messages that are due could not be read.")
        woken.wait(_POLL_SECONDS)
        woken.clear()
    for thread in rounds.values():
        thread.join(_SECONDS_TO_FINISH / len(rounds))


def _round(medium: Medium, recipient: str, stopping: threading.Event) -> None:
    try:
        while not stopping.is_set() and _deliver_one(medium, recipient):
            pass
    except Exception:
        logger.exception("A delivery by %s could not be recorded.", medium)


def _deliver_one(medium: Medium, recipient: str) -> bool:
    if not (taken := database.call(deliveries.take, medium=medium, recipient=recipient)):
        return False
    status, outcome = DeliveryStatus.CANCELLED, "It was no longer wanted."
    retry_after = timedelta()
    try:
        if send := database.call(_PREPARERS[medium], taken):
            status, outcome = DeliveryStatus.SUCCEEDED, send()
    except Gone as gone:
        database.call(deliveries.give_up_on, recipient)
        outcome = str(gone)
    except Exception as error:
        # Other errors may quote an address, which may hold a secret.
        status = DeliveryStatus.FAILED
        outcome = type(error).__name__
        if isinstance(error, Undelivered):
            outcome, retry_after = str(error), error.retry_after
        logger.warning("A delivery by %s failed: %s", medium, outcome)
    database.call(
        deliveries.finish, deliveries=taken, status=status, outcome=outcome, retry_after=retry_after
    )
    return True

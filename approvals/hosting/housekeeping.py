"""What a worker does by the clock. Each chore has a thread, so an error in one stops no other."""

import logging
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from datetime import timedelta
from functools import partial
from itertools import takewhile
from typing import Any
from uuid import UUID

from django.db import connection
from django.utils import timezone

from approvals.audit.sealing import seal
from approvals.conf import conf
from approvals.domain.errors import Refusal
from approvals.hosting import database
from approvals.hosting.queues import Queue
from approvals.models import Heartbeat, RuleChange
from approvals.notifications import signed_heads
from approvals.registry import offered
from approvals.reviews import deadlines
from approvals.reviews.agents import services as agents
from approvals.reviews.decisions import turns
from approvals.reviews.effects import claims, handlers
from approvals.reviews.rules import policy_reevaluation

logger = logging.getLogger(__name__)

_SET_ASIDE_SECONDS = 30
"""For a row that raised, so that it does not stay at the head of the line."""
_STRAGGLERS = timedelta(minutes=1)
"""A review that was being opened as the rules changed commits within this time."""


@contextmanager
def housekeeping(queue: Queue, sign: Heartbeat) -> Iterator[None]:
    stopping = threading.Event()
    chores = [
        (0.5, queue.recover_abandoned),
        (0.5, _Deadlines()),
        (1, partial(database.call, seal)),
        (1, _Handlers(stopping)),
        (2, _Backlog()),
        (5, partial(database.call, agents.wake_unpaused)),
        (5, partial(database.call, agents.beat, sign)),
        (60, partial(database.call, turns.refresh_stale)),
        *((60, partial(_on_own_connection, each)) for each in offered("chores", "every_minute")),
    ]
    threads = [
        threading.Thread(target=_repeat, args=(*each, stopping), daemon=True) for each in chores
    ]
    signer = threading.Thread(target=_keep_signing, args=[stopping], daemon=True)
    for thread in (*threads, signer):
        thread.start()
    try:
        yield
    finally:
        stopping.set()
        for thread in threads:
            thread.join(0.2)
        signer.join(1)


def _repeat(seconds: float, chore: Callable[[], object], stopping: threading.Event) -> None:
    """A chore that gives something true has more to do, and goes on at once."""
    has_more = False
    while not stopping.wait(0.05 if has_more else seconds):
        try:
            has_more = bool(chore())
        except Exception:
            has_more = False
            logger.exception("One of the worker's chores failed.")


def _on_own_connection(chore: Callable[[], object]) -> None:
    """For a feature's, which could hold up the thread that runs use. What it returns is ignored."""
    with closing(connection):
        chore()


def _keep_signing(stopping: threading.Event) -> None:
    """At the start, at intervals, and at the end."""
    _sign()
    while not stopping.wait(conf.SIGN_SECONDS):
        _sign()
    _sign()


def _sign() -> None:
    """On a connection of its own: the first time, it reads the whole chain."""
    try:
        with closing(connection):
            signed_heads.sign_head()
    except Refusal as refusal:
        logger.error("The audit trail was not signed. %s", refusal)
    except Exception:
        logger.exception("The audit trail was not signed.")


class _Deadlines:
    def __init__(self) -> None:
        self._failed: dict[UUID, float] = {}

    def __call__(self) -> bool:
        now = time.monotonic()
        self._failed = {pk: until for pk, until in self._failed.items() if until > now}
        due = database.call(deadlines.due_reviews, skipping=list(self._failed))
        self._each(deadlines.enforce, due)
        self._each(claims.mark_unreported, database.call(claims.unreported))
        return bool(due)

    def _each(self, enforce: Callable[[Any], None], rows: Iterable[Any]) -> None:
        for row in (each for each in rows if each.pk not in self._failed):
            try:
                database.call(enforce, row)
            except Exception:
                self._failed[row.pk] = time.monotonic() + _SET_ASIDE_SECONDS
                logger.exception("The deadline of %s could not be enforced.", row.pk)


class _Handlers:
    """Calls the project's own code on this thread, so that a slow one delays no other chore."""

    def __init__(self, stopping: threading.Event) -> None:
        self._stopping = stopping
        self._failed: dict[UUID, float] = {}

    def __call__(self) -> None:
        if not handlers.registry:
            return
        now = time.monotonic()
        self._failed = {pk: until for pk, until in self._failed.items() if until > now}
        due = database.call(handlers.due, skipping=list(self._failed))
        for review in takewhile(lambda _: not self._stopping.is_set(), due):
            try:
                with closing(connection):
                    handlers.carry_out(review)
            except Refusal as refusal:  # Another worker has it, or the approval no longer holds.
                self._failed[review.pk] = time.monotonic() + _SET_ASIDE_SECONDS
                logger.info("Review %s was not claimed. %s", review.pk, refusal)
            except Exception:
                logger.exception("The handler of review %s raised.", review.pk)


class _Backlog:
    """Finishes what a change of rules had no time for, or was killed in the middle of."""

    _caught_up_with: RuleChange | None = None

    def __call__(self) -> bool:
        latest = database.call(RuleChange.objects.order_by("pk").last)
        if latest is None or latest == self._caught_up_with:
            return False
        is_old = timezone.now() - latest.created_at > _STRAGGLERS
        is_done = database.call(policy_reevaluation.catch_up_all, seconds=0.3)
        self._caught_up_with = latest if is_done and is_old else None
        return not is_done

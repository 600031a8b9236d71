"""The transaction that every change is made in."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from django.db import OperationalError, transaction

from approvals import hints, postgres

_turn = threading.Lock()
_SECONDS_TO_WAIT = 30


@contextmanager
def writing() -> Iterator[None]:
    """Make a change, with no other being made meanwhile. Use it as `@writing()`.

    SQLite has one writer anyway. PostgreSQL is held to the same, because each audit event is
    chained to the one before and a rolling total must see every earlier call.
    """
    if hints.is_collecting():
        yield
        return
    # Threads queue here because SQLite would make them sleep and poll.
    if not _turn.acquire(timeout=_SECONDS_TO_WAIT):
        raise OperationalError("database is locked")
    try:
        with hints.collecting() as given, transaction.atomic():
            if postgres.is_used():
                postgres.lock_for_writing()
            yield
            if postgres.is_used():
                postgres.pass_on(given)
    finally:
        _turn.release()
    hints.announce(given)

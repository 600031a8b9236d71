"""Locks that hold across processes.

A transaction takes them in this order, and locks one run at most:

1. a named lock for the whole change: the rules, the accounts, a thread, a recipient's messages;
2. the row of a run, or of a review that has no run;
3. the run's family of forks;
4. the agent's rolling totals;
5. the audit chain.
"""

import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

from django.db import connection
from filelock import FileLock, Timeout

from approvals.db import postgres
from approvals.domain.errors import Refusal

# Advisory locks whose key is a pair cannot clash with those whose key is one number.
_MIGRATING = (0x5A150, 2)
WORKERS = 0x5A151
"""With a worker's id. It holds that lock for as long as it lives."""


def lock(*name: object) -> None:
    """Keep others from this name until the transaction ends. SQLite keeps out all writers."""
    if postgres.is_used():
        key = ":".join(map(str, ("sayso", *name)))
        postgres.call(("pg_advisory_xact_lock(hashtextextended(%s, 0))", [key]))


def begin_writing() -> None:
    mode = getattr(connection, "transaction_mode", None)
    if connection.vendor == "sqlite" and mode not in ("IMMEDIATE", "EXCLUSIVE"):
        # SQLite waits for the lock only if the transaction has not yet read.
        with connection.cursor() as cursor:
            cursor.execute("UPDATE approvals_storedrule SET id = id WHERE 0")


@contextmanager
def migrating() -> Iterator[None]:
    """On PostgreSQL, let one process at a time change the tables."""
    # Polled, because LangGraph builds indexes concurrently, which waits for every blocked query.
    while not postgres.call(("pg_try_advisory_lock(%s, %s)", _MIGRATING)):
        time.sleep(0.2)
    try:
        yield
    finally:
        postgres.call(("pg_advisory_unlock(%s, %s)", _MIGRATING))


def sole_worker() -> AbstractContextManager[object]:
    """On SQLite, refuse if another process may be advancing runs."""
    if postgres.is_used():
        return nullcontext()
    file = connection.settings_dict["NAME"]
    try:
        return FileLock(f"{file}.server.lock", timeout=0).acquire()
    except Timeout:
        raise Refusal(
            f"Another Sayso server or worker is using {file}. Stop it first. On SQLite there can "
            "be only one, because two could advance the same run and pay twice."
        ) from None

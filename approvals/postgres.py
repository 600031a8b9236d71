"""What Sayso asks of PostgreSQL beside its tables: locks, and hints between processes."""

import secrets
import threading
import time
from collections.abc import Iterator, Set
from contextlib import contextmanager, suppress
from functools import cache
from typing import TYPE_CHECKING, Any

from django.db import DEFAULT_DB_ALIAS, connection, connections

from approvals import hints, statements

if TYPE_CHECKING:
    import psycopg

# The keys of advisory locks that are pairs. A thread's lock is one number, so none can clash.
_WRITING, _MIGRATING = (0x5A150, 1), (0x5A150, 2)
_CHANNEL = "sayso"
_HINTS_PER_NOTICE = 100
"""A notice holds under 8,000 bytes."""
_THIS_PROCESS = secrets.token_hex(8)


@cache
def is_used() -> bool:
    return connection.vendor == "postgresql"


def parameters(**options: Any) -> dict[str, Any]:
    """Give what psycopg needs to reach Django's database."""
    django_s = ("context", "cursor_factory", "prepare_threshold")
    given = {k: v for k, v in connection.get_connection_params().items() if k not in django_s}
    return {**given, "autocommit": True, **options}


def connect(**options: Any) -> "psycopg.Connection[Any]":
    import psycopg  # An extra.

    return psycopg.connect(**parameters(**options))


def spare_the_health_check(**_: object) -> None:
    """Before a request. A server that has hung up has said so, without being asked."""
    line: Any = connections[DEFAULT_DB_ALIAS]
    if line.connection is not None:
        with suppress(line.Database.Error):
            line.connection.pgconn.consume_input()  # Its last words, if it had any.
            line.connection.pgconn.consume_input()
            line.health_check_done = True


def lock_for_writing() -> None:
    _run("SELECT pg_advisory_xact_lock(%s, %s)", *_WRITING)


@contextmanager
def migrating() -> Iterator[None]:
    # Polled, because LangGraph builds indexes concurrently, which waits for every blocked query.
    while not _run("SELECT pg_try_advisory_lock(%s, %s)", *_MIGRATING):
        time.sleep(0.2)
    try:
        yield
    finally:
        _run("SELECT pg_advisory_unlock(%s, %s)", *_MIGRATING)


def pass_on(given: Set[str]) -> None:
    """Have the other processes hear these hints, if the transaction commits."""
    listed = list(given)
    for start in range(0, len(listed), _HINTS_PER_NOTICE):
        notice = " ".join([_THIS_PROCESS, *listed[start : start + _HINTS_PER_NOTICE]])
        _run("SELECT pg_notify(%s, %s)", _CHANNEL, notice)


@contextmanager
def hearing_others() -> Iterator[None]:
    """Announce other processes' hints in this one."""
    stopping = threading.Event()
    if is_used():
        threading.Thread(target=_listen, args=[stopping], name="sayso-hints", daemon=True).start()
    try:
        yield
    finally:
        stopping.set()


def _listen(stopping: threading.Event) -> None:
    import psycopg

    while not stopping.is_set():
        with suppress(psycopg.Error), connect() as line:
            line.execute(f"LISTEN {_CHANNEL}")
            hints.announce({hints.ANYTHING})
            while not stopping.is_set():
                for notice in line.notifies(timeout=1):
                    sender, *heard = notice.payload.split() or [""]
                    if sender != _THIS_PROCESS:
                        hints.announce(set(heard))
        stopping.wait(0.5)


def _run(query: str, *values: int | str) -> Any:
    return statements.send(connections[DEFAULT_DB_ALIAS], query, values).fetchone()[0]

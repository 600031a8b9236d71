"""What Sayso asks of PostgreSQL beside its tables: functions, settings and other connections."""

import os
import re
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import cache
from typing import TYPE_CHECKING, Any

from django.db import connection

from approvals.domain.errors import Refusal

if TYPE_CHECKING:
    import psycopg

Call = tuple[str, Sequence[Any]]
"""A function call in SQL, and its parameters."""

# Set by statement, because a pooler refuses them when connecting. A frozen process must not keep
# its locks, and compiling or sharing out a small read slows it.
SESSION_SETTINGS = """
    SET idle_in_transaction_session_timeout = '15s';
    SET jit = off;
    SET max_parallel_workers_per_gather = 0
"""
_SECONDS_TO_START = 300
"""Enough for a recovery after a power cut."""


@cache
def is_used() -> bool:
    return connection.vendor == "postgresql"


def call(*calls: Call) -> Any:
    """Give the first one's result."""
    if not calls:
        return None
    with connection.cursor() as cursor:
        parameters = [each for _, given in calls for each in given]
        cursor.execute(f"SELECT {', '.join(sql for sql, _ in calls)}", parameters)
        return cursor.fetchone()[0]


def configure_session(connection: Any = connection) -> None:
    """Give one of Django's connections Sayso's settings, once."""
    connection.ensure_connection()
    if not hasattr(connection.connection, "has_sayso_settings"):
        with connection.wrap_database_errors:
            connection.connection.execute(SESSION_SETTINGS, prepare=False)
        connection.connection.has_sayso_settings = True


def release() -> None:
    """Hand this thread's connection back, if it came from a pool."""
    if getattr(connection, "pool", None) and not connection.in_atomic_block:
        connection.close()


def parameters(**options: Any) -> dict[str, Any]:
    """Give what psycopg needs to reach Django's database."""
    django_s = ("context", "cursor_factory", "prepare_threshold")
    given = {k: v for k, v in connection.get_connection_params().items() if k not in django_s}
    if role := connection.settings_dict["OPTIONS"].get("assume_role"):
        # Django sets it by statement, on its own connections alone.
        escaped = re.sub(r"[\s\\]", r"\\\g<0>", role)
        others = given.get("options", os.environ.get("PGOPTIONS", ""))
        given["options"] = f"{others} -c role={escaped}"
    # Without these, a dead peer is noticed after minutes.
    keepalives = {"keepalives_idle": 5, "keepalives_interval": 2, "tcp_user_timeout": 15_000}
    return {"connect_timeout": 5, **keepalives, **given, "autocommit": True, **options}


def connect(**options: Any) -> "psycopg.Connection[Any]":
    import psycopg  # An extra.

    return psycopg.connect(**parameters(**options))


def wait_until_up(say: Callable[[str], object]) -> None:
    """Wait for a server that is away or still starting. A wrong password is not waited for."""
    if not is_used():
        return
    from psycopg import conninfo, pq  # An extra.

    address = conninfo.make_conninfo(**parameters(autocommit=None)).encode()

    def is_away() -> bool:
        return pq.PGconn.ping(address) in (pq.Ping.NO_RESPONSE, pq.Ping.REJECT)

    if is_away():
        say(f"PostgreSQL is not accepting connections. Waiting up to {_SECONDS_TO_START} seconds.")
        deadline = time.monotonic() + _SECONDS_TO_START
        while is_away() and time.monotonic() < deadline:
            time.sleep(0.5)


@cache
def require_own_sessions() -> None:
    """Two clients that share a backend, or one that changes it, are behind a transaction pooler."""
    with ExitStack() as stack, connection.wrap_database_errors:
        clients = [stack.enter_context(connect(prepare_threshold=None)) for _ in range(2)]
        seen = [clients[n].execute("SELECT pg_backend_pid()").fetchone() for n in (0, 0, 1, 1, 0)]
    if not seen[0] == seen[1] == seen[4] != seen[2] == seen[3]:
        raise Refusal(
            "The database is behind a pooler in transaction mode, which cannot keep Sayso's locks "
            "or its LISTEN. Connect directly, or set PgBouncer's pool_mode to session."
        )

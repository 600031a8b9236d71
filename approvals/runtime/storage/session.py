"""A worker's one connection to PostgreSQL for checkpoints, which also holds its threads' locks.

The locks go with the connection. So a killed worker's threads are free at once, and a worker
that has lost its locks has lost the means to write.
"""

import threading
import time
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass
from typing import Any, Self

import psycopg
from psycopg.rows import dict_row

from approvals import postgres
from approvals.runtime.attempt import Hold

_NAME = "sayso-worker"
_BEAT_SECONDS = 1
_FROZEN_SECONDS = 8
"""A worker that is silent for this long is cut off by its peers."""
_TRUSTED_SECONDS = _FROZEN_SECONDS / 2

_CUT_OFF_FROZEN = f"""
    SELECT pg_terminate_backend(pid) FROM pg_stat_activity
    WHERE application_name = '{_NAME}' AND datname = current_database() AND usename = current_user
        AND wait_event_type = 'Client' AND state_change < now() - interval '{_FROZEN_SECONDS}s'
"""


class Session(AbstractContextManager["Session"]):
    def __init__(self) -> None:
        self.turn = threading.RLock()
        self.connection = _connect()
        self._heard_at = time.monotonic()
        self._closing = threading.Event()

    def __enter__(self) -> Self:
        threading.Thread(target=self._beat, name="sayso-session", daemon=True).start()
        return self

    def __exit__(self, *error: object) -> None:
        self._closing.set()
        with self.turn:
            self.connection.close()

    def hold(self, thread_id: str) -> Hold | None:
        line = self.connection
        taken = self.ask(line, "SELECT pg_try_advisory_lock(hashtextextended(%s, 0))", thread_id)
        return _Lock(self, line, thread_id) if taken else None

    def is_open(self, line: psycopg.Connection[Any]) -> bool:
        """After a silence, as when this process was frozen, ask before believing it."""
        is_recent = time.monotonic() - self._heard_at < _TRUSTED_SECONDS
        return not line.closed and (is_recent or bool(self.ask(line, "SELECT true")))

    def ask(self, line: psycopg.Connection[Any], query: str, *values: str) -> object:
        """Give the first value of the answer, or None if the connection is lost."""
        with self.turn:
            asked_at = time.monotonic()
            try:
                row = line.execute(query, values).fetchone()
            except psycopg.OperationalError:
                return None
            self._heard_at = asked_at
            return row and next(iter(row.values()))

    def _beat(self) -> None:
        while not self._closing.wait(_BEAT_SECONDS):
            with self.turn, suppress(psycopg.Error):
                self.ask(self.connection, _CUT_OFF_FROZEN)
                if self.connection.closed and not self._closing.is_set():
                    self.connection = _connect()


@dataclass
class _Lock(Hold):
    session: Session
    line: psycopg.Connection[Any]
    thread_id: str

    def is_good(self) -> bool:
        return self.session.is_open(self.line)

    def release(self) -> None:
        query = "SELECT pg_advisory_unlock(hashtextextended(%s, 0))"
        self.session.ask(self.line, query, self.thread_id)


def _connect() -> psycopg.Connection[Any]:
    return postgres.connect(application_name=_NAME, row_factory=dict_row, prepare_threshold=0)

"""Checkpoints and the store in two SQLite files."""

import json
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, nullcontext
from pathlib import Path

from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.store.base import Op, Result
from langgraph.store.sqlite import SqliteStore

from approvals.db import graph_tables
from approvals.hosting.storage.base import LATEST, Saver, Storage, Store, fenced
from sayso_client.shared.values import JsonObject


class _Saver(Saver, SqliteSaver):
    @contextmanager
    def cursor(self, transaction: bool = True) -> Iterator[sqlite3.Cursor]:
        with fenced() if transaction else nullcontext(), super().cursor(transaction) as cursor:
            yield cursor

    def latest(self, thread_id: str) -> tuple[str | None, JsonObject]:
        with self.cursor(transaction=False) as cursor:
            row = cursor.execute(LATEST.format("?"), [thread_id]).fetchone()
        return (row[0], json.loads(row[1])) if row else (None, {})


class _Store(Store, SqliteStore):
    def batch(self, ops: Iterable[Op]) -> list[Result]:
        with fenced():
            return SqliteStore.batch(self, ops)


@contextmanager
def opened(folder: Path) -> Iterator[Storage]:
    with (
        closing(_connect(folder / graph_tables.CHECKPOINTS)) as checkpoints,
        closing(_connect(folder / graph_tables.STORE)) as items,
    ):
        items.isolation_level = None  # The store opens its own transactions.
        saver, store = _Saver(checkpoints), _Store(items)
        saver.setup()
        store.setup()
        try:
            yield Storage(saver, store)
        finally:
            # Closing a connection under a thread that is using it would crash the process.
            with saver.lock, store.lock:
                checkpoints.close()
                items.close()


def _connect(path: Path) -> sqlite3.Connection:
    connection = sqlite3.connect(path, timeout=30, check_same_thread=False)
    connection.executescript("PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL")
    return connection

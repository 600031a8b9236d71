"""Checkpoints and the store in PostgreSQL."""

import math
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import psycopg
from langgraph.checkpoint.postgres import PostgresSaver
from langgraph.store.base import Op, Result
from langgraph.store.postgres import PostgresStore
from psycopg.rows import dict_row
from psycopg_pool import ConnectionPool

from approvals import postgres
from approvals.domain.values import JsonObject
from approvals.runtime import database
from approvals.runtime.attempt import current_attempt
from approvals.runtime.storage.base import LATEST, Saver, Storage, Store, fenced
from approvals.runtime.storage.session import Session


class _Saver(Saver, PostgresSaver):
    """Writes through the session that holds the threads' locks, and so only while it has them."""

    def __init__(self, session: Session) -> None:
        super().__init__(session.connection)
        self._session = session

    def latest(self, thread_id: str) -> tuple[str | None, JsonObject]:
        with self._cursor() as cursor:
            row = cursor.execute(LATEST.format("%s"), [thread_id]).fetchone()
        return (row["checkpoint_id"], row["metadata"]) if row else (None, {})

    def put(self, config: Any, checkpoint: Any, metadata: Any, new_versions: Any) -> Any:
        """Simple values are kept in JSONB. Those that it cannot hold go among the binary ones."""
        values = checkpoint["channel_values"]
        if odd := {name: v for name, v in values.items() if _is_beyond_jsonb(v)}:
            thread_id, namespace = map(config["configurable"].get, ("thread_id", "checkpoint_ns"))
            versions = {name: checkpoint["channel_versions"][name] for name in odd}
            with fenced(), self._cursor() as cursor:
                rows = self._dump_blobs(thread_id, namespace, odd, versions)
                cursor.executemany(self.UPSERT_CHECKPOINT_BLOBS_SQL, rows)
            rest = {name: value for name, value in values.items() if name not in odd}
            checkpoint = {**checkpoint, "channel_values": rest}
        return super().put(config, checkpoint, metadata, new_versions)

    @contextmanager
    def _cursor(self, *, pipeline: bool = False) -> Iterator[Any]:
        attempt = current_attempt.get()
        try:
            with self._session.turn:
                if attempt:
                    attempt.check_hold()
                self.conn = self._session.connection
                with super()._cursor(pipeline=pipeline) as cursor:
                    yield cursor
        except psycopg.OperationalError:
            if attempt:
                attempt.check_hold()  # Stops the attempt, where the error would fail the run.
            raise


def _is_beyond_jsonb(value: object) -> bool:
    if isinstance(value, float):
        return not math.isfinite(value)
    return isinstance(value, str) and "\0" in value


class _Store(Store, PostgresStore):
    def batch(self, ops: Iterable[Op]) -> list[Result]:
        with fenced():
            return PostgresStore.batch(self, ops)


@contextmanager
def opened() -> Iterator[Storage]:
    pool: Any = ConnectionPool(
        kwargs=postgres.parameters(row_factory=dict_row),
        min_size=0,
        max_size=4,
        check=ConnectionPool.check_connection,
        open=False,
    )
    with Session() as session, pool:
        saver, store = _Saver(session), _Store(pool)
        database.call(_set_up, saver, store)
        yield Storage(saver, store, session.hold)


def _set_up(saver: _Saver, store: _Store) -> None:
    with postgres.migrating():
        saver.setup()
        store.setup()

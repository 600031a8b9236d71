"""Checkpoints and the store in PostgreSQL."""

import asyncio
import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from dataclasses import dataclass
from itertools import chain, groupby
from operator import itemgetter
from typing import Any, TypeVar

import psycopg
from langgraph.checkpoint.postgres import PostgresSaver
from langgraph.store.base import Op, PutOp, Result
from langgraph.store.postgres import PostgresStore
from psycopg.rows import dict_row
from psycopg_pool import ConnectionPool

from approvals.db import locks, postgres
from approvals.hosting import database
from approvals.hosting.attempt import Attempt, current_attempt
from approvals.hosting.storage.base import LATEST, Saver, Storage, Store, fenced
from approvals.reviews.runs.attempts import is_current
from sayso_client.shared.values import JsonObject

T = TypeVar("T")

_FENCE = "fence AS (SELECT FROM approvals_run WHERE id = %s AND attempt = %s FOR SHARE)"
_VALUES = re.compile(r"(?<=VALUES )\([%s, ]+\)")
_ROWS_AT_ONCE = 2_000
"""A statement takes 65,535 parameters."""


def _is_lost(error: BaseException) -> bool:
    state = getattr(error, "sqlstate", None) or "08"  # An error on this side has none.
    return isinstance(error, psycopg.OperationalError) and state.startswith(("08", "57P"))


_retry_on_disconnect = database.retry_on_disconnect(_is_lost)
"""Writing a checkpoint twice does no harm."""


class _Inserts:
    """Stands in for a cursor, and gathers the rows that LangGraph would insert.

    The saver's own statements, in a transaction that checks the token, take a quarter more
    statements for a whole cycle. A worker that froze between two would also hold its run's row,
    and nobody could take the run over.
    """

    def __init__(self) -> None:
        self.rows: defaultdict[str, dict[Any, Any]] = defaultdict(dict)

    def execute(self, query: str, row: Sequence[Any]) -> None:
        key = tuple(each for each in row[:6] if isinstance(each, str | int))
        self.rows[query][key] = row  # One statement may not update a row twice.

    def executemany(self, query: str, rows: Iterable[Sequence[Any]]) -> None:
        for row in rows:
            self.execute(query, row)

    def statements(self, attempt: Attempt) -> Iterator[tuple[str, list[Any]]]:
        """Each divides by zero, and so inserts nothing, unless the attempt still holds its run."""
        left = [(query, row) for query, rows in self.rows.items() for row in rows.values()]
        for start in range(0, len(left), _ROWS_AT_ONCE):
            parts, parameters = [_FENCE], [attempt.run_id, attempt.token]
            for query, group in groupby(left[start : start + _ROWS_AT_ONCE], itemgetter(0)):
                rows = [row for _, row in group]
                gaps = ", ".join([f"({', '.join(['%s'] * len(rows[0]))})"] * len(rows))
                parts.append(
                    f"part{len(parts)} AS ({_VALUES.sub(gaps, query).strip().rstrip(';')})"
                )
                parameters += chain.from_iterable(rows)
            yield f"WITH {', '.join(parts)} SELECT 1 / count(*) FROM fence", parameters


@dataclass
class _Batch:
    """What a graph saves before its loop next turns, such as a node's output and the checkpoint."""

    inserts: _Inserts
    owners: set[str]
    saved: asyncio.Task[None]


_open_batches: dict[tuple[Attempt, asyncio.AbstractEventLoop], _Batch] = {}
_gathering: ContextVar[_Inserts | None] = ContextVar("sayso_inserts", default=None)


class _Saver(Saver, PostgresSaver):
    """Any connection of the pool may write, since each write checks the attempt's token."""

    conn: Any

    @_retry_on_disconnect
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
            with self._cursor(pipeline=True) as cursor:
                rows = self._dump_blobs(thread_id, namespace, odd, versions)
                cursor.executemany(self.UPSERT_CHECKPOINT_BLOBS_SQL, rows)
            rest = {name: value for name, value in values.items() if name not in odd}
            checkpoint = {**checkpoint, "channel_values": rest}
        return super().put(config, checkpoint, metadata, new_versions)

    async def _awrite(self, write: Callable[[], T], owner: str) -> T:
        """Share a statement with the writes beside it. Each still waits until it is committed."""
        if (attempt := current_attempt.get()) is None:
            return await asyncio.to_thread(write)
        key, inserts = (attempt, asyncio.get_running_loop()), _Inserts()

        async def save() -> None:
            await asyncio.sleep(0)  # Even on a loop that starts its tasks at once.
            _open_batches.pop(key, None)
            await asyncio.to_thread(self._write, attempt, inserts)

        # An owner's second write may be to the same row, which one statement cannot do.
        if (batch := _open_batches.get(key)) is None or owner in batch.owners:
            batch = _open_batches[key] = _Batch(inserts, set(), asyncio.create_task(save()))
        batch.owners.add(owner)
        token = _gathering.set(batch.inserts)
        try:
            return write()
        finally:
            _gathering.reset(token)
            await asyncio.shield(batch.saved)

    @contextmanager
    def _cursor(self, *, pipeline: bool = False) -> Iterator[Any]:
        """LangGraph's own would hold one lock for every run, and take a round trip for each row."""
        attempt = current_attempt.get()
        if pipeline and (gathered := _gathering.get()):
            yield gathered
        elif pipeline and attempt:
            yield (inserts := _Inserts())
            self._write(attempt, inserts)
        else:
            with self.conn.connection() as connection, connection.cursor(binary=True) as cursor:
                yield cursor

    @_retry_on_disconnect
    def get_tuple(self, config: Any) -> Any:
        return super().get_tuple(config)

    @_retry_on_disconnect
    def _write(self, attempt: Attempt, inserts: _Inserts) -> None:
        if not (statements := list(inserts.statements(attempt))):
            return
        try:
            with (
                attempt.writing(),
                self.conn.connection() as connection,
                connection.transaction() if len(statements) > 1 else nullcontext(),
            ):
                for statement in statements:
                    connection.execute(*statement, prepare=len(statement[1]) < 100 and None)
        except psycopg.errors.DivisionByZero:
            attempt.lose()


def _is_beyond_jsonb(value: object) -> bool:
    if isinstance(value, float):
        return not math.isfinite(value)
    return isinstance(value, str) and "\0" in value


class _Store(Store, PostgresStore):
    def batch(self, ops: Iterable[Op]) -> list[Result]:
        with fenced():
            attempt, ops = current_attempt.get(), list(ops)
            is_write = any(isinstance(op, PutOp) for op in ops)
            if (
                attempt
                and is_write
                and not database.call(is_current, attempt.run_id, attempt.token)
            ):
                attempt.lose()
            return _retry_on_disconnect(PostgresStore.batch)(self, ops)


@contextmanager
def opened() -> Iterator[Storage]:
    postgres.require_own_sessions()
    options = postgres.parameters(row_factory=dict_row)
    pool: Any = ConnectionPool(
        kwargs=options, min_size=1, max_size=8, max_idle=60, reconnect_timeout=4, open=False
    )
    with pool:
        saver, store = _Saver(pool), _Store(pool)
        database.call(_set_up, saver, store)
        yield Storage(saver, store)


def _set_up(saver: _Saver, store: _Store) -> None:
    with locks.migrating():
        saver.setup()
        store.setup()

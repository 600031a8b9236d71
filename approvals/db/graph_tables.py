"""LangGraph's own tables, read as text and without LangGraph, for erasure.

On SQLite they are in two files of their own. Until a worker has started, there are none.
"""

import json
import sqlite3
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from typing import Any

from django.db import connection, transaction

from approvals.conf import conf
from approvals.db import postgres
from sayso_client.shared.values import Json, dumps

CHECKPOINTS, STORE = "checkpoints.sqlite3", "store.sqlite3"
_ON_SQLITE = {"checkpoints": "checkpoint, metadata", "writes": "value"}
_ON_POSTGRES = {
    "checkpoints": "checkpoint::text, metadata::text",
    "checkpoint_blobs": "blob",
    "checkpoint_writes": "blob",
}


def checkpoints() -> Iterator[tuple[str, str]]:
    """Give each thread's id with a part of what is saved of it. Text in msgpack is plain UTF-8."""
    for table, columns in _thread_tables().items():
        for thread_id, *parts in _rows(CHECKPOINTS, table, f"thread_id, {columns}"):
            yield thread_id, "\0".join(map(_text, filter(None, parts)))


def delete_threads(thread_ids: Iterable[str]) -> None:
    for thread_id in thread_ids:
        for table in _thread_tables():
            with _changing(CHECKPOINTS, table) as execute:
                execute(f"DELETE FROM {table} WHERE thread_id = %s", [thread_id])


def items() -> Iterator[tuple[str, str, Json]]:
    """Give the namespace, key and value of each item in the store."""
    for prefix, key, value in _rows(STORE, "store", "prefix, key, CAST(value AS text)"):
        yield prefix, key, json.loads(value)


def delete_item(prefix: str, key: str) -> None:
    with _changing(STORE, "store") as execute:
        execute("DELETE FROM store WHERE prefix = %s AND key = %s", [prefix, key])


def change_item(prefix: str, key: str, change: Callable[[Json], Json]) -> None:
    where, lock = "WHERE prefix = %s AND key = %s", " FOR UPDATE" * postgres.is_used()
    with _changing(STORE, "store") as execute:
        for (value,) in execute(
            f"SELECT CAST(value AS text) FROM store {where}{lock}", [prefix, key]
        ):
            execute(
                f"UPDATE store SET value = %s {where}",
                [dumps(change(json.loads(value))), prefix, key],
            )


def compact() -> bool:
    """SQLite leaves deleted text in free pages, and in its log, until it writes the file afresh."""
    if postgres.is_used() or connection.in_atomic_block:
        return False
    script = "VACUUM; PRAGMA wal_checkpoint(TRUNCATE)"
    with connection.cursor() as cursor:
        cursor.executescript(script)
    for name, table in ((CHECKPOINTS, "checkpoints"), (STORE, "store")):
        if _exists(name, table):
            with _file(name) as file:
                file.executescript(script)
    return True


def _thread_tables() -> dict[str, str]:
    return _ON_POSTGRES if postgres.is_used() else _ON_SQLITE


def _text(part: str | bytes | memoryview) -> str:
    return part if isinstance(part, str) else bytes(part).decode(errors="replace")


def _exists(name: str, table: str) -> bool:
    if postgres.is_used():
        return postgres.call(("to_regclass(%s)", [table])) is not None
    if not (conf.DATA_DIR / name).exists():
        return False
    with _file(name) as file:  # A worker may have been killed before it made the table.
        return bool(file.execute("SELECT 1 FROM sqlite_master WHERE name = ?", [table]).fetchone())


def _file(name: str) -> closing[sqlite3.Connection]:
    return closing(sqlite3.connect(conf.DATA_DIR / name, timeout=30))


def _rows(name: str, table: str, columns: str) -> Iterator[Any]:
    if _exists(name, table):
        with connection.chunked_cursor() if postgres.is_used() else _file(name) as source:
            yield from source.execute(f"SELECT {columns} FROM {table}")


@contextmanager
def _changing(name: str, table: str) -> Iterator[Callable[[str, list[str]], list[Any]]]:
    """Give what runs a statement, in one transaction, and gives its rows."""
    if not _exists(name, table):
        yield lambda *_: []
    elif postgres.is_used():
        with transaction.atomic(), connection.cursor() as cursor:
            yield lambda *given: list(cursor) if cursor.execute(*given).description else []
    else:
        with _file(name) as file, file:
            file.execute("BEGIN IMMEDIATE")
            yield lambda sql, values: file.execute(sql.replace("%s", "?"), values).fetchall()

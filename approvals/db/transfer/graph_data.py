"""LangGraph's SQLite files, as the rows that its PostgreSQL checkpointer and store read.

No value is decoded into a class, so none of an agent's code is needed and no type is lost.
"""

import hashlib
import json
import math
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing
from datetime import UTC, datetime
from itertools import groupby
from pathlib import Path
from typing import Any

import ormsgpack
from psycopg.types.json import Jsonb

from approvals.db.transfer.tables import Row, Table
from approvals.domain.errors import Refusal
from approvals.domain.text import without_nul
from sayso_client.shared.values import Json, JsonObject

_THREAD = ["thread_id", "checkpoint_ns"]


def tables(folder: Path) -> list[Table]:
    path = folder / "checkpoints.sqlite3"
    return [
        Table(
            "checkpoints",
            [*_THREAD, "checkpoint_id", "parent_checkpoint_id", "checkpoint", "metadata"],
            (checkpoint for checkpoint, _blobs in _checkpoints(path)),
        ),
        Table(
            "checkpoint_blobs",
            [*_THREAD, "channel", "version", "type", "blob"],
            (blob for _checkpoint, blobs in _checkpoints(path) for blob in blobs),
        ),
        Table(
            "checkpoint_writes",
            [*_THREAD, "checkpoint_id", "task_id", "idx", "channel", "type", "task_path", "blob"],
            map(_write, _read(path, "writes")),
        ),
        Table(
            "store",
            ["prefix", "key", "value", "created_at", "updated_at", "expires_at", "ttl_minutes"],
            map(_item, _read(folder / "store.sqlite3", "store")),
        ),
    ]


def _read(path: Path, table: str, order: str = "rowid") -> Iterator[dict[str, Any]]:
    if not path.exists():  # No worker has started here.
        return
    with closing(sqlite3.connect(path)) as database:
        database.row_factory = sqlite3.Row
        yield from map(dict, database.execute(f"SELECT * FROM {table} ORDER BY {order}"))


def _checkpoints(path: Path) -> Iterator[tuple[Row, Sequence[Row]]]:
    """SQLite keeps each checkpoint whole. PostgreSQL keeps each version of a channel once, apart.

    Simple values go apart too, because JSONB holds no NUL or NaN, and rewrites numbers.
    """
    rows = _read(path, "checkpoints", "thread_id, checkpoint_ns, checkpoint_id")
    for thread, of_thread in groupby(rows, lambda row: [row[name] for name in _THREAD]):
        stored: dict[tuple[str, str], str] = {}
        for row in of_thread:
            checkpoint, blobs = _unpacked(row), []
            for channel, value in checkpoint["channel_values"].items():
                blob = ormsgpack.packb(value, option=ormsgpack.OPT_NON_STR_KEYS)
                digest = hashlib.sha256(blob).hexdigest()[:16]
                version = checkpoint["channel_versions"][channel]
                if stored.get((channel, version), digest) != digest:
                    version = _give_own_version(checkpoint, channel, digest)
                if (channel, version) not in stored:
                    stored[channel, version] = digest
                    blobs.append([*thread, channel, version, "msgpack", blob])
            ids = [*thread, row["checkpoint_id"], row["parent_checkpoint_id"]]
            metadata = _within_jsonb(json.loads(row["metadata"] or "{}", parse_constant=str))
            yield [*ids, Jsonb({**checkpoint, "channel_values": {}}), Jsonb(metadata)], blobs


def _unpacked(row: dict[str, Any]) -> JsonObject:
    if row["type"] != "msgpack":
        raise Refusal(f"Thread {row['thread_id']} has a checkpoint in the format {row['type']}.")
    checkpoint: JsonObject = ormsgpack.unpackb(
        row["checkpoint"], ext_hook=ormsgpack.Ext, option=ormsgpack.OPT_NON_STR_KEYS
    )
    return checkpoint


def _give_own_version(checkpoint: JsonObject, channel: str, suffix: str) -> str:
    """A node that changes a value in place leaves two values under one version."""
    shared = checkpoint["channel_versions"][channel]
    own = f"{shared}.{suffix}"
    for versions in (checkpoint["channel_versions"], *checkpoint["versions_seen"].values()):
        if versions.get(channel) == shared:
            versions[channel] = own
    return own


def _within_jsonb(value: Json) -> Json:
    if isinstance(value, dict):
        return {without_nul(key): _within_jsonb(item) for key, item in value.items()}
    if isinstance(value, list):
        return [*map(_within_jsonb, value)]
    return without_nul(value) if isinstance(value, str) else value


def _write(row: dict[str, Any]) -> Row:
    same = [*_THREAD, "checkpoint_id", "task_id", "idx", "channel", "type"]
    return [*(row[name] for name in same), row.get("task_path", ""), row["value"] or b""]


def _item(row: dict[str, Any]) -> Row:
    item = [row["prefix"], row["key"], json.loads(row["value"])]
    if _within_jsonb(item) != item:
        raise Refusal(
            f"The store's item {row['key']!r} in {row['prefix']!r} holds a NUL character, which "
            "PostgreSQL's store cannot. Change or delete it in store.sqlite3."
        )
    times = (_moment(row[name]) for name in ("created_at", "updated_at", "expires_at"))
    # PostgreSQL's column holds whole minutes.
    minutes = None if row["ttl_minutes"] is None else math.ceil(row["ttl_minutes"])
    return [*item[:2], Jsonb(item[2]), *times, minutes]


def _moment(text: str | None) -> datetime | None:
    moment = datetime.fromisoformat(text) if text else None
    return moment and moment.replace(tzinfo=moment.tzinfo or UTC)

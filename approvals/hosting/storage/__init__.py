"""Where graphs keep their checkpoints and their store."""

from contextlib import AbstractContextManager
from typing import Any

from langgraph.checkpoint.serde.base import SerializerProtocol
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer

from approvals.conf import conf, private_folder
from approvals.db.postgres import is_used as uses_postgres
from approvals.hosting import internals
from approvals.hosting.storage import sqlite
from approvals.hosting.storage.base import Saver, Storage, Store

__all__ = ["Saver", "Storage", "Store", "freeze", "frozen", "is_hosted", "open_storage", "thaw"]


def open_storage() -> AbstractContextManager[Storage]:
    """Open both, creating or upgrading their tables."""
    if not uses_postgres():
        return sqlite.opened(private_folder(conf.DATA_DIR))
    from approvals.hosting.storage.postgres import opened  # Needs the extra.

    return opened()


def is_hosted(checkpointer: object) -> bool:
    """Whether a graph is part of the run, and not one that a node drives with its own saver."""
    return isinstance(checkpointer, Saver)


def freeze(value: Any) -> bytes:
    """Serialize a step's result the way that the running graph's checkpoints are."""
    kind, data = _serializer().dumps_typed(value)
    return kind.encode() + b":" + data


def frozen(value: Any) -> bytes | None:
    """Give None for a value that a checkpoint could not hold."""
    try:
        return freeze(value)
    except Exception:  # Each serializer has errors of its own.
        return None


def thaw(stored: bytes) -> Any:
    kind, _, data = stored.partition(b":")
    return _serializer().loads_typed((kind.decode(), data))


def _serializer() -> SerializerProtocol:
    checkpointer = internals.checkpointer()
    return checkpointer.serde if checkpointer else JsonPlusSerializer()

"""Checkpoints and the store, in SQLite, for sync and async graphs alike."""

import asyncio
import sqlite3
from collections.abc import AsyncIterator, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import CheckpointTuple
from langgraph.checkpoint.serde.base import SerializerProtocol
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.store.base import Op, Result
from langgraph.store.sqlite import SqliteStore

from approvals.runtime import internals
from approvals.runtime.attempt import current_attempt


class Saver(SqliteSaver):
    """Refuses the writes of an attempt that was given up, and notes which tasks raised."""

    def put(self, *args: Any, **kwargs: Any) -> RunnableConfig:
        with _fenced():
            return super().put(*args, **kwargs)

    def put_writes(
        self,
        config: RunnableConfig,
        writes: Sequence[tuple[str, Any]],
        task_id: str,
        task_path: str = "",
    ) -> None:
        errors, attempt = internals.raised(writes), current_attempt.get()
        if attempt and internals.is_task_result(writes):
            attempt.build_on_answers(
                lambda task: task.startswith(config["configurable"]["checkpoint_ns"])
            )
        try:
            with _fenced():
                super().put_writes(config, internals.worth_saving(writes), task_id, task_path)
        except TypeError as unstorable:
            errors.append(unstorable)
            raise
        finally:
            if attempt and any(not isinstance(each, asyncio.CancelledError) for each in errors):
                attempt.failed_tasks.add(task_id)

    async def aput(self, *args: Any, **kwargs: Any) -> RunnableConfig:
        return await asyncio.to_thread(self.put, *args, **kwargs)

    async def aput_writes(
        self,
        config: RunnableConfig,
        writes: Sequence[tuple[str, Any]],
        task_id: str,
        task_path: str = "",
    ) -> None:
        await asyncio.to_thread(self.put_writes, config, writes, task_id, task_path)

    async def aget_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        return await asyncio.to_thread(self.get_tuple, config)

    async def alist(self, *args: Any, **kwargs: Any) -> AsyncIterator[CheckpointTuple]:
        for found in await asyncio.to_thread(lambda: list(self.list(*args, **kwargs))):
            yield found

    async def aget_delta_channel_history(self, **kwargs: Any) -> Any:
        return await asyncio.to_thread(self.get_delta_channel_history, **kwargs)


class Store(SqliteStore):
    def batch(self, ops: Iterable[Op]) -> list[Result]:
        with _fenced():
            return super().batch(ops)

    async def abatch(self, ops: Iterable[Op]) -> list[Result]:
        return await asyncio.to_thread(self.batch, ops)


@dataclass(frozen=True)
class Storage:
    saver: Saver
    store: Store


@contextmanager
def open_storage(folder: Path) -> Iterator[Storage]:
    """Open both files, creating or upgrading their tables."""
    with (
        closing(_connect(folder / "checkpoints.sqlite3")) as checkpoints,
        closing(_connect(folder / "store.sqlite3")) as items,
    ):
        items.isolation_level = None  # The store opens its own transactions.
        storage = Storage(Saver(checkpoints), Store(items))
        storage.saver.setup()
        storage.store.setup()
        try:
            yield storage
        finally:
            # Closing a connection under a thread that is using it would crash the process.
            with storage.saver.lock, storage.store.lock:
                checkpoints.close()
                items.close()


def is_hosted(checkpointer: object) -> bool:
    """Whether a graph is part of the run, and not one that a node drives with its own saver."""
    return isinstance(checkpointer, Saver)


def freeze(value: Any) -> bytes:
    """Serialize a step's result the way that the running graph's checkpoints are."""
    kind, data = _serializer().dumps_typed(value)
    return kind.encode() + b":" + data


def thaw(frozen: bytes) -> Any:
    kind, _, data = frozen.partition(b":")
    return _serializer().loads_typed((kind.decode(), data))


def _serializer() -> SerializerProtocol:
    checkpointer = internals.checkpointer()
    return checkpointer.serde if checkpointer else JsonPlusSerializer()


def _fenced() -> AbstractContextManager[None]:
    attempt = current_attempt.get()
    return attempt.writing() if attempt else nullcontext()


def _connect(path: Path) -> sqlite3.Connection:
    connection = sqlite3.connect(path, timeout=30, check_same_thread=False)
    connection.executescript("PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL")
    return connection

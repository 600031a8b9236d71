"""What the checkpointer and the store do on either database, for sync and async graphs alike."""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import BaseCheckpointSaver, Checkpoint, CheckpointTuple
from langgraph.store.base import BaseStore, Op, Result

from approvals.hosting import internals
from approvals.hosting.attempt import current_attempt
from sayso_client.shared.values import JsonObject

T = TypeVar("T")

LATEST = """
    SELECT checkpoint_id, metadata FROM checkpoints WHERE thread_id = {} AND checkpoint_ns = ''
    ORDER BY checkpoint_id DESC LIMIT 1
"""


class Saver(BaseCheckpointSaver[str]):
    """Notes which tasks raised. A subclass writes inside `fenced()`."""

    def put_writes(
        self,
        config: RunnableConfig,
        writes: Sequence[tuple[str, Any]],
        task_id: str,
        task_path: str = "",
    ) -> None:
        errors, attempt = internals.raised(writes), current_attempt.get()
        if attempt and task_id in attempt.left_waiting:
            return  # It has paused on just what is saved already.
        if attempt and internals.is_task_result(writes):
            attempt.build_on_answers(
                lambda task: task.startswith(config["configurable"]["checkpoint_ns"])
            )
        try:
            super().put_writes(config, internals.worth_saving(writes), task_id, task_path)
        except TypeError as unstorable:
            errors.append(unstorable)
            raise
        finally:
            if attempt and any(not isinstance(each, asyncio.CancelledError) for each in errors):
                attempt.failed_tasks.add(task_id)

    def latest(self, thread_id: str) -> tuple[str | None, JsonObject]:
        """Give the id and metadata of a thread's last checkpoint, without loading its state."""
        raise NotImplementedError

    async def _awrite(self, write: Callable[[], T], owner: str) -> T:
        """`owner` is the task or the checkpoint whose rows these are."""
        return write()

    async def aput(
        self, config: RunnableConfig, checkpoint: Checkpoint, metadata: Any, new_versions: Any
    ) -> RunnableConfig:
        put = partial(self.put, config, checkpoint, metadata, new_versions)
        return await self._awrite(put, checkpoint["id"])

    async def aput_writes(
        self,
        config: RunnableConfig,
        writes: Sequence[tuple[str, Any]],
        task_id: str,
        task_path: str = "",
    ) -> None:
        await self._awrite(partial(self.put_writes, config, writes, task_id, task_path), task_id)

    async def aget_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        attempt = current_attempt.get()
        if attempt and attempt.has_no_checkpoint:
            return None
        return await asyncio.to_thread(self.get_tuple, config)

    async def alist(self, *args: Any, **kwargs: Any) -> AsyncIterator[CheckpointTuple]:
        for found in await asyncio.to_thread(lambda: list(self.list(*args, **kwargs))):
            yield found

    async def aget_delta_channel_history(self, **kwargs: Any) -> Any:
        return await asyncio.to_thread(self.get_delta_channel_history, **kwargs)


class Store(BaseStore):
    async def abatch(self, ops: Iterable[Op]) -> list[Result]:
        return await asyncio.to_thread(self.batch, ops)


@dataclass(frozen=True)
class Storage:
    saver: Saver
    store: Store


def fenced() -> AbstractContextManager[None]:
    """Refuse the writes of an attempt that was given up."""
    attempt = current_attempt.get()
    return attempt.writing() if attempt else nullcontext()

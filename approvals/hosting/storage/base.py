"""What the checkpointer and the store do on either database, for sync and async graphs alike."""

import asyncio
from collections.abc import AsyncIterator, Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import partial
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import BaseCheckpointSaver, CheckpointTuple
from langgraph.store.base import BaseStore, Op, Result

from approvals.hosting import database, internals
from approvals.hosting.attempt import current_attempt
from sayso_client.shared.values import JsonObject

LATEST = """
    SELECT checkpoint_id, metadata FROM checkpoints WHERE thread_id = {} AND checkpoint_ns = ''
    ORDER BY checkpoint_id DESC LIMIT 1
"""


class Saver(BaseCheckpointSaver[str]):
    """Refuses the writes of an attempt that was given up, and notes which tasks raised."""

    def put(self, *args: Any, **kwargs: Any) -> RunnableConfig:
        with fenced():
            return super().put(*args, **kwargs)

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
            with fenced():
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

    async def aput(self, *args: Any, **kwargs: Any) -> RunnableConfig:
        return await database.off_the_loop(partial(self.put, *args, **kwargs))

    async def aput_writes(
        self,
        config: RunnableConfig,
        writes: Sequence[tuple[str, Any]],
        task_id: str,
        task_path: str = "",
    ) -> None:
        await database.off_the_loop(partial(self.put_writes, config, writes, task_id, task_path))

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
    attempt = current_attempt.get()
    return attempt.writing() if attempt else nullcontext()

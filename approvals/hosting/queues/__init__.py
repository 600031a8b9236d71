"""Delivering jobs to the runner: by Procrastinate on PostgreSQL, and by polling on SQLite."""

from collections.abc import Collection
from contextlib import AbstractContextManager
from typing import Protocol

from approvals.db.postgres import is_used as uses_postgres
from approvals.hosting.queues.sqlite import SqliteQueue
from approvals.hosting.runner import Runner


class Queue(Protocol):
    def delivering(self) -> AbstractContextManager[None]:
        """Hand over due jobs until the block ends, and then stop the runner."""

    def recover_abandoned(self) -> None:
        """Give new jobs to the runs whose attempts will never settle."""


def queue_for(runner: Runner, agent_ids: Collection[int], broken: Collection[int]) -> Queue:
    if not uses_postgres():
        return SqliteQueue(runner, broken)
    from approvals.hosting.queues.postgres import ProcrastinateQueue  # Needs the extra.

    return ProcrastinateQueue(runner, agent_ids)

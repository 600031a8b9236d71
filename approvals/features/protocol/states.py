"""A thread's state, now and at each checkpoint."""

import json
from collections.abc import Sequence
from functools import cached_property
from uuid import NAMESPACE_OID, uuid5

from approvals.domain.errors import NotFound
from approvals.domain.states import RunStatus
from approvals.features.protocol.requests import Client
from approvals.features.protocol.resources import (
    THREAD_STATUSES,
    error_of,
    flat,
    pauses_of,
    selected,
)
from approvals.features.protocol.sightings import note_sent
from approvals.features.protocol.thread_queries import get_thread, with_parents
from approvals.models import Checkpoint
from approvals.reviews.runs.history import page_of_states, states_at
from approvals.reviews.runs.queries import visible_runs
from sayso_client.shared.values import Json, JsonObject

_GOES_NO_FURTHER = (RunStatus.SUCCEEDED, RunStatus.REJECTED, RunStatus.CANCELLED)


class States:
    def __init__(self, client: Client, key: str) -> None:
        seen = get_thread(client.actor, key)
        self.row, self.run, self._client = seen.row, seen.run, client
        runs = visible_runs(client.actor).filter(thread_id=seen.row.key).values("pk")
        newest_first = Checkpoint.objects.filter(run__in=runs).order_by("-key")
        self._rows = newest_first.defer("replaced", "extended")

    @cached_property
    def head(self) -> Checkpoint | None:
        return self._rows.first() if self.run else None

    @cached_property
    def _pauses(self) -> dict[str, list[JsonObject]]:
        return pauses_of(self.run, self._client)

    def checkpoint(self, key: str) -> Checkpoint:
        if found := self._rows.filter(key=key).first():
            return found
        raise NotFound("This thread has no such checkpoint.")

    def _sent(self, fields: JsonObject, *, is_head: bool) -> JsonObject:
        if is_head and fields.keys() & {"interrupts", "tasks"}:
            note_sent(self._client, flat(self._pauses))
        return fields

    def values(self) -> Json:
        """A paused run's output has what finished beside the pause. Its checkpoint has not."""
        run, head = self.run, self.head
        whole = states_at([head])[head.key] if head else {}
        if run is None or run.state is None:
            return whole
        if whole and run.status not in (RunStatus.WAITING, RunStatus.SUCCEEDED):
            return whole
        return whole | run.state if isinstance(run.state, dict) else run.state

    def thread(self, select: Sequence[str] = ()) -> JsonObject:
        row, run = self.row, self.run
        fields = {
            "thread_id": row.key,
            "created_at": row.created_at,
            "updated_at": (run and run.ended_at) or row.updated_at,
            "metadata": row.metadata,
            "status": THREAD_STATUSES[run.status if run else None],
            "values": lambda: self.values() if run else None,
            "interrupts": lambda: {t.partition(":")[2]: i for t, i in self._pauses.items()},
        }
        return self._sent(selected(fields, select), is_head=True)

    def at(self, key: str | None, select: Sequence[str]) -> JsonObject:
        if key is None and self.head is None:
            return self._state(None, None, self.values(), select)
        return self.history(limit=1, select=select, at=key and self.checkpoint(key).key)[0]

    def history(
        self,
        *,
        limit: int,
        select: Sequence[str],
        at: str | None,
        before: str | None = None,
        step: int | None = None,
    ) -> list[JsonObject]:
        rows = self._rows.filter(key__lt=before) if before else self._rows
        rows = rows.filter(key=at) if at else rows
        rows = rows if step is None else rows.filter(number=step)
        wanted = list(with_parents(rows)[:limit])
        if self.run and not (at or before) and step is None:
            if not wanted:  # Its checkpoints were pruned.
                return [self.at(None, select)]
            self.head = wanted[0]  # The run may have gone on since that was read.
        has_values = not select or "values" in select
        page = page_of_states(wanted) if has_values else ((row, {}) for row in wanted)
        return [
            self._state(
                row, vars(row)["parent"], self.values() if row == self.head else state, select
            )
            for row, state in page
        ]

    def _state(
        self, row: Checkpoint | None, parent: str | None, values: Json, select: Sequence[str]
    ) -> JsonObject:
        is_head = row == self.head
        is_over = is_head and self.run is not None and self.run.status in _GOES_NO_FURTHER
        due = row.next if row and not is_over else []
        tasks = self._tasks(row, due, is_head)
        fields = {
            "values": values,
            "next": [task["name"] for task in tasks if task["name"] in due],
            "tasks": tasks,
            "interrupts": flat(self._pauses) if is_head else [],
            "checkpoint": self._named(row.key if row else None),
            "parent_checkpoint": self._named(parent) if parent else None,
            "metadata": {"step": row.number, "run_id": str(row.run_id)} if row else {},
            "created_at": row and row.created_at,
        }
        return self._sent(selected(fields, select), is_head=is_head)

    def _tasks(self, row: Checkpoint | None, due: list[str], is_head: bool) -> list[JsonObject]:
        error = error_of(self.run) if is_head and self.run else None
        blank: JsonObject = {"error": error and json.dumps(error), "interrupts": []}
        blank |= {"checkpoint": None, "state": None, "result": None}
        paused = [
            {"id": task.partition(":")[2], "name": task.partition(":")[0], **blank, "interrupts": i}
            for task, i in (self._pauses.items() if is_head else ())
        ]
        ids = (str(uuid5(NAMESPACE_OID, f"{row}:{name}")) for name in due)
        return paused or [{"id": i, "name": n, **blank} for i, n in zip(ids, due, strict=True)]

    def _named(self, key: str | None) -> JsonObject:
        return {"thread_id": self.row.key, "checkpoint_ns": "", "checkpoint_id": key}

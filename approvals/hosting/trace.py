"""Noting a run's steps and states as its graph runs, for the run page and for forks."""

import copy
import operator
import threading
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.outputs import LLMResult
from langgraph.errors import GraphBubbleUp, GraphInterrupt, ParentCommand
from langgraph.types import Overwrite

from approvals.domain import files
from approvals.domain.states import RunStatus
from approvals.hosting.failures import describe, traceback_of
from approvals.models import Checkpoint, Step
from sayso_client.shared.values import Json, JsonObject, dumps, jsonable

VersionedState = Mapping[str, tuple[object, Any]]
"""Each field's version and value."""

_WHOLE_EVERY = 50
"""Checkpoints. Reading one state then never takes more rows than this."""
_LARGEST_CHANGE = 100_000

_current_step: ContextVar[Step | None] = ContextVar("sayso_step", default=None)


class Trace:
    def __init__(self, run_id: UUID, unfinished: Iterable[Step]) -> None:
        self._run_id = run_id
        self._latest = {step.task: step for step in unfinished}
        self._saved_checkpoints = {step.checkpoint for step in self._latest.values()}
        """A run that goes on from a pause meets its last checkpoint again."""
        self._unsaved: dict[UUID, Step] = {}
        self._checkpoints: list[Checkpoint] = []
        self._state: VersionedState = {}
        self.state: dict[str, Any] = {}
        """The run's own, as this round began."""
        self.succeeded: list[Step] = []
        self._count = 0
        self._lock = threading.Lock()

    @contextmanager
    def step(self, task: str, path: str, number: int, checkpoint: str) -> Iterator[Step]:
        step = self._latest.get(task)
        if step is None or step.status == RunStatus.FAILED:
            tries = step.try_number + 1 if step else 1
            step = Step(run_id=self._run_id, task=task, path=path, number=number, try_number=tries)
        self._latest[task], step.checkpoint = step, checkpoint
        self._note(step, RunStatus.RUNNING)
        began, token, status = time.monotonic(), _current_step.set(step), RunStatus.CANCELLED
        try:
            yield step
            status = (
                RunStatus.SUCCEEDED if step.status == RunStatus.RUNNING else RunStatus(step.status)
            )
        except GraphBubbleUp as signal:
            status = RunStatus.WAITING if isinstance(signal, GraphInterrupt) else status
            status = RunStatus.SUCCEEDED if isinstance(signal, ParentCommand) else status
            raise
        except Exception as error:
            status, step.error, step.traceback = (
                RunStatus.FAILED,
                describe(error),
                traceback_of(error),
            )
            raise
        finally:
            _current_step.reset(token)
            step.seconds += time.monotonic() - began
            self._note(step, status)
            if status == RunStatus.SUCCEEDED:
                self._latest.pop(task, None)
                self.succeeded.append(step)

    def checkpoint(
        self, key: str, number: int, next_nodes: list[str], state: VersionedState
    ) -> None:
        if key not in self._saved_checkpoints:
            row = Checkpoint(run_id=self._run_id, key=key, number=number, next=next_nodes)
            row.is_whole = self._count % _WHOLE_EVERY == 0
            row.replaced, row.extended = _differences({} if row.is_whole else self._state, state)
            with self._lock:
                self._checkpoints.append(row)
        # Lists are copied, because a reducer may add to one in place.
        self._state = {n: (v, list(x) if type(x) is list else x) for n, (v, x) in state.items()}
        self.state = {name: value for name, (_, value) in self._state.items()}
        self._count += 1

    @property
    def has_begun(self) -> bool:
        return self._count > 0

    def take(self) -> tuple[list[Step], list[Checkpoint]]:
        """Give what has happened since the last call."""
        with self._lock:
            taken = [copy.copy(step) for step in self._unsaved.values()], self._checkpoints
            self._unsaved, self._checkpoints = {}, []
        return taken

    def _note(self, step: Step, status: RunStatus) -> None:
        with self._lock:
            step.status = status
            self._unsaved[step.id] = step


def changes(given: Mapping[str, Any], writes: Iterable[tuple[str, Any]]) -> JsonObject:
    """Give what a node wrote, less the start of a list that it only handed back."""
    found: JsonObject = {}
    for name, written in writes:
        value = written.value if isinstance(written, Overwrite) else written
        added = _added(given.get(name), value)
        shown: Json = files.replaced(
            jsonable(value if added is None else added), files.Inline.reference
        )
        if isinstance(found.get(name), list) and isinstance(shown, list):
            shown = found[name] + shown
        size = len(dumps(shown))
        found[str(name)] = shown if size <= _LARGEST_CHANGE else f"({size:,} characters)"
    return found


def _differences(before: VersionedState, after: VersionedState) -> tuple[JsonObject, JsonObject]:
    """Give the fields that were replaced, and what was added to each list that only grew."""
    replaced, extended = {}, {}
    for name, (version, value) in after.items():
        if name in before and before[name][0] == version:
            continue
        if name in before and (added := _added(before[name][1], value)) is not None:
            extended[name] = jsonable(added)
        else:
            replaced[name] = jsonable(value)
    return replaced, extended


def _added(before: object, after: object) -> list[Any] | None:
    if not (type(before) is list and type(after) is list and len(before) <= len(after)):
        return None
    return after[len(before) :] if all(map(operator.is_, before, after)) else None


class TokenCounter(BaseCallbackHandler):
    run_inline = True
    ignore_chain = True

    def on_llm_end(self, response: LLMResult, **kwargs: Any) -> None:
        if step := _current_step.get():
            step.asked_a_model = True
        for batch in response.generations if step else ():
            # Every choice of one reply carries the usage of them all.
            message = getattr(batch[0], "message", None) if batch else None
            if step and (usage := getattr(message, "usage_metadata", None)):
                step.tokens_in += max(usage["input_tokens"], 0)
                step.tokens_out += max(usage["output_tokens"], 0)

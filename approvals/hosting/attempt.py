"""What one attempt to advance a run knows and finds out. It lives only while the graph runs."""

import threading
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from itertools import count
from typing import Any, NoReturn, TypeVar
from uuid import UUID

from langgraph.errors import GraphBubbleUp, GraphInterrupt
from langgraph.types import Interrupt

from approvals.domain.states import StepKind
from approvals.hosting import database
from approvals.hosting.resume_state import ResumeState
from approvals.hosting.trace import Trace
from approvals.models import StepCall
from approvals.policy.steps import description_of
from approvals.policy.totals import Tally
from approvals.reviews.calls.clearance import Tampered
from approvals.reviews.opening import Place, TooManyReviews
from approvals.reviews.rules.queries import rules_covering
from approvals.reviews.runs.lifecycle import Abandoned
from sayso_client.dialects import Request
from sayso_client.shared import schemas
from sayso_client.shared.secrets import found_in
from sayso_client.shared.values import (
    Json,
    JsonObject,
    NotWhole,
    brief,
    digest,
    jsonable,
    require_whole,
)

T = TypeVar("T")


class Halt(GraphBubbleUp):
    """Unwinds the graph. Being a `GraphBubbleUp`, it passes retry policies and tool handlers."""


@dataclass(frozen=True)
class Question:
    place: Place
    slot: str
    """Which of its task's questions it is, however it is worded."""
    node: str
    tool: str
    node_input: Any
    fields: Mapping[str, Any]
    """What its rules' conditions see."""
    inputs_around: Mapping[str, Mapping[str, Any]]
    """The same for each node or task that it is inside, by name."""
    tools: Mapping[str, Any]
    """Those that the graph's `ToolNode`s hold, by name."""
    usage: JsonObject


@dataclass(eq=False)
class Attempt:
    agent: str
    run_id: UUID
    token: UUID
    resume: ResumeState
    trace: Trace

    asked: dict[str, Question] = field(default_factory=dict)
    """The graph's own questions that found no answer, by interrupt id."""
    delivered: dict[str, str] = field(default_factory=dict)
    """The keys whose answers were handed over, each with its task."""
    built_on: set[str] = field(default_factory=set)
    """Those of them that a subgraph or a `@task` may since have saved work from."""
    held: dict[Place, GraphInterrupt] = field(default_factory=dict)
    """The steps that Sayso has paused."""
    interrupts: dict[str, Interrupt[Any]] = field(default_factory=dict)
    """All that it has paused on, its own questions too, by id."""
    keys: dict[str, str] = field(default_factory=dict)
    """The key behind each interrupt's id."""
    caught: set[str] = field(default_factory=set)
    """The ids of the interrupts that the agent's code swallowed."""
    dismissed: set[str] = field(default_factory=set)
    """The ids of interrupts that stand for a rejection inside a `Send` worker."""
    tool_outputs: dict[tuple[str, str], Any] = field(default_factory=dict)
    """What each `ToolNode`'s calls have returned, by task and call."""
    twins: dict[tuple[str, str], int] = field(default_factory=dict)
    """For a model's call, by task and scope, how many just like it come before it in its reply."""
    failed_tasks: set[str] = field(default_factory=set)
    calls: list[StepCall] = field(default_factory=list)
    """The calls that no rule covered."""
    left_waiting: dict[str, str] = field(default_factory=dict)
    """The `Send` tasks that were not entered, by their ids."""
    edits_for_parent: dict[str, dict[str, Any]] = field(default_factory=dict)
    """By namespace, the edited values of each subgraph that ended with `Command.PARENT`."""
    with_evidence: Callable[[Request, object, StepKind], Request] = lambda request, *_: request
    is_sync: bool = False
    has_skipped_steps: bool = False
    has_claimed: bool = False
    met_an_error: bool = False
    fault: str = ""
    fault_traceback: str = ""

    _abandoned: bool = False
    _steps_under_way: int = 0
    _numbers: set[tuple[Hashable, int]] = field(default_factory=set)
    _state: threading.Condition = field(default_factory=threading.Condition)
    _call_lock: threading.Lock = field(default_factory=threading.Lock)
    _write_lock: threading.Lock = field(default_factory=threading.Lock)

    def check(self) -> None:
        if self._abandoned or self.fault:
            raise Halt(self.fault or "This attempt was given up.")

    def lose(self) -> NoReturn:
        self._abandoned = True
        raise Halt("This worker has lost its hold on the run.")

    def fail(self, why: str, *, traceback: str = "") -> NoReturn:
        """Fail the run, even if the graph's code catches what this raises."""
        if not self.fault:
            self.fault, self.fault_traceback = why, traceback
        raise Halt(why)

    def require_whole(self, shown: Json) -> None:
        try:
            require_whole(shown)
        except NotWhole as error:
            self.fail(str(error))

    def abandon(self) -> None:
        """A thread cannot be killed, so take away its right to write or to start anything."""
        with self._write_lock:
            self._abandoned = True

    @contextmanager
    def writing(self) -> Iterator[None]:
        with self._write_lock:
            if self._abandoned:
                raise Halt("This attempt was given up.")
            yield

    def call(self, function: Callable[..., T], *args: Any, **kwargs: Any) -> T:
        """Go to the database, one call at a time, so that a fan-out crowds out no other run."""
        with self._call_lock:
            return database.call(function, *args, **kwargs)

    def service(self, function: Callable[..., T], **kwargs: Any) -> T:
        """Call a service that writes only while this attempt holds the run."""
        self.check()
        try:
            return self.call(function, run_id=self.run_id, attempt=self.token, **kwargs)
        except Abandoned:
            raise Halt("The run has ended.") from None
        except (Tampered, TooManyReviews) as error:
            self.fail(str(error))

    def build_on_answers(self, of_task: Callable[[str], bool]) -> None:
        self.built_on.update(key for key, task in list(self.delivered.items()) if of_task(task))

    def is_ruled(self, kind: StepKind, name: str) -> bool:
        """Whether a rule covers the step now, or it may have acted in the thread's last run."""
        is_inherited = (kind, name) in self.resume.done_before
        return is_inherited or bool(self.call(rules_covering, self.agent, kind, name))

    def may_be_denied(self, kind: StepKind, name: str) -> bool:
        rules = self.call(rules_covering, self.agent, kind, name)
        return any(rule.then == "deny" for rule in rules)

    def note_call(
        self,
        position: str,
        kind: StepKind,
        name: str,
        fields: dict[str, Any],
        schema: JsonObject | None = None,
    ) -> None:
        if step := description_of(self.resume.descriptions, kind, name):
            values = brief(fields) | {n: jsonable(fields[n]) for n in step.secret if n in fields}
            schema = step.marked(schema or schemas.infer(values), values)
            self.note_secrets(found_in(values, schema))
        tally = Tally.of(fields, schema)
        call = StepCall(key=digest([position, kind, name, tally.args]), kind=kind, name=name)
        call.count_as(tally)
        self.calls.append(call)

    @property
    def has_no_checkpoint(self) -> bool:
        return self.resume.is_new_thread and not self.trace.has_begun

    @property
    def secrets(self) -> frozenset[str]:
        return self.resume.secrets

    def secret_tools(self, declared: JsonObject) -> JsonObject:
        """Add the tools that an admin says take secrets to those whose schemas do."""
        steps = (s for s in self.resume.descriptions if s.secret and s.kind != StepKind.NODE)
        return declared | {s.name: s.marked(declared.get(s.name), s.secret) for s in steps}

    def note_secrets(self, found: Iterable[str]) -> None:
        with self._state:
            self.resume.secrets |= set(found)

    @contextmanager
    def step_under_way(self) -> Iterator[None]:
        with self._state:
            self._steps_under_way += 1
        try:
            yield
        finally:
            with self._state:
                self._steps_under_way -= 1
                self._state.notify_all()

    def wait_for_steps(self, seconds: float) -> None:
        with self._state:
            self._state.wait_for(lambda: self._steps_under_way == 0, seconds)

    @contextmanager
    def occurrence(self, call: Hashable) -> Iterator[int]:
        """Number identical calls 0, 1, 2 and so on.

        A call that pauses or raises gives its number back: code that catches that and calls
        again is repeating the same call, and must meet the same review and the same effect.
        """
        with self._state:
            number = next(n for n in count() if (call, n) not in self._numbers)
            self._numbers.add((call, number))
        try:
            yield number
        except BaseException:
            self._numbers.discard((call, number))
            raise


current_attempt: ContextVar[Attempt | None] = ContextVar("sayso_attempt", default=None)
live_attempts: set[Attempt] = set()

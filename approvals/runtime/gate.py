"""The gate that every node of a hosted run passes through."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

from langchain_core.runnables import Runnable, RunnableConfig
from langgraph.constants import END
from langgraph.errors import GraphInterrupt, ParentCommand
from langgraph.prebuilt import ToolNode
from langgraph.types import Command
from pydantic import BaseModel

from approvals.domain.annotations import Hints, hints_of, restore
from approvals.domain.rules.rule import ANY
from approvals.domain.schemas import read_only
from approvals.domain.states import ReviewStatus, RunStatus, StepKind
from approvals.domain.values import fields_of, jsonable
from approvals.models import Step
from approvals.queries.rules import current_rules
from approvals.runtime import database, internals, places, storage, trace
from approvals.runtime.attempt import Attempt, live_attempts
from approvals.runtime.host import request_for
from approvals.runtime.internals import Level
from approvals.sdk import state as states
from approvals.sdk.host import Call, Turn, aperform, perform
from approvals.sdk.nodes import output_with_edits
from approvals.sdk.step import is_guarded, typed_edits
from approvals.services import breakpoints
from approvals.services.breakpoints import HeldOutput
from approvals.services.reviews import Place


def enter(attempt: Attempt, level: Level) -> dict[str, "Gate"]:
    """Put a gate on each node of a graph that is about to run."""
    _require_due_nodes(attempt, level)
    attempt.build_on_answers(level.namespace.startswith)
    return {name: Gate(attempt, level, name) for name in level.nodes}


def refuse_if_covered(nodes: Collection[str]) -> None:
    """A graph in a thread that a node started by hand cannot pause the run."""
    agents = {attempt.agent for attempt in list(live_attempts)}
    for rule in database.call(current_rules) if agents else ():
        _, inside, name = (rule.node or "").rpartition("/")
        if inside and name in nodes and rule.agent in {ANY, *agents}:
            raise RuntimeError(
                f"A rule covers {rule.node}, whose graph was called from a thread that cannot "
                "pause the run. Call it from the node, or with ContextThreadPoolExecutor."
            )


def _require_due_nodes(attempt: Attempt, level: Level) -> None:
    """LangGraph skips a node that has been renamed, and the run would look finished."""
    prefix = f"{level.namespace}|" if level.namespace else ""
    paused = (task.removeprefix(prefix).split("|")[0] for task in attempt.record.paused_tasks)
    ids = level.interrupted_task_ids()
    due = level.due_nodes() | {
        n for n, _, task_id in (p.partition(":") for p in paused) if task_id in ids
    }
    for name in sorted(due - level.nodes.keys()):
        attempt.fail(
            f"The run stopped at the step “{places.step_path(prefix + name)}”, which the "
            "agent no longer has. Put the step back, restart Sayso and retry the run."
        )


class Gate(Runnable[Any, Any]):
    def __init__(self, attempt: Attempt, level: Level, name: str) -> None:
        self.attempt, self.level, self.name = attempt, level, name
        self.node_name = name
        self.node = level.nodes[name]

    def must_run(self) -> bool:
        path = places.path_of(f"{self.level.namespace}|{self.node_name}".lstrip("|"))
        return (
            self.node_name in self.level.before | self.level.after
            or self.attempt.record.stop_at is not None
            or is_guarded(internals.function_of(self.node))
            or self.attempt.is_ruled(StepKind.NODE, path)
        )

    def invoke(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> Any:  # noqa: A002
        def run(state: Any) -> Any:
            try:
                return self.node.invoke(state, fresh, **kwargs)
            except ParentCommand as handover:
                return internals.handed_over(handover)

        with internals.from_the_top() as fresh, Visit(self, input).entered() as visit:
            if visit.earlier:
                return visit.leave(storage.thaw(visit.earlier.output))
            if not visit.stops_before():
                return visit.leave(run(input))
            return visit.leave(visit.output(perform(visit.call(), lambda t: run(visit.input(t)))))
        return None

    async def ainvoke(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> Any:  # noqa: A002
        async def run(state: Any) -> Any:
            try:
                return await self.node.ainvoke(state, fresh, **kwargs)
            except ParentCommand as handover:
                return internals.handed_over(handover)

        with internals.from_the_top() as fresh, Visit(self, input).entered() as visit:
            if visit.earlier:
                return visit.leave(storage.thaw(visit.earlier.output))
            if not visit.stops_before():
                return visit.leave(await run(input))
            turn = await aperform(visit.call(), lambda t: run(visit.input(t)))
            return visit.leave(visit.output(turn))
        return None


@dataclass
class Visit:
    """One entry into one node."""

    gate: Gate
    state: Any
    task: str = field(default_factory=lambda: internals.whereabouts().task)
    sent: bool = field(default_factory=states.is_send_worker)
    step: Step = field(init=False)

    @contextmanager
    def entered(self) -> Iterator["Visit"]:
        attempt, level = self.gate.attempt, self.gate.level
        attempt.check()
        # Agents hand each tool call over by `Send`, which does not make it a worker.
        is_worker = self.sent and not isinstance(self.gate.node, ToolNode)
        fixed = () if self.sent else states.state_fields(self.state).keys() - level.replaceable
        token = places.surroundings.set(
            places.Surroundings(
                task=self.task,
                prefix=places.prefix_for(self.task),
                in_send_worker=is_worker or places.surroundings.get().in_send_worker,
                fixed_fields=frozenset(fixed),
                computed_fields=level.computed,
                may_write=partial(level.claim, self.task),
                function=internals.function_of(self.gate.node),
                node_input=self.state,
            )
        )
        with attempt.trace.step(self.task, places.path_of(self.task), *level.position()) as step:
            self.step = step
            try:
                yield self
            except GraphInterrupt as pause:
                if not (is_worker and any(each.id in attempt.dismissed for each in pause.args[0])):
                    raise
                step.status = RunStatus.REJECTED
                for place in self._held():
                    del attempt.held[place]
            finally:
                places.surroundings.reset(token)

    def stops_before(self) -> bool:
        attempt, path = self.gate.attempt, places.path_of(self.task)
        if is_guarded(internals.function_of(self.gate.node)):
            return False
        if self._has_breakpoint or self.task in attempt.record.gated_tasks:
            return True
        if any(task.startswith(self.task) for task in attempt.record.paused_tasks):
            return False  # It was let in before, and is only going on from a pause of its own.
        if attempt.is_ruled(StepKind.NODE, path):
            return True
        attempt.note_call(self.task, StepKind.NODE, path, states.state_fields(self.state))
        return False

    @property
    def _has_breakpoint(self) -> bool:
        level, record = self.gate.level, self.gate.attempt.record
        return self.gate.node_name in level.before or level.position()[1] == record.stop_at

    def call(self) -> Call:
        call = _call(places.path_of(self.task), self.state, self._hints())
        return replace(call, declared=self._has_breakpoint)

    def input(self, turn: Turn) -> Any:
        return states.edited_state(self.state, typed_edits(turn, self._hints()))

    def output(self, turn: Turn) -> Any:
        return output_with_edits(turn, self._hints())

    @cached_property
    def earlier(self) -> HeldOutput | None:
        """The output from when this node ran before, if it then stopped at a breakpoint."""
        attempt = self.gate.attempt
        if self.task not in attempt.record.held_outputs:
            return None
        return database.call(breakpoints.held_output, run_id=attempt.run_id, key=self._after.key)

    def leave(self, output: Any) -> Any:
        attempt, level = self.gate.attempt, self.gate.level
        if swallowed := self._held():
            # The node caught the pause, as with `except Exception`. It pauses all the same.
            raise GraphInterrupt([each for p in swallowed for each in attempt.held[p].args[0]])
        if self.earlier and self.earlier.status == ReviewStatus.APPROVED:
            edits = (edit for edit in self.earlier.edits.items() if level.claim(self.task, edit[0]))
            typed = {name: restore(value, level.state_types[name]) for name, value in edits}
            return self._traced(states.with_updates(output, typed, override=True))
        if self.earlier and self.earlier.status in (ReviewStatus.REJECTED, ReviewStatus.EXPIRED):
            places.dismiss(attempt, self._after)
        if self.task in attempt.delivered.values():
            self._rehearse(output)
        if self.earlier or self.gate.node_name in level.after:
            self._stop_after(output)
        return self._traced(output)

    def _traced(self, output: Any) -> Any:
        fields = self.gate.level.state_types
        # What is not an update at all is for LangGraph to refuse, in its own words.
        with suppress(TypeError, ValueError):
            writes = [(END, output)] if END in fields else self._writes(output)
            known = [(name, value) for name, value in writes if name in fields]
            self.step.changes = trace.changes(states.state_fields(self.state), known)
        return output

    def _writes(self, output: Any) -> list[tuple[str, Any]]:
        if internals.WHOLE_STATE in self.gate.level.state_types:
            return (
                []
                if output is None or isinstance(output, Command)
                else [(internals.WHOLE_STATE, output)]
            )
        return [
            write for command in states.as_commands(output) for write in states.writes_of(command)
        ]

    def _rehearse(self, output: Any) -> None:
        """An answer that the state cannot take must fail in this task, to be asked for again."""
        level = self.gate.level
        if END in level.state_types:
            return  # An `@entrypoint` has no state: it may return anything.
        level.rehearse(writes := self._writes(output))
        if isinstance(self.state, BaseModel):
            replaced = {name: value for name, value in writes if name in level.replaceable}
            type(self.state).model_validate(dict(self.state) | replaced, by_name=True)

    def _stop_after(self, output: Any) -> None:
        attempt, level = self.gate.attempt, self.gate.level
        state = internals.state_with(self._writes(output), level.state_types)
        path = places.path_of(self.task)
        state = state.get(internals.WHOLE_STATE, state)
        call = _call(path, state, self._state_hints(), summary=f"Continue after {path}")
        call.schema.update(read_only(call.schema, call.args.keys() - level.replaceable))
        attempt.service(
            breakpoints.hold_output,
            place=self._after,
            request=request_for(call),
            output=storage.freeze(output),
        )
        places.hold(attempt, self._after, call.payload())

    @cached_property
    def _after(self) -> Place:
        with places.place_of(self.gate.attempt, "after") as place:
            return place

    def _hints(self) -> Hints:
        if fields_of(self.state) is None:
            return {}
        return hints_of(type(self.state)) or ({} if self.sent else self._state_hints())

    def _state_hints(self) -> Hints:
        level = self.gate.level
        return {name: hint for name, hint in level.state_types.items() if name in level.replaceable}

    def _held(self) -> list[Place]:
        return [place for place in list(self.gate.attempt.held) if place.task.startswith(self.task)]


def _call(name: str, state: Any, hints: Hints, summary: str = "") -> Call:
    args = jsonable(states.state_fields(state))
    return Call("gate", name, args, states.state_schema(state, hints), summary=summary)

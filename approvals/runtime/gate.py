"""The gate that every node of a hosted run passes through."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from langchain_core.runnables import Runnable, RunnableConfig
from langgraph.errors import GraphInterrupt
from langgraph.prebuilt import ToolNode

from approvals.domain.annotations import Hints, hints_of, restore
from approvals.domain.schemas import read_only
from approvals.domain.states import ReviewStatus, StepKind
from approvals.domain.values import fields_of, jsonable
from approvals.runtime import database, internals, places, storage
from approvals.runtime.attempt import Attempt
from approvals.runtime.host import request_for
from approvals.runtime.internals import Level, Node
from approvals.sdk import state as states
from approvals.sdk.host import Call, Turn, aperform, perform
from approvals.sdk.step import is_guarded, typed_edits
from approvals.services import breakpoints
from approvals.services.breakpoints import HeldOutput
from approvals.services.reviews import Place


def enter(attempt: Attempt, level: Level) -> dict[str, Node]:
    """Put a gate on each node of a graph that is about to run."""
    _require_paused_nodes(attempt, level)
    return {name: Gate(attempt, level, name) for name in level.nodes}


def _require_paused_nodes(attempt: Attempt, level: Level) -> None:
    """LangGraph skips a paused node that has been renamed, and the run would look finished."""
    prefix = f"{level.namespace}|" if level.namespace else ""
    for task in attempt.record.paused_tasks:
        name, _, task_id = task.removeprefix(prefix).split("|")[0].partition(":")
        if task_id in level.interrupted_task_ids and name not in level.nodes:
            attempt.fail(
                f"The run is paused at the step “{places.step_path(prefix + name)}”, which the "
                "agent no longer has. Put the step back, restart Sayso and retry the run."
            )


class Gate(Runnable[Any, Any]):
    def __init__(self, attempt: Attempt, level: Level, name: str) -> None:
        self.attempt, self.level, self.name = attempt, level, name
        self.node_name = name
        self.node = level.nodes[name]

    def invoke(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> Any:  # noqa: A002
        with Visit(self, input).entered() as visit:
            if visit.earlier:
                return visit.leave(storage.thaw(visit.earlier.output))
            if not visit.stops_before():
                return visit.leave(self.node.invoke(input, config, **kwargs))
            turn = perform(visit.call(), lambda t: self.node.invoke(visit.input(t), config))
            return visit.leave(visit.output(turn))
        return None

    async def ainvoke(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> Any:  # noqa: A002
        with Visit(self, input).entered() as visit:
            if visit.earlier:
                return visit.leave(storage.thaw(visit.earlier.output))
            if not visit.stops_before():
                return visit.leave(await self.node.ainvoke(input, config, **kwargs))
            turn = await aperform(visit.call(), lambda t: self.node.ainvoke(visit.input(t), config))
            return visit.leave(visit.output(turn))
        return None


@dataclass
class Visit:
    """One entry into one node."""

    gate: Gate
    state: Any
    task: str = field(default_factory=lambda: internals.whereabouts().task)
    sent: bool = field(default_factory=states.is_send_worker)

    @contextmanager
    def entered(self) -> Iterator["Visit"]:
        attempt, level = self.gate.attempt, self.gate.level
        attempt.check()
        # Agents hand each tool call over by `Send`, which does not make it a worker.
        is_worker = self.sent and not isinstance(self.gate.node, ToolNode)
        fixed = () if self.sent else states.state_fields(self.state).keys() - level.replaceable
        token = places.surroundings.set(
            places.Surroundings(
                in_send_worker=is_worker or places.surroundings.get().in_send_worker,
                fixed_fields=frozenset(fixed),
                function=internals.function_of(self.gate.node),
                node_input=self.state,
            )
        )
        try:
            yield self
        except GraphInterrupt as pause:
            if not (is_worker and any(each.id in attempt.dismissed for each in pause.args[0])):
                raise
            for place in self._held():
                del attempt.held[place]
        finally:
            places.surroundings.reset(token)

    def stops_before(self) -> bool:
        attempt, path = self.gate.attempt, places.step_path(self.task)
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
        return self.gate.node_name in self.gate.level.before

    def call(self) -> Call:
        call = _call(places.step_path(self.task), self.state, self._hints())
        return replace(call, declared=self._has_breakpoint)

    def input(self, turn: Turn) -> Any:
        return states.edited_state(self.state, typed_edits(turn, self._hints()))

    def output(self, turn: Turn) -> Any:
        edits = {} if self.sent else typed_edits(turn, self._hints())
        return states.with_updates(turn.result, edits, override=False)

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
            edits = self.earlier.edits.items()
            typed = {name: restore(value, level.state_types[name]) for name, value in edits}
            return states.with_updates(output, typed, override=True)
        if self.earlier and self.earlier.status in (ReviewStatus.REJECTED, ReviewStatus.EXPIRED):
            places.dismiss(attempt, self._after)
        if self.earlier or self.gate.node_name in level.after:
            self._stop_after(output)
        return output

    def _stop_after(self, output: Any) -> None:
        attempt, level = self.gate.attempt, self.gate.level
        writes = [w for command in states.as_commands(output) for w in states.writes_of(command)]
        state = internals.state_with(writes, level.state_types)
        path = places.step_path(self.task)
        call = _call(path, state, dict(level.state_types), summary=f"Continue after {path}")
        call.schema.update(read_only(call.schema, state.keys() - level.replaceable))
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
        return hints_of(type(self.state)) or (
            {} if self.sent else dict(self.gate.level.state_types)
        )

    def _held(self) -> list[Place]:
        return [place for place in list(self.gate.attempt.held) if place.task.startswith(self.task)]


def _call(name: str, state: Any, hints: Hints, summary: str = "") -> Call:
    args = jsonable(states.state_fields(state))
    return Call("gate", name, args, states.state_schema(state, hints), summary=summary)

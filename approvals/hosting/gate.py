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

from approvals.domain.states import ReviewStatus, RunStatus, StepKind
from approvals.hosting import (
    call_keys,
    database,
    internals,
    misrouting,
    model_calls,
    node_interrupts,
    running_steps,
    storage,
    trace,
)
from approvals.hosting.attempt import Attempt, live_attempts
from approvals.hosting.internals import Level
from approvals.hosting.running_steps import Done, RunningStep
from approvals.hosting.step_requests import request_for
from approvals.models import Step
from approvals.policy.rule import ANY
from approvals.reviews.calls import breakpoints
from approvals.reviews.calls.breakpoints import HeldOutput
from approvals.reviews.opening import Place
from approvals.reviews.rules.queries import current_rules
from approvals.sdk import state as states
from approvals.sdk.host import Call, aperform, perform
from approvals.sdk.nodes import approved_state, node_call, output_with_edits
from approvals.sdk.step import is_guarded
from sayso_client.shared.annotations import Hints, hints_of, restore
from sayso_client.shared.schemas import read_only
from sayso_client.shared.values import fields_of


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
    paused = (task.removeprefix(prefix).split("|")[0] for task in attempt.resume.paused_tasks)
    ids = level.interrupted_task_ids()
    due = level.due_nodes() | {
        n for n, _, task_id in (p.partition(":") for p in paused) if task_id in ids
    }
    for name in sorted(due - level.nodes.keys()):
        attempt.fail(
            f"The run stopped at the step “{call_keys.step_path(prefix + name)}”, which the "
            "agent no longer has. Put the step back, restart Sayso and retry the run."
        )


class Gate(Runnable[Any, Any]):
    def __init__(self, attempt: Attempt, level: Level, name: str) -> None:
        self.attempt, self.level, self.name = attempt, level, name
        self.node_name = name
        self.node = level.nodes[name]

    def must_run(self) -> bool:
        path = call_keys.path_of(f"{self.level.namespace}|{self.node_name}".lstrip("|"))
        return (
            self.node_name in self.level.before | self.level.after
            or self.attempt.resume.stop_at is not None
            or is_guarded(internals.function_of(self.node))
            or self.attempt.is_ruled(StepKind.NODE, path)
        )

    def _pause_if_still_waiting(self) -> None:
        """Of hundreds of `Send`s, only those that have had an answer need to run again."""
        waiting = self.attempt.resume.undecided_tasks
        if not (waiting and states.is_send_worker()):
            return
        task = internals.task_position().task
        task_id = task.rpartition(":")[2]
        if task in waiting and (interrupts := self.level.saved_interrupts(task_id)):
            self.attempt.left_waiting[task_id] = task
            raise GraphInterrupt(interrupts)

    def _handed_over(self, handover: ParentCommand) -> Any:
        """`Command.PARENT` drops a subgraph's state, and its edits must not go with it."""
        command, task = internals.handed_over(handover), internals.task_position().task
        edits = self.attempt.edits_for_parent.pop(task, {})
        shared = self.level.replaceable & internals.fields_given_back(self.node)
        if states.is_send_worker():
            return command
        kept = {n: value for n, value in edits.items() if n in shared and self.level.claim(task, n)}
        return states.with_updates(command, kept, override=False)

    def invoke(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> Any:  # noqa: A002
        self._pause_if_still_waiting()

        def run(state: Any) -> Any:
            try:
                with internals.catchable():
                    return self.node.invoke(state, fresh, **kwargs)
            except ParentCommand as handover:
                return self._handed_over(handover)

        with internals.from_the_top() as fresh, Visit(self, input).entered() as visit:
            if visit.earlier:
                return visit.leave(storage.thaw(visit.earlier.output))
            if done := visit.start_again():
                return visit.leave(done.output)
            while True:
                with visit.asking_about_node_interrupts():
                    if not visit.stops_before():
                        return visit.leave(run(visit.state))
                    outcome = perform(visit.call(), lambda t: run(approved_state(visit.state, t)))
                    return visit.leave(output_with_edits(outcome))
        return None

    async def ainvoke(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> Any:  # noqa: A002
        self._pause_if_still_waiting()

        async def run(state: Any) -> Any:
            try:
                with internals.catchable():
                    return await self.node.ainvoke(state, fresh, **kwargs)
            except ParentCommand as handover:
                return self._handed_over(handover)

        with internals.from_the_top() as fresh, Visit(self, input).entered() as visit:
            if visit.earlier:
                return visit.leave(storage.thaw(visit.earlier.output))
            if visit.was_started and (done := await database.off_the_loop(visit.start_again)):
                return visit.leave(done.output)
            while True:
                with visit.asking_about_node_interrupts():
                    if not await database.off_the_loop(visit.stops_before):
                        return visit.leave(await run(visit.state))
                    outcome = await aperform(
                        visit.call(), lambda t: run(approved_state(visit.state, t))
                    )
                    return visit.leave(output_with_edits(outcome))
        return None


@dataclass
class Visit:
    """One entry into one node."""

    gate: Gate
    state: Any
    task: str = field(default_factory=lambda: internals.task_position().task)
    sent: bool = field(default_factory=states.is_send_worker)
    step: Step = field(init=False)
    running: RunningStep = field(default_factory=running_steps.required)
    edits: dict[str, Any] = field(default_factory=dict)
    """What people have changed in its input since it raised `NodeInterrupt`."""

    @contextmanager
    def entered(self) -> Iterator["Visit"]:
        attempt, level = self.gate.attempt, self.gate.level
        attempt.check()
        # Agents hand each tool call over by `Send`, which does not make it a worker.
        is_worker = self.sent and not isinstance(self.gate.node, ToolNode)
        fixed = () if self.sent else states.state_fields(self.state).keys() - level.replaceable
        token = call_keys.node_context.set(
            call_keys.NodeContext(
                task=self.task,
                prefix=call_keys.prefix_for(self.task),
                in_send_worker=is_worker or call_keys.node_context.get().in_send_worker,
                fixed_fields=frozenset(fixed),
                computed_fields=level.computed,
                may_write=partial(level.claim, self.task),
                state_types=level.state_types,
                function=internals.function_of(self.gate.node),
                node_input=self.state,
                tools=level.tools,
                anchor=call_keys.anchor(),
            )
        )
        path = call_keys.path_of(self.task)
        self.running.node_name, self.running.fields = path, states.state_fields(self.state)
        if internals.has_own_code(self.gate.node):
            in_worker = call_keys.node_context.get().in_send_worker
            self.running.identify(
                StepKind.NODE, path, self.running.fields, in_send_worker=in_worker
            )
        else:
            self.running.is_retried_whole = level.retries_subgraph(self.gate.node_name)
        with attempt.trace.step(self.task, path, *level.position()) as step:
            self.step = step
            try:
                with internals.catchable():
                    yield self
            except GraphInterrupt as pause:
                if not (is_worker and any(each.id in attempt.dismissed for each in pause.args[0])):
                    raise
                step.status = RunStatus.REJECTED
                for place in [
                    each for each in list(attempt.held) if each.task.startswith(self.task)
                ]:
                    del attempt.held[place]
                self.running.give_up()
            finally:
                call_keys.node_context.reset(token)

    @contextmanager
    def asking_about_node_interrupts(self) -> Iterator[None]:
        try:
            with internals.catchable():
                yield
        except GraphInterrupt as pause:
            if not node_interrupts.was_raised_by_hand(pause):
                raise
            call = self.call()
            call.schema.update(read_only(call.schema, call_keys.node_context.get().fixed_fields))
            self.edits |= node_interrupts.ask_for_edits(pause, call)
            self.state = states.edited_state(self.state, self.edits)

    @property
    def was_started(self) -> bool:
        return self.running.key in self.gate.attempt.resume.released.rows

    def start_again(self) -> Done | None:
        if (done := self.running.start_again()) and not done.is_its_own:
            # A person gave this. Only an object can be an update to the state.
            return Done(done.output if type(done.output) is dict else None)
        return done

    def stops_before(self) -> bool:
        node = self.gate.node
        asks_by_itself = is_guarded(internals.function_of(node))
        self.running.missed_outputs = misrouting.missed_outputs(self.running, self.gate.level)
        if self.gate.node_name.endswith(".after_model"):
            self.running.pass_answer_on()  # More middleware stands between it and the tools.
        stops = not asks_by_itself and self._is_gated()
        self.running.is_langchains_own = internals.is_langchains_own(node)
        self.running.start(is_effect=stops or asks_by_itself)
        return stops

    def _is_gated(self) -> bool:
        attempt, path = self.gate.attempt, call_keys.path_of(self.task)
        is_stopped = self._has_breakpoint or self.running.missed_outputs
        if is_stopped or self.task in attempt.resume.gated_tasks:
            return True
        paused = [task for task in attempt.resume.paused_tasks if task.startswith(self.task)]
        if paused and not self.edits:
            # It was let in before, and is only going on from a pause. A new `deny` still stops
            # it. Its own question meets that when it is answered. Nothing that it calls does.
            has_only_asked = paused == [self.task] and self.task not in attempt.resume.calling_tasks
            return not has_only_asked and attempt.may_be_denied(StepKind.NODE, path)
        if attempt.is_ruled(StepKind.NODE, path):
            return True
        attempt.note_call(self.task, StepKind.NODE, path, states.state_fields(self.state))
        return False

    @property
    def _has_breakpoint(self) -> bool:
        level, resume = self.gate.level, self.gate.attempt.resume
        return self.gate.node_name in level.before or level.position()[1] == resume.stop_at

    def call(self) -> Call:
        call = node_call("gate", call_keys.path_of(self.task), self.state, self._hints())
        return replace(call, declared=self._has_breakpoint)

    @cached_property
    def earlier(self) -> HeldOutput | None:
        """The output from when this node ran before, if it then stopped at a breakpoint."""
        attempt = self.gate.attempt
        if self.task not in attempt.resume.held_outputs:
            return None
        return database.call(breakpoints.held_output, run_id=attempt.run_id, key=self._after.key)

    def leave(self, output: Any) -> Any:
        attempt, level = self.gate.attempt, self.gate.level
        if not self.sent:
            edited = {
                name: value for name, value in self.edits.items() if level.claim(self.task, name)
            }
            output = states.with_updates(output, edited, override=False)
        if internals.calls_the_model(self.gate.node):
            model_calls.give_own_ids(self._writes(output))
        self._keep_edits_for_parent(output)
        self.running.pause_if_caught()
        self.running.returned(output)
        self.running.leave_effect()
        if self.earlier and self.earlier.status == ReviewStatus.APPROVED:
            edits = (edit for edit in self.earlier.edits.items() if level.claim(self.task, edit[0]))
            typed = {name: restore(value, level.state_types[name]) for name, value in edits}
            return self._traced(states.with_updates(output, typed, override=True))
        if self.earlier and self.earlier.status in (ReviewStatus.REJECTED, ReviewStatus.EXPIRED):
            call_keys.dismiss(attempt, self._after)
        if self.task in attempt.delivered.values():
            self._rehearse(output)
        if self.earlier or self.gate.node_name in level.after:
            self._stop_after(output)
        return self._traced(output)

    def _keep_edits_for_parent(self, output: Any) -> None:
        attempt, namespace = self.gate.attempt, self.gate.level.namespace
        edited = {*attempt.resume.edited_fields.get(namespace, ()), *self.edits}
        commands = states.as_commands(output)
        if self.sent or not (edited and any(each.graph == Command.PARENT for each in commands)):
            return
        own = [write for each in commands if each.graph is None for write in states.writes_of(each)]
        values = states.state_fields(self.state) | dict(own)
        attempt.edits_for_parent[namespace] = {name: values[name] for name in edited & {*values}}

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
        path = call_keys.path_of(self.task)
        state = state.get(internals.WHOLE_STATE, state)
        call = node_call("gate", path, state, self._state_hints())
        call = replace(call, summary=f"Continue after {path}")
        call.schema.update(read_only(call.schema, call.args.keys() - level.replaceable))
        attempt.require_whole(call.args)
        attempt.service(
            breakpoints.hold_output,
            place=self._after,
            request=request_for(call),
            output=storage.freeze(output),
        )
        call_keys.hold(attempt, self._after, call.payload())

    @cached_property
    def _after(self) -> Place:
        with call_keys.place_of(self.gate.attempt, "after") as place:
            return place

    def _hints(self) -> Hints:
        if fields_of(self.state) is None:
            return {}
        return hints_of(type(self.state)) or ({} if self.sent else self._state_hints())

    def _state_hints(self) -> Hints:
        level = self.gate.level
        return {name: hint for name, hint in level.state_types.items() if name in level.replaceable}

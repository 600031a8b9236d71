"""The gate that every `@task` of a hosted run passes through."""

import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import replace
from functools import cached_property
from typing import Any, get_type_hints

from langchain_core.runnables import Runnable, RunnableConfig

from approvals.domain.states import StepKind
from approvals.hosting import call_keys, database, internals, misrouting, running_steps
from approvals.hosting.attempt import Attempt
from approvals.hosting.running_steps import Done
from approvals.policy.steps import description_of
from approvals.reviews.rules.queries import current_rules
from approvals.sdk.host import Call, StepOutcome, aperform, perform
from approvals.sdk.nodes import approved_state, node_call
from approvals.sdk.step import is_guarded
from sayso_client.shared.values import jsonable

Arguments = tuple[tuple[Any, ...], dict[str, Any]]


class TaskGate(Runnable[Arguments, Any]):
    """To rules a task is a node, and its arguments are that node's input."""

    def __init__(
        self, attempt: Attempt, caller: str, function: Callable[..., Any], body: Runnable[Any, Any]
    ) -> None:
        self.attempt, self.function, self.body = attempt, function, body
        self.name = body.get_name()
        self._path = f"{call_keys.path_of(caller)}/{self.name}"

    @cached_property
    def step_name(self) -> str:
        """Its function's name, unless an admin has named it by its path alone."""
        rules = self.attempt.call(current_rules)
        named = {rule.node for rule in rules if rule.agent in ("*", self.attempt.agent)}
        named |= {step.node for step in self.attempt.resume.descriptions}
        return self._path if self._path in named and self.name not in named else str(self.name)

    def must_run(self) -> bool:
        return is_guarded(self.function) or self.attempt.is_ruled(StepKind.NODE, self.step_name)

    def invoke(self, input: Arguments, config: RunnableConfig | None = None, **kwargs: Any) -> Any:  # noqa: A002
        def run(given: Arguments) -> Any:
            with internals.catchable():
                return self.body.invoke(given, config, **kwargs)

        with self._entered(bound := self._bound(input)) as leave:
            match self._admit(bound):
                case Done(output):
                    return leave(output)
                case Call() as call:
                    return leave(perform(call, lambda outcome: run(_edited(bound, outcome))).result)
            return leave(run(input))

    async def ainvoke(
        self,
        input: Arguments,  # noqa: A002
        config: RunnableConfig | None = None,
        **kwargs: Any,
    ) -> Any:
        async def run(given: Arguments) -> Any:
            with internals.catchable():
                return await self.body.ainvoke(given, config, **kwargs)

        await database.off_the_loop(lambda: self.step_name)
        with self._entered(bound := self._bound(input)) as leave:
            match await database.off_the_loop(lambda: self._admit(bound)):
                case Done(output):
                    return leave(output)
                case Call() as call:
                    return leave((await aperform(call, lambda o: run(_edited(bound, o)))).result)
            return leave(await run(input))

    def _bound(self, given: Arguments) -> inspect.BoundArguments:
        bound = inspect.signature(self.function).bind_partial(*given[0], **given[1])
        bound.apply_defaults()
        return bound

    @contextmanager
    def _entered(self, bound: inspect.BoundArguments) -> Iterator[Callable[[Any], Any]]:
        attempt, running, name = self.attempt, running_steps.required(), self.step_name
        attempt.check()
        around, task = call_keys.node_context.get(), running.task
        fields = _fields(bound)
        token = call_keys.node_context.set(replace(around, task_name=name, task_arguments=fields))
        running.node_name, running.fields = name, fields
        running.identify(StepKind.NODE, name, fields, in_send_worker=around.in_send_worker)
        described = description_of(attempt.resume.descriptions, StepKind.NODE, name)
        # Values are traced through the timeline, which otherwise shows only nodes.
        is_source = described and described.source
        try:
            with (
                attempt.trace.step(task.namespace, name, task.round, "")
                if is_source
                else nullcontext() as step
            ):

                def leave(output: Any) -> Any:
                    running.pause_if_caught()
                    if step:
                        step.changes = {"result": jsonable(output)}
                    return running.returned(output)

                with internals.catchable():
                    yield leave
        finally:
            call_keys.node_context.reset(token)

    def _admit(self, bound: inspect.BoundArguments) -> Done | Call | None:
        """Give its earlier output, or the call to ask about, or None if it may simply run."""
        attempt, running, name = self.attempt, running_steps.required(), self.step_name
        if done := running.start_again():
            return done
        task, asks_by_itself = running.task.namespace, is_guarded(self.function)
        was_let_in = any(each.startswith(task) for each in attempt.resume.paused_tasks)
        is_ruled = attempt.may_be_denied if was_let_in else attempt.is_ruled
        running.missed_outputs = misrouting.missed_outputs(running)
        is_stopped = bool(running.missed_outputs) or task in attempt.resume.gated_tasks
        stops = not asks_by_itself and (is_stopped or is_ruled(StepKind.NODE, name))
        if not (stops or asks_by_itself or was_let_in):
            attempt.note_call(task, StepKind.NODE, name, _fields(bound))
        running.start(is_effect=stops or asks_by_itself)
        if not stops:
            return None
        hints = {}
        with suppress(NameError, TypeError):
            hints = get_type_hints(self.function, include_extras=True)
        fields = _fields(bound)
        call = node_call("task", name, fields, {n: hints[n] for n in fields if n in hints})
        return replace(call, declared=False)


def _fields(bound: inspect.BoundArguments) -> dict[str, Any]:
    """An argument that LangGraph injects is left out, like the `self` of a method."""
    injected = ("config", "runtime", "store", "writer", "previous")
    parameters = bound.signature.parameters
    return {
        name: value
        for name, value in bound.arguments.items()
        if not (name in injected and value is parameters[name].default)
    }


def _edited(bound: inspect.BoundArguments, outcome: StepOutcome) -> Arguments:
    approved = inspect.BoundArguments(bound.signature, approved_state(_fields(bound), outcome))
    return approved.args, approved.kwargs

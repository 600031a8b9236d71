"""Irreversible nodes."""

import dataclasses
import inspect
from collections.abc import Callable
from functools import cached_property, partial, wraps
from typing import Any, Literal, get_type_hints

from approvals.sdk import state as states
from approvals.sdk.host import Call, StepOutcome, aperform, perform
from approvals.sdk.step import Options, marked
from sayso_client.binding import bind_fields
from sayso_client.shared.annotations import Hints, hints_of, reducer_of
from sayso_client.shared.schemas import properties, read_only
from sayso_client.shared.secrets import revealed
from sayso_client.shared.values import fields_of

OnReject = Callable[[Any, str], Any]

_INJECTED = {"config", "writer", "store", "previous", "runtime", "error"}


def guard_node(
    func: Callable[..., Any], options: Options, on_reject: OnReject | None
) -> Callable[..., Any]:
    """Give a node that runs `func` only once a person has approved its input."""
    step = _NodeStep(func, options, on_reject)

    @wraps(func)
    def guarded(*args: Any, **injected: Any) -> Any:
        call = step.call(args)
        outcome = perform(call, lambda t: func(approved_state(call.input, t), **injected))
        return step.output(outcome)

    @wraps(func)
    async def aguarded(*args: Any, **injected: Any) -> Any:
        call = step.call(args)
        outcome = await aperform(call, lambda t: func(approved_state(call.input, t), **injected))
        output = step.output(outcome)
        return await output if inspect.isawaitable(output) else output

    node = aguarded if inspect.iscoroutinefunction(func) else guarded
    return marked(node, func.__name__, options)


def node_call(kind: Literal["node", "gate", "task"], name: str, state: Any, hints: Hints) -> Call:
    fields, schema = states.state_fields(state), states.state_schema(state, hints)
    bind = partial(bind_fields, fields, hints, schema)
    return Call(kind, name, revealed(fields, schema), schema, bind, state)


def approved_state(state: Any, outcome: StepOutcome) -> Any:
    return states.edited_state(state, outcome.values)


def output_with_edits(outcome: StepOutcome) -> Any:
    """Later nodes read the state, not this node's input, so its changes are written there too."""
    edits = {} if states.is_send_worker() else outcome.values
    fields = properties(outcome.call.schema)
    free = [name for name in edits if not fields.get(name, {}).get("readOnly")]
    writable = {name: edits[name] for name in free if outcome.may_write(name)}
    return states.with_updates(outcome.result, writable, override=False)


class _NodeStep:
    def __init__(
        self, func: Callable[..., Any], options: Options, on_reject: OnReject | None
    ) -> None:
        self.func = func
        self.options = options
        self.on_reject = on_reject
        self.parameters = [p for p in inspect.signature(func).parameters if p not in _INJECTED]
        if len(self.parameters) != 1:
            raise self._not_a_node()
        if inspect.iscoroutinefunction(on_reject) and not inspect.iscoroutinefunction(func):
            raise TypeError(f"on_reject may be async only if {func.__name__} is.")
        options.check_fields(func.__name__, hints_of(self.input_type))

    @cached_property
    def input_type(self) -> Any:
        try:
            return get_type_hints(self.func).get(self.parameters[0])
        except NameError:
            return None

    def call(self, args: tuple[Any, ...]) -> Call:
        if len(args) != 1:
            raise self._not_a_node()
        (state,) = args
        if fields_of(state) is None:
            hints = {states.WHOLE_INPUT: self.input_type or type(state)}
        else:
            hints = hints_of(self.input_type) or hints_of(type(state))
        merged = [] if states.is_send_worker() else [n for n in hints if reducer_of(hints[n])]
        call = node_call("node", self.func.__name__, state, hints)
        return dataclasses.replace(
            call,
            schema=read_only(call.schema, merged),
            hears_rejection=self.on_reject is not None,
            **dataclasses.asdict(self.options),
        )

    def output(self, outcome: StepOutcome) -> Any:
        if outcome.refusal is not None and self.on_reject:
            return self.on_reject(outcome.call.input, outcome.refusal)
        return output_with_edits(outcome)

    def _not_a_node(self) -> TypeError:
        return TypeError(
            f"{self.func.__name__} is not a node, which takes the state as its one argument. "
            "For a tool, put @irreversible above @tool."
        )

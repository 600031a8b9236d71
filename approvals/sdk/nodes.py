"""Irreversible nodes."""

import dataclasses
import inspect
from collections.abc import Callable
from functools import cached_property, wraps
from typing import Any, get_type_hints

from approvals.domain.annotations import Hints, hints_of, reducer_of
from approvals.domain.schemas import read_only
from approvals.domain.values import fields_of, jsonable
from approvals.sdk import state as states
from approvals.sdk.host import Call, Turn, aperform, perform
from approvals.sdk.step import Options, marked, typed_edits

OnReject = Callable[[Any, str], Any]

_INJECTED = {"config", "writer", "store", "previous", "runtime", "error"}


def guard_node(
    func: Callable[..., Any], options: Options, on_reject: OnReject | None
) -> Callable[..., Any]:
    """Give a node that runs `func` only once a person has approved its input."""
    step = _NodeStep(func, options, on_reject)

    @wraps(func)
    def guarded(*args: Any, **injected: Any) -> Any:
        state = step.state_from(args)
        turn = perform(step.call(state), lambda t: func(step.approved(state, t), **injected))
        return step.output(state, turn)

    @wraps(func)
    async def aguarded(*args: Any, **injected: Any) -> Any:
        state = step.state_from(args)
        turn = await aperform(step.call(state), lambda t: func(step.approved(state, t), **injected))
        output = step.output(state, turn)
        return await output if inspect.isawaitable(output) else output

    return marked(aguarded if inspect.iscoroutinefunction(func) else guarded, func.__name__)


def output_with_edits(turn: Turn, hints: Hints) -> Any:
    """Later nodes read the state, not this node's input, so the edits are written there too."""
    edits = {} if states.is_send_worker() else typed_edits(turn, hints)
    writable = {name: value for name, value in edits.items() if turn.may_write(name)}
    return states.with_updates(turn.result, writable, override=False)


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

    def state_from(self, args: tuple[Any, ...]) -> Any:
        if len(args) != 1:
            raise self._not_a_node()
        return args[0]

    def hints(self, state: Any) -> Hints:
        if fields_of(state) is None:
            return {states.WHOLE_INPUT: self.input_type or type(state)}
        return hints_of(self.input_type) or hints_of(type(state))

    def call(self, state: Any) -> Call:
        hints = self.hints(state)
        merged = [] if states.is_send_worker() else [n for n in hints if reducer_of(hints[n])]
        return Call(
            "node",
            self.func.__name__,
            jsonable(states.state_fields(state)),
            read_only(states.state_schema(state, hints), merged),
            hears_rejection=self.on_reject is not None,
            **dataclasses.asdict(self.options),
        )

    def approved(self, state: Any, turn: Turn) -> Any:
        return states.edited_state(state, typed_edits(turn, self.hints(state)))

    def output(self, state: Any, turn: Turn) -> Any:
        if turn.refusal is not None and self.on_reject:
            return self.on_reject(state, turn.refusal)
        return output_with_edits(turn, self.hints(state))

    def _not_a_node(self) -> TypeError:
        return TypeError(
            f"{self.func.__name__} is not a node, which takes the state as its one argument. "
            "For a tool, put @irreversible above @tool."
        )

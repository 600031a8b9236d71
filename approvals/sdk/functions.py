"""A plain function as an action: its schema, its arguments, and calling it with approved ones."""

import inspect
from collections.abc import Callable
from typing import Any, get_type_hints

from approvals.domain import annotations
from approvals.domain.values import JsonObject, jsonable
from approvals.sdk.host import Call, Turn
from approvals.sdk.step import typed_edits


class Action:
    def __init__(self, function: Callable[..., Any], name: str | None) -> None:
        self.function, self.name = function, name or function.__name__
        self.signature = inspect.signature(function)
        parameters = self.signature.parameters.values()
        if any(each.kind in (each.VAR_POSITIONAL, each.VAR_KEYWORD) for each in parameters):
            raise TypeError(f"{self.name} must name its arguments, so that each can be shown.")
        self.fields = [each.name for each in parameters if each.name not in ("self", "cls")]

    def bind(self, args: Any, kwargs: Any) -> tuple[JsonObject, Callable[[JsonObject], Any]]:
        """Give the review's body, and what runs the function with the approved arguments."""
        bound = self.signature.bind(*args, **kwargs)
        bound.apply_defaults()
        declared = get_type_hints(self.function, include_extras=True)
        hints = {name: declared.get(name, Any) for name in self.fields}
        schema = annotations.object_schema(hints)
        schema |= {"required": self.fields, "additionalProperties": False}

        def current() -> JsonObject:
            return {name: jsonable(bound.arguments[name]) for name in self.fields}

        def act(approved: JsonObject) -> Any:
            # Compared afresh, because the caller's list or model may have changed during the wait.
            turn = Turn(Call("tool", self.name, current(), schema), approved)
            bound.arguments.update(typed_edits(turn, hints))
            return self.function(*bound.args, **bound.kwargs)

        return {"name": self.name, "args": current(), "schema": jsonable(schema)}, act

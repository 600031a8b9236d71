"""A plain function as an action: its schema, its arguments, and calling it with approved ones."""

import inspect
import re
from collections.abc import Callable, Iterable, Set
from typing import Any, get_origin, get_type_hints

from sayso_client.binding import bind_fields
from sayso_client.errors import NotDone
from sayso_client.shared import annotations, numbers, secrets
from sayso_client.shared.values import JsonObject, changed_fields, jsonable

_CONTEXTS = {("pydantic_ai", "RunContext"), ("agents", "RunContextWrapper")}
"""What other frameworks hand to a tool beside its arguments, by package and class."""
_CONTEXT_AS_TEXT = re.compile(r"['\"]?(?:\w+\.)*(?:RunContext|RunContextWrapper|ToolContext)\b")
PLACEHOLDER = re.compile(r"\{(\w+)\}")


def check_names(step: str, used: Iterable[str], fields: Iterable[str]) -> None:
    """Catch a misspelt `{field}` on import, and not in front of a reviewer."""
    known = list(fields)
    for name in used:
        if known and name not in known:
            raise TypeError(f"{step} has no argument {name!r}. It has: {', '.join(known)}.")


class Action:
    def __init__(self, function: Callable[..., Any], name: str | None) -> None:
        if not inspect.isroutine(function) and hasattr(function, "on_invoke_tool"):
            raise TypeError("Put @client.needs_approval() below @function_tool, not above it.")
        self.function, self.name = function, name or function.__name__
        self.signature = inspect.signature(function)
        self.is_async = inspect.iscoroutinefunction(function)
        parameters = self.signature.parameters.values()
        if any(each.kind in (each.VAR_POSITIONAL, each.VAR_KEYWORD) for each in parameters):
            raise TypeError(f"{self.name} must name its arguments, so that each can be shown.")
        self.fields = [each.name for each in parameters if each.name not in ("self", "cls")]

    @property
    def takes_a_context(self) -> bool:
        """By its annotation, which may be text that cannot be looked up yet."""
        hints = [each.annotation for each in self.signature.parameters.values()]
        if any(isinstance(hint, str) and _CONTEXT_AS_TEXT.match(hint) for hint in hints):
            return True
        return any(is_one_of(_CONTEXTS, get_origin(hint) or hint) for hint in hints)


class Invocation:
    """One call of an action's function, which has yet to be made."""

    def __init__(self, action: Action, args: Any, kwargs: Any) -> None:
        self.action, self._bound = action, action.signature.bind(*args, **kwargs)
        self._bound.apply_defaults()
        given = self._bound.arguments
        self.context = next(filter(_is_context, given.values()), None)
        declared = get_type_hints(action.function, include_extras=True)
        self._hints = {n: declared.get(n, Any) for n in action.fields if not _is_context(given[n])}
        self.schema = annotations.object_schema(self._hints)
        self.schema |= {"required": list(self._hints), "additionalProperties": False}
        self.title = ""
        self.proposed = self.approved = secrets.revealed(self._current(), self.schema)

    @property
    def body(self) -> JsonObject:
        return {"name": self.action.name, "args": self.proposed, "schema": jsonable(self.schema)}

    @property
    def edited(self) -> list[str]:
        return changed_fields(self.proposed, self.approved)

    def run(self, approved: JsonObject) -> Any:
        self.approved = approved
        # Compared afresh, because the caller's list or model may have changed during the wait.
        binding = bind_fields(self._current(), self._hints, self.schema, approved, self.edited)
        for name in changed_fields(approved, binding.args):
            if not numbers.read_alike(approved[name], binding.args[name]):
                used = secrets.masked(binding.args, self.schema)[name]
                raise NotDone(f"It would use {name}={used!r}, which is not what was approved.")
        self._bound.arguments.update(binding.values)
        return self.action.function(*self._bound.args, **self._bound.kwargs)

    def _current(self) -> JsonObject:
        return {name: self._bound.arguments[name] for name in self._hints}


def _is_context(value: object) -> bool:
    return is_one_of(_CONTEXTS, type(value))


def is_one_of(classes: Set[tuple[str, str]], kind: object) -> bool:
    """Know another framework's class by its package and name, without importing it."""
    bases = getattr(kind, "__mro__", ())
    return any((each.__module__.partition(".")[0], each.__name__) in classes for each in bases)

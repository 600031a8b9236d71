"""Putting approved values, which are JSON, into the typed ones that a step's body takes."""

import copy
import dataclasses
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel, ValidationError

from sayso_client.errors import NotDone
from sayso_client.shared.annotations import Hints, hints_of, restore, without_validators
from sayso_client.shared.secrets import revealed
from sayso_client.shared.values import Json, JsonObject, changed_fields, digest, fields_of, jsonable


@dataclass(frozen=True)
class Binding:
    values: dict[str, Any]
    """What the body would be given."""
    args: JsonObject
    """The same as JSON. The body may run only if these are the approved arguments."""


Bind = Callable[[JsonObject, Collection[str]], Binding]
"""Takes the approved arguments, and the names of those that a reviewer has typed."""


def bind_fields(
    current: dict[str, Any],
    hints: Hints,
    schema: JsonObject,
    approved: JsonObject,
    edited: Collection[str],
) -> Binding:
    """Give only the fields that differ from `current`. An edited one is validated."""
    values = {}
    shown = revealed({name: current[name] for name in approved if name in current}, schema)
    for name in changed_fields(shown, approved):
        hint = hints.get(name, Any)
        try:
            values[name] = (
                restore(approved[name], hint)
                if name in edited
                else with_value(current.get(name), approved[name], hint)
            )
        except ValidationError as error:
            raise NotDone(f"The edited {name} is not valid: {error.errors()[0]['msg']}") from None
    return Binding(values, approved | revealed(values, schema))


def with_value(current: Any, wanted: Json, hint: Any) -> Any:
    """Give `current` as it would be if its JSON were `wanted`, without validating it again."""
    if digest(wanted) in (digest(jsonable(current)), digest(jsonable(current, reveal=True))):
        return current
    fields = fields_of(current)
    if fields is not None and isinstance(wanted, dict) and [*map(str, fields)] == [*wanted]:
        hints = hints_of(type(current))
        inner = zip(fields.items(), wanted.values(), strict=True)
        return _replaced(current, {k: with_value(v, w, hints.get(k, Any)) for (k, v), w in inner})
    if type(current) in (list, tuple) and type(wanted) is list and len(current) == len(wanted):
        return type(current)(with_value(*pair, Any) for pair in zip(current, wanted, strict=True))
    is_plain = current is None or isinstance(current, dict | list) or type(current) is type(wanted)
    bare = without_validators(hint)
    try:
        return restore(wanted, type(current) if bare is Any and not is_plain else bare)
    except ValidationError:
        return wanted if bare is Any else current


def _replaced(current: Any, fields: dict[Any, Any]) -> Any:
    if isinstance(current, BaseModel):
        return current.model_copy(update=fields)
    if not dataclasses.is_dataclass(current):
        return fields
    replaced = copy.copy(current)  # `dataclasses.replace` would run `__post_init__` again.
    for name, value in fields.items():
        object.__setattr__(replaced, name, value)
    return replaced

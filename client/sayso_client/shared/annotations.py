"""From type annotations to JSON Schema, and from edited JSON back to typed values."""

import dataclasses
import operator
import types
import typing
import warnings
from collections.abc import Mapping
from functools import reduce
from typing import Annotated, Any, get_args, get_origin

import typing_extensions
from pydantic import BaseModel, PydanticUserError, TypeAdapter
from typing_extensions import NotRequired, Required

from sayso_client.shared.values import Json, JsonObject

Hints = dict[str, Any]

MESSAGES = "x-messages"
"""The JSON Schema keyword that marks a conversation."""


def hints_of(owner: Any) -> Hints:
    """Give the annotated fields of a TypedDict, dataclass or model; none for anything else."""
    if not isinstance(owner, type):
        return {}
    if issubclass(owner, BaseModel):
        return {
            name: Annotated[(field.annotation, field, *filter(_is_for_langgraph, field.metadata))]
            for name, field in owner.model_fields.items()
        }
    try:
        hints = typing.get_type_hints(owner, include_extras=True)
    except (NameError, TypeError):
        return {}
    return {name: _unqualified(hint) for name, hint in hints.items()}


def object_schema(hints: Hints) -> JsonObject:
    """Describe an object with these optional fields. One that JSON cannot express is left open."""
    fields = {
        name: Any if _schema(hint := _portable(original)) is None else hint
        for name, original in hints.items()
    }
    schema = _schema(_typed_dict("Fields", fields, total=False)) or {"type": "object"}
    schema.pop("title", None)
    return schema


def schema_of(hint: Any) -> JsonObject:
    return _schema(_portable(hint)) or {}


def required_fields(owner: Any) -> list[str]:
    """Name the fields of a TypedDict, dataclass or model that must be given."""
    if typing_extensions.is_typeddict(owner):
        # `__required_keys__` misses qualifiers when annotations are postponed.
        hints = typing.get_type_hints(owner, include_extras=True)
        return [
            name
            for name, hint in hints.items()
            if get_origin(hint) is Required
            or (name in owner.__required_keys__ and get_origin(hint) is not NotRequired)
        ]
    if dataclasses.is_dataclass(owner):
        fields = dataclasses.fields(owner)
        return [f.name for f in fields if f.default is f.default_factory is dataclasses.MISSING]
    fields_by_name = getattr(owner, "model_fields", {})
    return [name for name, field in fields_by_name.items() if field.is_required()]


def reducer_of(hint: Any) -> Any:
    """Give the function that LangGraph merges writes to this field with, if there is one."""
    last = get_args(hint)[-1] if get_origin(hint) is Annotated else None
    return last if callable(last) else None


def restore(value: Json, hint: Any) -> Any:
    """Turn an edited value into the annotated type. Raise ValueError if it does not fit."""
    try:
        return TypeAdapter(_portable(hint)).validate_python(value, by_name=True)
    except PydanticUserError:
        return value


def without_validators(hint: Any) -> Any:
    """Give the bare type, for a value that its validators have already seen."""
    origin, args = get_origin(hint), get_args(hint)
    if origin is Annotated:
        return without_validators(args[0])
    if (inner := tuple(map(without_validators, args))) == args:
        return hint
    return reduce(operator.or_, inner) if origin is types.UnionType else origin[inner]


def holds_messages(hint: Any) -> bool:
    """Whether the annotation mentions LangChain's messages or LangGraph's reducer for them."""
    if isinstance(hint, type) and any(base.__name__ == "BaseMessage" for base in hint.__mro__):
        return True
    module = getattr(hint, "__module__", "")
    return module == "langgraph.graph.message" or any(map(holds_messages, get_args(hint)))


def _is_for_langgraph(metadata: Any) -> bool:
    """A reducer, or the mark of an injected argument."""
    return callable(metadata) or type(metadata).__name__.startswith("Injected")


def _schema(hint: Any) -> JsonObject | None:
    with warnings.catch_warnings():
        # Pydantic warns of defaults and field options that JSON Schema has no use for.
        warnings.simplefilter("ignore")
        try:
            return TypeAdapter(hint).json_schema(by_alias=False)
        except (PydanticUserError, NameError, TypeError):
            return None


def _unqualified(hint: Any) -> Any:
    origin, args = get_origin(hint), get_args(hint)
    if origin in (Required, NotRequired, typing_extensions.ReadOnly):
        return _unqualified(args[0])
    return Annotated[(_unqualified(args[0]), *args[1:])] if origin is Annotated else hint


def _portable(hint: Any, seen: tuple[Any, ...] = ()) -> Any:
    """Rebuild each `typing.TypedDict` inside an annotation: pydantic refuses them on 3.11."""
    if typing.is_typeddict(hint):
        if hint in seen:
            return dict[str, Any]
        fields = {name: _portable(item, (*seen, hint)) for name, item in hints_of(hint).items()}
        required = required_fields(hint) if fields else []
        optional = {name: NotRequired[fields[name]] for name in fields if name not in required}
        return _typed_dict(hint.__name__, fields | optional, total=True)
    origin, args = get_origin(hint), get_args(hint)
    if origin is Annotated:
        return Annotated[(_portable(args[0], seen), *args[1:])]
    inner = tuple(_portable(arg, seen) for arg in args)
    if inner == args:
        return hint
    return reduce(operator.or_, inner) if origin is types.UnionType else origin[inner]


def _typed_dict(name: str, fields: Mapping[str, Any], *, total: bool) -> Any:
    factory: Any = typing_extensions.TypedDict
    return factory(name, dict(fields), total=total)

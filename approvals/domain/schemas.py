"""JSON Schema: checking values against one, and reading one to lay out a page."""

import math
import re
import time
from collections.abc import Collection, Iterator
from contextlib import suppress
from contextvars import ContextVar
from fractions import Fraction
from functools import reduce
from itertools import islice
from typing import Any
from urllib.parse import unquote

import regex
from jsonschema import Draft202012Validator, SchemaError, ValidationError, validators
from jsonschema.exceptions import best_match
from referencing import Registry
from referencing.exceptions import Unresolvable

from approvals.domain import money, schema_text
from approvals.domain.errors import Invalid, Path, Problem
from approvals.domain.language import any_of, gettext_noop
from approvals.domain.language import gettext as _
from approvals.domain.schema_drafts import upgraded, with_current_tuple
from approvals.domain.values import Json, JsonObject, changed_fields, digest, dumps

_MAX_PROBLEMS = 20
_PATTERN_SECONDS = 0.25
_CHECK_SECONDS = 2
"""Of this thread's own work. An edit is checked while other writes wait."""
_TYPES = {
    bool: "boolean",
    int: "number",
    float: "number",
    str: "string",
    list: "array",
    dict: "object",
}
_NOUNS = {
    "array": gettext_noop("a list"),
    "boolean": gettext_noop("true or false"),
    "integer": gettext_noop("a whole number"),
    "null": gettext_noop("empty"),
    "number": gettext_noop("a number"),
    "object": gettext_noop("an object"),
    "string": gettext_noop("text"),
}
_BOUNDS = {
    "minimum": gettext_noop("Must be at least {limit}."),
    "maximum": gettext_noop("Must be at most {limit}."),
    "exclusiveMinimum": gettext_noop("Must be more than {limit}."),
    "exclusiveMaximum": gettext_noop("Must be less than {limit}."),
    "multipleOf": gettext_noop("Must be a multiple of {limit}."),
    "minLength": gettext_noop("Must have at least {limit} character(s)."),
    "maxLength": gettext_noop("Must have at most {limit} character(s)."),
    "minItems": gettext_noop("Must have at least {limit} item(s)."),
    "maxItems": gettext_noop("Must have at most {limit} item(s)."),
    "pattern": gettext_noop("Must match the pattern {limit}."),
    "format": gettext_noop("Must be a valid {limit}."),
}


def _multiple_of(
    validator: Any, step: float, value: Json, schema: Json
) -> Iterator[ValidationError]:
    # jsonschema divides floats, by which 19.99 is no multiple of 0.01.
    if validator.is_type(value, "number") and Fraction(str(value)) % Fraction(str(step)):
        yield ValidationError("not a multiple")


def _matches(pattern: str, text: str) -> bool:
    # Python's own `re` cannot be stopped, and some patterns take years on the wrong text.
    try:
        return bool(schema_text.compiled(pattern).search(text, timeout=_PATTERN_SECONDS))
    except (TimeoutError, regex.error):
        raise Invalid.field("schema", _("One of its patterns is too slow to check.")) from None


def _pattern(validator: Any, pattern: str, value: Json, schema: Json) -> Iterator[ValidationError]:
    if isinstance(value, str) and not _matches(pattern, value):
        yield ValidationError("no match")


def _with_names_matched(keyword: str) -> Any:
    """jsonschema matches names with `re`, so it is handed the ones that match, spelled out."""

    def check_keyword(validator: Any, own: Json, value: Json, schema: Json) -> Any:
        if isinstance(value, dict) and (patterns := schema.get("patternProperties")):
            matched = {
                rf"\A{re.escape(name)}\Z": {"allOf": parts}
                for name in value
                if (parts := [part for each, part in patterns.items() if _matches(each, name)])
            }
            schema = {**schema, "patternProperties": matched}
        return Draft202012Validator.VALIDATORS[keyword](validator, schema[keyword], value, schema)

    return check_keyword


def _unique(validator: Any, wanted: bool, value: Json, _: Json) -> Iterator[ValidationError]:
    # jsonschema compares every object with every other.
    if wanted and isinstance(value, list) and len(set(map(digest, value))) < len(value):
        yield ValidationError("not unique")


_deadline: ContextVar[float] = ContextVar("sayso_schema_deadline", default=math.inf)


def _in_time(keyword: Any) -> Any:
    def check_keyword(*arguments: Any) -> Any:
        if time.thread_time() > _deadline.get():
            raise Invalid.field("schema", "Checking this value against it takes too long.")
        return keyword(*arguments)

    return check_keyword


_KEYWORDS = {
    **Draft202012Validator.VALIDATORS,
    "multipleOf": _multiple_of,
    "pattern": _pattern,
    "uniqueItems": _unique,
    **{
        name: _with_names_matched(name)
        for name in ("patternProperties", "additionalProperties", "unevaluatedProperties")
    },
}
_Validator = validators.extend(  # type: ignore[no-untyped-call]
    Draft202012Validator, {name: _in_time(keyword) for name, keyword in _KEYWORDS.items()}
)


def usable(schema: Json) -> JsonObject | None:
    """Give back a well-formed schema, and None for anything else."""
    try:
        Draft202012Validator.check_schema(upgraded(schema), format_checker=schema_text.FORMATS)
    except SchemaError:
        return None
    return schema if isinstance(schema, dict) else None


def check(value: Json, schema: JsonObject | None, *, at: str) -> None:
    """Raise Invalid, naming each field below `at`, unless the value fits the schema."""
    # The empty registry stops it fetching a remote `$ref`.
    validator = _Validator(
        upgraded(schema or {}), registry=Registry(), format_checker=schema_text.FORMATS
    )
    problems: dict[Path, Problem] = {}
    _deadline.set(time.thread_time() + _CHECK_SECONDS)
    with suppress(Unresolvable, RecursionError):
        for error in islice(validator.iter_errors(value), _MAX_PROBLEMS):
            for path, message in _explain(error, value):
                problems.setdefault(path, Problem((at, *path), message))
    if problems:
        raise Invalid(problems.values())


def fits(value: Json, schema: JsonObject) -> bool:
    try:
        check(value, schema, at="value")
    except Invalid:
        return False
    return True


def check_edit(before: JsonObject, after: Json, schema: JsonObject | None) -> None:
    """Raise Invalid unless `after` is a whole argument set that leaves read-only fields alone."""
    check(after, {"type": "object"}, at="args")
    check(after, schema, at="args")
    fields = properties(outline(schema))
    fixed = [name for name in changed_fields(before, after) if fields.get(name, {}).get("readOnly")]
    if fixed:
        raise Invalid(Problem(("args", name), _("This field cannot be changed.")) for name in fixed)


def infer(value: Json) -> JsonObject:
    """Make a schema that holds an edit to the JSON types that the value already has."""
    kind = str if isinstance(value, str) else type(value)
    schema: JsonObject = {"type": _TYPES[kind]} if value is not None else {}
    if isinstance(value, dict):
        schema["properties"] = {name: infer(item) for name, item in value.items()}
    return schema


def properties(schema: JsonObject) -> dict[str, JsonObject]:
    fields = schema.get("properties") or {}
    return {name: field if isinstance(field, dict) else {} for name, field in fields.items()}


def read_only(schema: JsonObject, names: Collection[str]) -> JsonObject:
    fields = properties(schema)
    fixed = {name: {**fields.get(name, {}), "readOnly": True} for name in names}
    return {**schema, "properties": fields | fixed}


def outline(schema: Json, root: Json = None, seen: tuple[str, ...] = ()) -> JsonObject:
    """Simplify a schema for display: follow references, and read `X | None` as a nullable X.

    The result may allow more than the original, so it is never used to check a value.
    """
    if not isinstance(schema, dict):
        return {}
    root, schema = root or schema, with_current_tuple(schema)
    result = {key: item for key, item in schema.items() if key not in ("$ref", "$defs")}
    inherited: dict[str, JsonObject] = {}
    if (reference := schema.get("$ref")) and reference not in seen:
        target = outline(follow(reference, root), root, (*seen, reference))
        result, inherited = {**target, **result}, properties(target)
    if isinstance(result.get("type"), list):
        result["anyOf"] = [{"type": name} for name in result.pop("type")]
    if options := result.pop("anyOf", None):
        real = [option for option in options if option != {"type": "null"}]
        only = outline(real[0], root, seen) if len(real) == 1 else {}
        if [each.get("type") for each in real if isinstance(each, dict)] == ["number", "string"]:
            only = {**real[0], "format": "decimal"}  # As pydantic describes a `Decimal`.
        result = {**only, **result, "nullable": len(real) < len(options)}
    if "properties" in schema:
        fields = schema["properties"].items()
        own = {name: outline(item, root, seen) for name, item in fields}
        both = {name: {**inherited.get(name, {}), **field} for name, field in own.items()}
        result["properties"] = inherited | both
    if "items" in schema:
        result["items"] = outline(schema["items"], root, seen)
    return result


def follow(reference: str, root: JsonObject) -> Json:
    """Give what a local reference such as `#/$defs/Order` points at, or None."""
    found: Json = root if reference.startswith("#") else None
    for part in reference.split("/")[1:]:
        if isinstance(found, list):
            found = {str(position): item for position, item in enumerate(found)}
        name = unquote(part).replace("~1", "/").replace("~0", "~")
        found = found.get(name) if isinstance(found, dict) else None
    return found


def _explain(error: ValidationError, root: Json) -> Iterator[tuple[Path, str]]:
    """Word an error for a person, and move it from an object to the field that it is about."""
    if error.context:
        error = best_match([error])
    path: Path = tuple(error.absolute_path)
    schema: Json = error.schema
    instance: Json = error.instance
    limit: Json = error.validator_value
    match error.validator:
        case "required":
            yield from (
                ((*path, n), _("This field is required.")) for n in limit if n not in instance
            )
        case "additionalProperties":
            patterns = schema.get("patternProperties", ())
            unlisted = (name for name in instance if name not in properties(schema))
            extra = (n for n in unlisted if not any(_matches(each, n) for each in patterns))
            yield from (((*path, name), _("There is no such field.")) for name in extra)
        case "type":
            names = [limit] if isinstance(limit, str) else limit
            yield path, _("Must be {kind}.").format(kind=any_of(_(_NOUNS[name]) for name in names))
        case "enum" | "const":
            choices = limit if error.validator == "enum" else [limit]
            yield (
                path,
                _("Must be one of: {choices}.").format(choices=", ".join(map(dumps, choices))),
            )
        case str(keyword) if keyword in _BOUNDS:
            siblings = reduce(lambda value, key: value[key], path[:-1], root)
            limit = money.shown(limit, schema, siblings) or limit
            yield path, _(_BOUNDS[keyword]).format(limit=limit)
        case _:
            yield path, _("This value is not in an allowed form.")

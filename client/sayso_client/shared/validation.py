"""Checking values against a JSON Schema. It needs jsonschema, so the client loads it late."""

import math
import re
import time
from collections.abc import Iterator
from contextlib import suppress
from contextvars import ContextVar
from fractions import Fraction
from functools import reduce
from itertools import islice
from typing import Any

import regex
from jsonschema import Draft202012Validator, SchemaError, ValidationError, validators
from jsonschema.exceptions import best_match
from referencing import Registry
from referencing.exceptions import Unresolvable

from sayso_client.shared import money, schema_text
from sayso_client.shared.language import any_of, gettext_noop
from sayso_client.shared.language import gettext as _
from sayso_client.shared.problems import Invalid, Path, Problem
from sayso_client.shared.schema_drafts import upgraded
from sayso_client.shared.schema_walk import transform
from sayso_client.shared.schemas import outline, properties
from sayso_client.shared.values import Json, JsonObject, changed_fields, digest, dumps

_MAX_PROBLEMS = 20
_PATTERN_SECONDS = 0.25
_CHECK_SECONDS = 2
"""Of this thread's own work. An edit is checked while other writes wait."""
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
    if not isinstance(schema, dict):
        return None
    try:
        Draft202012Validator.check_schema(upgraded(schema), format_checker=schema_text.FORMATS)
    except SchemaError:
        return None
    return schema


def check(value: Json, schema: JsonObject | None, *, at: str) -> None:
    """Raise Invalid, naming each field below `at`, unless the value fits the schema."""
    if not schema:
        return
    # The empty registry stops it fetching a remote `$ref`.
    validator = _Validator(
        upgraded(schema), registry=Registry(), format_checker=schema_text.FORMATS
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
            missing = (name for name in limit if name not in instance)
            yield from (((*path, name), _("This field is required.")) for name in missing)
        case "additionalProperties":
            patterns = schema.get("patternProperties", ())
            unlisted = (name for name in instance if name not in properties(schema))
            extra = (n for n in unlisted if not any(_matches(each, n) for each in patterns))
            yield from (((*path, name), _("There is no such field.")) for name in extra)
        case "type":
            names = [limit] if isinstance(limit, str) else limit
            yield path, _("Must be {kind}.").format(kind=any_of(_(_NOUNS[name]) for name in names))
        case "enum" | "const":
            choices = ", ".join(map(dumps, limit if error.validator == "enum" else [limit]))
            yield path, _("Must be one of: {choices}.").format(choices=choices)
        case str(keyword) if keyword in _BOUNDS:
            siblings = reduce(lambda value, key: value[key], path[:-1], root)
            limit = money.shown(limit, schema, siblings) or limit
            yield path, _(_BOUNDS[keyword]).format(limit=limit)
        case _:
            yield path, _("This value is not in an allowed form.")


def with_defaults(value: Json, schema: JsonObject | None) -> Json:
    """Fill in each field that is missing and has a `default`."""

    def fill(path: Path, part: Json, described: list[JsonObject]) -> Json:
        # Which branch of a union applies is not known, so none of them fills anything in.
        objects = [each for each in described if "properties" in each]
        if not isinstance(part, dict) or len(objects) != 1:
            return part
        filled = dict(part)
        for name, field in properties(objects[0]).items():
            if name in part or "default" not in field:
                continue
            # Many write `default: null` for "may be left out", on a field that refuses null.
            if field["default"] is not None or fits(None, field):
                filled[name] = field["default"]
        return filled

    return transform(value, schema, fill)

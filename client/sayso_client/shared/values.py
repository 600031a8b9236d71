"""JSON values: made from any Python value, read from untrusted text, and digested."""

import base64
import dataclasses
import hashlib
import json
import math
from collections import deque
from collections.abc import Callable, Mapping, Set, Sized
from contextlib import suppress
from datetime import tzinfo
from enum import Enum
from functools import cache
from typing import Any, NoReturn

import rfc8785
from pydantic import BaseModel, RootModel, SecretBytes, SecretStr
from pydantic_core import to_jsonable_python

from sayso_client.shared.language import gettext as _

Json = Any
JsonObject = dict[str, Any]

MAX_DEPTH = 64
MAX_DIGITS = 100
_BRIEF = 2_000
_LARGEST_ARRAY = 100_000
_COMPACT = json.JSONEncoder(ensure_ascii=False, sort_keys=True, separators=(",", ":"))
_LARGEST_EXACT = 2**53 - 1


class RepeatedKey(ValueError):
    def __init__(self, key: str) -> None:
        super().__init__(_("The key {key} is given twice.").format(key=repr(key[:50])))
        self.key = key


class NotWhole(ValueError):
    """Someone was to be asked about a value of which they would see only a part."""


class _Summary(str):
    """The text of a value that has no JSON form. It will do for a history, and not for a review."""

    kind = ""


def jsonable(value: object, *, reveal: bool = False) -> Json:
    """Give the JSON form of anything that a graph may hold. Messages come out flat."""
    match value:
        # The commonest come first, since each case that follows is slow to rule out.
        case str() if type(value) is str and value.isascii():
            return value
        case dict() if type(value) is dict:
            return {str(jsonable(k)): jsonable(item, reveal=reveal) for k, item in value.items()}
        case SecretStr() | SecretBytes() if reveal:
            secret = value.get_secret_value()
            return jsonable(secret if isinstance(secret, str) else secret.decode(errors="replace"))
        case Enum():
            return jsonable(value.value)
        case None | bool() | int() | _Summary():
            return value
        case float():
            return value if math.isfinite(value) else str(value)
        case str():
            return value.encode(errors="backslashreplace").decode()
        case bytes() | bytearray():
            return base64.b64encode(value).decode()
        case RootModel():
            return jsonable(value.root, reveal=reveal)
        case list() | tuple() | deque():
            return [jsonable(item, reveal=reveal) for item in value]
        case Set():
            # Sorted, because the order of a set differs between processes and digests must not.
            return sorted((jsonable(item, reveal=reveal) for item in value), key=dumps)
    if (fields := fields_of(value)) is not None:
        return {str(jsonable(key)): jsonable(item, reveal=reveal) for key, item in fields.items()}
    if _is_from("numpy", value):
        return _from_numpy(value)
    try:
        return to_jsonable_python(value)
    except ValueError:
        return str(value) if _says_it_all(value) else _summary(value)


def require_whole(value: Json, name: str = "The value") -> Json:
    """Refuse to ask about a summary: two tables that print alike may pay different amounts."""
    if isinstance(value, _Summary):
        raise NotWhole(
            f"{name} is a {value.kind}, which cannot be shown whole, and so cannot be approved. "
            "Give it as lists, dicts, text and numbers."
        )
    if isinstance(value, dict):
        for key, item in value.items():
            require_whole(item, key)
    elif isinstance(value, list):
        for item in value:
            require_whole(item, name)
    return value


def _from_numpy(value: Any) -> Json:
    """An array prints only its ends, and rounds its numbers."""
    if not hasattr(value, "tolist") or value.size > _LARGEST_ARRAY:
        return _summary(value)
    return jsonable(value.tolist()) if value.ndim else str(value)


def _says_it_all(value: Any) -> bool:
    """Whether the value's text leaves nothing out, as that of an id or a fraction does."""
    prints_its_fields = any(_is_from(each, value) for each in ("langgraph", "pydantic"))
    is_lazy_text = type(value).__module__ == "django.utils.functional"
    if prints_its_fields or is_lazy_text or isinstance(value, BaseException | tzinfo):
        return True
    kind: Any = type(value)
    with suppress(Exception):
        return kind.__eq__ is not object.__eq__ and (kind(str(value)) == value) is True
    return False


def _is_from(package: str, value: object) -> bool:
    return any(each.__module__.partition(".")[0] == package for each in type(value).__mro__)


def _summary(value: object) -> str:
    summary = _Summary(value)
    summary.kind = type(value).__name__
    return summary


def fields_of(value: object) -> dict[Any, Any] | None:
    """Give the top-level fields of a mapping, model or dataclass, and None for anything else."""
    if isinstance(value, Mapping | BaseModel):
        return dict(value)
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    return None


def map_leaves(value: Json, change: Callable[[Json], Json]) -> Json:
    """Give a copy in which each value that is neither an object nor a list has been changed."""
    if isinstance(value, dict):
        return {name: map_leaves(item, change) for name, item in value.items()}
    if isinstance(value, list):
        return [map_leaves(item, change) for item in value]
    return change(value)


def brief(fields: Mapping[Any, Any]) -> JsonObject:
    """Keep the fields that are short enough to record for every call."""
    few = {k: v for k, v in fields.items() if not isinstance(v, Sized) or len(v) <= _BRIEF}
    shown = jsonable({k: v for k, v in few.items() if k != "messages"})
    return {name: value for name, value in shown.items() if len(dumps(value)) <= _BRIEF}


def dumps(value: Json, *, indent: int | None = None) -> str:
    return _encoder(indent).encode(value)


@cache
def _encoder(indent: int | None) -> json.JSONEncoder:
    return json.JSONEncoder(ensure_ascii=False, allow_nan=False, indent=indent)


def loads(text: str | bytes, *, depth: int = MAX_DEPTH) -> Json:
    """Read JSON from outside, or raise a ValueError that says what is wrong with it."""
    try:
        source = text.decode() if isinstance(text, bytes) else text
        value = json.loads(
            source.removeprefix("\ufeff"),
            parse_constant=_not_a_number,
            parse_float=_finite_float,
            parse_int=_bounded_int,
            object_pairs_hook=_unique_keys,
        )
    except UnicodeDecodeError:
        raise ValueError("The text is not UTF-8.") from None
    except json.JSONDecodeError as error:
        message = _("This is not valid JSON (line {line}, column {column}): {detail}.")
        detail = error.msg.removesuffix(" at")
        message = message.format(line=error.lineno, column=error.colno, detail=detail)
        raise ValueError(message) from None
    except RecursionError:
        _too_deep()
    _check_contents(value, depth)
    return value


def digest(value: Json) -> str:
    """SHA-256 of the value's RFC 8785 form, so key order and spacing do not matter."""
    if _is_plain(value):
        return hashlib.sha256(_COMPACT.encode(value).encode()).hexdigest()
    return hashlib.sha256(rfc8785.dumps(within_rfc8785(value))).hexdigest()


def _is_plain(value: Json) -> bool:
    """Whether Python's quicker writer agrees with RFC 8785, and nothing needs escaping."""
    if isinstance(value, dict):
        keys = "".join(value)
        return keys.isascii() and "$" not in keys and _is_plain([*value.values()])
    if isinstance(value, list):
        return all(map(_is_plain, [each for each in value if type(each) is not str]))
    if isinstance(value, int):
        return abs(value) <= _LARGEST_EXACT
    return value is None or isinstance(value, str)


def is_same(one: Json, other: Json) -> bool:
    """Whether the two have one digest, which is slow to make and seldom needed to tell."""
    return bool(one == other) and (repr(one) == repr(other) or digest(one) == digest(other))


def changed_fields(before: JsonObject, after: JsonObject) -> list[str]:
    """Name the fields that were added, removed or altered. Unlike `==`, true is not 1."""
    return [
        name
        for name in {**before, **after}
        if name not in before or name not in after or not is_same(before[name], after[name])
    ]


def patched(base: Any, before: Json, after: Json) -> Any:
    """Make in `base` the changes that lead from `before` to `after`, and leave the rest of it."""
    if is_same(before, after):
        return base
    if isinstance(before, dict) and isinstance(after, dict) and isinstance(base, dict):
        changed = changed_fields(before, after)
        result = {name: item for name, item in base.items() if name not in changed}
        for name in changed:
            if name in base and name in before and name in after:
                result[name] = patched(base[name], before[name], after[name])
            elif name in after:
                result[name] = after[name]
        return result
    lists = (base, before, after)
    if all(isinstance(each, list) for each in lists) and len(set(map(len, lists))) == 1:
        return [*map(patched, *lists)]
    return after


def within_rfc8785(value: Json) -> Json:
    """Write integers past 2**53 as `{"$int": "…"}`, and escape real keys that start with `$`."""
    if isinstance(value, dict):
        return {
            f"${key}" if key.startswith("$") else key: within_rfc8785(item)
            for key, item in value.items()
        }
    if isinstance(value, list):
        return [within_rfc8785(item) for item in value]
    if isinstance(value, int) and abs(value) > _LARGEST_EXACT:
        return {"$int": str(value)}
    return value


def _not_a_number(text: str) -> NoReturn:
    raise ValueError(_("{text} is not a number that JSON can hold.").format(text=text[:20]))


def _too_deep() -> NoReturn:
    raise ValueError(_("Values may be nested at most {most} levels deep.").format(most=MAX_DEPTH))


def _finite_float(text: str) -> float:
    return number if math.isfinite(number := float(text)) else _not_a_number(text)


def _bounded_int(text: str) -> int:
    if len(text) > MAX_DIGITS:
        raise ValueError(_("Numbers may have at most {most} digits.").format(most=MAX_DIGITS))
    return int(text)


def _unique_keys(pairs: list[tuple[str, Json]]) -> JsonObject:
    result: JsonObject = {}
    for key, value in pairs:
        if key in result:
            raise RepeatedKey(key)
        result[key] = value
    return result


def _check_contents(value: Json, depth: int) -> None:
    if isinstance(value, dict | list):
        if depth == 0:
            _too_deep()
        for item in [*value, *value.values()] if isinstance(value, dict) else value:
            _check_contents(item, depth - 1)
    elif isinstance(value, str) and jsonable(value) != value:
        raise ValueError(_("The text holds half of a surrogate pair, which is not a character."))

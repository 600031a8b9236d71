"""Arguments that are secrets: kept apart from what is shown, and struck out of any other text."""

import copy
import json
import re
from collections import Counter
from collections.abc import Collection, Hashable, Iterator
from functools import reduce
from operator import getitem
from typing import Any

from sayso_client.shared import schemas
from sayso_client.shared.annotations import MESSAGES
from sayso_client.shared.schema_walk import Path, transform
from sayso_client.shared.values import Json, JsonObject, dumps, is_same, jsonable, map_leaves

MASK = "**********"

Hidden = list[list[Any]]
"""What was taken out of a value: pairs of a path and what stood there."""

_SHORT = 4
"""Anything shorter is struck out only where it stands alone or in quotes."""
_NAME = re.compile(
    r"(^|[_\W])(password|passwd|passphrase|pwd|secret|token|(api|access|private|secret)_?key"
    r"|apikey|authorization|credentials?|cvv|cvc|pin|otp)$"
)


def is_secret(field: JsonObject) -> bool:
    return field.get("format") == "password"


def has_secrets(schema: JsonObject | None) -> bool:
    return '"format": "password"' in dumps(schema)


def split(
    value: Json, schema: JsonObject | None, known: Collection[str] = ()
) -> tuple[Json, Hidden]:
    """Give the value with its secrets masked, and what was taken out.

    `known` secrets are struck out of a conversation only. Were they struck out of any field,
    an agent could hide a payee's account from the reviewer by also passing it as a password.
    """
    hidden: Hidden = []

    def hide(path: Path, part: Json, described: list[JsonObject]) -> Json:
        shown = part
        if type(part) in (str, int, float) and part != "" and any(map(is_secret, described)):
            shown = MASK
        elif known and any(each.get(MESSAGES) for each in described):
            shown = redacted(part, known)
        if shown != part:
            hidden.append([list(path), part])
        return shown

    return (transform(value, schema, hide) if known or has_secrets(schema) else value), hidden


def joined(shown: Json, hidden: Hidden) -> Json:
    """Undo `split`."""
    holder = {"": copy.deepcopy(shown) if hidden else shown}
    for path, secret in hidden:
        steps: list[Any] = ["", *path]
        reduce(getitem, steps[:-1], holder)[steps[-1]] = secret
    return holder[""]


def masked(value: Json, schema: JsonObject | None) -> Json:
    return split(value, schema)[0]


def found_in(value: Json, schema: JsonObject | None) -> set[str]:
    return texts(split(value, schema)[1])


def texts(hidden: Hidden) -> set[str]:
    return {str(secret) for _path, secret in hidden if not isinstance(secret, dict | list)}


def in_tool_calls(value: Json, tools: JsonObject) -> Iterator[str]:
    """Give the secrets in every tool call that a value holds. `tools` gives schemas by name."""
    match value:
        case {"name": str(name), "args": dict(args)} if name in tools:
            yield from found_in(args, tools[name])
        case dict():
            yield from in_tool_calls(list(value.values()), tools)
        case list():
            for item in value:
                yield from in_tool_calls(item, tools)


def revealed(value: object, schema: JsonObject | None) -> Json:
    """Give `jsonable(value)`, but with each secret that the schema marks, for `split` to take."""
    if not has_secrets(schema):
        return jsonable(value)
    return joined(jsonable(value), split(jsonable(value, reveal=True), schema)[1])


def marked_in(value: object, schema: JsonObject | None) -> JsonObject | None:
    """Give the schema with a mark for each `SecretStr` in the value, or it would be lost."""

    def marks(shown: Json, real: Json) -> JsonObject:
        if isinstance(shown, dict):
            return {"properties": {k: marks(v, real[k]) for k, v in shown.items() if v != real[k]}}
        if isinstance(shown, list):
            return {"prefixItems": [*map(marks, shown, real)]}
        return {} if shown == real else {"format": "password"}

    shown, real = jsonable(value), jsonable(value, reveal=True)
    if shown == real:
        return schema
    base = schema or schemas.infer(shown)
    return {**base, "allOf": [*base.get("allOf", ()), marks(shown, real)]}


def redacted(value: Json, known: Collection[str]) -> Json:
    """Strike the secrets out of every text in the value, also where JSON or Python quoted them."""
    if not known:
        return value
    pattern = re.compile("|".join(map(_pattern_for, sorted(known, key=len, reverse=True))))

    def strike(part: Json) -> Json:
        if type(part) is int and len(str(part)) >= _SHORT and str(part) in known:
            return MASK
        return pattern.sub(MASK, part) if isinstance(part, str) else part

    return map_leaves(value, strike)


def may_end_inside_one(text: str, known: Collection[str]) -> bool:
    """Whether what comes next could complete a secret that begins in this text."""
    return any(
        spelt.startswith(text[-length:])
        for secret in known
        for spelt in _spellings(secret)
        for length in range(1, min(len(text) + 1, len(spelt)))
    )


def _spellings(secret: str) -> set[str]:
    return {secret, repr(secret)[1:-1], dumps(secret)[1:-1], json.dumps(secret)[1:-1]}


def _pattern_for(secret: str) -> str:
    either = "|".join(map(re.escape, sorted(_spellings(secret), key=len, reverse=True)))
    return rf"""(?<![^"'])(?:{either})(?![^"'\\])""" if len(secret) < _SHORT else either


def restored(edited: Json, shown: Json, real: Json) -> Json:
    """Put the secrets back wherever an edit has left their masks as they were."""
    if is_same(edited, shown):
        return real
    if is_same(shown, real):
        return edited
    if all(isinstance(each, dict) for each in (edited, shown, real)):
        return {k: restored(v, shown[k], real[k]) if k in shown else v for k, v in edited.items()}
    if all(isinstance(each, list) for each in (edited, shown, real)):
        if len(edited) == len(shown) and not _has_moved(edited, shown):
            return [*map(restored, edited, shown, real)]
        # Items were added, removed or moved, so only one that is untouched can be recognised.
        keys = [*map(_hashable, shown)]
        counts = Counter(keys)
        unique = {key: item for key, item in zip(keys, real, strict=True) if counts[key] == 1}
        return [unique.get(_hashable(item), item) for item in edited]
    return edited


def _has_moved(edited: list[Json], shown: list[Json]) -> bool:
    """Whether an item has taken on a value that another has lost."""
    pairs = [(_contents(new), _contents(old)) for new, old in zip(edited, shown, strict=True)]
    lost = {each for new, old in pairs for each in old - new}
    return any((new - old) & lost for new, old in pairs)


def _contents(value: Json, path: Path = ()) -> set[Hashable]:
    if not isinstance(value, dict | list):
        return {(path, value)}
    parts = value.items() if isinstance(value, dict) else enumerate(value)
    return {each for step, part in parts for each in _contents(part, (*path, step))}


def _hashable(value: Json) -> Hashable:
    if isinstance(value, dict):
        return frozenset((name, _hashable(item)) for name, item in value.items())
    return tuple(map(_hashable, value)) if isinstance(value, list) else value


def masked_by_name(value: Json) -> Json:
    """Mask what is named like a secret. A name is only a guess, so this is for display alone."""
    if isinstance(value, list):
        return [*map(masked_by_name, value)]
    if not isinstance(value, dict):
        return value
    return {
        name: MASK if item and _is_named_so(name) else masked_by_name(item)
        for name, item in value.items()
    }


def _is_named_so(name: str) -> bool:
    return bool(_NAME.search(re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).lower()))

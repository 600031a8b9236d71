"""Telling whether a step is still the one that a reviewer was shown."""

from collections.abc import Collection

from approvals.domain import previews
from sayso_client.shared import money
from sayso_client.shared.values import Json, JsonObject, digest

_WORDING = frozenset({"title", "description", "examples", "$comment", "readOnly", previews.KEYWORD})
_NAMED_PARTS = ("properties", "$defs", "definitions")


def fingerprint(schema: JsonObject | None) -> str:
    """Digest what a schema means. Rewording it, or reordering its fields, changes nothing."""
    return digest(_meaning(schema or {}, _WORDING))


def is_same(stored: str, stored_schema: JsonObject | None, schema: JsonObject) -> bool:
    """Version 0.1.0 stored no fingerprints, and its schemas lacked `units` and some formats."""
    if stored:
        return stored == fingerprint(schema)
    ignored = _WORDING | {money.UNITS, "format"}
    return digest(_meaning(stored_schema or {}, ignored)) == digest(_meaning(schema, ignored))


def _meaning(part: Json, ignored: Collection[str]) -> Json:
    if isinstance(part, list):
        return [_meaning(item, ignored) for item in part]
    if not isinstance(part, dict):
        return part
    return {key: _of_keyword(key, part[key], ignored) for key in part if key not in ignored}


def _of_keyword(keyword: str, value: Json, ignored: Collection[str]) -> Json:
    if keyword in _NAMED_PARTS and isinstance(value, dict):
        return {name: _meaning(field, ignored) for name, field in value.items()}
    if keyword == "required" and isinstance(value, list):
        return sorted(value)
    if keyword == "default":
        # A review holds the value itself, and a default such as today's date differs at each start.
        return True
    return value if keyword in ("const", "enum") else _meaning(value, ignored)

"""What a caller may hand to a graph: its input, its context and its config."""

from approvals.domain.errors import Invalid, Problem
from sayso_client.shared import schemas, validation
from sayso_client.shared.language import gettext as _
from sayso_client.shared.values import Json, JsonObject

_CONFIG = {
    "type": "object",
    "properties": {
        "configurable": {"type": "object"},
        "metadata": {"type": "object"},
        "tags": {"type": "array", "items": {"type": "string"}},
        "run_name": {"type": "string"},
        "recursion_limit": {"type": "integer", "minimum": 1},
        "max_concurrency": {"type": "integer", "minimum": 1, "maximum": 1000},
    },
    "additionalProperties": False,
}
# With these a caller could pick another thread or checkpoint, or pass for Sayso.
_RESERVED_NAMES = ("thread_id", "run_id", "lc_tool_call_id")
_RESERVED_PREFIXES = ("__", "checkpoint_", "langgraph_", "sayso_")


def check_input(value: Json, schema: JsonObject, *, follow_up: bool) -> None:
    if value is None:
        raise Invalid.field("input", _("This field is required."))
    # A later run on a thread adds to a state that already has its required fields.
    validation.check(value, {**schema, "required": []} if follow_up else schema, at="input")
    fields = schemas.properties(schema)
    if fields and isinstance(value, dict) and value and fields.keys().isdisjoint(value):
        words = _("There is no such field. The agent takes: {fields}.")
        message = words.format(fields=", ".join(fields))
        raise Invalid(Problem(("input", name), message) for name in list(value)[:20])


def check_edits(values: JsonObject, state_schema: JsonObject) -> None:
    closed = {**state_schema, "required": [], "additionalProperties": False}
    validation.check(values, closed, at="values")


def is_reserved(key: str) -> bool:
    return key in _RESERVED_NAMES or key.startswith(_RESERVED_PREFIXES)


def check_config(config: JsonObject) -> None:
    validation.check(config, _CONFIG if config else None, at="config")
    problems = [
        Problem(("config", section, key), "Sayso sets this key itself.")
        for section in ("configurable", "metadata")
        for key in config.get(section, {})
        if is_reserved(key)
    ]
    if problems:
        raise Invalid(problems)


def checked_context(context: JsonObject | None, config: JsonObject, schema: JsonObject) -> Json:
    """Give the context, taking it from `configurable` for callers that predate contexts."""
    if context is None:
        given = config.get("configurable", {})
        context = {name: given[name] for name in schemas.properties(schema) if name in given}
    validation.check(context, schema, at="context")
    return context

"""Laying out JSON for people. Every field appears, and none is cut short."""

from dataclasses import dataclass, field, replace

from approvals.domain import money, schemas
from approvals.domain.annotations import MESSAGES
from approvals.domain.summaries import label_for
from approvals.domain.values import Json, JsonObject, changed_fields, dumps, loads

_MAX_DEPTH = 5
_SPEAKERS = {"human": "Message", "user": "Message", "ai": "Agent", "assistant": "Agent"}


@dataclass(frozen=True)
class Fact:
    label: str
    text: str = ""
    style: str = "text"
    parts: list["Fact"] = field(default_factory=list)
    was: "Fact | None" = None
    read_only: bool = False


def facts(value: Json, schema: JsonObject | None = None, before: Json = None) -> list[Fact]:
    """Give a row for each field. With `before`, changed rows say what they were."""
    outline = schemas.outline(schema)
    if not (isinstance(value, dict) and value):
        return [_fact("", value, outline, None, 0)]
    fields = schemas.properties(outline)
    changed = changed_fields(before, value) if isinstance(before, dict) else []

    def row(name: str, source: JsonObject) -> Fact:
        label = label_for(name, fields.get(name, {}))
        if name not in source:
            return Fact(label, "Not set", "absent")
        described = fields.get(name, {})
        fact = _fact(label, source[name], described, source, 1)
        return replace(fact, read_only=bool(described.get("readOnly")))

    shown = {**value, **dict.fromkeys(changed)}
    names = [name for name in {**fields, **shown} if name in shown]
    return [
        replace(row(name, value), was=row(name, before) if name in changed else None)
        for name in names
    ]


def _fact(label: str, value: Json, schema: JsonObject, siblings: Json, depth: int) -> Fact:
    if value is None or value in ("", [], {}):
        return Fact(label, "None" if value is None else "Empty", "absent")
    if isinstance(value, bool):
        return Fact(label, "Yes" if value else "No")
    if isinstance(value, int) and (currency := money.currency_of(schema, siblings)):
        return Fact(label, money.show(value, currency), "money")
    if not isinstance(value, dict | list):
        return Fact(label, str(value))
    if isinstance(value, list) and all(isinstance(v, str) and v and "\n" not in v for v in value):
        return Fact(label, "\n".join(value))
    if depth >= _MAX_DEPTH:
        return Fact(label, dumps(value, indent=2), "code")
    if isinstance(value, list):
        items = schema.get("items", {})
        parts = [
            _message(item, depth)
            if schema.get(MESSAGES) and _is_message(item)
            else _fact(str(number), item, items, siblings, depth + 1)
            for number, item in enumerate(value, 1)
        ]
        return Fact(label, style="list", parts=parts)
    fields = schemas.properties(schema)
    parts = [
        _fact(label_for(name, fields.get(name, {})), item, fields.get(name, {}), value, depth + 1)
        for name, item in value.items()
    ]
    return Fact(label, style="object", parts=parts)


def _is_message(value: Json) -> bool:
    return isinstance(value, dict) and "content" in value and bool({"type", "role"} & value.keys())


def _message(message: JsonObject, depth: int) -> Fact:
    """Show what was said and called, without a message's bookkeeping."""
    kind = str(message.get("type") or message.get("role"))
    label = _SPEAKERS.get(kind) or f"{message.get('name') or kind}".replace("_", " ").capitalize()
    listed = message["tool_calls"] if isinstance(message.get("tool_calls"), list) else []
    calls = [call for call in listed if isinstance(call, dict)]
    if not calls:
        content = _tool_result(message["content"]) if kind == "tool" else message["content"]
        return _fact(label, content, {}, None, depth + 1)
    said = [_fact("Says", message["content"], {}, None, depth + 1)] if message["content"] else []
    asked = [_fact(f"Calls {c.get('name')}", c.get("args"), {}, None, depth + 1) for c in calls]
    return Fact(label, style="object", parts=said + asked)


def _tool_result(content: Json) -> Json:
    try:
        return loads(content) if isinstance(content, str) and content.startswith("{") else content
    except ValueError:
        return content


def last_words(state: Json) -> str:
    """Give a chat agent's closing message, if it has one."""
    match state:
        case {"messages": [*_, {"type": "ai", "content": str(words)}]}:
            return words
    return ""


def state_facts(state: Json, schema: JsonObject | None = None) -> list[Fact]:
    """Lay out a run's input or state, reading any list of messages as a conversation."""
    fields = schemas.properties(schemas.outline(schema))
    for name, value in state.items() if isinstance(state, dict) else ():
        if isinstance(value, list) and value and all(map(_is_message, value)):
            fields[name] = {MESSAGES: True}
    rows = facts(state, {"properties": fields})
    return rows[0].parts if len(rows) == 1 and rows[0].style == "list" and fields else rows

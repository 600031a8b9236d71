"""Laying out JSON for people. Every field appears, and none is cut short."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from difflib import SequenceMatcher

from django.utils.translation import gettext as _

from approvals.domain import money, schemas
from approvals.domain.annotations import MESSAGES
from approvals.domain.summaries import label_for
from approvals.domain.values import Json, JsonObject, changed_fields, dumps, loads

_MAX_DEPTH = 5
_LONG_TEXT = 60
_MOST_WORDS_COMPARED = 10_000


@dataclass(frozen=True)
class Fact:
    label: str
    text: str = ""
    style: str = "text"
    parts: list["Fact"] = field(default_factory=list)
    was: "Fact | None" = None
    read_only: bool = False
    name: str = ""

    @property
    def wording(self) -> list[tuple[str, str]]:
        """For a long text that changed: its pieces, each `same`, `del` or `ins`."""
        if not self.was or min(len(self.text), len(self.was.text)) < _LONG_TEXT:
            return []
        old, new = (re.findall(r"\s+|\S+", text) for text in (self.was.text, self.text))
        if len(old) + len(new) > _MOST_WORDS_COMPARED:
            return []
        pieces = []
        for kind, a, b, c, d in SequenceMatcher(None, old, new).get_opcodes():
            gone, come = "".join(old[a:b]), "".join(new[c:d])
            pieces += [("same", come)] if kind == "equal" else [("del", gone), ("ins", come)]
        return [piece for piece in pieces if piece[1]]


def facts(value: Json, schema: JsonObject | None = None, before: Json = None) -> list[Fact]:
    """Give a row for each field. With `before`, changed rows say what they were."""
    outline = schemas.outline(schema)
    if not (isinstance(value, dict) and (value or before)):
        return [_fact("", value, outline, None, 0)]
    fields = schemas.properties(outline)
    changed = changed_fields(before, value) if isinstance(before, dict) else []
    # With another currency, the same number is another amount.
    changed += [
        name
        for name in (value.keys() & before.keys() if changed else ())
        if money.currency_of(fields.get(name, {}), value)
        != money.currency_of(fields.get(name, {}), before)
    ]

    def row(name: str, source: JsonObject) -> Fact:
        label = label_for(name, fields.get(name, {}))
        if name not in source:
            return Fact(label, _("Not set"), "absent", name=name)
        described = fields.get(name, {})
        fact = _fact(label, source[name], described, source, 1)
        return replace(fact, name=name, read_only=_has_fixed_part(described))

    shown = {**value, **dict.fromkeys(changed)}
    names = [name for name in {**fields, **shown} if name in shown]
    return [
        replace(row(name, value), was=row(name, before) if name in changed else None)
        for name in names
    ]


def _has_fixed_part(schema: JsonObject) -> bool:
    parts = [*schemas.properties(schema).values(), *filter(None, [schema.get("items")])]
    return bool(schema.get("readOnly")) or any(map(_has_fixed_part, parts))


def changes(before: Json, after: Json, schema: JsonObject | None) -> list[Fact]:
    """Give a row for each value that differs, however deep it lies."""
    return list(_changes("", before, after, schemas.outline(schema)))


def _changes(label: str, before: Json, after: Json, schema: JsonObject) -> Iterator[Fact]:
    if isinstance(before, list):
        before, after = (
            {str(n): item for n, item in enumerate(each, 1)} for each in (before, after)
        )
        schema = {"properties": dict.fromkeys(after, schema.get("items", {}))}
    fields = schemas.properties(schema)
    for row in facts(after, schema, before):
        if row.was:
            title = f"{label} / {row.label}" if label else row.label
            old, new = before.get(row.name), after.get(row.name)
            is_alike = row.parts and row.was.parts and type(old) is type(new)
            if is_alike and (isinstance(new, dict) or len(old) == len(new)):
                yield from _changes(title, old, new, fields.get(row.name, {}))
            else:
                yield replace(row, label=title)


def _fact(label: str, value: Json, schema: JsonObject, siblings: Json, depth: int) -> Fact:
    if value is None or value in ("", [], {}):
        return Fact(label, _("None") if value is None else _("Empty"), "absent")
    if isinstance(value, bool):
        return Fact(label, _("Yes") if value else _("No"))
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


def _message(message: JsonObject, depth: int, tools: JsonObject | None = None) -> Fact:
    """Show what was said and called, without a message's bookkeeping."""
    kind = str(message.get("type") or message.get("role"))
    label = f"{message.get('name') or kind}".replace("_", " ").capitalize()
    label = _("Message") if kind in ("human", "user") else label
    label = _("Agent") if kind in ("ai", "assistant") else label
    listed = message["tool_calls"] if isinstance(message.get("tool_calls"), list) else []
    calls = [call for call in listed if isinstance(call, dict)]
    if not calls:
        content = _tool_result(message["content"]) if kind == "tool" else message["content"]
        return _fact(label, content, {}, None, depth + 1)
    said = [_fact(_("Says"), message["content"], {}, None, depth + 1)] if message["content"] else []
    asked = [
        _fact(_("Calls {tool}").format(tool=name), call.get("args"), schema, None, depth + 1)
        for call in calls
        for name in [str(call.get("name"))]
        for schema in [schemas.outline((tools or {}).get(name))]
    ]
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


def conversation(messages: Json, tools: JsonObject) -> list[Fact]:
    """Give a list of messages as turns, each styled by who speaks. Anything else gives none."""
    if not (isinstance(messages, list) and all(map(_is_message, messages))):
        return []
    kinds = {"human": "asker", "user": "asker", "tool": "tool"}
    return [
        Fact(
            turn.label,
            style=kinds.get(str(each.get("type") or each.get("role")), "agent"),
            parts=[turn],
        )
        for each in messages
        for turn in [_message(each, 0, tools)]
    ]

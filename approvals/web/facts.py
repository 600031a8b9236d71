"""Laying out JSON for people. Every field appears, and none is cut short. Long lists are paged."""

import re
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from difflib import SequenceMatcher

from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from approvals.domain import alignment, before_and_after, code, files
from approvals.domain.evidence.threads import is_message
from approvals.domain.summaries import label_for
from approvals.models import Revision
from approvals.web.labels import file_label, number
from approvals.web.tool_results import for_people
from sayso_client.shared import money, schemas, secrets
from sayso_client.shared.annotations import MESSAGES
from sayso_client.shared.values import Json, JsonObject, changed_fields, dumps, is_same

_MAX_DEPTH = 12
_LONG_TEXT = 60
_LONG_LIST = 50
_LONG_TABLE = 20
_LATEST_MESSAGES = 2
"""Of the conversation that a node is given. Those before them are folded away."""
_PLAIN_BLOCKS = ("text", "reasoning", "thinking", "function_call", "tool_use", "tool_call")
_MOST_WORDS_COMPARED = 10_000


@dataclass(frozen=True)
class LongList:
    """Rows that are laid out only when their page is shown."""

    contents: object
    """What tells it from any other list, and from another revision of itself."""
    count: int
    row: Callable[[int], "Fact"]
    tally: str = ""
    changed: Sequence[int] = ()
    only_changes: bool = False
    changes: "LongList | None" = None
    objects: Sequence[JsonObject] = ()
    """Its items, if they are all objects."""
    item_schema: JsonObject = field(default_factory=dict)
    warned: Collection[int] = ()
    sides: Sequence[Sequence[JsonObject]] = ()
    """For the changes to a list of objects: all of them before, and after."""


@dataclass(frozen=True)
class Note:
    """Where a value came from."""

    words: str
    is_warning: bool = False
    passages: Sequence[Sequence[str]] = ()
    id: str = ""


@dataclass(frozen=True)
class Fact:
    label: str
    text: str = ""
    style: str = "text"
    parts: list["Fact"] = field(default_factory=list)
    was: "Fact | None" = None
    read_only: bool = False
    name: str = ""
    long: LongList | None = None
    notes: Sequence["Note"] = ()
    language: str = ""
    side: str = ""
    """`del` or `ins`, for one of two fields that hold a value before and after."""

    @property
    def diff(self) -> str | None:
        """For code that changed."""
        if self.was and self.language and self.was.style != "absent":
            return before_and_after.diff_of(self.was.text, self.text)
        return None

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


def facts(
    value: Json,
    schema: JsonObject | None = None,
    before: Json = None,
    schema_before: JsonObject | None = None,
) -> list[Fact]:
    """Give a row for each field. With `before`, changed rows say what they were."""
    outline = schemas.outline(schema)
    if not (isinstance(value, dict) and (value or before)):
        return [_fact("", value, outline, None, 0)]
    return _fields(value, outline, before, schemas.outline(schema_before), 1)


def fact(label: str, value: Json, schema: JsonObject | None = None) -> Fact:
    return _fact(label, value, schemas.outline(schema), None, 1)


def _fields(
    value: JsonObject, schema: JsonObject, before: Json, schema_before: JsonObject, depth: int
) -> list[Fact]:
    fields = schemas.properties(schema)
    old_fields = schemas.properties(schema_before or schema)
    changed = changed_fields(before, value) if isinstance(before, dict) else []
    # With another currency, the same number is another amount.
    changed += [
        name
        for name in (value.keys() & before.keys() if changed or schema_before else ())
        if money.shown(value[name], fields.get(name, {}), value)
        != money.shown(before[name], old_fields.get(name, {}), before)
    ]

    def row(name: str, source: JsonObject, fields: JsonObject) -> Fact:
        label = label_for(name, fields.get(name, {}))
        if name not in source:
            return Fact(label, _("Not set"), "absent", name=name)
        described = fields.get(name, {})
        return replace(_field(name, source, described, depth), read_only=_has_fixed_part(described))

    def compared(name: str) -> Fact:
        now, was = row(name, value, fields), row(name, before, old_fields)
        old: Json = before.get(name)
        new: Json = value.get(name)
        if not (now.long and (was.long or was.style == "list")):
            if now.style == was.style == "object" and any(map(_has_long_list, now.parts)):
                inner = _fields(new, fields.get(name, {}), old, old_fields.get(name, {}), depth + 1)
                return replace(now, parts=inner, style="changed")
            return replace(now, was=was)
        items = [each.get(name, {}).get("items", {}) for each in (old_fields, fields)]
        rows = [each.long.row if each.long else each.parts.__getitem__ for each in (was, now)]
        return replace(now, long=_edited_list(now.long, old, new, rows, items, depth))

    differing = set(changed)
    shown = {**value, **dict.fromkeys(changed)}
    names = [name for name in {**fields, **shown} if name in shown]
    rows = [compared(name) if name in differing else row(name, value, fields) for name in names]
    return _paired(rows, value)


def _field(name: str, source: JsonObject, schema: JsonObject, depth: int) -> Fact:
    found = replace(_fact(label_for(name, schema), source[name], schema, source, depth), name=name)
    is_text = found.style == "text" and isinstance(source[name], str | list)
    if is_text and (language := code.language_of(name, found.text, schema, source)):
        return replace(found, style="code", language=language)
    return found


def _paired(rows: list[Fact], value: JsonObject) -> list[Fact]:
    """Make an old and a new text into one diff, and mark any other value that is to change."""
    by_name = {row.name: row for row in rows}
    for names in before_and_after.pairs_among(value):
        if not all(name in by_name for name in names):
            continue
        (old, new), texts = (by_name[name] for name in names), [value[name] for name in names]
        if old.was or new.was or old.parts or new.parts or is_same(*texts):
            continue
        is_plain = {old.style, new.style} <= {"text", "code", "absent"}
        is_text = is_plain and all(isinstance(each, str) for each in texts)
        is_prose = is_text and (
            any("\n" in each or len(each) > _LONG_TEXT for each in texts)
            or {"text", "string", "str", "content", "code"} & {*code.words_in(new.name)}
        )
        # A secret's text is its mask, and so stays out of the diff.
        shown = [each.text * (each.style != "absent") for each in (old, new)]
        if is_prose and (diff := before_and_after.diff_of(*shown)):
            label = f"{old.label} → {new.label}"
            by_name[new.name] = replace(new, label=label, text=diff, style="code", language="diff")
            del by_name[old.name]
        else:
            by_name |= {old.name: replace(old, side="del"), new.name: replace(new, side="ins")}
    return list(by_name.values())


def _has_long_list(row: Fact) -> bool:
    return bool(row.long) or any(map(_has_long_list, row.parts))


def _edited_list(
    unedited: LongList,
    old: list[Json],
    new: list[Json],
    rows: Sequence[Callable[[int], Fact]],
    items: Sequence[JsonObject],
    depth: int,
) -> LongList:
    """Each row says what it was. `rows` and `items` lay out and describe the old, then the new."""
    pairs = alignment.differences(old, new)
    origins = {b: a for a, b in pairs if b is not None}

    def row(a: int | None, b: int | None) -> Fact:
        if b is None:
            was = rows[0](a or 0)
            return Fact(was.label, _("Removed"), "absent", was=was)
        now = rows[1](b)
        if a is None:
            return replace(now, was=Fact("", _("Not set"), "absent"))
        if now.style == "object" and isinstance(old[a], dict) and not is_message(new[b]):
            return replace(now, parts=_fields(new[b], items[1], old[a], items[0], depth + 2))
        return replace(now, was=rows[0](a))

    tally = _tally(pairs)
    return LongList(
        (old, new),
        len(new),
        lambda b: row(origins[b], b) if b in origins else rows[1](b),
        tally,
        list(origins),
        changes=LongList(
            (old, new),
            len(pairs),
            lambda n: row(*pairs[n]),
            tally,
            only_changes=True,
            item_schema=unedited.item_schema,
            sides=(old, new) if all(isinstance(each, dict) for each in (*old, *new)) else (),
        ),
        objects=unedited.objects,
        item_schema=unedited.item_schema,
    )


def _tally(pairs: list[alignment.Pair]) -> str:
    added, removed = (sum(pair[side] is None for pair in pairs) for side in (0, 1))
    changed = len(pairs) - added - removed
    parts = [
        (changed, ngettext("{count} row changed", "{count} rows changed", changed)),
        (added, ngettext("{count} row added", "{count} rows added", added)),
        (removed, ngettext("{count} row removed", "{count} rows removed", removed)),
    ]
    return ", ".join(words.format(count=number(count)) for count, words in parts if count)


def _has_fixed_part(schema: JsonObject) -> bool:
    parts = [*schemas.properties(schema).values(), *filter(None, [schema.get("items")])]
    return bool(schema.get("readOnly")) or any(map(_has_fixed_part, parts))


def changes(
    before: Json, after: Json, schema: JsonObject | None, schema_before: JsonObject | None = None
) -> list[Fact]:
    """Give a row for each value that differs, however deep it lies."""
    return list(_changes("", before, after, schemas.outline(schema), schema_before))


def revision_changes(
    before: Revision, after: Revision, schema: JsonObject | None, schema_before: Json = None
) -> list[Fact]:
    """Two secrets look the same, so one that was replaced is only named."""
    rows = changes(before.content, after.content, schema, schema_before)
    fields = schemas.outlined_fields(schema)
    seen = changed_fields(before.content, after.content)
    for name in sorted({*changed_fields(before.unmasked, after.unmasked)} - {*seen}):
        rows.append(Fact(label_for(name, fields.get(name, {})), _("Another secret")))
    return rows


def _changes(
    label: str,
    before: Json,
    after: Json,
    schema: JsonObject,
    schema_before: JsonObject | None = None,
) -> Iterator[Fact]:
    if isinstance(before, list):
        before, after = (
            {str(n): item for n, item in enumerate(each, 1)} for each in (before, after)
        )
        schema = {"properties": dict.fromkeys(after, schema.get("items", {}))}
    fields = schemas.properties(schema)
    for row in facts(after, schema, before, schema_before):
        title = f"{label} / {row.label}" if label else row.label
        if row.long and row.long.changes:
            yield replace(row, label=title, long=row.long.changes)
        elif row.style == "changed":
            yield from _changes(title, before[row.name], after[row.name], fields.get(row.name, {}))
        elif row.was:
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
    if amount := money.shown(value, schema, siblings):
        return Fact(label, amount, "money")
    if secrets.is_secret(schema):
        return Fact(label, secrets.MASK)
    if file := files.reference_to(value, schema):
        named = Fact(label, file_label(file), "file")
        if "rest" not in file:
            return named
        rest = _fact("", file["rest"], {}, None, depth)
        return Fact(label, style="object", parts=[replace(named, label=_("File")), *rest.parts])
    if not isinstance(value, dict | list):
        return Fact(label, money.plain_number(value) if type(value) is float else str(value))
    if isinstance(value, list) and all(_is_a_line(each, schema) for each in value):
        return Fact(label, "\n".join(value))
    if depth >= _MAX_DEPTH:
        return Fact(label, dumps(value, indent=2), "code")
    if isinstance(value, list):
        return _list(label, value, schema, siblings, depth)
    fields = schemas.properties(schema)
    parts = [_field(name, value, fields.get(name, {}), depth + 1) for name in value]
    return Fact(label, style="object", parts=_paired(parts, value))


def _is_a_line(item: Json, of_list: JsonObject) -> bool:
    is_text = isinstance(item, str) and item and "\n" not in item
    return bool(is_text) and not files.inline(item, of_list.get("items"))


def _list(label: str, items: list[Json], schema: JsonObject, siblings: Json, depth: int) -> Fact:
    def row(place: int) -> Fact:
        if schema.get(MESSAGES) and is_message(items[place]):
            return _message(items[place], depth)
        found = _fact(str(place + 1), items[place], schema.get("items", {}), siblings, depth + 1)
        return replace(found, name=str(place))

    if schema.get(MESSAGES) and schema.get("readOnly") and len(items) > 2 * _LATEST_MESSAGES:
        count = len(items) - _LATEST_MESSAGES
        earlier = _list("", items[:count], {MESSAGES: True}, siblings, depth)
        words = ngettext("{count} earlier message", "{count} earlier messages", count)
        folded = Fact("", words.format(count=number(count)), "folded", parts=[earlier])
        return Fact(label, style="chat", parts=[folded, *map(row, range(count, len(items)))])
    is_table = not schema.get(MESSAGES) and all(isinstance(each, dict) for each in items)
    if len(items) > (_LONG_TABLE if is_table else _LONG_LIST):
        table = {"objects": items, "item_schema": schema.get("items", {})} if is_table else {}
        return Fact(label, style="long", long=LongList(items, len(items), row, **table))
    return Fact(label, style="list", parts=[*map(row, range(len(items)))])


def _message(message: JsonObject, depth: int) -> Fact:
    """Show what was said and called, without a message's bookkeeping."""
    kind = str(message.get("type") or message.get("role"))
    message = {**message, "content": _text_of(message["content"])}
    label = f"{message.get('name') or kind}".replace("_", " ").capitalize()
    label = _("Message") if kind in ("human", "user") else label
    label = _("Agent") if kind in ("ai", "assistant") else label
    listed = message["tool_calls"] if isinstance(message.get("tool_calls"), list) else []
    calls = [call for call in listed if isinstance(call, dict)]
    if not calls:
        content = for_people(message["content"]) if kind == "tool" else message["content"]
        return _fact(label, content, {}, None, depth + 1)
    said = [_fact(_("Says"), message["content"], {}, None, depth + 1)] if message["content"] else []
    asked = [
        _fact(_("Calls {tool}").format(tool=call.get("name")), args, {}, None, depth + 1)
        for call in calls
        for args in [secrets.masked_by_name(call.get("args"))]
    ]
    return Fact(label, style="object", parts=said + asked)


def last_words(state: Json) -> str:
    """Give a chat agent's closing message, if it has one."""
    match state:
        case {"messages": [*_, {"type": "ai", "content": content}]}:
            return said if isinstance(said := _text_of(content), str) else ""
    return ""


def _text_of(content: Json) -> Json:
    """Some APIs give a reply as blocks. Its text is joined, unless there is more to it."""
    blocks: list[Json] = content if isinstance(content, list) else [None]
    if not all(isinstance(each, dict) and each.get("type") in _PLAIN_BLOCKS for each in blocks):
        return content
    return "".join(str(each.get("text", "")) for each in blocks)


def state_facts(state: Json, schema: JsonObject | None = None) -> list[Fact]:
    """Lay out a run's input or state, reading any list of messages as a conversation."""
    fields = schemas.outlined_fields(schema)
    for name, value in state.items() if isinstance(state, dict) else ():
        if isinstance(value, list) and value and all(map(is_message, value)):
            fields[name] = {MESSAGES: True}
    rows = facts(state, {"properties": fields})
    return rows[0].parts if len(rows) == 1 and rows[0].style == "list" and fields else rows

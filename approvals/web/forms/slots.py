"""Taking a JSON value apart into the fields of a form."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace

from django.utils.translation import gettext as _

from approvals.domain import files, visible
from approvals.domain.errors import Path
from approvals.domain.summaries import label_for
from approvals.web.forms.controls import MISSING, Control, control_for
from sayso_client.dialects.elicitations import INLINE
from sayso_client.shared import annotations, schemas
from sayso_client.shared.values import Json, JsonObject

_MAX_DEPTH = 4
"""Past this, an object is one box of JSON."""
_SPARE_ITEMS = 5
"""How many can be added to a list at once."""

Places = Callable[[Path, JsonObject, list[JsonObject]], Iterable[int]]
"""Takes where a list is, the schema of its items, and the items. Says which of them get fields."""


@dataclass(frozen=True)
class Item:
    """One object in a list, which can be removed or, if it is spare, added."""

    path: Path
    label: str
    is_spare: bool


@dataclass(frozen=True)
class Slot:
    path: Path
    label: str
    schema: JsonObject
    control: Control
    item: Item | None = None


def slots_of(
    path: Path, label: str, schema: JsonObject, value: Json, siblings: Json, places: Places
) -> Iterator[Slot]:
    given = value if isinstance(value, dict) else {}
    fields = schemas.properties(schema)
    names = list({**fields, **given})
    is_object = isinstance(value, dict) or (value is MISSING and not schema.get("nullable"))
    if _is_a_files_content(value, schema, siblings):
        return
    if shape := _item_shape(path, schema, value):
        yield from _item_slots(path, label, shape, [] if value is MISSING else value, places)
    elif names and is_object and len(path) < _MAX_DEPTH:
        is_top = not label or not path or isinstance(path[-1], int)
        for name in names:
            field = fields.get(name, {})
            if not field.get("readOnly"):
                field = {**field, "optional": name not in schema.get("required", given)}
                title = label_for(name, field) if is_top else f"{label} / {label_for(name, field)}"
                if field.get(INLINE):
                    title = "" if is_top else label
                part = given.get(name, MISSING)
                yield from slots_of((*path, name), title, field, part, given, places)
    else:
        control = control_for(schema, value, siblings, str(path[-1]) if path else "")
        yield Slot(path, label, schema, control)


def _is_a_files_content(value: Json, schema: JsonObject, siblings: Json) -> bool:
    """It has no field, and so stays as it is."""
    if isinstance(value, list) and value and not any(isinstance(each, dict) for each in value):
        return all(files.inline(each, schema.get("items")) for each in value)
    if not isinstance(value, str):
        return False
    around = files.inline(siblings)
    return bool(files.inline(value, schema) or (around and value.endswith(around.encoded)))


def _item_shape(path: Path, schema: JsonObject, value: Json) -> JsonObject | None:
    """Give the schema of its items, if this is a list of objects. One inside another stays JSON."""
    items = [] if value is MISSING else value
    is_outermost = path and not any(isinstance(step, int) for step in path)
    if not (is_outermost and isinstance(items, list)) or schema.get(annotations.MESSAGES):
        return None
    # A tuple's parts each have a shape of their own, and none can be added or removed.
    if "prefixItems" in schema or not all(isinstance(item, dict) and item for item in items):
        return None
    declared: JsonObject = schema.get("items") or {}
    return declared if schemas.properties(declared) else {"type": "object"} if items else None


def _item_slots(
    path: Path, label: str, shape: JsonObject, items: list[JsonObject], places: Places
) -> Iterator[Slot]:
    spare = shape
    if not schemas.properties(shape):  # With no schema, a new item is shaped like the first.
        spare = {**schemas.infer(items[0]), "required": list(items[0])}
    spares = 0 if "base64" in schemas.properties(spare) else _SPARE_ITEMS
    for index in [*places(path, shape, items), *range(len(items), len(items) + spares)]:
        value = items[index] if index < len(items) else MISSING
        is_spare = value is MISSING
        title = _("Add to {list}").format(list=label) if is_spare else f"{label}: {index + 1}"
        item = Item((*path, index), visible.flat(title), is_spare)
        for slot in slots_of(item.path, label, spare if is_spare else shape, value, None, places):
            yield replace(slot, item=item)

"""Taking a JSON value apart into the fields of a form."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from django.utils.translation import gettext as _

from approvals.domain import annotations, schemas, visible
from approvals.domain.errors import Path
from approvals.domain.summaries import label_for
from approvals.domain.values import Json, JsonObject
from approvals.web.forms.controls import MISSING, Control, control_for

_MAX_DEPTH = 4
"""Past this, an object is one box of JSON."""
_SPARE_ITEMS = 5
"""How many can be added to a list at once."""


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
    path: Path, label: str, schema: JsonObject, value: Json, siblings: Json
) -> Iterator[Slot]:
    given = value if isinstance(value, dict) else {}
    fields = schemas.properties(schema)
    names = list({**fields, **given})
    is_object = isinstance(value, dict) or (value is MISSING and not schema.get("nullable"))
    if shape := _item_shape(path, schema, value):
        yield from _item_slots(path, label, shape, [] if value is MISSING else value)
    elif names and is_object and len(path) < _MAX_DEPTH:
        is_top = not path or isinstance(path[-1], int)
        for name in names:
            field = fields.get(name, {})
            if not field.get("readOnly"):
                field = {**field, "optional": name not in schema.get("required", given)}
                title = label_for(name, field) if is_top else f"{label} / {label_for(name, field)}"
                yield from slots_of((*path, name), title, field, given.get(name, MISSING), given)
    else:
        yield Slot(
            path, label, schema, control_for(schema, value, siblings, str(path[-1]) if path else "")
        )


def _item_shape(path: Path, schema: JsonObject, value: Json) -> JsonObject | None:
    """Give the schema of its items, if this is a list of objects. One inside another stays JSON."""
    items = [] if value is MISSING else value
    is_outermost = path and not any(isinstance(step, int) for step in path)
    if not (is_outermost and isinstance(items, list)) or schema.get(annotations.MESSAGES):
        return None
    if not all(isinstance(item, dict) and item for item in items):
        return None
    declared: JsonObject = schema.get("items") or {}
    return declared if schemas.properties(declared) else {"type": "object"} if items else None


def _item_slots(
    path: Path, label: str, shape: JsonObject, items: list[JsonObject]
) -> Iterator[Slot]:
    # With no schema, a new item is shaped like the first.
    spare = (
        shape
        if schemas.properties(shape)
        else {**schemas.infer(items[0]), "required": list(items[0])}
    )
    for index, value in enumerate([*items, *[MISSING] * _SPARE_ITEMS]):
        is_spare = value is MISSING
        title = _("Add to {list}").format(list=label) if is_spare else f"{label}: {index + 1}"
        item = Item((*path, index), visible.flat(title), is_spare)
        for slot in slots_of(item.path, label, spare if is_spare else shape, value, None):
            yield replace(slot, item=item)

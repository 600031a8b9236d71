"""A form made from a JSON Schema and a value."""

import copy
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import Any

from django import forms
from django.utils.text import slugify
from django.utils.translation import gettext as _

from approvals.domain import visible
from approvals.domain.errors import Invalid, Path
from approvals.web.forms.controls import MISSING, control_for, json_control
from approvals.web.forms.plain import PlainForm
from approvals.web.forms.slots import Item, Slot, slots_of
from sayso_client.shared import money, schemas
from sayso_client.shared.values import Json, JsonObject

_MAX_FIELDS = 400
"""Past this, the value is one box of JSON."""

Section = tuple[Item | None, list[forms.BoundField], bool]


class SchemaForm(PlainForm):
    """Edits a JSON value. A field that was not touched keeps its value and type exactly.

    It only reads what was typed. Whether that fits the schema is for the service to say, and
    `show_problems` puts its answer beside the fields.
    """

    def __init__(
        self,
        data: Any = None,
        *,
        schema: JsonObject | None,
        value: Json = MISSING,
        label: str = "",
        as_json: bool = False,
        prefix: str | None = None,
    ) -> None:
        super().__init__(data, prefix=prefix)
        label = label or _("Value")
        self.original = self.value = value
        self.slots: dict[str, Slot] = {}
        self._removals: dict[Item, str] = {}
        self.outline = schemas.outline(schema)
        parts = slots_of((), label, self.outline, value, None, self._places)
        slots = [] if as_json else list(parts)
        is_whole = as_json or self._size(slots) > _MAX_FIELDS
        for slot in [Slot((), label, {}, json_control(value))] if is_whole else slots:
            self._add(slot)
        self._kept: dict[Path, list[int]] = {}
        """For each list, the places in the form of the items that it ends up with."""

    @property
    def has_anything(self) -> bool:
        """Whether any field was filled in with more than spaces."""
        return any(str(self.data.get(self.add_prefix(name), "")).strip() for name in self.slots)

    def sections(self) -> Iterator[Section]:
        """Give the fields in runs: the list item that each is, and whether it holds anything."""
        for item, names in groupby(self.slots, lambda name: self.slots[name].item):
            fields = [self[name] for name in names]
            is_used = any(field.value() for field in fields)
            if item and not item.is_spare:
                fields.append(self[self._removals[item]])
            yield item, fields, is_used

    def clean(self) -> None:
        # The value hangs from a holder, so that the whole of it is set like any other field.
        holder: JsonObject = {} if self.original is MISSING else {"": copy.deepcopy(self.original)}
        if all(slot.path for slot in self.slots.values()):
            holder.setdefault("", {})
        items = self._items_kept(holder)
        # Amounts come last: they are read in the currency that the form ends up with.
        for name, slot in sorted(self.slots.items(), key=lambda item: item[1].control.is_money):
            try:
                if slot.item is None or slot.item in items:
                    self._apply(name, slot, holder)
            except ValueError as error:
                self.add_error(name, str(error))
        for path, places in self._kept.items():
            if isinstance(listed := _at(holder, ("", *path)), list):
                listed[:] = [listed[place] for place in places]
        self.value = holder.get("", MISSING)
        if self.value is MISSING and not self.errors:
            self.add_error(next(iter(self.slots)), _("This field is required."))

    def _items_kept(self, holder: JsonObject) -> set[Item]:
        """Give the items that were kept or filled in, and make room for the new ones."""
        kept = set()
        for item, fields, is_used in SchemaForm.sections(self):
            if item is None:
                continue
            *path, place = item.path
            # An item with nothing to edit has no fields, and stays.
            if tuple(path) not in self._kept:
                self._kept[tuple(path)] = list(range(len(_at(self.original, path) or ())))
            places = self._kept[tuple(path)]
            if not item.is_spare and fields[-1].value():
                places.remove(int(place))
            elif not item.is_spare:
                kept.add(item)
            elif is_used:
                kept.add(item)
                places.append(int(place))
                listed = _made(holder, ("", *path[:-1])).setdefault(path[-1], [])
                listed.extend({} for _place in range(len(listed), int(place) + 1))
        return kept

    def typed_over(self, other: "SchemaForm") -> dict[str, str]:
        """Give the data for another value's form, with only what was changed in this one."""
        data = {name: field.initial for name, field in other.fields.items() if field.initial}
        shown = {name: as_browsers_send(slot.control.text) for name, slot in self.slots.items()}
        typed = ((name, self.data[name]) for name in self.data)
        return data | {n: text for n, text in typed if as_browsers_send(text) != shown.get(n)}

    def suggest(self, value: Json) -> None:
        """Fill the form in, as if someone had typed this value."""
        for name, slot in self.slots.items():
            if (found := _at(value, slot.path)) is not None:
                siblings = _at(value, slot.path[:-1])
                self.initial[name] = control_for(slot.schema, found, siblings).text

    def show_problems(self, invalid: Invalid) -> None:
        for problem in invalid.problems:
            root, path = problem.path[0], self._as_in_the_form(problem.path[1:])
            inside = root in ("args", "input", "value", "values", "context")
            names = (n for n, slot in self.slots.items() if path[: len(slot.path)] == slot.path)
            if inside and not path and () not in (slot.path for slot in self.slots.values()):
                self.add_error(None, problem.message)
            elif inside and (name := next(names, None)):
                rest = ".".join(map(str, path[len(self.slots[name].path) :]))
                self.add_error(name, f"{rest}: {problem.message}" if rest else problem.message)
            else:
                self.add_error(None, str(problem))

    def _as_in_the_form(self, path: Path) -> Path:
        for start, places in self._kept.items():
            if path[: len(start)] == start and len(path) > len(start):
                return (*start, places[int(path[len(start)])], *path[len(start) + 1 :])
        return path

    def _places(self, path: Path, shape: JsonObject, items: list[JsonObject]) -> Iterable[int]:
        return range(len(items))

    def _size(self, slots: list[Slot]) -> int:
        return len(slots)

    def _field_name(self, slot: Slot) -> str:
        return "field-" + (slugify("-".join(map(str, slot.path))) or "value")

    def _label(self, slot: Slot) -> str:
        return slot.label

    def _removal_name(self, item: Item) -> str:
        return f"remove-{len(self._removals)}"

    def _add(self, slot: Slot) -> None:
        if slot.item and not slot.item.is_spare and slot.item not in self._removals:
            self._removals[slot.item] = removal = self._removal_name(slot.item)
            self.fields[removal] = forms.BooleanField(label=_("Remove this item"), required=False)
        name = self._field_name(slot)
        while name in self.slots:
            name += "-"
        self.slots[name] = slot
        self.fields[name] = field = forms.CharField(
            label=visible.flat(self._label(slot)),
            initial=slot.control.text,
            widget=slot.control.widget,
            help_text=_hint(slot),
            required=False,
            strip=False,
        )
        field.validators.clear()  # An agent's text may hold NUL, and must survive untouched.

    def _apply(self, name: str, slot: Slot, holder: JsonObject) -> None:
        if self.add_prefix(name) not in self.data:
            return
        typed, control = as_browsers_send(self.cleaned_data[name]), slot.control
        *parents, key = ("", *slot.path)
        siblings, were = _at(holder, parents), _at({"": self.original}, parents)
        same_unit = money.currency_of(slot.schema, siblings) == money.currency_of(slot.schema, were)
        is_owed = slot.item and slot.item.is_spare and not slot.schema.get("optional")
        if typed == as_browsers_send(control.text) and (same_unit or not typed) and not is_owed:
            return
        parent = _made(holder, parents)
        if typed.strip() or (control.is_text and not slot.schema.get("nullable")):
            parent[key] = control.read(typed, siblings)
        elif slot.schema.get("nullable"):
            parent[key] = None
        elif slot.schema.get("optional"):
            parent.pop(key, None)
        else:
            raise ValueError(_("This field is required."))


def _hint(slot: Slot) -> str:
    if marks := dict.fromkeys(piece for piece, mark in visible.pieces(slot.control.text) if mark):
        return _("This holds what you cannot see here: {marks}.").format(marks=", ".join(marks))
    return slot.control.hint or str(slot.schema.get("description", ""))


def _at(value: Json, path: Sequence[str | int]) -> Json:
    for step in path:
        if isinstance(step, int):
            value = value[step] if isinstance(value, list) and step < len(value) else None
        else:
            value = value.get(step) if isinstance(value, dict) else None
    return value


def _made(value: Json, path: Sequence[str | int]) -> Json:
    for step in path:
        value = value[step] if isinstance(step, int) else value.setdefault(step, {})
    return value


def as_browsers_send(text: str) -> str:
    """Browsers rewrite line ends and NUL, which must not count as an edit."""
    return re.sub(r"\r\n?", "\n", text).replace("\0", "\ufffd")

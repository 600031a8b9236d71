"""A form made from a JSON Schema and a value."""

import copy
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from django import forms
from django.utils.text import slugify

from approvals.domain import money, schemas, visible
from approvals.domain.errors import Invalid
from approvals.domain.summaries import label_for
from approvals.domain.values import Json, JsonObject
from approvals.web.forms.controls import MISSING, Control, control_for, json_control
from approvals.web.forms.plain import PlainForm

# Past these, an object is one box of JSON.
_MAX_FIELDS = 100
_MAX_DEPTH = 3


@dataclass(frozen=True)
class _Slot:
    path: tuple[str, ...]
    label: str
    schema: JsonObject
    control: Control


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
        label: str = "Value",
        as_json: bool = False,
    ) -> None:
        super().__init__(data)
        self.original = self.value = value
        self.slots: dict[str, _Slot] = {}
        self.outline = schemas.outline(schema)
        whole = _Slot((), label, {}, json_control(value))
        slots = [whole] if as_json else list(_slots((), label, self.outline, value, None))
        for slot in slots if len(slots) <= _MAX_FIELDS else [whole]:
            self._add(slot)

    def clean(self) -> None:
        # The value hangs from a holder, so that the whole of it is set like any other field.
        holder: JsonObject = {} if self.original is MISSING else {"": copy.deepcopy(self.original)}
        if all(slot.path for slot in self.slots.values()):
            holder.setdefault("", {})
        # Amounts come last: they are read in the currency that the form ends up with.
        for name, slot in sorted(self.slots.items(), key=lambda item: item[1].control.is_money):
            try:
                self._apply(name, slot, holder)
            except ValueError as error:
                self.add_error(name, str(error))
        self.value = holder.get("", MISSING)
        if self.value is MISSING and not self.errors:
            self.add_error(next(iter(self.slots)), "This field is required.")

    def suggest(self, value: Json) -> None:
        """Fill the form in, as if someone had typed this value."""
        for name, slot in self.slots.items():
            if (found := _at(value, slot.path)) is not None:
                self.initial[name] = control_for(
                    slot.schema, found, _at(value, slot.path[:-1])
                ).text

    def show_problems(self, invalid: Invalid) -> None:
        for problem in invalid.problems:
            root, path = problem.path[0], problem.path[1:]
            inside = root in ("args", "input", "value")
            names = (n for n, slot in self.slots.items() if path[: len(slot.path)] == slot.path)
            if inside and not path and () not in (slot.path for slot in self.slots.values()):
                self.add_error(None, problem.message)
            elif inside and (name := next(names, None)):
                rest = ".".join(map(str, path[len(self.slots[name].path) :]))
                self.add_error(name, f"{rest}: {problem.message}" if rest else problem.message)
            else:
                self.add_error(None, str(problem))

    def _add(self, slot: _Slot) -> None:
        name = "field-" + (slugify("-".join(slot.path)) or "value")
        while name in self.slots:
            name += "-"
        self.slots[name] = slot
        self.fields[name] = field = forms.CharField(
            label=visible.flat(slot.label),
            initial=slot.control.text,
            widget=slot.control.widget,
            help_text=_hint(slot),
            required=False,
            strip=False,
        )
        field.validators.clear()  # An agent's text may hold NUL, and must survive untouched.

    def _apply(self, name: str, slot: _Slot, holder: JsonObject) -> None:
        if name not in self.data:
            return
        typed, control = _as_browsers_send(self.cleaned_data[name]), slot.control
        *parents, key = ("", *slot.path)
        siblings, were = _at(holder, parents), _at({"": self.original}, parents)
        same_unit = money.currency_of(slot.schema, siblings) == money.currency_of(slot.schema, were)
        if typed == _as_browsers_send(control.text) and (same_unit or not typed):
            return
        parent = holder
        for step in parents:
            parent = parent.setdefault(step, {})
        if typed.strip() or (control.is_text and not slot.schema.get("nullable")):
            parent[key] = control.read(typed, siblings)
        elif slot.schema.get("nullable"):
            parent[key] = None
        elif slot.schema.get("optional"):
            parent.pop(key, None)
        else:
            raise ValueError("This field is required.")


def _slots(
    path: tuple[str, ...], label: str, schema: JsonObject, value: Json, siblings: Json
) -> Iterator[_Slot]:
    given = value if isinstance(value, dict) else {}
    fields = schemas.properties(schema)
    names = list({**fields, **given})
    is_object = isinstance(value, dict) or (value is MISSING and not schema.get("nullable"))
    if not (names and is_object and len(path) < _MAX_DEPTH):
        yield _Slot(path, label, schema, control_for(schema, value, siblings))
        return
    for name in names:
        field = fields.get(name, {})
        if not field.get("readOnly"):
            field = {**field, "optional": name not in schema.get("required", given)}
            title = f"{label} / {label_for(name, field)}" if path else label_for(name, field)
            yield from _slots((*path, name), title, field, given.get(name, MISSING), given)


def _hint(slot: _Slot) -> str:
    if marks := dict.fromkeys(piece for piece, mark in visible.pieces(slot.control.text) if mark):
        return f"This holds characters that you cannot see here: {', '.join(marks)}."
    return slot.control.hint or str(slot.schema.get("description", ""))


def _at(value: Json, path: Sequence[str]) -> Json:
    for step in path:
        value = value.get(step) if isinstance(value, dict) else None
    return value


def _as_browsers_send(text: str) -> str:
    """Browsers rewrite line ends and NUL, which must not count as an edit."""
    return re.sub(r"\r\n?", "\n", text).replace("\0", "\ufffd")

"""The form in which an admin describes a step."""

from typing import Any

from django import forms
from django.utils.translation import gettext_lazy as _

from approvals.domain import money, schemas, secrets, summaries
from approvals.domain.errors import Invalid
from approvals.domain.rules.steps import MAX_CHOICES, StepDescription
from approvals.domain.values import Json, JsonObject, dumps, loads
from approvals.web.forms.plain import PlainForm

_SPARE_CHOICES = 2
_WAYS = {
    "": _("As it is"),
    "major": _("Money, as in 129.00"),
    "minor": _("Money in cents, as in 12900"),
    "secret": _("Secret"),
}


class StepForm(PlainForm):
    summary = forms.CharField(label=_("Summary"), required=False, max_length=200)

    def __init__(self, data: Any, *, start: StepDescription, schema: JsonObject) -> None:
        super().__init__(data, initial={"summary": start.summary})
        self.start = self.step = start
        self.known = schemas.properties(schemas.outline(schema))
        self._names = list(dict.fromkeys([*self.known, *start.money, *start.secret]))
        for name in self._names:
            self._add_field(name)
        self._choices = min(len(start.choices) + _SPARE_CHOICES, MAX_CHOICES)
        for row in range(self._choices):
            for part, title in (
                ("label", _("Button {number}")),
                ("value", _("What {number} sends")),
            ):
                label = title.format(number=row + 1)
                self.fields[f"{part}-{row}"] = forms.CharField(label=label, required=False)
        for row, choice in enumerate(start.choices):
            self.initial.update({f"label-{row}": choice.label, f"value-{row}": dumps(choice.value)})

    def field_rows(self) -> list[tuple[forms.BoundField, forms.BoundField]]:
        return [(self[f"way-{name}"], self[f"currency-{name}"]) for name in self._names]

    def choice_rows(self) -> list[tuple[forms.BoundField, forms.BoundField]]:
        return [(self[f"label-{row}"], self[f"value-{row}"]) for row in range(self._choices)]

    def clean_summary(self) -> str:
        summary: str = self.cleaned_data["summary"]
        for name in summaries.PLACEHOLDER.findall(summary):
            if self.known and name not in (*self.known, *self.start.fields):
                words = _("{step} has no field named {field}.")
                raise forms.ValidationError(words.format(step=self.start.name, field=name))
        return summary

    def clean(self) -> None:
        ways = {name: self.cleaned_data.get(f"way-{name}") for name in self._names}
        given = {
            **self.start.emptied().written(),
            "summary": self.cleaned_data.get("summary") or None,
            "money": {
                n: self._amount(n, way) for n, way in ways.items() if way in ("major", "minor")
            },
            "secret": [name for name, way in ways.items() if way == "secret"],
            "choices": [*filter(None, map(self._choice, range(self._choices)))],
        }
        try:
            self.step = self.start if self.errors else StepDescription.read(given)
        except Invalid as invalid:
            self.show_problems(invalid)

    def _add_field(self, name: str) -> None:
        field, amount = self.known.get(name, {}), self.start.money.get(name)
        is_marked = money.KEYWORD in field or secrets.is_secret(field)
        may_be_money = not is_marked and field.get("type") not in ("boolean", "object", "array")
        ways = {k: w for k, w in _WAYS.items() if amount or may_be_money or k in ("", "secret")}
        way = amount.mark(field)[money.UNITS] if amount else "secret" * (name in self.start.secret)
        self.fields[f"way-{name}"] = forms.ChoiceField(
            label=name,
            required=False,
            initial=way,
            choices=list((ways | ({"": _("As the code marks it")} if is_marked else {})).items()),
        )
        usual = "currency" if "currency" in self.known else ""
        self.fields[f"currency-{name}"] = forms.CharField(
            label=_("Currency of {field}").format(field=name),
            required=False,
            initial=(amount.currency or amount.currency_field) if amount else usual,
            widget=forms.TextInput({"list": "fields", "placeholder": "EUR"}),
        )

    def _amount(self, name: str, units: str) -> JsonObject:
        text, known = (
            self.cleaned_data.get(f"currency-{name}", ""),
            {*self.known, *self.start.fields},
        )
        if text in known - {name}:
            return {"currency_field": text, "units": units}
        if not money.currency_code(text):
            words = _("Enter a currency's code, such as EUR, or the field that holds it.")
            self.add_error(f"currency-{name}", words)
        return {"currency": text, "units": units}

    def _choice(self, row: int) -> JsonObject | None:
        label, text = (self.cleaned_data.get(f"{part}-{row}", "") for part in ("label", "value"))
        if not (label and text):
            if label or text:
                self.add_error(f"{'value' if label else 'label'}-{row}", _("This needs a value."))
            return None
        try:
            value: Json = loads(text)
        except ValueError:
            words = _('Write JSON, such as true, {"approved": true}, or "text" in straight quotes.')
            self.add_error(f"value-{row}", words)
            return None
        return {"label": label, "value": value}

"""The form in which an admin describes a step."""

from typing import Any

from django import forms
from django.utils.translation import gettext_lazy as _

from approvals.domain import summaries
from approvals.domain.answers import REASON
from approvals.domain.code import LANGUAGES
from approvals.policy.described import placeholders_in
from approvals.policy.steps import MAX_CHOICES, StepDescription
from approvals.web.forms.plain import PlainForm
from sayso_client.shared import money, schemas, secrets
from sayso_client.shared.values import Json, JsonObject, dumps, loads

_SPARE_CHOICES = 2
_CODE = {"rows": 3, "class": "code", "spellcheck": "false"}
_WAYS = {
    "": _("As it is"),
    "major": _("Money, as in 129.00"),
    "minor": _("Money in cents, as in 12900"),
    "secret": _("Secret"),
}


class StepForm(PlainForm):
    needs_answers = False

    summary = forms.CharField(label=_("Summary"), required=False, max_length=200)
    approve = forms.CharField(
        label=_("What Approve sends"), required=False, widget=forms.Textarea(_CODE)
    )
    reject = forms.CharField(
        label=_("What Reject sends"),
        help_text=_("Leave it empty, and a rejection ends the run."),
        required=False,
        widget=forms.Textarea(_CODE),
    )
    varies = forms.MultipleChoiceField(
        label=_("Fields that may differ when the same call is made again"),
        help_text=_("Such as a time. The call keeps its approval and its result."),
        required=False,
        widget=forms.CheckboxSelectMultiple({"class": "choices"}),
    )
    once_per = forms.MultipleChoiceField(
        label=_("It is done only once for each"),
        help_text=_(
            "Such as an invoice. With none, the same payment within 7 days is a duplicate."
        ),
        required=False,
        widget=forms.CheckboxSelectMultiple({"class": "choices"}),
    )
    may_repeat = forms.BooleanField(
        label=_("The same payment may come again, so never warn of a duplicate"), required=False
    )
    source = forms.BooleanField(
        label=_("It is a source: it only reads our own records, and asks no model"), required=False
    )
    repeatable = forms.BooleanField(
        label=_("Running it twice is harmless, so Sayso may repeat it unasked"), required=False
    )

    def __init__(self, data: Any, *, start: StepDescription, schema: JsonObject) -> None:
        initial = start.model_dump(include={"summary", "varies", "source", "repeatable"})
        initial |= {"once_per": start.once_per, "may_repeat": start.once_per == ()}
        templates = start.answers.model_dump() if start.answers else {}
        initial |= {name: dumps(sent) for name, sent in templates.items() if sent is not None}
        super().__init__(data, initial=initial)
        self.start = self.step = start
        self.known = schemas.outlined_fields(schema)
        self._names = list(dict.fromkeys([*self.known, *start.money, *start.secret, *start.code]))
        for name in self._names:
            self._add_field(name)
        fields: Any = self.fields
        for key, own in (("varies", start.varies), ("once_per", start.once_per or ())):
            fields[key].choices = [(name, name) for name in dict.fromkeys([*self._names, *own])]
        self._choices = min(len(start.choices) + _SPARE_CHOICES, MAX_CHOICES)
        titles = {"label": _("Button {number}"), "value": _("What {number} sends")}
        for row in range(self._choices):
            for part, title in titles.items():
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
            "code": {name: way for name, way in ways.items() if way in LANGUAGES},
            "choices": [*filter(None, map(self._choice, range(self._choices)))],
            "answers": self._answers(),
            "once_per": self._once_per(),
            **{name: self.cleaned_data.get(name) for name in ("varies", "source", "repeatable")},
        }
        with self.catching_problems():
            self.step = self.start if self.errors else StepDescription.read(given)

    def _once_per(self) -> list[str] | None:
        names, may_repeat = self.cleaned_data.get("once_per"), self.cleaned_data.get("may_repeat")
        if names and may_repeat:
            self.add_error("may_repeat", _("Choose this or the fields above, and not both."))
        return [] if may_repeat else names or None

    def _answers(self) -> JsonObject | None:
        typed = {name: self.cleaned_data.get(name) for name in ("approve", "reject")}
        templates = {name: self._json(name, text) for name, text in typed.items() if text}
        if (templates or self.needs_answers) and "approve" not in templates:
            self.add_error("approve", _("Say what Approve sends."))
        for name, template in templates.items():
            for field in placeholders_in(template):
                if self.known and field not in (*self.known, *self.start.fields, REASON):
                    words = _("{step} has no field named {field}.")
                    self.add_error(name, words.format(step=self.start.name, field=field))
        return templates or None

    def _json(self, name: str, text: str) -> Json:
        try:
            return loads(text)
        except ValueError:
            words = _('Write JSON, such as true, {"approved": true}, or "text" in straight quotes.')
            return self.add_error(name, words)

    def _add_field(self, name: str) -> None:
        field, amount = self.known.get(name, {}), self.start.money.get(name)
        is_marked = money.KEYWORD in field or secrets.is_secret(field)
        may_be_money = not is_marked and field.get("type") not in ("boolean", "object", "array")
        ways = {
            k: str(w) for k, w in _WAYS.items() if amount or may_be_money or k in ("", "secret")
        }
        way = amount.mark(field)[money.UNITS] if amount else "secret" * (name in self.start.secret)
        way = way or self.start.code.get(name, "")
        if name in self.start.code or (field.get("type") == "string" and not is_marked):
            offered = dict.fromkeys(["sql", "bash", "python", "diff", *self.start.code.values()])
            ways |= {each: _("Code: {language}").format(language=each) for each in offered}
        if is_marked:
            ways[""] = str(_("As the code marks it"))
        self.fields[f"way-{name}"] = forms.ChoiceField(
            label=name, required=False, initial=way, choices=ways
        )
        usual = "currency" if "currency" in self.known else ""
        self.fields[f"currency-{name}"] = forms.CharField(
            label=_("Currency of {field}").format(field=name),
            required=False,
            initial=(amount.currency or amount.currency_field) if amount else usual,
            widget=forms.TextInput({"list": "fields", "placeholder": "EUR"}),
        )

    def _amount(self, name: str, units: str) -> JsonObject:
        text = self.cleaned_data.get(f"currency-{name}", "")
        if text in {*self.known, *self.start.fields} - {name}:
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
        return {"label": label, "value": self._json(f"value-{row}", text)}

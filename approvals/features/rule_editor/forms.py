"""The rule editor."""

import re
from typing import Any

from django import forms
from django.contrib.auth.models import Group
from django.utils.text import capfirst
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from approvals.domain.states import Factor
from approvals.domain.summaries import humanize, label_for
from approvals.domain.text import squeezed
from approvals.features.rule_editor.route_tables import read_table, write_table
from approvals.policy import clauses
from approvals.policy.clauses import Clause
from approvals.policy.file import MAX_CHARACTERS
from approvals.policy.rule import REVIEWERS, Rule
from approvals.reviews.agents.steps import schema_for
from approvals.web.forms.controls import read_number
from approvals.web.forms.plain import PlainForm
from sayso_client.shared import money, schemas
from sayso_client.shared.values import Json, JsonObject, dumps

_SPARE_CLAUSES = 2
_ONLY_FOR_REVIEW = ("groups", "approvals", "stage", "route", "route_by")
_ONLY_FOR_ALLOW = ("spot_check", "daily_cap", "exception_to")
_PLACED_BY_THE_PAGE = (
    *("name", "when", "then", "requester_may_approve", "confirm"),
    *("expires_in", "valid_for", "escalate_after", "escalate_to"),
    *_ONLY_FOR_REVIEW,
    *_ONLY_FOR_ALLOW,
)
"""Any other control is drawn under "More options"."""
_SHORT = forms.TextInput({"class": "short"})
_TICKS = forms.CheckboxSelectMultiple({"class": "choices"})
_YES_OR_NO = {"yes": True, "true": True, "no": False, "false": False}
_EDITING = {
    "any": _("May edit"),
    "lower": _("Only lower"),
    "raise": _("Only raise"),
    "no": _("Locked"),
}


class RuleForm(PlainForm):
    """Edits what a rule says about one step. Which step that is stays as in `start`."""

    name = forms.CharField(label=_("Name"), max_length=150)
    then = forms.ChoiceField(
        label=_("Then"),
        choices=[("review", _("Ask for approval")), ("allow", _("Allow")), ("deny", _("Refuse"))],
        widget=forms.RadioSelect({"class": "choices"}),
    )
    when = forms.CharField(
        label=_("Condition in CEL"),
        required=False,
        widget=forms.Textarea({"rows": 2, "class": "code", "spellcheck": "false"}),
        help_text=_(
            "Over args, name, agent and requester. An amount is in the units of its argument."
        ),
    )
    groups = forms.MultipleChoiceField(label=_("Who may approve"), widget=_TICKS)
    approvals = forms.IntegerField(
        label=_("How many people"),
        min_value=1,
        max_value=10,
        widget=forms.NumberInput({"class": "short"}),
    )
    stage = forms.IntegerField(
        label=_("Stage"),
        min_value=1,
        max_value=10,
        required=False,
        widget=forms.NumberInput({"class": "short"}),
        help_text=_("A later stage is asked once the earlier ones are satisfied."),
    )
    confirm = forms.ChoiceField(
        label=_("Confirm each approval with"),
        required=False,
        choices=[
            ("", _("Nothing more")),
            (Factor.SECOND_FACTOR.value, _("An authenticator code or a passkey")),
            (Factor.PASSKEY.value, _("A passkey")),
        ],
    )
    route_by = forms.CharField(
        label=_("Field that picks the group"),
        required=False,
        max_length=150,
        widget=forms.TextInput({"class": "short", "list": "fields", "spellcheck": "false"}),
    )
    route = forms.CharField(
        label=_("Table"),
        required=False,
        strip=False,
        max_length=MAX_CHARACTERS,
        widget=forms.Textarea(
            {
                "rows": 4,
                "class": "code",
                "spellcheck": "false",
                "placeholder": "CC-ENG, eng-managers",
            }
        ),
        help_text=_(
            "Paste two columns from a spreadsheet: a value, and its group. "
            "Any other value goes to the groups that are ticked above."
        ),
    )
    requester_may_approve = forms.TypedChoiceField(
        label=_("May whoever asked for it approve?"),
        choices=[
            ("", _("Only if one approval, in one stage, is enough")),
            ("True", _("Yes")),
            ("False", _("No")),
        ],
        coerce=lambda text: text == "True",
        empty_value=None,
        required=False,
    )
    expires_in = forms.CharField(
        label=_("Reject if undecided after"),
        required=False,
        widget=_SHORT,
        help_text=_("Such as 30m, 4h or 2d. Leave it empty to wait for ever."),
    )
    valid_for = forms.CharField(
        label=_("Ask again if an approval is not used within"), required=False, widget=_SHORT
    )
    escalate_after = forms.CharField(label=_("Escalate after"), required=False, widget=_SHORT)
    escalate_to = forms.MultipleChoiceField(label=_("Escalate to"), required=False, widget=_TICKS)
    bulk = forms.BooleanField(
        label=_("Reviewers may decide several of these at once"), required=False
    )
    browser_only = forms.BooleanField(
        label=_("Take decisions only in the browser, not with a token"), required=False
    )
    questions_only = forms.BooleanField(
        label=_("Route only this node's own questions; do not stop before it"), required=False
    )
    caller_answers = forms.BooleanField(
        label=_("Whoever started the run may answer its questions, with their token"),
        required=False,
    )
    repeatable = forms.BooleanField(
        label=_("Running this step twice is harmless, so try again after an error"), required=False
    )
    dynamic = forms.BooleanField(
        label=_("This step is made at run time, so its name cannot be checked"), required=False
    )

    spot_check = forms.CharField(
        label=_("Share of calls that a person still checks"),
        required=False,
        widget=forms.TextInput({"class": "short", "placeholder": "10%"}),
        help_text=_("If one is changed or refused, the rule is suspended."),
    )
    daily_cap = forms.CharField(
        label=_("Most that it allows in 24 hours"),
        required=False,
        widget=forms.TextInput({"class": "short", "inputmode": "decimal"}),
        help_text=_("In the units of the amount's own field. With no amount, it counts calls."),
    )
    exception_to = forms.CharField(
        label=_("The review rule that it is an exception to"), required=False, max_length=150
    )

    def __init__(self, data: Any = None, *, start: Rule) -> None:
        super().__init__(data, initial=start.model_dump())
        self.start = self.rule = start
        if route := start.route:
            self.initial.update(route_by=route.by, route=write_table(route))
        self.schema = schema_for(start)
        named = {REVIEWERS, *start.named_groups}
        known = {name.casefold(): name for name in Group.objects.values_list("name", flat=True)}
        self._groups = sorted((known | {name.casefold(): name for name in named}).values())
        fields: Any = self.fields
        for key in ("groups", "escalate_to"):
            fields[key].choices = [(name, name) for name in self._groups]
        if start.node is None:
            del self.fields["questions_only"], self.fields["caller_answers"]
        self._add_clauses(clauses.read(start.when or ""))
        self._add_editing()

    def clause_rows(self) -> list[list[forms.BoundField]]:
        parts = ("operand", "comparison", "value")
        return [[self[f"{part}-{row}"] for part in parts] for row in range(self._rows)]

    def origins(self) -> list[str]:
        return [*map(gettext, clauses.ORIGINS.values())]

    def field_names(self) -> list[str]:
        return list(schemas.outlined_fields(self.schema))

    def has_editing_limits(self) -> bool:
        return any(field.value() != "any" for field in self.editing_fields())

    def editing_fields(self) -> list[forms.BoundField]:
        return [self[f"editing-{number}"] for number in range(len(self._arguments))]

    def more_options(self) -> list[forms.BoundField]:
        others = (name for name in self.base_fields if name not in _PLACED_BY_THE_PAGE)
        return [self[name] for name in others if name in self.fields]

    def uses_more_options(self) -> bool:
        return any(
            option.field.has_changed(Rule.model_fields[option.name].default, option.value())
            for option in self.more_options()
        )

    def clean(self) -> None:
        built, route = self._built_clauses(), self._route()
        if built and self.cleaned_data.get("when"):
            self.add_error("when", _("Use either the menus or CEL, not both."))
        if self.cleaned_data.get("then") in ("allow", "deny"):
            for name in _ONLY_FOR_REVIEW:  # The page hides these, so they take their defaults.
                self.errors.pop(name, None)
        if self.errors:
            return
        given = {k: v for k, v in self.cleaned_data.items() if k in Rule.model_fields}
        given |= {"when": clauses.write(built) or given["when"], **self._editing()}
        given |= {"route": route, "stage": given.get("stage") or 1}
        given |= {} if given["then"] == "allow" else dict.fromkeys(_ONLY_FOR_ALLOW, "")
        # A key with no control, such as the step, stays as it is.
        kept = self.start.model_dump(exclude={*self.fields})
        with self.catching_problems():
            self.rule = Rule.read({**kept, **{k: v for k, v in given.items() if v != ""}})

    def _route(self) -> JsonObject | None:
        by, text = self.cleaned_data.get("route_by", ""), self.cleaned_data.get("route", "")
        # As the condition's menus write it, "Cost centre" is cost_centre.
        alike = [n for n in self.field_names() if squeezed(humanize(n)) == squeezed(humanize(by))]
        by = alike[0] if len(alike) == 1 else by
        try:
            table = read_table(text, by, self._groups)
        except ValueError as error:
            self.add_error("route", str(error))
            return None
        if table and not by:
            self.add_error("route_by", _("Say which field the table is for."))
        elif by and not table and "route" not in self.errors:
            self.add_error("route", _("Paste the table, or leave its field empty."))
        return {"by": by, "to": table} if table else None

    def _add_clauses(self, given: list[Clause] | None) -> None:
        if given is not None and all(self._fits_menus(clause) for clause in given):
            self.initial["when"] = ""
        else:
            given = []
        operands = [("", gettext("Choose a field…"))]
        for each in dict.fromkeys([*clauses.operands(self.schema), *(c.operand for c in given)]):
            operands.append((each, capfirst(clauses.describe(each, self.schema)[0])))
        comparisons = [
            (sign, gettext(words).format(subject="", value="").strip())
            for sign, words in clauses.COMPARISONS.items()
        ]
        menus = {
            "operand": (_("Field {number}"), operands),
            "comparison": (_("Comparison {number}"), comparisons),
        }
        self._rows = len(given) + _SPARE_CLAUSES
        for row in range(self._rows):
            for part, (title, choices) in menus.items():
                self.fields[f"{part}-{row}"] = forms.ChoiceField(
                    label=title.format(number=row + 1), choices=choices, required=False
                )
            self.fields[f"value-{row}"] = forms.CharField(
                label=_("Value {number}").format(number=row + 1), required=False
            )
        for row, clause in enumerate(given):
            self.initial[f"operand-{row}"] = clause.operand
            self.initial[f"comparison-{row}"] = clause.comparison
            self.initial[f"value-{row}"] = self._shown(clause, given)

    def _fits_menus(self, clause: Clause) -> bool:
        """Whether saving the menus untouched would give this clause back."""
        try:
            text = self._shown(clause, [])
            return dumps(self._read(clause.operand, text.strip(), [])) == dumps(clause.value)
        except ValueError:
            return False

    def _shown(self, clause: Clause, siblings: list[Clause]) -> str:
        field = clauses.describe(clause.operand, self.schema)[1]
        currency = _currency(siblings, field)
        if (amount := clauses.amount_in(clause.value, field, currency)) is not None:
            return money.plain_major(amount, currency)
        if isinstance(clause.value, bool):
            return gettext("yes") if clause.value else gettext("no")
        if clause.operand.startswith("origin(") and clause.value in clauses.ORIGINS:
            return gettext(clauses.ORIGINS[clause.value])
        return (
            money.plain_number(clause.value) if type(clause.value) is float else str(clause.value)
        )

    def _read(self, operand: str, text: str, siblings: list[Clause]) -> Json:
        field = clauses.describe(operand, self.schema)[1]
        if not text:
            raise ValueError(_("Enter a value."))
        if operand.startswith("origin("):
            named = {gettext(words).lower(): origin for origin, words in clauses.ORIGINS.items()}
            if (origin := named.get(text.lower(), text.lower())) not in clauses.ORIGINS:
                raise ValueError(
                    gettext("Enter one of: {choices}.").format(choices="; ".join(named))
                )
            return origin
        if money.KEYWORD in field:
            if not clauses.currency_in(siblings, field) and re.search(r"[^\d\s.,'\u2013-]", text):
                raise ValueError(_("Enter an amount, such as 100.00 or 100.00 EUR."))
            return money.as_json_number(money.parse_field(text, field, _currency(siblings, field)))
        if field.get("type") == "boolean":
            answers = {**_YES_OR_NO, gettext("yes"): True, gettext("no"): False}
            if text.lower() not in answers:
                raise ValueError(_("Enter yes or no."))
            return answers[text.lower()]
        return read_number(text) if field.get("type") in ("integer", "number") else text

    def _check(self, clause: Clause) -> None:
        """Refuse a clause that could never mean what it seems to."""
        is_text, is_number = isinstance(clause.value, str), type(clause.value) in (int, float)
        if clause.comparison in ("==", "!="):
            name = clause.operand.removeprefix("args.")
            is_currency = is_text and name in clauses.currency_fields(self.schema)
            if is_currency and money.currency_code(clause.value) is None:
                raise ValueError(_("Enter a currency's code, such as EUR."))
        elif not (is_text if clause.comparison.isalpha() else is_number):
            raise ValueError(_("That comparison does not suit this field."))

    def _currencies_typed_with_amounts(self, typed: list[Clause]) -> list[Clause]:
        """`100.00 EUR` says two things, where the currency is a field of its own."""
        implied: list[Clause] = []
        for clause in typed:
            field = clauses.describe(clause.operand, self.schema)[1]
            mark, code = field.get(money.KEYWORD), money.currency_named_in(clause.value)
            is_known = clauses.currency_in([*typed, *implied], field)
            if code and isinstance(mark, dict) and not is_known:
                implied.append(Clause(f"args.{mark.get('currency_field')}", "==", code))
        return implied

    def _built_clauses(self) -> list[Clause]:
        rows = [[self.cleaned_data.get(f.name, "") for f in row] for row in self.clause_rows()]
        as_typed = [Clause(*row) for row in rows]
        implied = self._currencies_typed_with_amounts(as_typed)
        as_typed += implied
        built = []
        for number, (operand, comparison, text) in enumerate(rows):
            try:
                if operand:
                    clause = Clause(operand, comparison, self._read(operand, text, as_typed))
                    self._check(clause)
                    built.append(clause)
                elif text:
                    raise ValueError(_("Choose a field for this value."))
            except ValueError as error:
                self.add_error(f"value-{number}", str(error))
        return built + implied

    def _add_editing(self) -> None:
        start, fields = self.start, schemas.outlined_fields(self.schema)
        self._arguments = list(dict.fromkeys([*fields, *(start.editable or ()), *start.bounds]))
        for number, name in enumerate(self._arguments):
            only = start.bounds[name].only if name in start.bounds else None
            is_number = only or fields.get(name, {}).get("type") in ("integer", "number")
            is_locked = start.editable is not None and name not in start.editable
            self.fields[f"editing-{number}"] = forms.ChoiceField(
                label=label_for(name, fields.get(name, {})),
                choices=[c for c in _EDITING.items() if is_number or c[0] in ("any", "no")],
                initial="no" if is_locked else only or "any",
            )

    def _editing(self) -> JsonObject:
        chosen = {name: self.cleaned_data[f"editing-{n}"] for n, name in enumerate(self._arguments)}
        if not any(name.startswith("editing-") for name in self.changed_data):
            return self.start.model_dump(include={"editable", "bounds"})
        bounds = {name: bound.model_dump() for name, bound in self.start.bounds.items()}
        for name, how in chosen.items():
            bounds.setdefault(name, {})["only"] = how if how in ("lower", "raise") else None
        editable = [name for name, how in chosen.items() if how != "no"]
        return {
            "editable": editable if "no" in chosen.values() else None,
            "bounds": {n: b for n, b in bounds.items() if any(v is not None for v in b.values())},
        }


def _currency(siblings: list[Clause], field: JsonObject) -> str:
    return clauses.currency_in(siblings, field) or clauses.TWO_DECIMALS

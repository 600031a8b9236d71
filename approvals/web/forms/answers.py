"""The form in which a question is answered."""

from dataclasses import dataclass
from typing import Any

from django import forms
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from approvals.domain import answer_forms, questions
from approvals.domain.errors import Invalid, Problem
from approvals.models import Review
from approvals.web.forms.controls import MISSING
from approvals.web.forms.plain import PlainForm
from approvals.web.forms.schema import SchemaForm
from sayso_client.dialects import elicitations
from sayso_client.shared import schemas, validation
from sayso_client.shared.values import Json, JsonObject

_LABELS = {"form": _("Form"), "yesno": _("Yes or no"), "text": _("Text"), "json": "JSON"}
_BY_TYPE = {"boolean": "yesno", "string": "text"}
TEXT = {"type": "string", "format": "multiline"}


class ChoiceForm(PlainForm):
    """The answers that an admin has set. The template draws a button for each."""

    choice = forms.ChoiceField(
        error_messages=dict.fromkeys(
            ["required", "invalid_choice"], _("The choices have changed. Choose again.")
        )
    )

    def __init__(self, data: Any = None, *, review: Review) -> None:
        super().__init__(data)
        self.answers = {each.key: each for each in review.answers}
        field: Any = self.fields["choice"]
        field.choices = [(key, each.label) for key, each in self.answers.items()]

    @property
    def value(self) -> Json:
        return self.answers[self.cleaned_data["choice"]].value if self.is_valid() else MISSING


class GuessedForm(SchemaForm):
    """For a schema that was read from the agent's code, to which no service holds the answer."""

    def clean(self) -> None:
        super().clean()
        unmade = answer_forms.unmade_choices(self.outline, self.value)
        words = gettext("Choose one of the options.")
        self.show_problems(Invalid(Problem(("value", *path), words) for path in unmade))


@dataclass(frozen=True)
class Answering:
    """The ways in which a question that has no buttons can be answered."""

    review: Review

    @property
    def styles(self) -> dict[str, Any]:
        """A question with a schema of its own has one form, and no choice of style."""
        if self.review.schema:
            return {}
        labels = _LABELS | ({"form": _("Choose")} if "enum" in self._read_schema else {})
        return {name: label for name, label in labels.items() if name in self._schemas}

    def style(self, chosen: str | None) -> str:
        styles, payload = self.styles, self.review.current.content
        if chosen in styles or not styles:
            return chosen if chosen in styles else ""
        if self.review.votes:  # The next person starts from the answer that stands.
            answer = self.review.answer
            fitting = (name for name in styles if validation.fits(answer, self._schemas[name]))
            return next(fitting)
        if read := self._read_schema:
            return _BY_TYPE.get(read.get("type", ""), "form")
        is_closed = questions.content(payload) is None and questions.wants_yes_or_no(payload)
        return "yesno" if is_closed else "text"

    def form(self, style: str, data: Any) -> SchemaForm:
        schema = self._schemas[style] if style else self.review.schema
        label, value = gettext("Your answer"), self._suggestion(schema)
        form = GuessedForm if style == "form" else SchemaForm
        return form(data, schema=schema, value=value, label=label, as_json=style == "json")

    def _suggestion(self, schema: JsonObject) -> Json:
        review, payload = self.review, self.review.current.content
        if review.votes and validation.fits(review.answer, schema):
            return review.answer
        if elicitations.requests_in(payload):
            return elicitations.suggested_answer(payload)
        outline = schemas.outline(schema)
        if outline.get("type") == "object" and schemas.properties(outline):
            return answer_forms.suggestion_for(outline, payload, review.answer_usage)
        found: Json = None
        if outline.get("type") == "number":
            found = answer_forms.only_number_in(payload)
        elif outline.get("type") == "string" and "enum" not in outline:
            found = questions.content(payload)
        return MISSING if found is None else found

    @property
    def _read_schema(self) -> JsonObject:
        return answer_forms.schema_for(self.review.answer_usage, self.review.current.content)

    @property
    def _schemas(self) -> dict[str, JsonObject]:
        read = self._read_schema
        own = {"form": read} if read and read.get("type") not in _BY_TYPE else {}
        usage = self.review.answer_usage
        # Yes and no are not offered to code that looks for something else, and would misread them.
        if not read or usage.get("tested"):
            own["yesno"] = {"type": "boolean"}
        if not usage.get("keys") or answer_forms.takes_text(usage) or usage.get("words"):
            own["text"] = TEXT
        return own | {"json": {}}

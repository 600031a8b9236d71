"""The form behind each way of deciding a review."""

from dataclasses import dataclass
from typing import Any

from django import forms

from approvals.domain import questions, summaries
from approvals.domain.errors import Invalid
from approvals.domain.states import DecisionType, Resolution
from approvals.domain.values import Json, JsonObject, changed_fields
from approvals.models import Review
from approvals.services.decisions import MAX_MESSAGE
from approvals.web.forms.controls import MISSING
from approvals.web.forms.plain import PlainForm
from approvals.web.forms.schema import SchemaForm

ANSWER_STYLES = {"yesno": "Yes or no", "text": "Text", "json": "JSON"}
_STYLE_SCHEMAS: dict[str, JsonObject] = {
    "yesno": {"type": "boolean"},
    "text": {"type": "string", "format": "multiline"},
    "json": {},
}


class RejectionForm(PlainForm):
    message = forms.CharField(
        label="Reason",
        max_length=MAX_MESSAGE,
        widget=forms.Textarea({"rows": 3, "autofocus": True}),
        error_messages={"required": "Say why, for the agent and for the record."},
    )


class ResolutionForm(PlainForm):
    outcome = forms.ChoiceField(
        label="What did you find?",
        widget=forms.RadioSelect({"class": "choices stacked"}),
        choices=[
            (Resolution.HAPPENED, "It happened. Go on from there."),
            (Resolution.RETRY, "It did not happen. Try again."),
            (Resolution.ABANDON, "Abandon this step."),
        ],
    )
    message = forms.CharField(
        label="How do you know?",
        help_text="If it happened, give the reference: the agent gets this as the step's result.",
        max_length=MAX_MESSAGE,
        widget=forms.Textarea({"rows": 2}),
    )


@dataclass(frozen=True)
class DecisionDraft:
    """One way of deciding a review, with whatever has been typed for it."""

    review: Review
    kind: DecisionType
    form: PlainForm
    style: str = ""
    """How a question with no schema of its own is being answered."""

    @classmethod
    def of(cls, review: Review, asked: Any, data: Any = None) -> "DecisionDraft":
        """`asked` holds the choice of `type` and `style`; `data`, if given, what was typed."""
        if data is not None and asked.get("type") not in list(DecisionType):
            raise Invalid.field("type", "Say whether to approve, edit, reject or respond.")
        default = DecisionType.RESPOND if review.is_question else DecisionType.APPROVE
        kind = DecisionType(asked["type"] if asked.get("type") in list(DecisionType) else default)
        match kind:
            case DecisionType.APPROVE:
                return cls(review, kind, PlainForm(data))
            case DecisionType.REJECT:
                return cls(review, kind, RejectionForm(data))
            case DecisionType.EDIT:
                args = review.current.content
                form = SchemaForm(data, schema=review.editing_schema, value=args, label="Arguments")
                return cls(review, kind, form)
        if review.is_question and review.schema:
            return cls(review, kind, SchemaForm(data, schema=review.schema, label="Your answer"))
        style = _style(review, asked.get("style")) if review.is_question else ""
        content = questions.content(review.current.content) if style == "text" else None
        form = SchemaForm(
            data,
            schema=_STYLE_SCHEMAS[style or "text"],
            value=MISSING if content is None else content,
            label="Your answer",
            as_json=style == "json",
        )
        return cls(review, kind, form, style)

    @property
    def content(self) -> Json:
        return self.form.value if isinstance(self.form, SchemaForm) else None

    @property
    def is_readable(self) -> bool:
        """Whether `content` is what the form now says."""
        return self.content is not MISSING and (not self.form.is_bound or self.form.is_valid())

    @property
    def effective_kind(self) -> DecisionType:
        """An edit that changes nothing is an approval."""
        original = self.review.current.content
        may_approve = self.kind == DecisionType.EDIT and DecisionType.APPROVE in self.review.offered
        if may_approve and isinstance(self.content, dict):
            return self.kind if changed_fields(original, self.content) else DecisionType.APPROVE
        return self.kind

    @property
    def approve_label(self) -> str:
        review = self.review
        args = self.content if self.kind == DecisionType.EDIT else review.current.content
        if review.button and self.is_readable and isinstance(args, dict):
            return summaries.fill(review.button, args, review.schema)
        return "Approve with changes" if self.kind == DecisionType.EDIT else "Approve"


def _style(review: Review, chosen: str | None) -> str:
    payload = review.current.content
    if chosen in ANSWER_STYLES:
        return chosen
    is_closed = questions.content(payload) is None and questions.wants_yes_or_no(payload)
    return "yesno" if is_closed else "text"

"""The form behind each way of deciding a review."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from django import forms
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from approvals.domain import previews, questions, remarks, summaries
from approvals.domain.errors import Invalid
from approvals.domain.remarks import Remark
from approvals.domain.rules.steps import Choice
from approvals.domain.states import DecisionType, Resolution
from approvals.domain.values import Json, JsonObject, changed_fields, digest
from approvals.models import Review
from approvals.services.decisions import MAX_MESSAGE
from approvals.web.forms.controls import MISSING
from approvals.web.forms.paged import PagedForm
from approvals.web.forms.plain import PlainForm
from approvals.web.forms.schema import SchemaForm

ANSWER_STYLES = {"yesno": _("Yes or no"), "text": _("Text"), "json": "JSON"}
_STYLE_SCHEMAS: dict[str, JsonObject] = {
    "yesno": {"type": "boolean"},
    "text": {"type": "string", "format": "multiline"},
    "json": {},
}


_USUAL_REASONS = [
    Remark.WRONG_DETAILS,
    Remark.ALREADY_DONE,
    Remark.AGAINST_POLICY,
    Remark.TOO_LITTLE_KNOWN,
]


class RejectionForm(PlainForm):
    picked = forms.CharField(
        label=_("Pick one, or write your own"),
        required=False,
        max_length=200,
        widget=forms.RadioSelect({"class": "choices"}),
    )
    message = forms.CharField(
        label=_("Reason"),
        required=False,
        max_length=MAX_MESSAGE - 201,
        widget=forms.Textarea({"rows": 2, "autofocus": True}),
    )

    def __init__(self, data: Any = None, *, own_reasons: Sequence[str] = ()) -> None:
        super().__init__(data)
        reasons = dict.fromkeys([*map(str, _USUAL_REASONS), *own_reasons])
        self.fields["picked"].widget.choices = [
            (each, remarks.translated(each)) for each in reasons
        ]

    def clean(self) -> None:
        parts = (self.cleaned_data.get(name, "") for name in ("picked", "message"))
        self.cleaned_data["message"] = " ".join(parts).strip().replace("\r\n", "\n")
        if not (self.cleaned_data["message"] or self.errors):
            self.add_error("message", _("Say why, for the agent and for the record."))


class SendBackForm(PlainForm):
    message = forms.CharField(
        label=_("Your question, or the change that you want"),
        max_length=MAX_MESSAGE,
        widget=forms.Textarea({"rows": 3, "autofocus": True}),
    )

    def clean_message(self) -> str:
        return str(self.cleaned_data["message"]).replace("\r\n", "\n")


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

    def show_problems(self, invalid: Invalid) -> None:
        for problem in invalid.problems:
            self.add_error(None, problem.message)


class CommentForm(PlainForm):
    comment = forms.CharField(
        label=_("Add a comment"),
        help_text=_("For your colleagues. The agent does not see it. Write @name to tell someone."),
        max_length=MAX_MESSAGE,
        widget=forms.Textarea({"rows": 2, "maxlength": MAX_MESSAGE // 2}),
    )


class ResolutionForm(PlainForm):
    outcome = forms.ChoiceField(
        label=_("What did you find?"),
        widget=forms.RadioSelect({"class": "choices stacked"}),
        choices=[
            (Resolution.HAPPENED, _("It happened. Go on from there.")),
            (Resolution.RETRY, _("It did not happen. Try again.")),
            (Resolution.ABANDON, _("Abandon this step.")),
        ],
    )
    message = forms.CharField(
        label=_("How do you know?"),
        help_text=_(
            "If it happened, give the reference: the agent gets this as the step's result."
        ),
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
    def of(
        cls, review: Review, asked: Any, data: Any = None, *, own_reasons: Sequence[str] = ()
    ) -> "DecisionDraft":
        """`asked` holds the choice of `type` and `style`; `data`, if given, what was typed."""
        if data is not None and asked.get("type") not in list(DecisionType):
            raise Invalid.field("type", gettext("Say whether to approve, edit, reject or respond."))
        default = _default_kind(review)
        kind = DecisionType(asked["type"] if asked.get("type") in list(DecisionType) else default)
        match kind:
            case DecisionType.APPROVE | DecisionType.REUSE:
                return cls(review, kind, PlainForm(data))
            case DecisionType.REJECT:
                return cls(review, kind, RejectionForm(data, own_reasons=own_reasons))
            case DecisionType.SEND_BACK:
                return cls(review, kind, SendBackForm(data))
            case DecisionType.EDIT:
                args = review.current.content
                label = gettext("Arguments")
                paged = PagedForm(data, schema=review.editing_schema, value=args, label=label)
                return cls(review, kind, paged)
        if review.answers:
            return cls(review, kind, ChoiceForm(data, review=review))
        if review.is_question and review.schema:
            wants_text = review.schema.get("type") == "string" and "enum" not in review.schema
            text = questions.content(review.current.content) if wants_text else None
            form = SchemaForm(
                data, schema=review.schema, value=text or MISSING, label=gettext("Your answer")
            )
            return cls(review, kind, form)
        style = _style(review, asked.get("style")) if review.is_question else ""
        content = questions.content(review.current.content) if style == "text" else None
        form = SchemaForm(
            data,
            schema=_STYLE_SCHEMAS[style or "text"],
            value=MISSING if content is None else content,
            label=gettext("Your answer"),
            as_json=style == "json",
        )
        return cls(review, kind, form, style)

    def carried_over(self, revision: int) -> "DecisionDraft":
        """Move an edit of an earlier revision onto the current one, undoing nobody's work."""
        began = [each for each in self.review.all_revisions if each.number == revision]
        if not (began and isinstance(self.form, PagedForm)):
            return self
        then = PagedForm(self.form.sent, schema=self.review.editing_schema, value=began[0].content)
        data = then.typed_over(self.form)
        draft = self.of(self.review, data, data)
        draft.form.is_valid()
        return draft

    @property
    def choices(self) -> list[Choice]:
        return list(self.form.answers.values()) if isinstance(self.form, ChoiceForm) else []

    @property
    def is_the_default(self) -> bool:
        return self.kind == _default_kind(self.review)

    @property
    def content(self) -> Json:
        return self.form.value if isinstance(self.form, SchemaForm | ChoiceForm) else None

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
        if review.button and not review.repeats_id and self.is_readable and isinstance(args, dict):
            return summaries.fill(review.button, args, review.schema)
        if self.kind == DecisionType.EDIT:
            return gettext("Approve with changes")
        if review.repeats_id:
            return gettext("Run it again")
        payment = previews.payment_in(args, review.schema)
        return (
            gettext("Approve {amount}").format(amount=payment)
            if payment and payment.is_exact
            else gettext("Approve")
        )

    @property
    def digest(self) -> str:
        """Names what the form says, so that an edit goes through only once its diff was shown."""
        return digest(self.content) if self.is_readable else ""


def _default_kind(review: Review) -> DecisionType:
    acts = {DecisionType.APPROVE, DecisionType.EDIT} & set(review.allowed)
    is_answered = review.is_question or (not acts and DecisionType.RESPOND in review.allowed)
    return DecisionType.RESPOND if is_answered else DecisionType.APPROVE


def _style(review: Review, chosen: str | None) -> str:
    payload = review.current.content
    if chosen in ANSWER_STYLES:
        return chosen
    is_closed = questions.content(payload) is None and questions.wants_yes_or_no(payload)
    return "yesno" if is_closed else "text"

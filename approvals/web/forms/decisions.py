"""The form behind each way of deciding a review."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from django import forms
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from approvals.domain import answer_forms, message_codes, misread_answers, previews, summaries
from approvals.domain.errors import Invalid, Problem
from approvals.domain.message_codes import MessageCode
from approvals.domain.states import DecisionType, Resolution
from approvals.models import Effect, Review
from approvals.policy.steps import Choice
from approvals.reviews.decisions.services import MAX_MESSAGE
from approvals.web.forms.answers import TEXT, Answering, ChoiceForm
from approvals.web.forms.controls import MISSING
from approvals.web.forms.paged import PagedForm
from approvals.web.forms.plain import PlainForm
from approvals.web.forms.schema import SchemaForm
from sayso_client.dialects import Outcome
from sayso_client.shared import schemas
from sayso_client.shared.language import all_of, quoted
from sayso_client.shared.values import Json, changed_fields, digest

_USUAL_REASONS = [
    MessageCode.WRONG_DETAILS,
    MessageCode.ALREADY_DONE,
    MessageCode.AGAINST_POLICY,
    MessageCode.TOO_LITTLE_KNOWN,
]


class MessageField(forms.CharField):
    def clean(self, value: Any) -> str:
        return str(super().clean(value)).replace("\r\n", "\n")


class RejectionForm(PlainForm):
    picked = MessageField(
        label=_("Pick one, or write your own"),
        required=False,
        max_length=200,
        widget=forms.RadioSelect({"class": "choices"}),
    )
    message = MessageField(
        label=_("Reason"),
        required=False,
        max_length=MAX_MESSAGE - 201,
        widget=forms.Textarea({"rows": 2, "autofocus": True}),
    )

    def __init__(self, data: Any = None, *, own_reasons: Sequence[str] = ()) -> None:
        super().__init__(data)
        reasons = dict.fromkeys([*map(str, _USUAL_REASONS), *own_reasons])
        self.fields["picked"].widget.choices = [
            (each, message_codes.translated(each)) for each in reasons
        ]

    def clean(self) -> None:
        parts = (self.cleaned_data.get(name, "") for name in ("picked", "message"))
        self.cleaned_data["message"] = " ".join(parts).strip()
        if not (self.cleaned_data["message"] or self.errors):
            self.add_error("message", _("Say why, for the agent and for the record."))


class SendBackForm(PlainForm):
    message = MessageField(
        label=_("Your question, or the change that you want"),
        max_length=MAX_MESSAGE,
        widget=forms.Textarea({"rows": 3, "autofocus": True}),
    )


class CommentForm(PlainForm):
    comment = MessageField(
        label=_("Add a comment"),
        help_text=_("For your colleagues. The agent does not see it. Write @name to tell someone."),
        max_length=MAX_MESSAGE,
        widget=forms.Textarea({"rows": 2, "maxlength": MAX_MESSAGE // 2}),
    )


def _choices_that_repeat(review: Review) -> list[tuple[str, str]]:
    """A truthful "It happened" would otherwise pay again, unseen, in the step around this one."""
    steps = all_of(map(quoted, review.rerun_steps))
    happened = gettext("It happened. Go on, and repeat {steps}.")
    retry = gettext("It did not happen. Try again, and repeat {steps}.")
    return [
        (Resolution.ABANDON, gettext("Stop here. Nothing is repeated.")),
        (Resolution.HAPPENED, happened.format(steps=steps)),
        (Resolution.RETRY, retry.format(steps=steps)),
    ]


_REFERENCE_ONLY = _("Such as a reference from the provider.")
_CHOICES_FOR_THE_RECORD = [
    (Resolution.HAPPENED, _("It happened.")),
    (Resolution.RETRY, _("It did not happen.")),
    (Resolution.ABANDON, _("Nobody can tell.")),
]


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

    no_result = forms.BooleanField(
        label=_("Give the agent no result"),
        help_text=_("A result takes the people who approved it. Without one, your word is enough."),
        required=False,
    )

    def __init__(
        self, data: Any = None, *, effect: Effect | None = None, may_retry: bool = True
    ) -> None:
        vote = effect and effect.retry_votes.first()
        # Several people must say the same, so the next starts from what the first said.
        super().__init__(data, initial=vote and {"outcome": vote.outcome, "message": vote.result})
        outcome: Any = self.fields["outcome"]
        message = self.fields["message"]
        if effect and effect.is_of_a_released_node:
            del self.fields["no_result"]
            outcome.help_text = _(
                "If it happened, the agent still does not get its output. If the step itself "
                "would have chosen the next one, the run ends there."
            )
            message.help_text = _REFERENCE_ONLY
        if effect and effect.run and effect.run.was_stopped:
            outcome.choices, message.help_text = _CHOICES_FOR_THE_RECORD, _REFERENCE_ONLY
            outcome.help_text = _("The run has ended, so this is only for the record.")
        elif effect and effect.review.reruns:
            outcome.choices = _choices_that_repeat(effect.review)
        if not may_retry:
            outcome.choices = [each for each in outcome.choices if each[0] != Resolution.RETRY]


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
                if review.awaits_values and paged.is_valid():
                    paged.show_problems(_unmade_choices(review, paged.value))
                return cls(review, kind, paged)
        if review.answers:
            return cls(review, kind, ChoiceForm(data, review=review))
        if not review.is_question:
            return cls(review, kind, SchemaForm(data, schema=TEXT, label=gettext("Your answer")))
        style = (answering := Answering(review)).style(asked.get("style"))
        return cls(review, kind, answering.form(style, data), style)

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
    def styles(self) -> dict[str, Any]:
        return Answering(self.review).styles if self.style else {}

    @property
    def also_takes_text(self) -> bool:
        return self.style == "form" and answer_forms.takes_text(self.review.answer_usage)

    @property
    def may_mean_no(self) -> bool:
        """Whether it says no in words that the agent may well take for a yes."""
        return self._is_an_open_answer and misread_answers.may_be_meant_as_no(
            self.content, self.review.answer_usage, self.review.current.content
        )

    @property
    def word_for_an_edit(self) -> str:
        """What to choose, if the agent may pass over the values that it changes."""
        if not self._is_an_open_answer:
            return ""
        return misread_answers.word_for_an_edit(
            self.content, self.review.answer_usage, self.review.current.content
        )

    @property
    def _is_an_open_answer(self) -> bool:
        is_typed = self.kind == DecisionType.RESPOND and isinstance(self.form, SchemaForm)
        is_a_choice = "enum" in schemas.outline(self.review.schema)
        return self.review.is_question and is_typed and self.is_readable and not is_a_choice

    @property
    def sends(self) -> list[Json]:
        """Give the one value that a described question's agent would get, if that is clear."""
        review, args = self.review, self.review.current.content
        if self.kind == DecisionType.EDIT:
            args = self.content if self.is_readable and isinstance(self.content, dict) else None
        if not review.is_described or args is None or not args.keys() >= review.args.keys():
            return []
        if self.kind == DecisionType.REJECT and not review.hears_rejection:
            return []
        outcome = Outcome(self.kind, review.name, args, None, gettext("(your reason)"))
        return [review.pause.adapter.answer([outcome])]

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
        if review.repeats:
            is_same = not changed_fields(review.repeats.args, args)
            return gettext("Run it again") if is_same else gettext("Run this as well")
        payment = previews.payment_in(args, review.schema)
        if payment and payment.is_exact:
            return gettext("Approve {amount}").format(amount=payment)
        return gettext("Approve")

    @property
    def digest(self) -> str:
        """Names what the form says, so that an edit goes through only once its diff was shown."""
        return digest(self.content) if self.is_readable else ""


def _unmade_choices(review: Review, state: Json) -> Invalid:
    """A router that finds no choice in the state would fail the run."""
    fields = schemas.outlined_fields(review.schema)
    unset = (name for name, field in fields.items() if "enum" in field and name not in state)
    return Invalid(Problem(("args", name), gettext("This field is required.")) for name in unset)


def _default_kind(review: Review) -> DecisionType:
    acts = {DecisionType.APPROVE, DecisionType.EDIT} & set(review.allowed)
    is_answered = review.is_question or (not acts and DecisionType.RESPOND in review.allowed)
    if review.awaits_values:
        return DecisionType.EDIT
    return DecisionType.RESPOND if is_answered else DecisionType.APPROVE

"""What a message shows of a request, and whether that is enough to decide it by."""

import html
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from django.utils.translation import gettext as _

from approvals.accounts.actors import Actor
from approvals.domain import answer_forms, visible
from approvals.domain.states import DecisionType
from approvals.models import Review
from approvals.policy.steps import MAX_CHOICES, Choice
from approvals.reviews.context import rejected_before, related
from approvals.web.evidence import Tracing
from approvals.web.facts import Fact, facts
from approvals.web.forms.answers import Answering
from sayso_client.shared import schemas
from sayso_client.shared.values import dumps

Row = tuple[str, str]
"""A label and a value."""

MOST_ROWS = 20
_LONGEST_LABEL, _LONGEST_VALUE, _MOST_TEXT = 200, 2_800, 8_000
"""Once escaped. Slack takes 3,000 characters in a section."""


@dataclass(frozen=True)
class Offer:
    actor: Actor
    review: Review
    titles_only: bool
    is_too_long: bool = False
    """Slack has refused it whole, by a limit that it does not publish."""

    @cached_property
    def rows(self) -> list[Row]:
        """Those that fit. None is cut, since a part of a value can read as another value."""
        rows, room = [], _MOST_TEXT
        for row in self._all_rows[:MOST_ROWS] if not (self.titles_only or self.is_too_long) else ():
            label, value = (len(escaped(each)) for each in row)
            if label <= _LONGEST_LABEL and value <= min(_LONGEST_VALUE, room):
                rows.append(row)
                room -= label + value
        return rows

    @cached_property
    def _all_rows(self) -> list[Row]:
        review = self.review
        if review.is_change:
            return []
        schema, before = (None, None) if review.is_question else (review.schema, review.proposed)
        rows = [(_("Server"), review.server)] * bool(review.server)
        rows += _flattened(facts(review.args, schema, before), "")
        rows += [(_("The agent's own words"), review.description)] * bool(review.description)
        if review.is_question and review.votes:
            rows.append((_("Answer"), dumps(review.answer)))
        for choice in self.choices if review.is_pending else ():
            rows.append((_("“{label}” sends").format(label=choice.label), dumps(choice.value)))
        return rows

    @cached_property
    def choices(self) -> list[Choice]:
        """The answers to a question, if they are few and known."""
        review = self.review
        if review.answers or not review.is_question:
            return review.answers
        read = answer_forms.schema_for(review.answer_usage, review.args)
        schema = schemas.outline(review.schema or read)
        if schema.get("type") == "boolean" or Answering(review).style(None) == "yesno":
            return [Choice(label=_("Yes"), value=True), Choice(label=_("No"), value=False)]
        options = schema.get("enum", [])
        labels = [visible.flat(each if isinstance(each, str) else dumps(each)) for each in options]
        if len(options) > MAX_CHOICES or not all(0 < len(label) <= 75 for label in labels):
            return []
        return [
            Choice.model_construct(label=a, value=b) for a, b in zip(labels, options, strict=True)
        ]

    @cached_property
    def why_not_here(self) -> str:
        """Asked when the message is drawn, and again at every click."""
        review = self.review
        if review.is_change:
            return _("It changes Sayso's settings.")
        if self.titles_only:
            return _("An admin has chosen that its values stay in Sayso.")
        if any(rule.browser_only for rule in review.required):
            return _("Its rule takes decisions only in the browser.")
        if any(rule.confirm for rule in review.required):
            return _("Its rule asks for a second factor.")
        if self._has_a_warning():
            return _("It has a warning.")
        if review.files or len(self.rows) < len(self._all_rows):
            return _("It does not fit in a message.")
        can_be_approved = DecisionType.APPROVE in review.offered and not review.awaits_values
        if not (self.choices if review.is_question else can_be_approved):
            return _("It needs an answer that is typed.")
        return ""

    def _has_a_warning(self) -> bool:
        """Anything that the page would set apart, or show beside an earlier request."""
        review = self.review
        texts = (text for row in self._all_rows for text in row)
        return bool(
            review.notice
            or review.fork_notice
            or review.follows_id
            or review.revises_id
            or any(rule.doubt for rule in review.required)
            or any(is_mark for text in texts for _piece, is_mark in visible.pieces(text))
            or Tracing(review).doubts()
            or rejected_before(review)
            or related(self.actor, review)[0]
        )


def escaped(text: str) -> str:
    """Spell out what cannot be seen, and take the meaning from Slack's three control characters."""
    shown = "".join(f"[{piece}]" if is_mark else piece for piece, is_mark in visible.pieces(text))
    return html.escape(shown, quote=False)


def _flattened(rows: Sequence[Fact], within: str) -> Iterator[Row]:
    for fact in rows:
        label = " / ".join(filter(None, [within, fact.label]))
        if fact.long:  # It cannot fit, so one row more than fit will do.
            first = range(min(fact.long.count, MOST_ROWS + 1))
            yield from _flattened([*map(fact.long.row, first)], label)
        elif fact.parts:
            yield from _flattened(fact.parts, label)
        else:
            yield label or _("Value"), fact.text
        if fact.was and fact.was.text:
            yield _("{field}, before the edit").format(field=label), fact.was.text

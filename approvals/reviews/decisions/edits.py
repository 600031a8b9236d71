"""What the rules make of an edit, or of an answer. Nothing here writes."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from approvals.domain import answer_forms, answers, edits
from approvals.domain.errors import Invalid
from approvals.domain.states import StepKind
from approvals.models import Review
from approvals.policy.rule import Rule
from approvals.policy.verdicts import Requirement, Verdict, check_edit, kept
from approvals.reviews.forks import inheritance as forks
from approvals.reviews.rules import verdicts
from sayso_client.shared import numbers
from sayso_client.shared.language import gettext as _
from sayso_client.shared.values import Json, JsonObject


@dataclass(frozen=True)
class Edit:
    args: JsonObject
    """The whole of them, with the secrets and the defaults that the reviewer left alone."""
    verdict: Verdict
    required: list[Requirement]


def judge_edit(review: Review, typed: Json) -> Edit:
    """Give what the rules make of an edit, or refuse it. This changes nothing."""
    return judged(review, checked_edit(review, typed))


def checked_edit(review: Review, typed: Json) -> JsonObject:
    before, schema = review.current.unmasked, review.schema
    args: JsonObject = edits.completed(
        typed, before, review.current.content, schema, review.written
    )
    edits.check(before, args, schema)
    edits.check_amount(before, args, schema)
    return args


def judged(review: Review, args: JsonObject) -> Edit:
    check_edit(review.required, review.current.unmasked, args, review.schema)
    # The rules that held it are asked too, so that an edit cannot cash in a rule's deletion.
    held_by = [
        each.model_copy(update={"then": "review"})
        for each in review.required
        if not (each.is_default or each.person)
    ]
    verdict = verdicts.verdict_on(review, args, also=held_by)
    if verdict.outcome == "deny":
        words = _("The rule “{rule}” forbids these values.")
        raise Invalid.field("args", words.format(rule=verdict.rules[0].name))
    asking = verdict.rules if verdict.outcome == "review" else []
    asked = [each for each in review.required if each.person or each.because == "earlier"]
    held = asked if _only_moves_numbers(review, args) else review.required
    required = kept(held, asking)
    in_thread = bool(review.lost_output_notices)
    if review.run and (in_thread or review.call.kind == StepKind.NODE):
        behind = forks.needed_to_change_state(review.run, args, in_thread=in_thread)
        required = verdicts.with_inherited(required, behind)
    return Edit(args, verdict, required)


def judge_answer(review: Review, value: Json) -> list[Requirement]:
    """Give who must agree to this answer, or refuse it.

    Conditions saw the node's input, and say nothing of an amount that the answer brings.
    """
    held = [each for each in review.required if each.because != "changed"]
    if changes_payload(review, value):
        verdict = verdicts.verdict_on(review, values_of(value))
    elif held != review.required:
        verdict = verdicts.verdict_on(review)
    else:
        return held
    if verdict.outcome == "deny":
        words = _("The rule “{rule}” forbids these values.")
        raise Invalid.field("value", words.format(rule=verdict.rules[0].name))
    return kept(held, verdict.rules)


def verdict_as_answered(review: Review, rules: Sequence[Rule] | None) -> Verdict:
    """An answer that stands may have changed a value, and so come under more rules."""
    is_changed = review.is_question and changes_payload(review, review.answer)
    args = values_of(review.answer) if is_changed else None
    return verdicts.verdict_on(review, args, rules=rules)


def changes_payload(review: Review, answer: Json) -> bool:
    choices = [each.value for each in review.answers]
    words = [*answer_forms.words_in(review.answer_usage), *choices]
    return answers.changes_payload(answer, review.current.unmasked, words)


def values_of(answer: Json) -> JsonObject:
    return answer if isinstance(answer, dict) else {}


def _only_moves_numbers(review: Review, args: JsonObject) -> bool:
    """Every revision counts, or a cent moved after a change of currency would shed approvers."""
    read = partial(numbers.with_numbers, schema=review.schema)
    return all(
        numbers.only_numbers_differ(version, args)
        or numbers.only_numbers_differ(read(version), read(args))
        for version in (each.unmasked for each in review.all_revisions)
    )

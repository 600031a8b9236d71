"""Applying the rules to a review. Each function expects the review's run to be locked."""

from collections.abc import Sequence

from approvals import audit
from approvals.accounts.groups import group_named
from approvals.db import pubsub
from approvals.db.transactions import publish
from approvals.domain.rules.rule import Rule
from approvals.domain.rules.verdicts import DEFAULT, Requirement, Verdict, judge, strictest
from approvals.domain.states import Notice
from approvals.domain.values import JsonObject
from approvals.models import Review
from approvals.queries.actors import Actor
from approvals.queries.progress import requesters_of
from approvals.queries.rules import current_rules, rules_covering, subjects_of_review
from approvals.services import turns


def verdict_on(
    review: Review,
    args: JsonObject | None = None,
    also: Sequence[Rule] = (),
    *,
    rules: Sequence[Rule] | None = None,
) -> Verdict:
    """Judge the review's call, or these arguments in its place, by the rules now in force.

    For a question, `args` are the values of an answer that changes what was asked.
    """
    rules = [*(current_rules() if rules is None else rules), *also]
    subjects = subjects_of_review(review, rules, args)
    if review.is_question and args is not None:
        return strictest(rules, *subjects, because="changed")
    if review.is_question and len(subjects) > 1:
        # It has a description and yet is no action. Leaving a field out must not shed a rule.
        return strictest(rules, *subjects, because="unfit")
    return judge(rules, *subjects, needs_person=review.needs_person)


def fallback_for(review: Review) -> Requirement:
    """Who is asked where no rule asks for anyone: those who approve the step's other calls."""
    rules = rules_covering(review.agent.name, review.call.step_kind, review.name)
    args = review.call.args if review.is_question else review.current.unmasked
    asking = [Requirement.of(rule, args) for rule in rules if rule.then == "review"]
    names = [name for rule in asking for name in rule.groups]
    return DEFAULT.model_copy(update={"groups": tuple(dict.fromkeys(names))}) if names else DEFAULT


def needed_again(answer: Review) -> list[Requirement]:
    """Give what it takes to use an answer a second time: whoever it took the first time."""
    own_terms: JsonObject = {
        "editable": None,
        "bounds": {},
        "expires_in": None,
        "caller_answers": False,
    }
    required = [fallback_for(answer)] if answer.automatic else answer.required
    return [each.model_copy(update={**own_terms, "because": "earlier"}) for each in required]


def require(review: Review, requirements: Sequence[Requirement], why: Notice = Notice.NEW) -> None:
    """Set who must approve a pending review, and by when, and tell those who are new to it."""
    if any(each.bars_requester for each in [*review.required, *requirements]):
        bars = any(each.bars_requester for each in requirements)
        review.barred.set(requesters_of(review) if bars else [])
    known = {each.person for each in review.required}
    for key in {each.person for each in requirements if each.person} - known:
        review.participants.update_or_create(user_id=key, defaults={"is_asked": True})
    review.requirements = [each.written() for each in requirements]
    if not requirements:
        review.expire_at(review.wanted_by)
        return review.save(update_fields=["requirements", "expires_at", "deadline"])
    before = set(review.group_names)
    groups = {group_named(name) for each in requirements for name in each.groups}
    if gone := before - {group.pk for group in groups}:
        review.groups.remove(*gone)
        publish(pubsub.ANYTHING)  # Those who lose it no longer hear of it by name.
    link, added = Review.groups.through, [group for group in groups if group.pk not in before]
    link.objects.bulk_create(link(review_id=review.pk, group_id=each.pk) for each in added)
    review.group_names = {group.pk: group.name for group in groups}
    return turns.update(review, why, before=before)


def audit_verdict(review: Review, verdict: Verdict, actor: Actor) -> None:
    if rules := [each.written() for each in verdict.rules if not each.is_default]:
        audit.about(review, "rule.verdict", actor, outcome=verdict.outcome, rules=rules)

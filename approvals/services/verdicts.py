"""Applying the rules to a review. Each function expects the review's run to be locked."""

from collections.abc import Iterable, Sequence
from datetime import datetime

from approvals import hints
from approvals.domain.rules import durations
from approvals.domain.rules.rule import Rule
from approvals.domain.rules.verdicts import Requirement, Verdict, judge
from approvals.domain.states import Notice, StepKind
from approvals.domain.values import JsonObject
from approvals.models import Review
from approvals.models.quick import merge
from approvals.queries.actors import Actor
from approvals.queries.rules import current_rules, subject_of
from approvals.services import audit, notices
from approvals.services.groups import group_named


def verdict_on(
    review: Review, args: JsonObject | None = None, also: Sequence[Rule] = ()
) -> Verdict:
    """Judge the review's call, or these arguments in its place, by the rules now in force."""
    if review.call.kind == StepKind.QUESTION:
        args = review.call.args
    subject = subject_of(
        review.call, review.current.content if args is None else args, review.requester
    )
    return judge([*current_rules(), *also], subject, needs_person=review.needs_person)


def require(review: Review, requirements: Sequence[Requirement], why: Notice = Notice.NEW) -> None:
    """Set who must approve a pending review, and by when, and tell those who are new to it."""
    review.requirements = [each.written() for each in requirements]

    def after(delays: Iterable[str | None]) -> list[datetime]:
        return [review.created_at + durations.parse(delay) for delay in delays if delay]

    expiries = [*after(each.expires_in for each in requirements), *filter(None, [review.wanted_by])]
    review.expire_at(min(expiries, default=None))
    review.due_at = min([*expiries, *after(r.escalate_after for r in requirements)], default=None)
    review.save(update_fields=["requirements", "expires_at", "deadline", "due_at"])
    if requirements:
        groups = {group_named(name) for each in requirements for name in each.groups}
        if gone := review.group_names.keys() - {group.pk for group in groups}:
            review.groups.remove(*gone)
            hints.give(hints.ANYTHING)  # Those who lose it no longer hear of it by name.
        added = [group for group in groups if group.pk not in review.group_names]
        link = Review.groups.through
        merge([link(review_id=review.pk, group_id=each.pk) for each in added])
        review.forget("group_names")
        notices.tell(review, why, added)
        notices.warn_of_deadline(review, groups)


def audit_verdict(review: Review, verdict: Verdict, actor: Actor) -> None:
    if rules := [each.written() for each in verdict.rules if not each.is_default]:
        audit.about(review, "rule.verdict", actor, outcome=verdict.outcome, rules=rules)

"""Applying the rules to a review. Each function expects the review's run to be locked."""

from collections.abc import Sequence

from approvals.domain.rules import durations
from approvals.domain.rules.rule import Rule
from approvals.domain.rules.verdicts import Requirement, Verdict, judge
from approvals.domain.states import StepKind
from approvals.domain.values import JsonObject
from approvals.models import Review
from approvals.queries.actors import Actor
from approvals.queries.rules import current_rules, subject_of
from approvals.services import audit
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


def require(review: Review, requirements: Sequence[Requirement]) -> None:
    """Set who must approve a pending review, and by when."""
    review.requirements = [each.written() for each in requirements]
    expiries = [durations.parse(each.expires_in) for each in requirements if each.expires_in]
    escalations = [durations.parse(r.escalate_after) for r in requirements if r.escalate_after]
    review.expires_at = review.created_at + min(expiries) if expiries else None
    moments = [review.created_at + delay for delay in (*expiries, *escalations)]
    review.due_at = min(moments, default=None)
    review.save(update_fields=["requirements", "expires_at", "due_at"])
    if requirements:
        review.groups.set(group_named(name) for each in requirements for name in each.groups)


def audit_verdict(review: Review, verdict: Verdict, actor: Actor) -> None:
    if rules := [each.written() for each in verdict.rules if not each.is_default]:
        audit.about(review, "rule.verdict", actor, outcome=verdict.outcome, rules=rules)

"""Decisions that no person makes. Each function expects the run to be locked."""

from approvals import audit
from approvals.accounts.actors import WORKER
from approvals.domain.message_codes import MessageCode
from approvals.domain.states import Channel, DecisionType, Fate, ReviewStatus
from approvals.models import Review
from approvals.policy.rule import Rule
from approvals.reviews.runs import lifecycle


def allow(review: Review, rule_name: str) -> None:
    _decide_by_rule(review, DecisionType.APPROVE, rule_name, "")
    lifecycle.conclude(review, ReviewStatus.APPROVED, Fate.RAN, WORKER)


def deny(review: Review, rule: Rule) -> None:
    _decide_by_rule(review, DecisionType.REJECT, rule.name, f"The rule “{rule.name}” forbids this.")
    lifecycle.conclude(review, ReviewStatus.REJECTED, Fate.DROPPED, WORKER)


def expire(review: Review) -> None:
    why = (
        MessageCode.EXPIRED_PART_WAY
        if any(d.user_id for d in review.all_decisions)
        else MessageCode.EXPIRED
    )
    _decide_by_rule(review, DecisionType.REJECT, "", why.value)
    audit.about(review, "review.expired", WORKER)
    lifecycle.conclude(review, ReviewStatus.EXPIRED, Fate.DROPPED, WORKER)


def _decide_by_rule(review: Review, kind: DecisionType, rule_name: str, message: str) -> None:
    review.add_decision(rule=rule_name, type=kind, message=message, channel=Channel.WORKER)

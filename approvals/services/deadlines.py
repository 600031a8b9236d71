"""Escalation and expiry. The times are in the table, so they outlast a restart."""

from datetime import datetime

from django.db.models import QuerySet
from django.utils import timezone

from approvals.domain.rules import durations
from approvals.domain.rules.verdicts import Requirement
from approvals.domain.states import Notice, ReviewStatus
from approvals.models import Review
from approvals.models.prepared import prepared
from approvals.queries.actors import WORKER
from approvals.services import audit, claims, closing, lifecycle, verdicts
from approvals.services.transactions import writing

_BATCH = 100


def enforce_deadlines() -> None:
    for review in _due(timezone.now()):
        _enforce(review)
    claims.doubt_the_silent()


@writing()
def _enforce(seen: Review) -> None:
    review = lifecycle.lock_review(seen)
    if review.is_overdue:
        closing.expire(review)
    elif review.is_pending:
        escalated = [_escalated(review, each) for each in review.required]
        verdicts.require(review, escalated, Notice.ESCALATED)
        groups = sorted(review.group_names.values())
        audit.about(review, "review.escalated", WORKER, to=groups)


def _escalated(review: Review, rule: Requirement) -> Requirement:
    waited = timezone.now() - review.created_at
    if rule.escalate_after is None or waited < durations.parse(rule.escalate_after):
        return rule
    groups = tuple(dict.fromkeys([*rule.groups, *rule.escalate_to]))
    return rule.model_copy(update={"groups": groups, "escalate_after": None, "escalate_to": ()})


@prepared
def _due(now: datetime) -> QuerySet[Review]:
    due = Review.objects.filter(status=ReviewStatus.PENDING, due_at__lte=now)
    return due.only("pk", "run").order_by("due_at")[:_BATCH]

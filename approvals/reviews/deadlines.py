"""Escalation and expiry. The times are in the table, so they outlast a restart."""

from collections.abc import Collection
from datetime import datetime
from uuid import UUID

from django.db.models import QuerySet
from django.utils import timezone

from approvals import audit
from approvals.accounts.actors import WORKER
from approvals.db.prepared import prepared
from approvals.db.transactions import write_transaction
from approvals.domain.states import Notice, ReviewStatus
from approvals.models import Review
from approvals.policy import durations
from approvals.policy.verdicts import Requirement
from approvals.reviews.decisions import automatic
from approvals.reviews.rules import policy_reevaluation, verdicts
from approvals.reviews.runs import lifecycle

_BATCH = 100


def due_reviews(*, skipping: Collection[UUID]) -> list[Review]:
    return _due(timezone.now(), frozenset(skipping))


@prepared
def _due(now: datetime, skipping: frozenset[UUID]) -> QuerySet[Review]:
    due = Review.objects.filter(status=ReviewStatus.PENDING, due_at__lte=now)
    return due.exclude(pk__in=skipping).only("pk", "run").order_by("due_at")[:_BATCH]


@write_transaction()
def enforce(seen: Review) -> None:
    review = lifecycle.lock_review(seen)
    policy_reevaluation.catch_up(review)
    if review.is_overdue:
        automatic.expire(review)
    elif review.is_pending and review.due_at and review.due_at <= timezone.now():
        escalated = [_escalated(review, each) for each in review.required]
        review.update(assignee=None)  # Whoever took it has had their time.
        verdicts.require(review, escalated, Notice.ESCALATED)
        groups = sorted(
            {g for each in escalated if each.stage == review.stage for g in each.groups}
        )
        audit.about(review, "review.escalated", WORKER, to=groups)


def _escalated(review: Review, rule: Requirement) -> Requirement:
    waited, limit = timezone.now() - review.turn_began_at, rule.escalate_after
    if limit is None or rule.stage != review.stage or waited < durations.parse(limit):
        return rule
    groups = tuple(dict.fromkeys([*rule.groups, *rule.escalate_to]))
    return rule.model_copy(update={"groups": groups, "escalate_after": None, "escalate_to": ()})

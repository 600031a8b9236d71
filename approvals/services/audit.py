"""Appending to the audit trail."""

import logging
from uuid import UUID

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from approvals import hints
from approvals.domain.values import jsonable
from approvals.models import AuditEvent, Review
from approvals.models.audit import FIRST_HASH
from approvals.models.prepared import prepared
from approvals.queries.actors import Actor

logger = logging.getLogger(__name__)


def record(
    action: str,
    actor: Actor,
    *,
    run_id: UUID | None = None,
    review_id: UUID | None = None,
    **details: object,
) -> None:
    """Add an event, in the transaction of the change that it describes."""
    number, previous = next(iter(_head()), (0, FIRST_HASH))
    event = AuditEvent(
        number=number + 1,
        at=timezone.now(),
        action=action,
        actor=str(actor),
        groups=list(actor.groups.values()),
        channel=actor.channel,
        run_id=run_id,
        review_id=review_id,
        details=jsonable(details),
        previous_hash=previous,
    )
    event.hash = event.expected_hash()
    event.save(force_insert=True)
    if topic := run_id or review_id:
        hints.give(hints.changed(topic))
    fields = {"run": run_id, "review": review_id, "actor": actor}
    if logger.isEnabledFor(logging.INFO):
        transaction.on_commit(lambda: logger.info(action, extra=fields))


def about(review: Review, action: str, actor: Actor, **details: object) -> None:
    """Add an event about a review, with the digest of its current revision."""
    digest = review.current.digest
    record(action, actor, run_id=review.run_id, review_id=review.id, digest=digest, **details)


@prepared
def _head() -> QuerySet[AuditEvent, tuple[int, str]]:
    return AuditEvent.objects.values_list("number", "hash").reverse()[:1]

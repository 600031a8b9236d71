"""Appending to the audit trail."""

import logging
from uuid import UUID

from django.utils import timezone

from approvals.accounts.actors import Actor
from approvals.audit.sealing import Contents, append
from approvals.db import locks, postgres, pubsub
from approvals.db.transactions import after_commit, publish, save_at_the_end
from approvals.models import AuditEvent, Review, UnsealedEvent
from sayso_client.shared.values import JsonObject, jsonable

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
    save_at_the_end(_save, _unsealed(action, actor, details, run_id=run_id, review_id=review_id))
    if topic := run_id or review_id:
        publish(pubsub.changed(topic))
    fields = {"run": run_id, "review": review_id, "actor": actor}
    if logger.isEnabledFor(logging.INFO):
        after_commit(lambda: logger.info(action, extra=fields))


def about(review: Review, action: str, actor: Actor, **details: object) -> None:
    """Add an event about a review, with the digest of its current revision."""
    digest = review.current.digest
    record(action, actor, run_id=review.run_id, review_id=review.id, digest=digest, **details)


def record_and_seal(action: str, actor: Actor, details: JsonObject) -> AuditEvent:
    """For a change that needs the event's number. It holds up the sealer until it commits."""
    locks.lock("audit")
    (event,) = append([_unsealed(action, actor, details)])
    return event


def _unsealed(action: str, actor: Actor, details: JsonObject, **ids: UUID | None) -> Contents:
    now = timezone.now()
    if not any(ids.values()):
        ids["review_id"] = actor.approved_change
    return {
        "at": now.replace(microsecond=now.microsecond // 1000 * 1000),  # All that `dumpdata` keeps.
        "action": action,
        "actor": str(actor),
        "groups": list(actor.groups.values()),
        "channel": actor.channel,
        "details": jsonable(details),
        **ids,
    }


def _save(events: list[Contents]) -> None:
    """Where writers take turns anyway, there is nothing to gain by sealing later."""
    if postgres.is_used():
        UnsealedEvent.objects.bulk_create(UnsealedEvent(**each) for each in events)
    else:
        append(events)

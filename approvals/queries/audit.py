"""Reading and checking the audit trail."""

from django.db.models import QuerySet

from approvals.domain.errors import Refusal
from approvals.models import AuditEvent, Review
from approvals.models.audit import FIRST_HASH
from approvals.queries.actors import Actor, require_admin


def all_events(actor: Actor) -> QuerySet[AuditEvent]:
    require_admin(actor)
    return AuditEvent.objects.all()


def events_of(review: Review) -> QuerySet[AuditEvent]:
    """Whoever may see a review may see its receipt."""
    return AuditEvent.objects.filter(review_id=review.id)


def verified_head(*, earlier_head: str | None = None) -> tuple[int, str]:
    """Give the number of events and the last one's hash, or say where the chain breaks."""
    count, head = 0, FIRST_HASH
    wanted = (earlier_head or FIRST_HASH).strip().lower()
    seen = wanted == head
    try:
        for event in AuditEvent.objects.iterator():
            count += 1
            if event.number != count or event.previous_hash != head:
                raise Refusal(f"The chain is broken: event {count} is missing or out of place.")
            if event.hash != event.expected_hash():
                raise Refusal(f"The chain is broken: event {count} was altered.")
            head = event.hash
            seen = seen or head == wanted
    except ValueError:
        raise Refusal(f"The chain is broken: event {count + 1} cannot be read.") from None
    if not seen:
        raise Refusal("The chain does not hold that head: its end was cut off or rewritten.")
    return count, head

"""Reading the audit trail."""

from django.db.models import QuerySet

from approvals.accounts.actors import Actor, require_auditor
from approvals.audit.sealing import seal
from approvals.domain.states import Channel
from approvals.models import AuditEvent, Review, Run


def sealed_events() -> QuerySet[AuditEvent]:
    seal()
    return AuditEvent.objects.all()


def all_events(actor: Actor) -> QuerySet[AuditEvent]:
    require_auditor(actor)
    return sealed_events()


def events_of(review: Review) -> QuerySet[AuditEvent]:
    """Whoever may see a review may see its receipt."""
    return sealed_events().filter(review_id=review.id)


def cancellation_of(run: Run) -> AuditEvent | None:
    """Whoever may see a run may see who cancelled it. It ends later if a step was under way."""
    events = sealed_events().filter(run_id=run.id, action__in=["run.ending", "run.cancelled"])
    return events.exclude(channel=Channel.WORKER).last()

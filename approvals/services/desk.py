"""Working on a review together."""

from datetime import timedelta
from uuid import UUID

from django.utils import timezone

from approvals import hints
from approvals.models import Comment, Presence
from approvals.queries.actors import Actor
from approvals.queries.reviews import get_review
from approvals.services import audit
from approvals.services.decisions import check_message
from approvals.services.transactions import writing

_PRESENCE_LASTS = timedelta(seconds=45)
"""An open page renews it every 20 seconds."""


@writing()
def comment(*, actor: Actor, review_id: UUID, text: str) -> None:
    review = get_review(actor, review_id)
    check_message(text)
    assert actor.user is not None
    Comment.objects.create(review=review, user=actor.user, text=text)
    audit.about(review, "review.commented", actor, message=text)


@writing()
def set_present(*, actor: Actor, review_id: UUID, present: bool) -> None:
    review, now = get_review(actor, review_id), timezone.now()
    Presence.objects.filter(until__lte=now).delete()
    was_present = Presence.objects.filter(review=review, user=actor.user).delete()[0] > 0
    if present and actor.user:
        Presence.objects.create(review=review, user=actor.user, until=now + _PRESENCE_LASTS)
    # Every open inbox hears a hint, so give one only if someone is here to see the change.
    others = Presence.objects.filter(review=review).exclude(user=actor.user)
    if present != was_present and others.exists():
        hints.give(hints.changed(review.topic))

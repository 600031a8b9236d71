"""Who has a review open."""

from datetime import timedelta
from uuid import UUID

from django.utils import timezone

from approvals.accounts.actors import Actor
from approvals.db import locks, pubsub
from approvals.db.transactions import publish, write_transaction
from approvals.models import Presence
from approvals.reviews.queries import get_review

_PRESENCE_LASTS = timedelta(seconds=45)
"""An open page renews it every 20 seconds."""


@write_transaction()
def set_present(*, actor: Actor, review_id: UUID, present: bool) -> None:
    review, now = get_review(actor, review_id), timezone.now()
    locks.lock("presence", review.pk)
    Presence.objects.filter(review=review, until__lte=now).delete()
    was_present = Presence.objects.filter(review=review, user=actor.user).delete()[0] > 0
    if present and actor.user:
        Presence.objects.create(review=review, user=actor.user, until=now + _PRESENCE_LASTS)
    # Every open inbox hears a message, so give one only if someone is here to see the change.
    others = Presence.objects.filter(review=review).exclude(user=actor.user)
    if present != was_present and others.exists():
        publish(pubsub.changed(review.topic))

"""Queueing notices for people, in the transaction of the change that they tell of."""

import re
from collections.abc import Collection
from datetime import datetime, timedelta

from django.contrib.auth.models import Group
from django.db.models import Q
from django.utils import timezone

from approvals.accounts import people
from approvals.conf import conf
from approvals.db import pubsub
from approvals.db.transactions import publish
from approvals.domain.states import DeliveryStatus, Medium, Notice
from approvals.models import Delivery, Review
from approvals.models.deputies import deputyships_at

_LONGEST_WARNING = timedelta(hours=1)


def tell(
    review: Review,
    notice: Notice,
    groups: Collection[Group],
    *,
    users: Collection[object] = (),
    at: datetime | None = None,
) -> None:
    """Tell these groups and users, and their deputies. Of an unknown outcome, tell admins too."""
    due_at = at or timezone.now()
    recipients: list[tuple[Medium, object]] = []
    if conf.sends_mail and (groups or users):
        whom = Q(groups__in=groups) | Q(pk__in=users)
        if notice not in (Notice.MENTIONED, Notice.SUSPENDED):
            away = deputyships_at(due_at).filter(person__in=people.active().filter(whom))
            whom |= Q(pk__in=away.values("deputy"))
        whom |= Q(pk__in=people.admins()) if notice == Notice.UNKNOWN else Q()
        listeners = people.active() if notice == Notice.MENTIONED else people.may_vote()
        told = listeners.filter(whom).exclude(sayso_preferences__notices=False)
        recipients += [(Medium.EMAIL, user.pk) for user in set(told) if people.email_of(user)]
    chats = {"", *(re.sub(r"\W", "_", group.name).upper() for group in groups)} if groups else set()
    recipients += [(Medium.CHAT, name) for name in chats & conf.CHAT_URLS.keys()]
    if recipients:
        Delivery.objects.bulk_create(
            Delivery(medium=medium, recipient=str(who), event=notice, review=review, due_at=due_at)
            for medium, who in recipients
        )
        publish(pubsub.DELIVERIES)


def warn_of_deadline(
    review: Review, groups: Collection[Group], *, users: Collection[object]
) -> None:
    """Warn when a quarter of its time is left, or an hour if that is less."""
    if review.expires_at is None:
        return
    at = review.expires_at - min((review.expires_at - review.created_at) / 4, _LONGEST_WARNING)
    warnings = Delivery.objects.filter(review=review, event=Notice.DEADLINE)
    warnings.filter(status=DeliveryStatus.QUEUED, tried_at=None).delete()
    if not warnings.exists():
        tell(review, Notice.DEADLINE, groups, users=users, at=at)

"""Queueing notices for people, in the transaction of the change that they tell of."""

import re
from collections.abc import Collection
from datetime import datetime, timedelta

from django.conf import settings
from django.contrib.auth import get_user_model
from django.contrib.auth.models import Group
from django.db.models import Q
from django.utils import timezone

from approvals import hints
from approvals.domain.states import DeliveryStatus, Medium, Notice
from approvals.models import Delivery, Review

_LONGEST_WARNING = timedelta(hours=1)


def tell(
    review: Review, notice: Notice, groups: Collection[Group], *, at: datetime | None = None
) -> None:
    """Tell these groups and, of an unknown outcome, the admins too."""
    recipients: list[tuple[Medium, object]] = []
    if settings.EMAIL_HOST and groups:
        whom = (
            Q(groups__in=groups) | Q(is_superuser=True)
            if notice == Notice.UNKNOWN
            else Q(groups__in=groups)
        )
        users = get_user_model().objects.filter(whom, is_active=True).exclude(email="")
        wanting = users.exclude(sayso_preferences__notices=False).values_list("pk", flat=True)
        recipients += [(Medium.EMAIL, pk) for pk in set(wanting)]
    chats = {"", *(re.sub(r"\W", "_", group.name).upper() for group in groups)} if groups else set()
    recipients += [(Medium.CHAT, name) for name in chats & settings.SAYSO_CHAT_URLS.keys()]
    if recipients:
        due_at = at or timezone.now()
        Delivery.objects.bulk_create(
            Delivery(medium=medium, recipient=str(who), event=notice, review=review, due_at=due_at)
            for medium, who in recipients
        )
        hints.give(hints.DELIVERIES)


def warn_of_deadline(review: Review, groups: Collection[Group]) -> None:
    """Warn when a quarter of its time is left, or an hour if that is less."""
    if review.expires_at is None:
        return
    at = review.expires_at - min((review.expires_at - review.created_at) / 4, _LONGEST_WARNING)
    warnings = Delivery.objects.filter(review=review, event=Notice.DEADLINE)
    warnings.filter(status=DeliveryStatus.QUEUED, tried_at=None).delete()
    if not warnings.exists():
        tell(review, Notice.DEADLINE, groups, at=at)

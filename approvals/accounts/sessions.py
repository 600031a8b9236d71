"""Ending a deactivated person's sign-ins and tokens for good.

Django only ignores them while the account is inactive, so a stolen cookie would work again after
a reactivation. These are receivers because a host project deactivates people in its own code.
"""

import time
from collections.abc import Collection
from typing import Any

from django.contrib.auth import get_user_model, logout
from django.contrib.auth.signals import user_logged_in
from django.db.models.signals import pre_save
from django.dispatch import receiver
from django.http import HttpRequest
from django.utils import timezone

from approvals.accounts import people
from approvals.accounts.tokens import revoke_tokens_of
from approvals.db.transactions import write_transaction
from approvals.models import Preferences
from approvals.registry import offered


def sign_out_if_ended(request: HttpRequest) -> None:
    if request.user.is_authenticated and people.has_ended(request.session, request.user):
        logout(request)


@receiver(user_logged_in)
def _note_the_time(request: HttpRequest | None, **_: object) -> None:
    if request is not None and hasattr(request, "session"):
        request.session[people.SIGNED_IN_AT] = time.time()


@receiver(pre_save)  # With no sender, to hear of a proxy of the user model too.
def _end_access(
    instance: Any, raw: bool, update_fields: Collection[str] | None, **_: object
) -> None:
    """On reactivation as well: `QuerySet.update` may have deactivated them, and sends no signal."""
    if raw or not isinstance(instance, get_user_model()) or not people.has_field("is_active"):
        return
    if instance.pk is None or (update_fields is not None and "is_active" not in update_fields):
        return
    if people.everyone().filter(pk=instance.pk, is_active=not instance.is_active).exists():
        with write_transaction():
            ended = {"signed_out_at": timezone.now()}
            Preferences.objects.update_or_create(user_id=instance.pk, defaults=ended)
            revoke_tokens_of(instance)
            for end_access in offered("accounts", "end_access"):
                end_access(instance)

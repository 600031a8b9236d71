"""Remembering which forms have been sent, and where each led."""

from datetime import timedelta

from django.utils import timezone

from approvals.db.transactions import write_transaction
from approvals.models import FormSubmission

_REMEMBERED = timedelta(days=7)
_ABANDONED_AFTER = timedelta(minutes=1)
"""No request takes this long, so the process that had it has died."""


@write_transaction()
def begin(key: str) -> str | None:
    """Give None the first time. Later, give where it led, which is empty while it is under way."""
    now, sent = timezone.now(), FormSubmission.objects
    sent.filter(created_at__lt=now - _REMEMBERED).delete()
    sent.filter(key=key, location="", created_at__lt=now - _ABANDONED_AFTER).delete()
    submission, is_first = sent.get_or_create(key=key)
    return None if is_first else submission.location


@write_transaction()
def finish(key: str, location: str | None) -> None:
    """Without a location it was refused, and may be sent again."""
    if location is None:
        FormSubmission.objects.filter(key=key).delete()
    else:
        FormSubmission.objects.filter(key=key).update(location=location)

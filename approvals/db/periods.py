"""Ranges of days, in the reader's time zone."""

from datetime import date, datetime, time

from django.db.models import Q
from django.utils import timezone


def within(field: str, since: date | None, until: date | None) -> Q:
    """Both days count, and either may be open."""
    ends = {"gte": (since, time.min), "lte": (until, time.max)}
    return Q(**{f"{field}__{end}": _moment(day, at) for end, (day, at) in ends.items() if day})


def _moment(day: date, clock: time) -> datetime:
    """The ends of the calendar are pulled in, so that no time zone can push them past it."""
    return timezone.make_aware(
        datetime.combine(min(max(day, date(1970, 1, 2)), date(9000, 1, 1)), clock)
    )

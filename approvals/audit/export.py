"""Audit events as they are exported: each with what it was about."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

from django.db.models import QuerySet

from approvals.models import AuditEvent, Review, Revision
from approvals.models.reviews import details
from sayso_client.shared.language import ENGLISH, written_for
from sayso_client.shared.values import JsonObject

_AT_ONCE = 500
_WITH_VALUES = {f"review.{each}" for each in ("proposed", "approved", "edited", "answered")}


def exported(events: QuerySet[AuditEvent]) -> Iterator[JsonObject]:
    """No hash covers `summary` and `values`. An event's `digest` is that of its values."""
    remaining = events.iterator()
    while batch := list(islice(remaining, _AT_ONCE)):
        found = reviews_named_by(batch)
        with written_for(ENGLISH):
            rows = [e.written() | _about(e, found.get(e.review_id)) for e in batch]
        yield from rows


def reviews_named_by(events: Iterable[AuditEvent]) -> dict[Any, Review]:
    """By id, each with all that its title needs."""
    reviews = Review.objects.select_related("pause").defer("words", "written", "pause__payload")
    return reviews.prefetch_related(*details()).in_bulk({each.review_id for each in events})


def revision_meant(event: AuditEvent, review: Review) -> Revision:
    """As it stood then: the proposal of a payment that was edited down has the larger amount."""
    meant = (each for each in review.all_revisions if each.digest == event.details.get("digest"))
    return next(meant, review.current)


def _about(event: AuditEvent, review: Review | None) -> JsonObject:
    if review is None:
        return {}
    content = revision_meant(event, review).content
    values = {"values": content} if event.action in _WITH_VALUES else {}
    return {"summary": review.title_for(content), **values}

"""The actions that an auditor looks at first. Pages call these exceptions."""

from collections.abc import Callable
from datetime import timedelta
from enum import StrEnum

from django.db.models import Exists, F, OuterRef, Q, QuerySet, TextField
from django.db.models.functions import Cast

from approvals.domain.states import (
    ANSWERS,
    VOTES,
    EffectStatus,
    Resolution,
    ReviewKind,
    ReviewStatus,
    RunStatus,
)
from approvals.models import AuditEvent, Decision, Review

HASTY = timedelta(seconds=10)


class Anomaly(StrEnum):
    BY_REQUESTER = "by_requester"
    HASTY = "hasty"
    DESPITE_WARNING = "despite_warning"
    TRIED_AGAIN = "tried_again"
    NEVER_RAN = "never_ran"
    PAUSE_CAUGHT = "pause_caught"


def reviews_with(anomaly: Anomaly) -> Q:
    return _FILTERS[anomaly]()


def _votes() -> QuerySet[Decision]:
    current = Decision.objects.filter(review=OuterRef("pk"), revision_number=OuterRef("revision"))
    return current.filter(type__in=[*VOTES, *ANSWERS], user__isnull=False)


def _approved(votes: QuerySet[Decision]) -> Q:
    is_answered = Q(status=ReviewStatus.ANSWERED, kind=ReviewKind.QUESTION)
    return Q(Exists(votes)) & (Q(status=ReviewStatus.APPROVED) | is_answered)


def _hasty() -> Q:
    """Counted from when it was asked or, in a later stage, from when that opened."""
    at_once = Q(created_at__lt=F("review__created_at") + HASTY)
    opened = F("review__stage_opened_at")
    in_its_turn = Q(stage=F("review__stage"), stage__gt=1, created_at__lt=opened + HASTY)
    earlier = Decision.objects.filter(review=OuterRef("review"), pk__lt=OuterRef("pk"))
    just_before = earlier.filter(
        stage__lt=OuterRef("stage"), created_at__gt=OuterRef("created_at") - HASTY
    )
    return _approved(_votes().filter(at_once | in_its_turn | Q(Exists(just_before))))


def _despite_warning() -> Q:
    """A decision keeps its warnings first, and then its notes that a value is new."""
    votes = _votes().alias(kept=Cast("findings", TextField())).filter(kept__startswith='[{"code"')
    warned = votes.exclude(kept__startswith='[{"code": "new"')
    began = Q(effect__isnull=False) & ~Q(effect__status=EffectStatus.FAILED)
    # A graph that asks by itself also acts by itself.
    went_on = Q(effect=None) & (Q(kind=ReviewKind.QUESTION) | Q(run__status=RunStatus.SUCCEEDED))
    return _approved(warned) & Q(not_run="") & (began | went_on)


def _tried_again() -> Q:
    """By a person's word, by a repeatable step itself, or as a repeat that was approved."""

    def was_unknown(review: str) -> Exists:
        return Exists(
            AuditEvent.objects.filter(review_id=OuterRef(review), action="effect.unknown")
        )

    again = Q(effect__starts__gt=1) | Q(effect__resolution=Resolution.RETRY)
    released = Review.objects.filter(again, run=OuterRef("run"), released_by=OuterRef("pk"))
    is_repeat = Q(was_unknown("repeats"), effect__isnull=False)
    return (again & Q(was_unknown("pk"))) | is_repeat | Q(Exists(released))


def _never_ran() -> Q:
    return Q(status=ReviewStatus.APPROVED) & (~Q(not_run="") | Q(run=None, effect=None))


_FILTERS: dict[Anomaly, Callable[[], Q]] = {
    Anomaly.BY_REQUESTER: lambda: _approved(_votes().filter(by_requester=True)),
    Anomaly.HASTY: _hasty,
    Anomaly.DESPITE_WARNING: _despite_warning,
    Anomaly.TRIED_AGAIN: _tried_again,
    Anomaly.NEVER_RAN: _never_ran,
    Anomaly.PAUSE_CAUGHT: lambda: Q(pause_caught=True),
}

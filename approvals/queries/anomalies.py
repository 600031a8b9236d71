"""The actions that an auditor looks at first. Pages call these exceptions."""

from collections.abc import Callable
from datetime import timedelta
from enum import StrEnum

from django.contrib.auth import get_user_model
from django.db.models import Exists, F, OuterRef, Q, QuerySet, TextField, Value
from django.db.models.functions import Cast, Concat

from approvals.domain.states import (
    ANSWERS,
    VOTES,
    EffectStatus,
    Resolution,
    ReviewKind,
    ReviewStatus,
)
from approvals.models import AuditEvent, Decision, Review
from approvals.queries import people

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


def _by_requester() -> Q:
    """An outside agent names the requester in any of the ways that `domain.requesters` reads."""
    model, asked = get_user_model(), Q()
    names = [*filter(people.has_field, (model.USERNAME_FIELD, model.get_email_field_name()))]
    is_named = Q(review__run=None) | Q(review__run__requester__gt="")
    for voter in ("user", "on_behalf_of"):
        asked |= Q(review__run__started_by_user=F(voter))
        for name in (f"{voter}__{each}" for each in names):
            text = Cast(name, TextField())
            forms = [("iexact", before, "") for before in ("", "@", "user:", "mailto:")]
            forms += [("iendswith", "<", ">"), ("istartswith", "", " <")]
            written = (
                (
                    f"review__requester__{lookup}",
                    Concat(Value(a), text, Value(b), output_field=TextField()),
                )
                for lookup, a, b in forms
            )
            asked |= Q(*written, _connector=Q.OR) & Q(is_named, **{f"{name}__gt": ""})
    return _approved(_votes().filter(asked))


def _hasty() -> Q:
    """Counted from when it was asked or, for its last stage, from when that opened."""
    at_once = Q(created_at__lt=F("review__created_at") + HASTY)
    opened = F("review__stage_opened_at")
    in_its_turn = Q(stage=F("review__stage"), stage__gt=1, created_at__lt=opened + HASTY)
    return _approved(_votes().filter(at_once | in_its_turn))


def _despite_warning() -> Q:
    """A decision keeps its warnings first, and then its notes that a value is new."""
    votes = _votes().alias(kept=Cast("findings", TextField())).filter(kept__startswith='[{"code"')
    warned = votes.exclude(kept__startswith='[{"code": "new"')
    return _approved(warned) & Q(not_run="") & ~Q(effect__status=EffectStatus.FAILED)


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
    Anomaly.BY_REQUESTER: _by_requester,
    Anomaly.HASTY: _hasty,
    Anomaly.DESPITE_WARNING: _despite_warning,
    Anomaly.TRIED_AGAIN: _tried_again,
    Anomaly.NEVER_RAN: _never_ran,
    Anomaly.PAUSE_CAUGHT: lambda: Q(pause_caught=True),
}

"""Who may read a run or a review. Lists, single rows and the socket all ask here."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from django.db.models import Exists, OuterRef, Q, QuerySet, Value
from django.utils import timezone

from approvals.accounts import people
from approvals.accounts.actors import Role
from approvals.db.expressions import RowByRowExists
from approvals.domain.states import ReviewStatus
from approvals.models import ChangeRequest, Decision, Deputyship, Participant, Review, Run
from approvals.models.deputies import deputyships_at


@dataclass(frozen=True)
class _Grant:
    """Rows that each open a review, and with it its run, to a user or to a group's members."""

    rows: QuerySet[Any]
    to: str

    def held_by(self, user: Value) -> QuerySet[Any]:
        if self.to == "group":
            return self.rows.filter(group__in=people.memberships(user).values("groups"))
        return self.rows.filter(user=user)


_GRANTS = [
    _Grant(Review.groups.through.objects.all(), to="group"),
    _Grant(Participant.objects.filter(is_asked=True), to="user"),
    _Grant(ChangeRequest.objects.all(), to="group"),
    # Their own edit may have sent it on to others, and a deputy's dates end.
    _Grant(
        Decision.objects.filter(Q(review__revision__gt=1) | Q(on_behalf_of__isnull=False)),
        to="user",
    ),
]
_IS_NO_LONGER_AS_APPROVED = Q(erased_at__isnull=False, status=ReviewStatus.APPROVED, effect=None)
"""Its agent has not claimed it, and would take what an erasure has left for what was approved."""


def readable_runs(role: Role, who: Value, now: datetime, *, run: str = "pk") -> Q:
    """Match rows whose run may be read. `run` is the lookup from the row to its run."""
    if role == Role.OVERSEER:
        return Q()
    if role == Role.AGENT:
        return Q(**{"started_by_agent" if run == "pk" else f"{run}__started_by_agent": who})
    started = Q(started_by_user=who)
    if run != "pk":
        # Not a join, for which PostgreSQL would read every run to check a few hundred rows.
        started = Q(RowByRowExists(Run.objects.filter(started, pk=OuterRef(run))))
    granted = Review.objects.filter(_granted(role, who, now), run=OuterRef(run))
    return started | Q(RowByRowExists(granted))


def readable_reviews(role: Role, who: Value, now: datetime) -> Q:
    if role == Role.OVERSEER:
        return Q()
    directly = (
        Q(run=None, agent=who) & ~_IS_NO_LONGER_AS_APPROVED
        if role == Role.AGENT
        else _granted(role, who, now)
    )
    return directly | readable_runs(role, who, now, run="run")


def readers_of(topics: Collection[str]) -> dict[str, set[tuple[str, object]]]:
    """Give the ("user", id) and ("group", id) pairs that may read each run or posted review."""
    readers = defaultdict(set)
    for topic, kind, key in _grants_on(topics):
        readers[str(topic)].add((kind, key))
    return readers


def reviews_under(topics: Collection[str]) -> QuerySet[Review]:
    return Review.objects.filter(Q(run__in=topics) | Q(pk__in=topics, run=None))


def _granted(role: Role, user: Value, now: datetime) -> Q:
    held = [each.held_by(user).filter(review=OuterRef("pk")) for each in _GRANTS]
    if role == Role.DEPUTY:
        held.append(_covering(now).filter(deputy=user))
    return Q(*map(RowByRowExists, held), _connector=Q.OR)


def _covering(now: datetime) -> QuerySet[Deputyship]:
    """Match those for someone who may decide the outer review, if it was open in their dates."""
    review = OuterRef(OuterRef("pk"))
    groups = Review.groups.through.objects.filter(review=review).values("group")
    asked = Participant.objects.filter(review=review, is_asked=True).values("user")
    was_over = Review.objects.filter(pk=review, closed_at__lt=OuterRef("starts_at"))
    is_theirs = Q(person__groups__in=groups) | Q(person__in=asked)
    is_active = people.active().filter(pk=OuterRef("person"))
    return deputyships_at(now).filter(is_theirs, Exists(is_active), ~Exists(was_over))


def _grants_on(topics: Collection[str]) -> Iterator[tuple[object, str, object]]:
    for run_id, user_id in Run.objects.filter(pk__in=topics).values_list("pk", "started_by_user"):
        yield run_id, "user", user_id
    for grant in _GRANTS:
        rows = grant.rows.filter(review__in=reviews_under(topics))
        for run_id, review_id, key in rows.values_list("review__run", "review", grant.to):
            yield run_id or review_id, grant.to, key
    now = timezone.now()
    for deputy in set(deputyships_at(now).values_list("deputy", flat=True)):
        covered = reviews_under(topics).filter(RowByRowExists(_covering(now).filter(deputy=deputy)))
        for run_id, review_id in covered.values_list("run", "pk"):
            yield run_id or review_id, "user", deputy

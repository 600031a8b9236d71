"""How the queue has gone lately, and what people decided. Each reviewer sees only their own."""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import date, datetime, time, timedelta
from statistics import median
from typing import Any

from django.contrib.auth import get_user_model
from django.db.models import Count, Q, QuerySet
from django.utils import timezone

from approvals.accounts.actors import Actor
from approvals.domain.states import REFUSALS, DecisionType, Fate, ReviewKind, ReviewStatus
from approvals.models import Decision, Revision
from approvals.reviews.queries import visible_reviews
from sayso_client.shared.values import changed_fields

ENOUGH_TO_TELL = 20
_DECIDED = (ReviewStatus.APPROVED, ReviewStatus.REJECTED, ReviewStatus.ANSWERED)
_DISPUTES = (DecisionType.EDIT, *REFUSALS)
_LATEST_DISPUTES, _SHOWN = 1_000, 5


@dataclass
class Shares:
    agent: str
    name: str
    counts: Counter[str] = field(default_factory=Counter)
    edited_fields: list[tuple[str, int]] = field(default_factory=list)
    reasons: list[tuple[str, int]] = field(default_factory=list)

    @property
    def total(self) -> int:
        return self.counts.total()

    @property
    def is_a_formality(self) -> bool:
        """Whether people wave nearly all of them through, so that a rule might do it for them."""
        return self.total >= ENOUGH_TO_TELL and self.counts["approved"] >= 0.95 * self.total


@dataclass(frozen=True)
class Insights:
    backlog: dict[date, int]
    """How many were waiting at the end of each day."""
    waits: dict[date, timedelta | None]
    """The median time to a decision, among each day's."""
    decided: int
    """By people."""
    expired: int
    denied: int
    """By a rule, at once or while they waited."""
    allowed: int
    usual_wait: timedelta | None
    actions: list[Shares]
    start: datetime


def insights(actor: Actor, *, days: int) -> Insights:
    dates = [timezone.localdate() - timedelta(days=back) for back in reversed(range(days))]
    start = timezone.make_aware(datetime.combine(dates[0], time.min))
    rows = visible_reviews(actor).prefetch_related(None).exclude(kind=ReviewKind.CHANGE)
    unseen = rows.filter(automatic=True, released_by=None, closed_at__gte=start)
    by_rules = unseen.exclude(requirements=[]).aggregate(
        allowed=Count("pk", filter=Q(status=ReviewStatus.APPROVED)),
        denied=Count("pk", filter=Q(status=ReviewStatus.REJECTED)),
    )
    rows = rows.filter(Q(status=ReviewStatus.PENDING) | Q(closed_at__gte=start), automatic=False)
    fields = ("created_at", "closed_at", "status", "call__fate", "kind", "agent__name", "name")
    opened, closed = [], []
    waits: defaultdict[date, list[float]] = defaultdict(list)
    actions: dict[tuple[str, str], Shares] = {}
    undecided: Counter[str] = Counter()
    zone = timezone.get_current_timezone()
    for created_at, closed_at, status, fate, kind, agent, name, sent_back in rows.values_list(
        *fields, "sent_back"
    ):
        opened.append(created_at)
        if closed_at:
            closed.append(closed_at)
        is_denied = status == ReviewStatus.REJECTED and fate != Fate.REJECTED
        if is_denied or status == ReviewStatus.EXPIRED:
            undecided[status] += 1
            continue
        if closed_at and status in _DECIDED:
            waits[closed_at.astimezone(zone).date()].append(
                (closed_at - created_at).total_seconds()
            )
        is_settled = status in (ReviewStatus.APPROVED, ReviewStatus.REJECTED)
        if kind == ReviewKind.ACTION and is_settled:
            is_edited = status == ReviewStatus.APPROVED and fate == Fate.EDITED
            shares = actions.get((agent, name)) or actions.setdefault(
                (agent, name), Shares(agent, name)
            )
            shares.counts["edited" if is_edited else "sent_back" if sent_back else status] += 1
    opened.sort()
    closed.sort()
    ends = {day: timezone.make_aware(datetime.combine(day, time.max)) for day in dates}
    every_wait = [wait for each in waits.values() for wait in each]
    return Insights(
        backlog={d: bisect_left(opened, end) - bisect_left(closed, end) for d, end in ends.items()},
        waits={day: _median(waits[day]) for day in dates},
        decided=len(every_wait),
        expired=undecided[ReviewStatus.EXPIRED],
        denied=undecided[ReviewStatus.REJECTED] + by_rules["denied"],
        allowed=by_rules["allowed"],
        usual_wait=_median(every_wait),
        actions=sorted(actions.values(), key=lambda shares: -shares.total)[:50],
        start=start,
    )


def _median(seconds: list[float]) -> timedelta | None:
    return timedelta(seconds=median(seconds)) if seconds else None


@dataclass(frozen=True)
class Reviewer:
    name: str
    count: int
    disputed: int
    wait: float
    reading: float | None


def reviewers(actor: Actor, since: datetime) -> list[Reviewer]:
    name = f"user__{get_user_model().USERNAME_FIELD}"
    columns = (name, "type", "created_at", "review__created_at", "seconds_open")
    by_name: defaultdict[str, list[tuple[Any, ...]]] = defaultdict(list)
    for who, kind, at, asked, seconds in _decisions(actor, since).values_list(*columns):
        by_name[str(who)].append((kind in _DISPUTES, (at - asked).total_seconds(), seconds))
    found = []
    for who, rows in by_name.items():
        disputed, waits, times = zip(*rows, strict=True)
        read = [seconds for seconds in times if seconds is not None]
        found.append(
            Reviewer(who, len(rows), sum(disputed), median(waits), median(read) if read else None)
        )
    return sorted(found, key=lambda each: -each.count)


def add_disputes(actor: Actor, since: datetime, actions: Sequence[Shares]) -> None:
    """Say which fields are edited most in each action, and why it is refused."""
    disputes = _decisions(actor, since).filter(type__in=_DISPUTES).order_by("-id")
    columns = (
        "review__agent__name",
        "review__name",
        "type",
        "message",
        "review",
        "revision_number",
    )
    rows = list(disputes.values_list(*columns)[:_LATEST_DISPUTES])
    edited = Revision.objects.filter(
        review__in={row[4] for row in rows if row[2] == DecisionType.EDIT}
    )
    contents = {
        (each.review_id, each.number): each.content
        for each in edited.only("review", "number", "content")
    }
    fields, reasons = (defaultdict[tuple[str, str], Counter[str]](Counter) for _ in range(2))
    for agent, name, kind, message, review, number in rows:
        if kind == DecisionType.EDIT:
            before, after = contents[review, number - 1], contents[review, number]
            fields[agent, name].update(changed_fields(before, after))
        elif message.strip():
            reasons[agent, name][" ".join(message.split())] += 1
    for action in actions:
        action.edited_fields = fields[action.agent, action.name].most_common(_SHOWN)
        action.reasons = reasons[action.agent, action.name].most_common(_SHOWN)


def _decisions(actor: Actor, since: datetime) -> QuerySet[Decision]:
    made = Decision.objects.filter(created_at__gte=since, user__isnull=False).order_by()
    made = made.exclude(review__kind=ReviewKind.CHANGE)
    return made if actor.reads_all else made.filter(user=actor.user)

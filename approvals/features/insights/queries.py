"""How the queue has gone lately."""

from bisect import bisect_left
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from datetime import date, datetime, time, timedelta
from statistics import median

from django.db.models import Count, Q
from django.utils import timezone

from approvals.accounts.actors import Actor
from approvals.domain.states import Fate, ReviewKind, ReviewStatus
from approvals.reviews.queries import visible_reviews

ENOUGH_TO_TELL = 20
_DECIDED = (ReviewStatus.APPROVED, ReviewStatus.REJECTED, ReviewStatus.ANSWERED)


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

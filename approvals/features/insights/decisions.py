"""What people's decisions say of them, and of each step. Each reviewer sees only their own."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from statistics import median
from typing import Any

from django.contrib.auth import get_user_model
from django.db.models import QuerySet

from approvals.accounts.actors import Actor
from approvals.domain.states import REFUSALS, DecisionType, ReviewKind
from approvals.features.insights.queries import Shares
from approvals.models import Decision, Revision
from sayso_client.shared.values import changed_fields

_DISPUTES = (DecisionType.EDIT, *REFUSALS)
_LATEST_DISPUTES, _SHOWN = 1_000, 5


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

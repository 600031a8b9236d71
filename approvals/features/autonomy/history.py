"""People's latest decisions on one step, as evidence."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import date
from typing import Any
from uuid import UUID

from django.db.models import OuterRef, Q, QuerySet, Subquery, TextField
from django.db.models.functions import Cast
from django.utils import timezone

from approvals.domain.message_codes import MessageCode
from approvals.domain.states import (
    REFUSALS,
    Channel,
    DecisionType,
    ReviewKind,
    ReviewStatus,
    StepKind,
)
from approvals.features.autonomy.calls import Amount, Shape, Step, amount_in
from approvals.models import Agent, Decision, Review, Revision
from approvals.models.shared_lists import whole
from approvals.policy import references
from approvals.policy.conditions import Subject
from approvals.policy.rule import Rule
from approvals.policy.verdicts import judge
from sayso_client.shared import schemas
from sayso_client.shared.values import JsonObject, dumps, loads

LATEST = 2_000
"""Older decisions say less about today's agent, and reading them all would take too long."""
_WAITING = 50
"""Read apart from those, or a backlog would push the decisions out."""
UNHURRIED = 3
"""Seconds for which a page must have been open before its approval says anything."""
_DISPUTES = (DecisionType.EDIT, DecisionType.RESPOND, *REFUSALS)
_LOOKS_BACK = ("recent_", "origin", "is_new", "requester")


@dataclass(frozen=True)
class Case:
    args: JsonObject
    amount: Amount | None
    day: date
    is_disputed: bool
    is_evidence: bool
    by_token: bool
    rules: frozenset[str]
    """The rules that would keep it from running today."""
    is_allowed: bool


@dataclass
class History:
    agent: Agent
    name: str
    kind: StepKind = StepKind.ACTION
    server: str = ""
    schema: JsonObject = field(default_factory=dict)
    cases: list[Case] = field(default_factory=list)
    began_again: MessageCode | None = None
    read: int = 0


def by_people() -> QuerySet[Review]:
    return Review.objects.filter(kind=ReviewKind.ACTION, automatic=False)


def proposals(reviews: QuerySet[Review], *more: str) -> Iterator[tuple[Any, ...]]:
    """Give each one's proposed values, schema, outline, shape and model, and then `more`."""
    first = Revision.objects.filter(review=OuterRef("pk"), number=1).order_by()
    rows = reviews.annotate(
        proposal=Subquery(first.values("content")), schema_text=Cast("schema", TextField())
    ).values_list("proposal", "schema_text", "model", *more)
    shapes: dict[object, tuple[JsonObject, JsonObject, Shape]] = {}
    for stored, text, *rest in rows:
        args = whole(stored)
        key = text, *((name, type(value)) for name, value in args.items())
        if key not in shapes:
            schema = (loads(text, depth=500) if text else None) or {}
            shapes[key] = schema, schemas.outline(schema), Shape.of(schema, args)
        yield args, *shapes[key], *rest


def history_of(agent: Agent, name: str, rules: Sequence[Rule]) -> History:
    """Since the step last changed. A call that is still waiting can show that it has."""
    latest = by_people().filter(agent=agent, name=name, released_by=None).order_by("-created_at")
    columns = (
        "pk",
        "status",
        "created_at",
        "run__parent",
        "call__kind",
        "call__server",
        "requirements",
    )
    is_waiting = Q(status=ReviewStatus.PENDING)
    rows = [
        *proposals(latest.exclude(is_waiting)[:LATEST], *columns),
        *proposals(latest.filter(is_waiting)[:_WAITING], *columns),
    ]
    rows.sort(key=lambda row: row[7])  # By `created_at`.
    history, step = History(agent, name, read=len(rows)), Step()
    if not rows:
        return history
    history.kind, history.server, history.schema = StepKind(rows[-1][-3]), rows[-1][-2], rows[-1][1]
    said, routing = _decisions([row[5] for row in rows]), _Routing(history, rules)
    zone = timezone.get_default_timezone()
    for args, schema, outline, shape, model, pk, status, at, parent, kind, server, asked in rows:
        if (kind, server) != (history.kind, history.server):
            continue
        if why := step.meet(shape, model):
            history.cases, history.began_again = [], why
        is_disputed = any(word in _DISPUTES for word, *_ in said[pk])
        if parent or not (is_disputed or status == ReviewStatus.APPROVED):
            continue
        considered = [channel for _, channel, is_considered in said[pk] if is_considered]
        case = Case(
            args,
            amount_in(args, schema, outline),
            at.astimezone(zone).date(),
            is_disputed,
            is_disputed or bool(considered),
            any(channel == Channel.API for _, channel, _ in said[pk]),
            *routing.of(args, schema, asked),
        )
        history.cases.append(case)
    return history


def _decisions(reviews: list[UUID]) -> defaultdict[UUID, list[tuple[str, str, bool]]]:
    """Give the type and the channel of each, and whether it was someone else's considered word."""
    found = defaultdict(list)
    made = Decision.objects.filter(review__in=reviews).order_by()
    columns = ("review", "user", "type", "channel", "seconds_open", "by_requester")
    for review, user, kind, channel, seconds, by_requester in made.values_list(*columns):
        # A decision in bulk has no page of its own, and so no time.
        is_hasty = channel == Channel.WEB and (seconds or 0) < UNHURRIED
        if user is not None:
            found[review].append((kind, channel, not (is_hasty or by_requester)))
    return found


class _Routing:
    """What today's rules would make of an earlier call."""

    def __init__(self, history: History, rules: Sequence[Rule]) -> None:
        self._history = history
        own = [each for each in rules if each.is_about(self._subject({}, {}))]
        self._rules = [(each, references.fields_in(each.when or "")) for each in own]
        self._known: dict[tuple[str, str], bool] = {}

    def of(
        self, args: JsonObject, schema: JsonObject, asked: list[JsonObject]
    ) -> tuple[frozenset[str], bool]:
        holding, allowing = set(), []
        for rule, fields in self._rules:
            if not rule.when:
                applies = True
            elif any(word in rule.when for word in _LOOKS_BACK):  # As it was found to then.
                applies = any(each["name"] == rule.name for each in asked)
            else:
                key = rule.name, dumps([args.get(name) for name in fields] or args)
                if key not in self._known:
                    verdict = judge([rule], self._subject(args, schema), needs_person=False)
                    is_doubted = any(each.doubt for each in verdict.rules)
                    self._known[key] = bool(verdict.rules) and not (
                        is_doubted and rule.then == "allow"
                    )
                applies = self._known[key]
            allowing += [rule] * (applies and rule.then == "allow")
            holding |= {rule.name} if applies and rule.then != "allow" else set()
        return frozenset(holding), any(holding <= {each.exception_to} for each in allowing)

    def _subject(self, args: JsonObject, schema: JsonObject) -> Subject:
        step = self._history.agent.name, self._history.kind, self._history.name
        return Subject(*step, args, "", lambda window: (), schema, server=self._history.server)

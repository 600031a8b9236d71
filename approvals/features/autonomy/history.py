"""People's latest decisions on one step, as evidence."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import date
from typing import Any, NamedTuple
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


class Proposal(NamedTuple):
    args: JsonObject
    schema: JsonObject
    outline: JsonObject
    shape: Shape
    row: Any
    """Its review's `model`, `created_at`, and any other columns that were asked for."""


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


def proposals(reviews: QuerySet[Review], *columns: str) -> Iterator[Proposal]:
    first = Revision.objects.filter(review=OuterRef("pk"), number=1).order_by()
    rows = reviews.annotate(
        proposal=Subquery(first.values("content")), schema_text=Cast("schema", TextField())
    ).values_list("proposal", "schema_text", "model", "created_at", *columns, named=True)
    shapes: dict[object, tuple[JsonObject, JsonObject, Shape]] = {}
    for row in rows:
        args, text = whole(row.proposal), row.schema_text
        key = text, *((name, type(value)) for name, value in args.items())
        if key not in shapes:
            schema = (loads(text, depth=500) if text else None) or {}
            shapes[key] = schema, schemas.outline(schema), Shape.of(schema, args)
        yield Proposal(args, *shapes[key], row)


def history_of(agent: Agent, name: str, rules: Sequence[Rule]) -> History:
    """Since the step last changed. A call that is still waiting can show that it has."""
    latest = by_people().filter(agent=agent, name=name, released_by=None).order_by("-created_at")
    columns = ("pk", "status", "run__parent", "call__kind", "call__server", "requirements")
    is_waiting = Q(status=ReviewStatus.PENDING)
    found = [
        *proposals(latest.exclude(is_waiting)[:LATEST], *columns),
        *proposals(latest.filter(is_waiting)[:_WAITING], *columns),
    ]
    found.sort(key=lambda each: each.row.created_at)
    if not found:
        return History(agent, name)
    last, step, zone = found[-1], Step(), timezone.get_default_timezone()
    kind, server = StepKind(last.row.call__kind), last.row.call__server
    history = History(agent, name, kind, server, last.schema, read=len(found))
    said, routing = _decisions([each.row.pk for each in found]), _Routing(history, rules)
    for args, schema, outline, shape, row in found:
        if (row.call__kind, row.call__server) != (kind, server):
            continue
        if why := step.meet(shape, row.model):
            history.cases, history.began_again = [], why
        is_disputed = any(word in _DISPUTES for word, *_ in said[row.pk])
        if row.run__parent or not (is_disputed or row.status == ReviewStatus.APPROVED):
            continue
        case = Case(
            args,
            amount_in(args, schema, outline),
            row.created_at.astimezone(zone).date(),
            is_disputed,
            is_disputed or any(is_considered for *_, is_considered in said[row.pk]),
            any(channel == Channel.API for _, channel, _ in said[row.pk]),
            *routing.of(args, schema, row.requirements),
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
        self._rules = [each for each in rules if each.is_about(self._subject({}, {}))]
        self._fields = {each.name: references.fields_in(each.when or "") for each in self._rules}
        self._known: dict[tuple[str, str], bool] = {}

    def of(
        self, args: JsonObject, schema: JsonObject, asked: list[JsonObject]
    ) -> tuple[frozenset[str], bool]:
        applying = [each for each in self._rules if self._applies(each, args, schema, asked)]
        holding = frozenset(rule.name for rule in applying if rule.then != "allow")
        allowing = [rule for rule in applying if rule.then == "allow"]
        return holding, any(holding <= {each.exception_to} for each in allowing)

    def _applies(
        self, rule: Rule, args: JsonObject, schema: JsonObject, asked: list[JsonObject]
    ) -> bool:
        if not rule.when:
            return True
        if any(word in rule.when for word in _LOOKS_BACK):  # As it was found to then.
            return any(each["name"] == rule.name for each in asked)
        key = rule.name, dumps([args.get(name) for name in self._fields[rule.name]] or args)
        if key not in self._known:
            verdict = judge([rule], self._subject(args, schema), needs_person=False)
            is_doubted_allow = rule.then == "allow" and any(each.doubt for each in verdict.rules)
            self._known[key] = bool(verdict.rules) and not is_doubted_allow
        return self._known[key]

    def _subject(self, args: JsonObject, schema: JsonObject) -> Subject:
        step = self._history.agent.name, self._history.kind, self._history.name
        return Subject(*step, args, "", lambda window: (), schema, server=self._history.server)

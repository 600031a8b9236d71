"""The register: one entry for each action, and for each answered question of a hosted run."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from itertools import islice

from django.contrib.auth import get_user_model
from django.db.models import (
    Exists,
    OuterRef,
    Prefetch,
    Q,
    QuerySet,
    TextField,
    prefetch_related_objects,
)
from django.db.models.functions import Cast

from approvals.accounts import people
from approvals.accounts.actors import Actor, require_auditor
from approvals.db.fields import fields_except
from approvals.db.periods import within
from approvals.domain import previews
from approvals.domain.previews import Payment
from approvals.domain.search import folded
from approvals.domain.states import ANSWERS, REFUSALS, EffectStatus, ReviewKind
from approvals.features.register import payees, references
from approvals.features.register.anomalies import Anomaly, reviews_with
from approvals.models import Agent, Decision, Effect, ReleasedStep, Review
from approvals.models.reviews import details, with_first_revision
from approvals.reviews.queries import decider, found_by
from sayso_client.shared import secrets, values
from sayso_client.shared.values import Json

_AT_ONCE = 500
_TROUBLES = (EffectStatus.UNKNOWN, EffectStatus.FAILED)
_SHOWN = (
    *("agent", "run", "server", "kind", "name", "schema", "summary", "description", "requester"),
    *("status", "revision", "automatic", "requirements", "sent_back", "not_run", "repeats"),
    *("requester_is_verified", "created_at", "closed_at"),
)


@dataclass(frozen=True)
class Selection:
    since: date | None = None
    until: date | None = None
    agent: str = ""
    person: str = ""
    q: str = ""
    exception: str = ""


@dataclass(frozen=True)
class Entry:
    review: Review

    @property
    def effect(self) -> Effect | None:
        return getattr(self.review, "effect", None)

    @cached_property
    def payment(self) -> Payment | None:
        review = self.review
        return None if review.is_question else previews.payment_in(review.args, review.schema)

    @property
    def answer(self) -> Json:
        return self.review.answer if self.review.is_question and self.review.is_given else None

    @property
    def refused_by(self) -> str:
        last = self.review.last_decision
        return decider(last) if last and last.type in REFUSALS else ""

    @property
    def decisions(self) -> list[Decision]:
        """Those of people, or of a caller, on the values as they stand."""
        current = (d for d in self.review.all_decisions if d.revision_id == self.review.current.pk)
        return [each for each in current if each.user_id or each.caller]

    @property
    def steps(self) -> list[ReleasedStep]:
        return list(vars(self.review).get("all_steps", ()))

    @property
    def troubled_step(self) -> ReleasedStep | None:
        """An answer, or its approval, is not done while a step that it released is not."""
        return next((step for step in self.steps if step.outcome in _TROUBLES), None)

    @property
    def payee(self) -> str:
        if self.payment and (chosen := self.payment.fields.get("payee")):
            return str(self.review.args[chosen])
        # A refund names only its order, whose record has the customer.
        record = (self.review.current.evidence.get("record") or {}) if self.payment else {}
        return payees.payee_in(self.review.args) or payees.payee_in(record.get("fields"))

    @property
    def given_results(self) -> list[tuple[str, Json]]:
        """What people have put in the place of a released step's own result."""
        effects = ((step.name, step.effect) for step in self.steps)
        return [(name, e.result) for name, e in effects if e and e.resolution and e.result]

    @property
    def rules(self) -> list[str]:
        """The one that settled it, or those that held it."""
        if (last := self.review.last_decision) and last.rule:
            return [last.rule]
        asked = (each for each in self.review.required if not (each.is_default or each.person))
        return [*dict.fromkeys(each.name for each in asked)]

    @property
    def edited_fields(self) -> list[str]:
        first, last = self.review.all_revisions[0], self.review.current
        return values.changed_fields(first.unmasked, last.unmasked) if self.review.is_edited else []

    @property
    def outcome(self) -> str:
        """The effect's status or, before there is one, the review's."""
        if self.review.not_run:
            return "not_run"
        if self.troubled_step:
            return self.troubled_step.outcome
        return self.effect.status if self.effect else self.review.status

    @property
    def resolution(self) -> str:
        """What a person said of it, or of a step that it released, when the outcome was unknown."""
        steps = [self.troubled_step] if self.troubled_step else self.steps
        effects = (self.effect, *(step.effect for step in steps))
        return next((each.resolution for each in effects if each and each.resolution), "")

    @property
    def reference(self) -> str:
        found = references.reference_in(self.effect.result, self.review.args) if self.effect else ""
        return "" if found == secrets.MASK else found


@dataclass(frozen=True)
class Total:
    """Of one currency. Negative amounts, and those whose unit is not stated, are added up apart."""

    listed: Payment
    done: Payment | None


def actions(actor: Actor, selection: Selection) -> QuerySet[Review]:
    require_auditor(actor)
    period = within("created_at", selection.since, selection.until)
    # A released step whose outcome was unknown is listed under its answer.
    is_listed = Q(kind=ReviewKind.ACTION, released_by=None) | Q(pause_caught=True)
    answered = Decision.objects.filter(review=OuterRef("pk"), type__in=ANSWERS)
    is_listed |= Q(Exists(answered), run__isnull=False)
    rows = Review.objects.filter(period, is_listed)
    rows = rows.filter(agent__name=selection.agent) if selection.agent else rows
    rows = rows.filter(_concerning(selection.person)) if selection.person else rows
    rows = rows.filter(reviews_with(Anomaly(selection.exception))) if selection.exception else rows
    for word in folded(selection.q).split()[:10]:
        rows = rows.filter(found_by(word))
    return rows


def with_entries(rows: QuerySet[Review]) -> QuerySet[Review]:
    """Read what `entries_of` takes, and little else."""
    of_effect = fields_except(Effect, "review", "status", "result", "resolution")
    unread = [*fields_except(Review, *_SHOWN), *(f"effect__{name}" for name in of_effect)]
    unread += ["first_revision__digest", "first_revision__created_at"]
    rows = with_first_revision(rows).select_related("effect")
    has_steps = Exists(ReleasedStep.objects.filter(answer=OuterRef("pk")))
    return rows.defer(*unread).annotate(has_steps=has_steps)


def entries_of(reviews: Sequence[Review]) -> list[Entry]:
    """Few were edited or released steps, and a prefetch is slow for each review that it names."""
    revisions, _ = details()
    steps = ReleasedStep.objects.select_related("run", "effect__resolved_by").only(
        *("answer", "name", "status", "distance", "may_repeat", "run__status"),
        *("effect__status", "effect__resolution", "effect__result", "effect__resolved_by"),
    )
    with_steps = [each for each in reviews if vars(each)["has_steps"]]
    prefetch_related_objects(with_steps, Prefetch("released_steps", steps, "all_steps"))
    prefetch_related_objects([each for each in reviews if each.revision > 1], revisions)
    _attach_agents_and_decisions(reviews)
    return [*map(Entry, reviews)]


def _attach_agents_and_decisions(reviews: Sequence[Review]) -> None:
    """A join would build the same few agents and people again for every row."""
    agents = Agent.objects.only("name").in_bulk({each.agent_id for each in reviews})
    unread = ("findings", "varies", "confirmation", "created_at")
    decisions = Decision.objects.filter(review__in=[each.pk for each in reviews]).defer(*unread)
    keys = {key for each in decisions for key in (each.user_id, each.on_behalf_of_id) if key}
    users, by_review = get_user_model()._base_manager.in_bulk(keys), defaultdict(list)
    for each in decisions:
        each.user, each.on_behalf_of = users.get(each.user_id), users.get(each.on_behalf_of_id)
        by_review[each.review_id].append(each)
    for review in reviews:
        review.agent, review.all_decisions = agents[review.agent_id], by_review[review.pk]


def entries(rows: QuerySet[Review]) -> Iterator[Entry]:
    """Oldest first, holding only a few in memory."""
    reviews = with_entries(rows).order_by("created_at", "pk").iterator(_AT_ONCE)
    while batch := list(islice(reviews, _AT_ONCE)):
        yield from entries_of(batch)


def totals(rows: QuerySet[Review]) -> list[Total]:
    def added_up(some: QuerySet[Review]) -> dict[tuple[str, bool, bool], Payment]:
        stored = filter(None, some.values_list("payment", flat=True).iterator())
        found = previews.totals(map(Payment.from_stored, stored))
        return {(each.currency, each.is_exact, each.amount < 0): each for each in found}

    undone = ReleasedStep.objects.filter(answer=OuterRef("pk"), effect__status__in=_TROUBLES)
    ended = rows.filter(~Exists(undone), effect__status=EffectStatus.SUCCEEDED)
    said = Effect.objects.filter(review__in=ended).alias(text=Cast("result", TextField()))
    accepted = said.filter(text__regex=r'"not_yet": ?("[^"]|true)')
    done = added_up(ended.exclude(effect__in=accepted))
    return [Total(total, done.get(key)) for key, total in added_up(rows).items()]


def _concerning(name: str) -> Q:
    """Those that this person asked for or decided, also through a deputy."""
    asked = Q(requester__iexact=name)
    if (user := people.user_named(name)) is None:
        return asked
    theirs = Decision.objects.filter(Q(user=user) | Q(on_behalf_of=user), review=OuterRef("pk"))
    by_address = Q(requester__iexact=address) if (address := people.email_of(user)) else Q()
    return asked | by_address | Q(Exists(theirs))

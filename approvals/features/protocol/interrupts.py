"""A run's reviews, put back together as the interrupts that it is paused on, and whose they are."""

from collections import defaultdict
from dataclasses import dataclass

from django.utils.text import capfirst

from approvals.accounts.actors import Actor
from approvals.domain.errors import Refusal
from approvals.models import Review, Run
from approvals.models.reviews import details
from approvals.reviews.decisions import callers, eligibility
from approvals.reviews.decisions.progress import progress_of
from approvals.reviews.queries import pending_keys
from sayso_client import dialects
from sayso_client.dialects import Dialect
from sayso_client.dialects.langchain import PER_CALL
from sayso_client.shared.language import all_of, any_of
from sayso_client.shared.values import Json, JsonObject, is_same


@dataclass(frozen=True)
class Interrupt:
    reviews: list[Review]
    """One for each thing that it asks, in order. Some may have been decided."""

    @property
    def id(self) -> str:
        """Not LangGraph's own, which stays the same when a call is asked about again."""
        return self.reviews[0].id.hex

    @property
    def pending(self) -> list[Review]:
        return [each for each in self.reviews if each.is_pending]

    @property
    def payload(self) -> JsonObject | None:
        """The graph's own. There is none if Sayso holds the step."""
        first = self.reviews[0]
        return first.pause.payload or ({"value": first.proposed} if first.is_question else None)

    @property
    def dialect(self) -> Dialect:
        return self.reviews[0].pause.adapter if self.payload else PER_CALL

    @property
    def shows_its_values(self) -> bool:
        """Defaults and validators may have made other values of those that a model wrote."""
        if self.payload is None or self.reviews[0].is_question or self.reviews[0].is_described:
            return True
        _, asked = dialects.read(self.payload["value"], self.payload.get("response_schema"))
        shown: Json = [[each.name, each.content] for each in asked]
        return is_same(shown, [[each.name, each.proposed] for each in self.reviews])


def interrupts_of(run: Run) -> list[Interrupt]:
    reviews = run.reviews.filter(pause__key__in=pending_keys(run.id)).select_related("pause")
    reviews = reviews.order_by("created_at").prefetch_related(*details())
    batches: defaultdict[str, list[Review]] = defaultdict(list)
    for review in (each for each in reviews if not each.pause.superseded):
        batches[review.pause.key].append(review)
    found = []
    for batch in batches.values():
        batch.sort(key=lambda review: review.pause.position)
        # Version 0.1.0 kept no payload, so each of its reviews stands for itself.
        is_whole = batch[0].pause.payload is not None
        found += [Interrupt(batch)] if is_whole else [Interrupt([each]) for each in batch]
    return [each for each in found if each.pending]


def is_their_turn(actor: Actor, interrupt: Interrupt) -> bool:
    """It only chooses what a page offers. The decision itself is checked as any other."""
    return all(_can_approve(actor, each) for each in interrupt.pending)


def waiting_for(interrupt: Interrupt) -> str:
    needed: dict[str, None] = {}
    for review in interrupt.pending:
        progress = progress_of(review)
        rules = [rule for rule, _count in progress.needed if rule.stage == progress.stage]
        needed |= dict.fromkeys(any_of(map(capfirst, rule.groups)) for rule in rules)
    return f"Waiting for {all_of(filter(None, needed)) or 'a reviewer'}"


def _can_approve(actor: Actor, review: Review) -> bool:
    if callers.rule_that_lets_answer(actor, review):
        return True
    try:
        eligibility.require_member(actor, review)
        eligibility.require_channel(actor, review.required)
        seat = eligibility.seat_to_approve(actor, review, progress_of(review))
    except Refusal:
        return False
    return not seat.factor and review.revision == 1

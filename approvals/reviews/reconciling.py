"""Holding a review's records against the audit trail."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import islice
from typing import Any

from django.db.models import Exists, OuterRef

from approvals.accounts import people
from approvals.audit import keys
from approvals.audit.chain import events_of, sealed_events
from approvals.audit.redactions import Redactions
from approvals.conf import conf
from approvals.db.transactions import write_transaction
from approvals.domain import previews
from approvals.domain.errors import Conflict
from approvals.domain.signatures import PublicKeys
from approvals.domain.states import ANSWERS, DecisionType, EffectStatus, ReviewStatus
from approvals.models import AuditEvent, Decision, Effect, Review
from approvals.models.agents import bulky
from approvals.models.decisions import decisions_on, revisions_of
from approvals.models.reviews import details
from approvals.reviews.decisions.services import AUDITED_AS
from approvals.reviews.effects.queries import effect_of
from approvals.reviews.runs import lifecycle
from sayso_client.shared.values import is_same

_AT_ONCE = 200
_OUTCOMES = {"effect.resolved", *(f"effect.{status}" for status in EffectStatus)}
_ENDINGS = {
    **dict.fromkeys(["review.rejected", "review.sent_back", "deny"], ReviewStatus.REJECTED),
    **dict.fromkeys(["review.answered", "review.reused"], ReviewStatus.ANSWERED),
    "review.expired": ReviewStatus.EXPIRED,
    "review.withdrawn": ReviewStatus.WITHDRAWN,
}
"""By an event's action, or by the outcome of a rule's verdict."""


def disagrees_with_the_trail(review: Review) -> bool:
    """For a page that shows its records. It needs no key of this process's own."""
    with write_transaction():
        review, effect, events = read_at_once(review)
    return not is_sound(review, effect, events, keys.recorded_keys())


def verify_register(trusted: PublicKeys) -> int:
    """Hold every request against the trail, which must have been verified. Give how many."""
    proposed = sealed_events().filter(action="review.proposed")
    if gone := proposed.filter(~Exists(Review.objects.filter(pk=OuterRef("review_id")))).first():
        raise Conflict(f"The register is wrong: the request {gone.review_id} was deleted.")
    rows = Review.objects.select_related("agent", "effect").defer(*bulky("agent"))
    reviews, count = rows.prefetch_related(*details()).iterator(_AT_ONCE), 0
    while batch := list(islice(reviews, _AT_ONCE)):
        count += len(batch)
        events = defaultdict(list)
        for event in sealed_events().filter(review_id__in=[each.pk for each in batch]):
            events[event.review_id].append(event)
        for review in batch:
            if not _is_as_told(review, getattr(review, "effect", None), events[review.pk], trusted):
                _look_again(review, trusted)
    return count


def _is_as_told(
    review: Review, effect: Effect | None, events: Sequence[AuditEvent], trusted: PublicKeys
) -> bool:
    """The register's totals add up a copy of each amount, which no receipt reads."""
    if not is_sound(review, effect, events, trusted):
        return False
    payment = None if review.is_question else previews.payment_in(review.args, review.schema)
    return bool(review.erased_at or review.payment == (payment and payment.stored()))


def _look_again(seen: Review, trusted: PublicKeys) -> None:
    """A server that is running may have changed it between two reads."""
    with write_transaction():
        records = read_at_once(seen)
    if not _is_as_told(*records, trusted):
        raise Conflict(f"The register is wrong: the request {seen.pk} disagrees with the trail.")


def read_at_once(seen: Review) -> tuple[Review, Effect | None, list[AuditEvent]]:
    review = lifecycle.lock_review(seen)
    review.all_revisions, review.all_decisions = revisions_of(review.id), decisions_on(review.id)
    # Comments are for colleagues, and an agent may fetch its own receipts.
    events = events_of(review).exclude(action="review.commented")
    return review, effect_of(review.id), list(events)


def is_sound(
    review: Review, effect: Effect | None, events: Sequence[AuditEvent], trusted: PublicKeys
) -> bool:
    redactions = Redactions(trusted)
    return (
        all(map(redactions.is_intact, events))
        and all(map(redactions.is_intact_revision, review.all_revisions))
        and _agrees(review, effect, events)
        and _has_its_deciders(review, events)
        and _has_its_status(review, events)
        and _says_the_same(review, effect, events)
    )


def _has_its_status(review: Review, events: Sequence[AuditEvent]) -> bool:
    told = {
        each.details.get("outcome") if each.action == "rule.verdict" else each.action
        for each in events
    }
    if ended := {status for action, status in _ENDINGS.items() if action in told}:
        # One answer does not close a question that needs several.
        is_waiting = review.is_question and review.is_pending and ended == {ReviewStatus.ANSWERED}
        return is_waiting or review.status in ended
    is_released = bool(review.released_by_id and events and events[0].details.get("released_by"))
    is_unruled = is_released or (review.automatic and not review.requirements)
    may_be_approved = is_unruled or told & {"review.approved", "review.edited", "allow"}
    return review.is_pending or bool(may_be_approved and review.status == ReviewStatus.APPROVED)


def _says_the_same(review: Review, effect: Effect | None, events: Sequence[AuditEvent]) -> bool:
    """As far as the trail says anything: that of version 0.1.0 has no summary and no requester."""
    # Version 0.2.0 called the template `summary`.
    pairs = [(events[0], name, review.summary) for name in ("template", "summary")]
    pairs += [(events[0], "requester", review.requester)]
    pairs += [(events[0], "name", review.name), (events[0], "agent", review.agent.name)]
    if review.requester_is_verified != bool(events[0].details.get("requester_is_verified")):
        return False
    if effect:
        last = next(each for each in reversed(events) if each.action in _OUTCOMES)
        pairs.append((last, "result", effect.result))
    answered = [each for each in events if each.action in ("review.answered", "review.reused")]
    answers = [each for each in review.all_decisions if each.type in ANSWERS]
    pairs += [(event, "value", each.value) for event, each in zip(answered, answers, strict=False)]
    return all(is_same(event.details.get(name, value), value) for event, name, value in pairs)


def is_audited(decision: Decision) -> bool:
    return bool(decision.user or decision.caller or decision.is_by_operator)


def _has_its_deciders(review: Review, events: Sequence[AuditEvent]) -> bool:
    told = (each for each in events if each.action in AUDITED_AS.values())
    return all(
        event.channel == decision.channel
        and _is_named(decision.user, event.actor_name if event.actor.startswith("user:") else None)
        and _is_named(decision.on_behalf_of, event.details.get("on_behalf_of"))
        for event, decision in zip(told, filter(is_audited, review.all_decisions), strict=True)
    )


def _is_named(user: Any, name: str | None) -> bool:
    """A host project may rename its users, and the old name then belongs to nobody."""
    if user is None or name is None:
        return user is None and name is None
    return user.get_username() == name or not (conf.MANAGE_USERS or people.user_named(name))


def _agrees(review: Review, effect: Effect | None, events: Sequence[AuditEvent]) -> bool:
    digests = {each.number: each.digest for each in review.all_revisions}
    made = [
        (AUDITED_AS[DecisionType(each.type)], digests.get(each.revision_number))
        for each in review.all_decisions
        if is_audited(each)
    ]
    told = [(each.action, each.details.get("digest")) for each in events]
    if made != [each for each in told if each[0] in AUDITED_AS.values()]:
        return False
    last = next((each for each in reversed(told) if each[0] in _OUTCOMES), None)
    ending = effect and ("resolved" if effect.resolution else effect.status)
    is_proposed = told[:1] == [("review.proposed", digests.get(1))]
    return is_proposed and last == (effect and (f"effect.{ending}", effect.digest))

"""Whose turn it is. "For me", notices and escalation follow it. The run must be locked."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from django.contrib.auth.models import Group
from django.db.models import Exists, OuterRef, Q
from django.utils import timezone

from approvals import audit
from approvals.accounts import people
from approvals.accounts.actors import WORKER, Actor
from approvals.db import pubsub
from approvals.db.transactions import publish, write_transaction
from approvals.domain.errors import Conflict, Forbidden
from approvals.domain.states import Channel, Notice, ReviewStatus
from approvals.models import Decision, Participant, Review
from approvals.models.deputies import deputyships_at
from approvals.models.reviews import details
from approvals.notifications import notices
from approvals.policy import durations
from approvals.policy.quorum import Progress
from approvals.policy.verdicts import Requirement
from approvals.reviews.decisions.deadlocks import scarce_later
from approvals.reviews.decisions.eligibility import NeededLater, seat_to_approve
from approvals.reviews.decisions.progress import progress_of, recounted
from approvals.reviews.runs import lifecycle


def update(
    review: Review, why: Notice = Notice.NEW, *, before: set[int] | None = None, by: Any = None
) -> None:
    """Call it after any change to a pending review, with its groups' ids if those changed.

    Whoever's turn it has become is told, unless it was `by` their own doing.
    """
    progress, is_new = progress_of(review), before == set()
    count_votes(review, progress)
    has_moved = progress.stage != review.stage and not is_new
    new_stage = {"stage_opened_at": timezone.now(), "assignee": None} if has_moved else {}
    review.update(stage=progress.stage, **new_stage)
    if has_moved:
        audit.about(review, "review.stage_opened", WORKER, stage=review.stage)
    if review.assignee and not helps(review, progress, review.assignee):
        review.update(assignee=None)
    idle, awaited = _turn(review, progress)
    _set_times(review)
    was_idle, was_awaited = (set(), set()) if is_new else _stored_turn(review)
    if idle != was_idle:
        review.idle_groups.set(idle)
    if awaited != was_awaited:
        review.participants.filter(user__in=was_awaited - awaited).update(is_awaited=False)
        for key in awaited - was_awaited:
            review.participants.update_or_create(user_id=key, defaults={"is_awaited": True})
    if (kept := _needed_later(review, progress)) or not is_new:
        _keep_for_later(review, kept)
    told = set() if has_moved else (review.group_names.keys() if before is None else before)
    groups = {pk: Group(pk=pk, name=name) for pk, name in review.group_names.items()}
    newcomers = [groups[pk] for pk in groups.keys() - idle - (told - was_idle)]
    notices.tell(review, why, newcomers, users=awaited - was_awaited - {by and by.pk})
    if before is not None or has_moved or awaited != was_awaited:
        asked = [rule.person for rule in review.required if rule.person]
        notices.warn_of_deadline(review, list(groups.values()), users=asked)


def count_votes(review: Review, progress: Progress) -> None:
    """Groups change, so which votes counted cannot be worked out once the review has closed."""
    Decision.objects.bulk_update(recounted(review, progress), ["counts"])


def start_again(review: Review) -> None:
    """Forget who was told, so that everyone is told again."""
    review.groups.clear()
    review.idle_groups.clear()
    review.participants.update(is_awaited=False)
    review.update(assignee=None)
    review.forget("group_names")


def helps(review: Review, progress: Progress, user: Any) -> Sequence[Requirement]:
    """Give the rules of the open stage that this person's approval would bring closer."""
    with suppress(Conflict, Forbidden):
        if user.is_active:
            return seat_to_approve(Actor(Channel.WORKER, user=user), review, progress).helps
    return []


def stale() -> Iterator[Review]:
    """Give the reviews whose turn has changed by itself, as when a voter left their group."""
    idle = Review.idle_groups.through.objects.filter(review=OuterRef("pk"))
    is_partial = Q(Exists(idle)) | Q(stage__gt=1) | Q(assignee__isnull=False)
    pending = Review.objects.filter(is_partial, status=ReviewStatus.PENDING)
    for pk in list(pending.values_list("pk", flat=True)):
        for review in pending.filter(pk=pk).prefetch_related(*details()):
            progress = progress_of(review)
            is_same = _turn(review, progress) == _stored_turn(review)
            is_same = is_same and _needed_later(review, progress) == _kept_for_later(review)
            if progress.stage != review.stage or not is_same:
                yield review


def refresh_stale() -> None:
    for seen in stale():
        with write_transaction():
            if (review := lifecycle.lock_review(seen)).is_pending:
                update(review)
                publish(pubsub.changed(review.topic))


def _turn(review: Review, progress: Progress) -> tuple[set[int], set[Any]]:
    """Give the ids of the groups that it is not waiting for, and of the people that it is."""
    now = [rule for rule, _ in progress.needed if rule.stage == progress.stage]
    taken = helps(review, progress, review.assignee) if review.assignee else []
    assignee = review.assignee if taken else None
    wanted = [rule for rule in now if rule not in taken] if now else progress.rules
    idle = {
        pk for pk, name in review.group_names.items() if not any(r.is_for([name]) for r in wanted)
    }
    asked = [rule.person for rule in now if rule.person]
    # Someone whose vote did not count, such as a later stage's editor, may be needed again.
    voted = {each for vote in review.votes for each in (vote.user, vote.on_behalf_of) if each}
    again = [user for user in voted if any(r in wanted for r in helps(review, progress, user))]
    # Approvals that have become enough start nothing until one of them is given once more.
    again += [] if now else [user for user in voted if progress.has_counted(str(user.pk))]
    named = people.active().filter(pk__in=asked) if asked else []
    return idle, {user.pk for user in (*named, *again, assignee) if user}


def _needed_later(review: Review, progress: Progress) -> set[Any]:
    """Give the ids of those who could approve now, were they not needed for a later stage."""
    if not (scarce := scarce_later(progress)):
        return set()
    deputies = deputyships_at(timezone.now()).filter(person__pk__in=scarce).values("deputy")
    users = people.may_vote().filter(Q(pk__in=scarce) | Q(pk__in=deputies))
    return {user.pk for user in users if _is_needed_later(review, progress, user)}


def _is_needed_later(review: Review, progress: Progress, user: Any) -> bool:
    try:
        seat_to_approve(Actor(Channel.WORKER, user=user), review, progress)
    except (Conflict, Forbidden) as refusal:
        return isinstance(refusal, NeededLater)
    return False


def _kept_for_later(review: Review) -> set[Any]:
    return set(review.participants.filter(is_needed_later=True).values_list("user", flat=True))


def _keep_for_later(review: Review, kept: set[Any]) -> None:
    before = _kept_for_later(review)
    for key in kept ^ before:
        review.participants.update_or_create(user_id=key, defaults={"is_needed_later": key in kept})


def _stored_turn(review: Review) -> tuple[set[int], set[Any]]:
    awaited = Participant.objects.filter(review=review, is_awaited=True)
    idle = review.idle_groups.values_list("pk", flat=True)
    return set(idle), set(awaited.values_list("user", flat=True))


def _set_times(review: Review) -> None:
    rules = review.required
    expiries = [review.asked_at + durations.parse(r.expires_in) for r in rules if r.expires_in]
    expiries += filter(None, [review.wanted_by])
    escalations = [
        review.turn_began_at + durations.parse(rule.escalate_after)
        for rule in rules
        if rule.escalate_after and rule.stage == review.stage
    ]
    review.expire_at(min(expiries, default=None), due_at=min(expiries + escalations, default=None))

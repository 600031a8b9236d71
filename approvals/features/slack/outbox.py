"""Which messages are needed, and which are behind.

Every change to a request is in the audit trail. So following that misses nothing, across a
restart or while Slack is down, and the core need tell Slack of nothing.
"""

import time
from dataclasses import dataclass, field
from datetime import timedelta
from uuid import UUID

from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils import timezone

from approvals.accounts import people
from approvals.accounts.actors import Actor
from approvals.db.transactions import write_transaction
from approvals.domain.states import Channel, ReviewStatus
from approvals.features.slack.web_api import note
from approvals.models import (
    AuditEvent,
    Review,
    SlackAccount,
    SlackConnection,
    SlackItem,
    SlackMessage,
)
from approvals.models.audit import ERASURE
from approvals.reviews.queries import waiting_for

BURST = 5
"""More requests than this at once make a digest."""
QUIET_SECONDS, _LONGEST_GATHERING = 1.5, 15
_MOST_IN_A_MINUTE = 15
_MOST_GATHERED = 5_000
_WAITING = Q(items__review__status=ReviewStatus.PENDING)
_OF_PEOPLE = ("slack.", "user.changed", "group.", "deputy.")


def mark_behind(messages: QuerySet[SlackMessage]) -> None:
    now = timezone.now()
    SlackMessage.objects.filter(pk__in=messages.values("pk")).update(due_at=now, failures=0)


def follow_trail(state: SlackConnection) -> bool:
    """Mark what the latest events have put behind. Say whether someone's turn may have come."""
    events = AuditEvent.objects.order_by("pk").values_list("pk", "action", "review_id")
    if state.followed is None:
        note(followed=(events.last() or [0])[0])
        return True
    if not (latest := list(events.filter(pk__gt=state.followed)[:500])):
        return False
    actions = {action for _pk, action, _review in latest}
    reviews = Review.objects.filter(pk__in={review for *_, review in latest if review})
    is_of_people = any(action.startswith(_OF_PEOPLE) for action in actions)
    # A request gains a warning when the same payment is asked for again.
    twins = {key for key in reviews.values_list("duplicate_key", flat=True) if key}
    behind = [Q(items__review__in=reviews)]
    behind += [_WAITING & Q(items__review__duplicate_key__in=twins)] * bool(twins)
    behind += [Q(items__review__erased_at__isnull=False)] * (ERASURE in actions)
    behind += [_WAITING] * is_of_people
    with write_transaction():
        for each in behind:
            mark_behind(SlackMessage.objects.filter(each))
        if "slack.detail_changed" in actions and SlackConnection.current().titles_only:
            _mark_the_rest_behind()
        note(followed=latest[-1][0])
    return is_of_people or reviews.filter(status=ReviewStatus.PENDING).exists()


def _mark_the_rest_behind() -> None:
    """Spread out, so that new messages do not wait for them. Slack takes 50 edits a minute."""
    now, rest = timezone.now(), SlackMessage.objects.filter(is_digest=False, due_at=None)
    messages = [
        SlackMessage(pk=pk, due_at=now + timedelta(seconds=2 * number))
        for number, pk in enumerate(rest.order_by("-created_at").values_list("pk", flat=True))
    ]
    SlackMessage.objects.bulk_update(messages, ["due_at"], batch_size=500)


@dataclass
class Gathering:
    """What one person has yet to be told, held until no more comes."""

    reviews: list[UUID]
    began: float = field(default_factory=time.monotonic)
    grew: float = field(default_factory=time.monotonic)

    @property
    def is_over(self) -> bool:
        now = time.monotonic()
        return now - self.grew > QUIET_SECONDS or now - self.began > _LONGEST_GATHERING


@dataclass
class Outbox:
    gatherings: dict[int, Gathering] = field(default_factory=dict)
    """By account. If they are lost, the next look finds the same."""

    def look(self, team: str, *, everyone: bool) -> None:
        accounts = SlackAccount.objects.filter(
            team=team, wants_messages=True, user__in=people.active()
        )
        accounts = accounts if everyone else accounts.filter(pk__in=self.gatherings)
        before, self.gatherings = self.gatherings, {}
        for account in accounts.select_related("user") if everyone or before else ():
            if not (untold := _untold(account)):
                continue
            gathering = before.get(account.pk) or Gathering(untold)
            if {*untold} - {*gathering.reviews}:
                gathering.grew = time.monotonic()
            gathering.reviews = untold
            if not (gathering.is_over and _queue(account, untold)):
                self.gatherings[account.pk] = gathering


def _untold(account: SlackAccount) -> list[UUID]:
    told = SlackItem.objects.filter(
        review=OuterRef("pk"),
        message__user=account.user,
        message__member=account.member,
        is_their_turn=True,
    )
    waiting = waiting_for(Actor(Channel.SLACK, user=account.user)).filter(~Exists(told))
    ids = waiting.prefetch_related(None).order_by("created_at").values_list("pk", flat=True)
    return list(ids[:_MOST_GATHERED])


@write_transaction()
def _queue(account: SlackAccount, reviews: list[UUID]) -> bool:
    """Say whether it did. Someone who has had many messages is left in peace for a while."""
    now = timezone.now()
    lately = SlackMessage.objects.filter(
        user=account.user, created_at__gt=now - timedelta(minutes=1)
    )
    if lately.count() >= _MOST_IN_A_MINUTE:
        return False
    is_digest = len(reviews) > BURST
    for number, batch in enumerate([reviews] if is_digest else [[each] for each in reviews]):
        message = SlackMessage.objects.create(
            user=account.user,
            member=account.member,
            is_digest=is_digest,
            due_at=now + timedelta(seconds=number),  # Slack takes one a second in a channel.
        )
        SlackItem.objects.bulk_create(SlackItem(message=message, review_id=pk) for pk in batch)
    return True

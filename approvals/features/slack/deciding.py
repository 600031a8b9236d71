"""What a click in Slack does. It ends in the same service as a click on the page."""

import re
from dataclasses import dataclass
from uuid import UUID

from django.utils.translation import gettext as _

from approvals.accounts.actors import Actor
from approvals.db import locks
from approvals.db.transactions import write_transaction
from approvals.domain.errors import Conflict, Forbidden, Refusal
from approvals.domain.states import DecisionType
from approvals.features.slack.offers import Offer
from approvals.features.slack.outbox import mark_behind
from approvals.models import Review, SlackConnection, SlackItem, SlackMessage
from approvals.reviews.decisions import services as decisions
from approvals.reviews.queries import get_review
from approvals.reviews.rules import policy_reevaluation
from approvals.reviews.runs import lifecycle

_VALUE = re.compile(r"([0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}):(\d{1,9})(?::(\w{64}))?")
_MOST_CLICKS = 200


@dataclass(frozen=True)
class Click:
    actor: Actor
    review_id: UUID
    revision: int
    choice: str


@write_transaction()
def take_click(actor: Actor, value: str, mark: str) -> Click:
    """Use it up. `mark` is the same only if Slack, or anyone, delivers the same click again."""
    found = _VALUE.fullmatch(value)
    locks.lock("slack clicks", actor)
    theirs = SlackItem.objects.filter(message__user=actor.user, message__is_digest=False)
    items = list(theirs.filter(review=UUID(found[1]))) if found else []
    if not (found and items):
        raise Forbidden(_("This message was not sent to you."))
    if any(mark in item.clicks for item in items):
        raise Conflict(_("That click has already been received."))
    if len(items[-1].clicks) >= _MOST_CLICKS:
        raise Conflict(_("Open it in Sayso to decide."))
    items[-1].clicks.append(mark)
    items[-1].save(update_fields=["clicks"])
    # If the click is refused, the message that invited it is out of date.
    mark_behind(SlackMessage.objects.filter(pk__in=[item.message_id for item in items]))
    return Click(actor, UUID(found[1]), int(found[2]), found[3] or "")


@write_transaction()
def approve_or_answer(click: Click) -> None:
    """Under the review's lock, so that nothing comes between the conditions and the vote."""
    review = lifecycle.lock_visible(click.actor, click.review_id)
    policy_reevaluation.catch_up(review)
    _require_as_shown(click, review)
    offer = Offer(click.actor, review, SlackConnection.current().titles_only)
    if offer.why_not_here:
        raise Forbidden(f"{offer.why_not_here} {_('Open it in Sayso to decide.')}")
    chosen = [each.value for each in offer.choices if each.key == click.choice]
    if review.is_question and not chosen:
        raise Conflict(_("The choices have changed. Choose again."))
    decisions.decide(
        actor=click.actor,
        review=review,
        revision=click.revision,
        kind=DecisionType.RESPOND if review.is_question else DecisionType.APPROVE,
        content=chosen[0] if review.is_question else None,
    )


def review_to_reject(click: Click) -> Review:
    review = get_review(click.actor, click.review_id)
    _require_as_shown(click, review)
    decisions.require_possible(click.actor, review, click.revision, DecisionType.REJECT)
    return review


def reject(click: Click, reason: str) -> None:
    if not reason.strip():
        raise Refusal(_("Say why, for the agent and for the record."))
    decisions.decide(
        actor=click.actor,
        review=review_to_reject(click),
        revision=click.revision,
        kind=DecisionType.REJECT,
        message=reason.strip(),
    )


def _require_as_shown(click: Click, review: Review) -> None:
    decisions.require_open(click.actor, review, review.revision)
    if click.revision != review.revision:
        raise Conflict(_("The request has changed since this message was written. Look again."))

"""Comments, which are for colleagues. The agent never sees them."""

import re
from typing import Any
from uuid import UUID

from approvals import audit
from approvals.accounts import people
from approvals.accounts.actors import Actor
from approvals.db.transactions import write_transaction
from approvals.domain.states import Channel, Notice
from approvals.models import Comment, Review
from approvals.notifications import notices
from approvals.reviews.decisions.services import check_message
from approvals.reviews.queries import get_review, visible_reviews

_MENTION = re.compile(r"(?<![\w.@+-])@([\w.@+-]{1,150})")
_MOST_MENTIONED = 20


@write_transaction()
def comment(*, actor: Actor, review_id: UUID, text: str) -> None:
    review = get_review(actor, review_id)
    check_message(text)
    assert actor.user is not None
    Comment.objects.create(review=review, user=actor.user, text=text)
    audit.about(review, "review.commented", actor, message=text)
    told = [user.pk for user in mentioned_in(text, review) if user != actor.user]
    notices.tell(review, Notice.MENTIONED, [], users=told)


def mentioned_in(text: str, review: Review) -> list[Any]:
    """Give the people whom it names and who may see the request. A mention opens nothing."""
    names = list(dict.fromkeys(_MENTION.findall(text)))[:_MOST_MENTIONED]
    named = (people.user_named(name) or people.user_named(name.rstrip(".-")) for name in names)
    return [
        user
        for user in dict.fromkeys(filter(None, named))
        if visible_reviews(Actor(Channel.WORKER, user=user)).filter(pk=review.pk).exists()
    ]

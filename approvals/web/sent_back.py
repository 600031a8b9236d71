"""A request that was sent back: what the reviewer asked, and what the agent made of it."""

from dataclasses import dataclass

from approvals.models import Review
from approvals.web.conversations import answer_to
from approvals.web.facts import Fact, changes, secrets_changed


@dataclass(frozen=True)
class Exchange:
    asked: Review
    revised: Review | None
    answer: list[Fact]
    differences: list[Fact]


def exchange_of(review: Review) -> Exchange | None:
    """Both requests show it. One that was itself sent back shows the later exchange."""
    if review.sent_back:
        asked, revised = review, review.revised_by.order_by("created_at").last()
    elif review.revises:
        asked, revised = review.revises, review
    else:
        return None
    differences = []
    if revised:
        was, now = asked.current, revised.all_revisions[0]
        differences = changes(was.content, now.content, revised.schema, asked.schema)
        differences += secrets_changed(was, now, revised.schema)
    return Exchange(asked, revised, answer_to(asked, revised), differences)

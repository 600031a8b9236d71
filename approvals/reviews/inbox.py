"""The lists of reviews: which, narrowed how, and in what order."""

from dataclasses import dataclass, replace
from datetime import date

from django.db.models import QuerySet

from approvals.accounts.actors import Actor
from approvals.db.paging import Page, cursor_at, paginate
from approvals.db.periods import within
from approvals.db.search import matching
from approvals.domain.search import folded
from approvals.domain.states import ReviewStatus
from approvals.models import Review
from approvals.models.agents import SAYSO
from approvals.reviews.effects.queries import unknown_for
from approvals.reviews.queries import found_by, visible_reviews, waiting_for

MOST_COUNTED = 99
"""Counting a long backlog on every page would cost more than the page."""

_ORDERS = {
    "oldest": ("created_at",),
    "newest": ("-created_at",),
    "deadline": ("deadline", "created_at"),
    "amount": ("-amount", "-created_at"),
}


@dataclass(frozen=True)
class Selection:
    view: str = "mine"
    """`mine`, `all` or `decided`."""
    q: str = ""
    agent: str = ""
    action: str = ""
    status: str = ""
    since: date | None = None
    until: date | None = None
    sort: str = ""

    @property
    def order(self) -> tuple[str, ...]:
        usual = {"mine": ("created_at",), "all": ("-created_at",), "decided": ("-closed_at",)}
        return _ORDERS.get(self.sort, usual[self.view])


def listing(actor: Actor, selection: Selection, cursor: str | None) -> Page[Review]:
    return paginate(_selected(actor, selection), *selection.order, cursor=cursor)


def next_after(actor: Actor, selection: Selection, review: Review) -> Review | None:
    """Give the next one that waits for the actor, going round to the top at the end of the list."""
    order = (selection if selection.view != "decided" else Selection()).order
    rows = _selected(actor, replace(selection, view="mine", status="")).exclude(pk=review.pk)
    pages = (paginate(rows, *order, cursor=at, limit=1) for at in (cursor_at(review, *order), None))
    return next((page.items[0] for page in pages if page.items), None)


def count_waiting(actor: Actor) -> int:
    """Count to one past `MOST_COUNTED`."""
    # In an index's order, or PostgreSQL expects to meet some soon, and reads every effect.
    lists = (waiting_for(actor), unknown_for(actor).order_by("report_by"))
    return sum(len(rows.prefetch_related(None).values("pk")[: MOST_COUNTED + 1]) for rows in lists)


def recent_steps(actor: Actor) -> list[tuple[str, str]]:
    """Give the agent and the name of the latest reviews, for the filters to offer."""
    # Narrowed first, or PostgreSQL works out who may see every review that there has ever been.
    latest = Review.objects.order_by("-created_at").values("pk")[:300]
    return [
        step
        for rows in (visible_reviews(actor).filter(pk__in=latest), waiting_for(actor))
        for step in rows.order_by("-created_at").values_list("agent__name", "name")[:300]
        if step[0] != SAYSO
    ]


def _selected(actor: Actor, selection: Selection) -> QuerySet[Review]:
    words = folded(selection.q).split()[:10]
    if selection.view == "mine":
        rows = waiting_for(actor).filter(*(matching(word, "words") for word in words))
    else:
        # A step that a rule names, but does not stop, was decided by nobody.
        rows = visible_reviews(actor, *map(found_by, words))
        rows = rows.exclude(automatic=True, requirements=[]).select_related("effect")
    if selection.view == "decided":
        rows = rows.filter(closed_at__isnull=False)
    lookups = {
        "agent__name": selection.agent,
        "name": selection.action,
        "status": selection.status and ReviewStatus(selection.status),
    }
    period = within("created_at", selection.since, selection.until)
    return rows.filter(period, **{key: value for key, value in lookups.items() if value})

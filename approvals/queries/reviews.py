"""Which reviews an actor may see and decide."""

from uuid import UUID

from django.db.models import Exists, OuterRef, QuerySet

from approvals.domain.errors import NotFound
from approvals.domain.states import ReviewStatus
from approvals.models import Review, Run
from approvals.queries.actors import Actor
from approvals.queries.runs import readable


def _reviews() -> QuerySet[Review]:
    return (
        Review.objects.select_related("agent", "run__started_by_user", "run__started_by_agent")
        .defer("held_output", "run__input", "run__state")
        .prefetch_related("revisions", "decisions__user", "decisions__revision")
    )


def visible_reviews(actor: Actor) -> QuerySet[Review]:
    return _reviews().filter(readable(actor, run="run"))


def reviews_of(run: Run) -> QuerySet[Review]:
    """Whoever may see a run may see all of its reviews."""
    return _reviews().filter(run=run).order_by("created_at")


def in_groups_of(actor: Actor, *, review: str) -> Exists:
    """Match rows whose review is for one of the actor's groups."""
    links = Review.groups.through.objects
    return Exists(links.filter(review=OuterRef(review), group__in=list(actor.groups)))


def waiting_for(actor: Actor) -> QuerySet[Review]:
    return _reviews().filter(in_groups_of(actor, review="pk"), status=ReviewStatus.PENDING)


def get_review(actor: Actor, review_id: UUID) -> Review:
    if review := visible_reviews(actor).filter(pk=review_id).first():
        return review
    raise NotFound("There is no such review, or you may not see it.")


def may_decide(actor: Actor, review: Review) -> bool:
    """Only membership counts: being an admin gives no vote, and an agent has no groups."""
    return review.groups.filter(pk__in=list(actor.groups)).exists()

"""Which reviews an actor may see and decide."""

from typing import Any
from uuid import UUID

from django.db.models import Exists, OuterRef, Prefetch, Q, QuerySet

from approvals.domain.errors import NotFound
from approvals.domain.rules.verdicts import Requirement
from approvals.domain.states import ReviewStatus
from approvals.models import Decision, Review, Run
from approvals.queries.actors import Actor
from approvals.queries.runs import BULKY_AGENT_FIELDS, concerning, readable


def _reviews() -> QuerySet[Review]:
    decisions = Prefetch("decisions", Decision.objects.select_related("user"))
    return (
        Review.objects.select_related("agent")
        .defer("held_output", "words", *BULKY_AGENT_FIELDS)
        .prefetch_related("revisions", decisions)
    )


def visible_reviews(actor: Actor) -> QuerySet[Review]:
    if actor.is_admin:
        return _reviews()
    if actor.user is None:
        posted = Q(run=None, agent=actor.agent)
    else:
        posted = Q(Exists(Review.objects.filter(concerning(actor), pk=OuterRef("pk"))))
    return _reviews().filter(readable(actor, run="run") | posted)


def reviews_of(run: Run) -> QuerySet[Review]:
    """Whoever may see a run may see all of its reviews."""
    return _reviews().filter(run=run).order_by("created_at")


def in_groups_of(actor: Actor, *, review: str) -> Exists:
    """Match rows whose review is for one of the actor's groups."""
    links = Review.groups.through.objects
    return Exists(links.filter(review=OuterRef(review), group__in=list(actor.groups)))


def waiting_for(actor: Actor) -> QuerySet[Review]:
    """Give the pending reviews for the actor's groups that they have not voted on."""
    voted = Decision.objects.filter(
        review=OuterRef("pk"), revision__number=OuterRef("revision"), user=actor.user
    )
    mine = _reviews().filter(in_groups_of(actor, review="pk"), ~Exists(voted))
    return mine.filter(status=ReviewStatus.PENDING)


def get_review(actor: Actor, review_id: UUID) -> Review:
    return _one(visible_reviews(actor), review_id)


def glimpse_review(actor: Actor, review_id: UUID) -> Review:
    """Give a review with only its id and its run loaded."""
    return _one(
        visible_reviews(actor).select_related(None).prefetch_related(None).only("run"), review_id
    )


def _one(reviews: QuerySet[Review], review_id: UUID) -> Review:
    for review in reviews.filter(pk=review_id):
        return review
    raise NotFound("There is no such review, or you may not see it.")


def may_decide(actor: Actor, review: Review) -> bool:
    """Only membership counts: being an admin gives no vote, and an agent has no groups."""
    return review.groups.filter(pk__in=list(actor.groups)).exists()


def is_barred(actor: Actor, review: Review) -> bool:
    """Whether a rule keeps this person from approving what they asked for."""
    return _asked_for(actor.user, review) and any(rule.bars_requester for rule in review.required)


def still_needed(review: Review) -> list[tuple[Requirement, int]]:
    """Give each rule that is short of approvals, and by how many.

    Groups are read now, so the vote of someone who has since left one no longer counts.
    """
    voters = {
        user: list(user.groups.values_list("name", flat=True))
        for user in review.voters
        if user.is_active
    }

    def missing(rule: Requirement) -> int:
        barred = [user for user in voters if rule.bars_requester and _asked_for(user, review)]
        return rule.missing(groups for user, groups in voters.items() if user not in barred)

    return [(rule, count) for rule in review.required if (count := missing(rule))]


def _asked_for(user: Any, review: Review) -> bool:
    if review.run is not None:
        return user is not None and review.run.started_by_user_id == user.pk
    names = {user.get_username().casefold(), user.email.casefold()} - {""} if user else set()
    return review.requester.casefold() in names

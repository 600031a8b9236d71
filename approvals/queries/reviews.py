"""Which reviews an actor may see and decide."""

from typing import Any
from uuid import UUID

from django.db.models import Exists, OuterRef, Q, QuerySet

from approvals.domain.errors import NotFound
from approvals.domain.language import gettext as _
from approvals.domain.rules.verdicts import Requirement
from approvals.domain.states import Channel, ReviewStatus
from approvals.models import Decision, Review, Run
from approvals.models.agents import bulky
from approvals.models.prepared import prepared
from approvals.models.reviews import details
from approvals.queries.actors import Actor, Role
from approvals.queries.forks import starters_of
from approvals.queries.runs import concerning, readable


def _reviews() -> QuerySet[Review]:
    return Review.objects.select_related("agent").defer("held_output", "words", *bulky("agent"))


def _visible(role: Role, who: int) -> QuerySet[Review]:
    if role == Role.ADMIN:
        return _reviews()
    directly = Q(run=None, agent=who) if role == Role.AGENT else concerning(who)
    return _reviews().filter(directly | readable(role, who, run="run"))


def visible_reviews(actor: Actor) -> QuerySet[Review]:
    return _visible(*actor.standing).prefetch_related(*details())


def reviews_of(run: Run) -> QuerySet[Review]:
    """Whoever may see a run may see all of its reviews."""
    return _reviews().filter(run=run).order_by("created_at").prefetch_related(*details())


@prepared
def pending_in(run_id: UUID) -> QuerySet[Review]:
    # By `closed_at`, because with the status a planner may walk the whole queue.
    return _reviews().filter(run=run_id, closed_at=None).order_by("created_at")


def in_groups_of(actor: Actor, *, review: str) -> Exists:
    """Match rows whose review is for one of the actor's groups."""
    links = Review.groups.through.objects
    return Exists(links.filter(review=OuterRef(review), group__in=list(actor.groups)))


def waiting_for(actor: Actor) -> QuerySet[Review]:
    """Give the pending reviews for the actor's groups that they have not voted on."""
    voted = Decision.objects.filter(
        review=OuterRef("pk"), revision_number=OuterRef("revision"), user=actor.user
    )
    mine = _reviews().filter(in_groups_of(actor, review="pk"), ~Exists(voted))
    return mine.filter(status=ReviewStatus.PENDING).prefetch_related(*details())


def get_review(actor: Actor, review_id: UUID) -> Review:
    for review in _one(*actor.standing, review_id):
        return review
    raise NotFound(_("There is no such review, or you may not see it."))


@prepared
def _one(role: Role, who: int, review_id: UUID) -> QuerySet[Review]:
    return _visible(role, who).filter(pk=review_id)


def decider(decision: Decision) -> str:
    """Name who made it, in the reader's language."""
    is_by_rule = decision.rule and not decision.user
    return _("the rule “{rule}”").format(rule=decision.rule) if is_by_rule else decision.by


def may_decide(actor: Actor, review: Review) -> bool:
    """Only membership counts: being an admin gives no vote, and an agent has no groups."""
    return bool(review.group_names.keys() & actor.groups.keys())


def is_barred(actor: Actor, review: Review) -> bool:
    """Whether a rule keeps this person from approving what they asked for."""
    return _asked_for(actor.user, review) and any(rule.bars_requester for rule in review.required)


def still_needed(review: Review) -> list[tuple[Requirement, int]]:
    """Give each rule that is short of approvals, and by how many.

    Groups are read now, so the vote of someone who has since left one no longer counts.
    """
    voters = {
        user: list(Actor(Channel.WORKER, user=user).groups.values())
        for user in review.voters
        if user.is_active
    }

    def missing(rule: Requirement) -> int:
        barred = [user for user in voters if rule.bars_requester and _asked_for(user, review)]
        return rule.missing(groups for user, groups in voters.items() if user not in barred)

    return [(rule, count) for rule in review.required if (count := missing(rule))]


def _asked_for(user: Any, review: Review) -> bool:
    if review.run is not None:
        return user is not None and user.pk in starters_of(review.run)
    names = {user.get_username().casefold(), user.email.casefold()} - {""} if user else set()
    return review.requester.casefold() in names

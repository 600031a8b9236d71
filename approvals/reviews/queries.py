"""Which reviews an actor may see and decide."""

from datetime import datetime
from functools import lru_cache
from typing import Any, NamedTuple
from uuid import UUID

from django.db.models import Exists, OuterRef, Q, QuerySet, Value, prefetch_related_objects

from approvals.accounts.actors import Actor, Role
from approvals.accounts.people import email_of
from approvals.db.expressions import RowByRowExists
from approvals.db.prepared import prepared
from approvals.db.search import matching
from approvals.domain.errors import NotFound
from approvals.domain.states import ReviewKind, ReviewStatus
from approvals.models import ChangeRequest, Decision, Effect, Participant, Review, Run
from approvals.models.agents import bulky
from approvals.models.reviews import details, with_first_revision
from approvals.reviews.visibility import readable_reviews
from sayso_client.shared.language import gettext as _


def _reviews() -> QuerySet[Review]:
    return Review.objects.select_related("agent", "pause").defer(
        "words", "outcome_words", "pause__payload", *bulky("agent")
    )


def visible_reviews(actor: Actor, *first: Q) -> QuerySet[Review]:
    """SQLite tries the conditions `first` before it works out who may see each review."""
    readable = readable_reviews(*actor.standing)
    return _reviews().filter(*first, readable).prefetch_related(*details())


def reviews_of(run: Run) -> QuerySet[Review]:
    """Whoever may see a run may see all of its reviews."""
    return _reviews().filter(run=run).order_by("created_at").prefetch_related(*details())


def review_by_id(review_id: UUID) -> Review:
    (review,) = with_details(_by_id(review_id))
    return review


@prepared
def _by_id(review_id: UUID) -> QuerySet[Review]:
    return _reviews().annotate(has_decisions=_has_decisions()).filter(pk=review_id)


def _has_decisions() -> Exists:
    """Most that wait have none, which then need not be read."""
    return Exists(Decision.objects.filter(review=OuterRef("pk")))


def in_run(run_id: UUID) -> QuerySet[Review]:
    for_lists = ("words", "outcome_words", "amount", "payment", "deadline")
    reviews = Review.objects.filter(run=run_id).select_related("pause")
    return reviews.defer(*for_lists, "pause__payload", "pause__sent_to")


def pending_keys(run_id: UUID) -> set[str]:
    """Give the keys of the pauses that wait for a decision."""
    return {key for (key,) in _pending_keys(run_id)}


@prepared
def _pending_keys(run_id: UUID) -> QuerySet[Review, tuple[str]]:
    # By `closed_at`, because with the status a planner may walk the whole queue.
    return Review.objects.filter(run=run_id, closed_at=None).values_list("pause__key")


def pending_with_details(run_id: UUID) -> list[Review]:
    return with_details(_pending_with_details(run_id))


@prepared
def _pending_with_details(run_id: UUID) -> QuerySet[Review]:
    pending = with_first_revision(_reviews()).filter(run=run_id, closed_at=None)
    return pending.annotate(has_decisions=_has_decisions()).order_by("created_at")


def with_details(reviews: list[Review]) -> list[Review]:
    """For one or two, reading each one's revisions and decisions is quicker than prefetching."""
    unread = []
    for review in reviews:
        if vars(review).pop("has_decisions", True):
            unread.append(review)
        else:
            review.all_decisions = []
    if len(unread) > 2:
        prefetch_related_objects(unread, *details())
    return reviews


def found_by(word: str) -> Q:
    """With no join, or SQLite would work out who may see each review before it reads its words."""
    # Reading the effects once is quicker than looking up each review's.
    said = Effect.objects.filter(matching(word, "words")).values("review")
    return matching(word, "words", "outcome_words") | Q(pk__in=said)


def in_groups_of(actor: Actor, *, review: str) -> RowByRowExists:
    """Match rows whose review is for one of the actor's groups."""
    links = Review.groups.through.objects
    return RowByRowExists(links.filter(review=OuterRef(review), group__in=list(actor.groups)))


def waiting_for(actor: Actor) -> QuerySet[Review]:
    """Give the pending reviews where it is the actor's turn, or that of someone they cover."""
    if (user := actor.user) is None or actor.is_auditor:
        return Review.objects.none()
    names = tuple(filter(None, [user.get_username(), email_of(user)]))
    principals = tuple(map(_Voter.of, actor.principals))
    return _waiting_for(_Voter.of(actor), actor.is_admin, names, principals).all()


class _Voter(NamedTuple):
    user: Any
    """Their primary key."""
    groups: tuple[int, ...]

    @classmethod
    def of(cls, actor: Actor) -> "_Voter":
        return cls(actor.user and actor.user.pk, tuple(actor.groups))


@lru_cache(maxsize=256)
def _waiting_for(
    voter: _Voter, is_admin: bool, names: tuple[str, ...], principals: tuple[_Voter, ...]
) -> QuerySet[Review]:
    """Every page asks, and this takes longer to build than to run. It is only ever copied."""
    user = voter.user
    mine = _turn_of(voter) | _changes_for(voter, is_admin)
    for principal in principals:
        spent = Q(user=user) | Q(on_behalf_of=user, counts=True)
        own = _decisions_now().filter(spent).exclude(on_behalf_of=principal.user)
        asked = Q(run__started_by_user=user)
        for name in names:
            asked |= Q(run=None, requester__iexact=name) | Q(run__requester__iexact=name)
        is_barred = RowByRowExists(Review.objects.filter(asked | Q(barred=user), pk=OuterRef("pk")))
        mine |= _turn_of(principal) & ~RowByRowExists(own) & ~is_barred
    kept = Participant.objects.filter(review=OuterRef("pk"), user=user, is_needed_later=True)
    mine &= Q(~RowByRowExists(kept))
    return _reviews().filter(mine, status=ReviewStatus.PENDING).prefetch_related(*details())


def _turn_of(voter: _Voter) -> Q:
    review, user = OuterRef("pk"), voter.user
    idle = Review.idle_groups.through.objects.filter(
        review=OuterRef("review"), group=OuterRef("group")
    )
    groups = Review.groups.through.objects.filter(review=review, group__in=voter.groups)
    voted = _decisions_now().filter(Q(user=user) | Q(on_behalf_of=user))
    barred = Review.objects.filter(pk=review, barred=user)
    awaited = Participant.objects.filter(review=review, user=user, is_awaited=True)
    as_a_member = Q(
        RowByRowExists(groups.filter(~RowByRowExists(idle))),
        ~RowByRowExists(voted),
        ~RowByRowExists(barred),
    )
    return as_a_member | Q(RowByRowExists(awaited))


def _changes_for(voter: _Voter, is_admin: bool) -> Q:
    of_others = ChangeRequest.objects.filter(review=OuterRef("pk")).exclude(proposer=voter.user)
    theirs = of_others if is_admin else of_others.filter(group__in=voter.groups)
    return Q(kind=ReviewKind.CHANGE) & Q(RowByRowExists(theirs))


def _decisions_now() -> QuerySet[Decision]:
    return Decision.objects.filter(review=OuterRef("pk"), revision_number=OuterRef("revision"))


def get_review(actor: Actor, review_id: UUID) -> Review:
    for standing in actor.standings():
        for review in _one(*standing, review_id):
            return review
    raise NotFound(_("There is no such review, or you may not see it."))


def get_request(actor: Actor, review_id: UUID) -> Review:
    """Give an agent's request, for a page that a change to the settings does not have."""
    if (review := get_review(actor, review_id)).is_change:
        raise NotFound(_("There is no such review, or you may not see it."))
    return review


@prepared
def _one(role: Role, who: Value, now: datetime, review_id: UUID) -> QuerySet[Review]:
    return with_first_revision(_reviews()).filter(readable_reviews(role, who, now), pk=review_id)


def decider(decision: Decision) -> str:
    """Name who made it, in the reader's language."""
    if decision.on_behalf_of:
        return _("{deputy} for {person}").format(
            deputy=decision.by, person=decision.on_behalf_of.get_username()
        )
    if decision.is_by_operator:
        return _("an operator")
    is_by_rule = decision.rule and not (decision.user or decision.caller)
    return _("the rule “{rule}”").format(rule=decision.rule) if is_by_rule else decision.by


def approvers_of(review: Review) -> str:
    return "; ".join(dict.fromkeys(map(decider, review.counted_votes)))

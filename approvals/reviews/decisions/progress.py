"""How far a review's approval has come."""

from collections.abc import Iterable, Sequence
from typing import Any

from approvals.accounts.actors import Actor
from approvals.accounts.people import accounts_named, email_of, may_vote
from approvals.domain import requesters
from approvals.domain.states import Channel
from approvals.domain.text import normal_form
from approvals.models import Decision, RetryVote, Review
from approvals.policy.quorum import Ballot, Progress, bars_requester
from approvals.policy.verdicts import Requirement
from approvals.reviews.forks.queries import starters_of


def progress_of(
    review: Review,
    rules: Sequence[Requirement] | None = None,
    votes: Iterable[Decision | RetryVote] | None = None,
) -> Progress:
    """Groups are read now, so the vote of someone who has since left one no longer counts.

    A deputy's dates are not: that vote stays the other person's.
    """
    rules = _without_the_departed(review.required if rules is None else rules)
    ballots = []
    for vote in review.votes if votes is None else votes:
        holder = vote.on_behalf_of or vote.user
        if vote.user and holder and vote.user.is_active and holder.is_active:
            seat = Actor(Channel.WORKER, user=holder)
            ballots.append(ballot(review, rules, vote.user, seat, vote.stage, vote.confirmed_with))
    return Progress(rules, ballots)


def _without_the_departed(rules: Sequence[Requirement]) -> Sequence[Requirement]:
    """Someone who was asked as well, and can no longer vote, would hold it up for good."""
    if not (asked := [rule.person for rule in rules if rule.person]):
        return rules
    able = {*map(str, may_vote().filter(pk__in=asked).values_list("pk", flat=True))}
    return [rule for rule in rules if not rule.person or rule.person in able]


def recounted(review: Review, progress: Progress) -> list[Decision]:
    """Mark each vote as counting or not, without saving it. Give those whose mark changed."""
    changed = [
        vote
        for vote in review.votes
        if vote.counts != progress.counts(str(vote.user_id), vote.stage, vote.confirmed_with)
    ]
    for vote in changed:
        vote.counts = not vote.counts
    return changed


def ballot(
    review: Review, rules: Sequence[Requirement], voter: Any, seat: Actor, stage: int, factor: str
) -> Ballot:
    """Give what this voter's approval amounts to, for themselves or for whoever's seat it is."""
    assert seat.user is not None
    matters = any(bars_requester(rule, rules) for rule in rules)
    is_requester = matters and any(asked_for(each, review) for each in {voter, seat.user})
    groups = list(seat.groups.values())
    return Ballot(str(voter.pk), str(seat.user.pk), groups, stage, factor, is_requester)


def requesters_of(review: Review) -> list[Any]:
    """Give the ids of the people who asked for it."""
    starters = [*filter(None, starters_of(review.run))] if review.run else []
    named = _named(review)
    return [*starters, *(user.pk for user in accounts_named(named))] if named else starters


def asked_for(user: Any, review: Review) -> bool:
    if user is None:
        return False
    if review.run and user.pk in starters_of(review.run):
        return True
    own = {normal_form(user.get_username()), normal_form(email_of(user))}
    return bool(own & set(requesters.names_in(_named(review))))


def _named(review: Review) -> str:
    return review.run.requester if review.run else review.requester

"""May this person do this? Asked for decisions, in bulk, and before a retry alike."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from approvals.accounts.actors import Actor
from approvals.domain.errors import Conflict, Forbidden
from approvals.domain.states import Channel, Factor, strength
from approvals.models import Review
from approvals.policy.quorum import Ballot, Progress, keeps_requester_out
from approvals.policy.sentences import people_by_stage
from approvals.policy.verdicts import Requirement
from approvals.reviews.decisions.deadlocks import would_strand
from approvals.reviews.decisions.progress import asked_for, ballot
from sayso_client.shared.language import all_of, any_of
from sayso_client.shared.language import gettext as _


class NeededLater(Conflict):
    """Their vote would count now, and leave a later stage with nobody."""


@dataclass(frozen=True)
class Seat:
    """The capacity in which someone decides."""

    principal: Any = None
    """The user whom they stand in for, if any."""
    stage: int = 1
    helps: Sequence[Requirement] = ()
    """The rules that their approval brings closer."""
    as_caller: str = ""
    """The rule that lets them answer, because they started the run."""

    @property
    def factor(self) -> str:
        """What they must confirm it with."""
        return max((rule.confirm or "" for rule in self.helps), key=strength, default="")


def holders_for(actor: Actor, review: Review) -> Iterator[Actor]:
    """Give the actor and then the people they stand in for, as far as the review is for them.

    Only membership counts: being an admin gives no vote, and an agent has no groups.
    """

    def is_theirs(holder: Actor) -> bool:
        return bool(review.group_names.keys() & holder.groups.keys()) or _is_asked(holder, review)

    if is_theirs(actor):
        yield actor
    yield from filter(is_theirs, actor.principals)


def may_decide(actor: Actor, review: Review) -> bool:
    return next(holders_for(actor, review), None) is not None


def require_member(actor: Actor, review: Review) -> None:
    if may_decide(actor, review):
        return
    if review.is_change:
        raise Forbidden(_("This changes Sayso's settings. Open it to decide it."))
    if groups := any_of(review.group_names.values()):
        raise Forbidden(
            _("Only people in the group {groups} can decide this.").format(groups=groups)
        )
    raise Forbidden(_("Only people in the group for this review can decide this."))


def require_channel(actor: Actor, rules: Sequence[Requirement]) -> None:
    for rule in rules:
        if rule.browser_only and actor.channel != Channel.WEB:
            raise Forbidden(f"The rule “{rule.name}” takes decisions only in the browser.")


def is_barred(actor: Actor, review: Review, rules: Sequence[Requirement] | None = None) -> bool:
    """Whether a rule keeps this person from approving what they asked for."""
    rules = review.required if rules is None else rules
    return keeps_requester_out(rules) and asked_for(actor.user, review)


def seat_to_refuse(actor: Actor, review: Review) -> Seat:
    """Anyone whom it is for may, at any stage."""
    holder = next(holders_for(actor, review))
    for rule in review.required:
        if rule.confirm and actor.channel != Channel.WEB and rule.is_for(holder.groups.values()):
            raise Forbidden(f"The rule “{rule.name}” takes decisions only in the browser.")
    return Seat(None if holder is actor else holder.user, review.stage)


def seat_to_approve(actor: Actor, review: Review, progress: Progress) -> Seat:
    """Give the first seat that would help or, failing that, one whose turn it is."""
    idle, is_needed_later = None, False
    for holder, cast in _ballots(actor, review, progress):
        seat = _seat(actor, holder, cast, progress)
        if seat.helps and not would_strand(review, progress, cast):
            return seat
        is_needed_later |= bool(seat.helps)
        is_its_turn = any(cast.is_named_by(r) for r in progress.rules if r.stage == cast.stage)
        idle = idle or (seat if is_its_turn or not progress.needed else None)
    if is_needed_later:
        raise NeededLater(
            _("A later stage cannot do without you, so someone else must approve this one.")
        )
    if any(map(progress.has_counted, _keys(actor, idle))) and progress.needed:
        raise _already_counted(actor, review, progress, idle)
    if idle is None:
        raise _not_their_turn(progress)
    return idle


def seat_to_change(actor: Actor, review: Review, progress: Progress) -> Seat:
    """To edit or to answer, their stage must be open or behind them."""
    so_far = [rule for rule in progress.rules if rule.stage <= progress.stage]
    is_only_asked = False
    for holder, cast in _ballots(actor, review, progress):
        naming = [rule for rule in so_far if cast.is_named_by(rule)]
        if any(not rule.person for rule in naming):
            return _seat(actor, holder, cast, progress)
        is_only_asked |= bool(naming)
    if is_only_asked:
        raise Forbidden(_("You were asked to approve or reject this, and cannot change it."))
    raise _not_their_turn(progress)


def seat_after_edit(actor: Actor, review: Review, before: Seat, after: Progress) -> Seat:
    """An edit is a vote in the first stage of what the new values require."""

    def holders() -> Iterator[Actor]:
        yield actor
        yield from actor.principals

    if not is_barred(actor, review, after.rules):
        for holder, cast in _usable(actor, review, after, holders()):
            if (seat := _seat(actor, holder, cast, after)).helps:
                # Where a later stage needs them, the edit is no vote: stage 0 counts for nothing.
                is_spared = would_strand(review, after, cast)
                return replace(seat, stage=0, helps=()) if is_spared else seat
    return replace(before, stage=after.stage, helps=())


def _ballots(actor: Actor, review: Review, progress: Progress) -> Iterator[tuple[Actor, Ballot]]:
    """Give what the actor could cast in the open stage. Raise if they are kept from all of it."""
    is_kept_out = True
    if not is_barred(actor, review, progress.rules):
        for found in _usable(actor, review, progress, holders_for(actor, review)):
            is_kept_out = False
            yield found
    if is_kept_out and asked_for(actor.user, review):
        raise Forbidden(_("You asked for this, so someone else must approve it."))
    if is_kept_out:
        raise Forbidden(
            _("The person whom you stand in for asked for this, and cannot approve it.")
        )


def _usable(
    actor: Actor, review: Review, progress: Progress, holders: Iterable[Actor]
) -> Iterator[tuple[Actor, Ballot]]:
    rules = progress.rules
    for holder in holders:
        if holder is actor or not (
            asked_for(actor.user, review) or is_barred(holder, review, rules)
        ):
            yield holder, ballot(review, rules, actor.user, holder, progress.stage, Factor.PASSKEY)


def _seat(actor: Actor, holder: Actor, cast: Ballot, progress: Progress) -> Seat:
    return Seat(None if holder is actor else holder.user, cast.stage, progress.helped_by(cast))


def _keys(actor: Actor, seat: Seat | None) -> list[str]:
    return [str(each.pk) for each in (actor.user, seat and seat.principal) if each]


def _is_asked(holder: Actor, review: Review) -> bool:
    keys = {each.get("person") for each in review.requirements}
    return holder.user is not None and str(holder.user.pk) in keys and not holder.is_auditor


def _not_their_turn(progress: Progress) -> Conflict:
    first = next(iter(people_by_stage(progress)), [])
    return Conflict(
        _("It is not your turn. This is waiting for {people}.").format(people=all_of(first))
    )


def _already_counted(
    actor: Actor, review: Review, progress: Progress, seat: Seat | None
) -> Conflict:
    if not progress.has_counted(_keys(actor, None)[0]):
        words = _("{name} already counts on this. It needs someone else as well.")
        return Conflict(words.format(name=seat and seat.principal))
    if any(each.voter == _keys(actor, None)[0] for _rule, got in progress.tally for each in got):
        return already_voted(review)
    return Conflict(_("Your deputy has approved this for you. It needs someone else as well."))


def already_voted(review: Review) -> Conflict:
    if review.is_question:
        return Conflict(_("You have already answered this. It needs someone else as well."))
    return Conflict(_("You have already approved this. It needs someone else as well."))

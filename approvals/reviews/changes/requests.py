"""Proposing a change, and deciding it.

Its review has no groups and nobody who was asked, so no rule, deputy, edit or bulk decision can
reach it. `decide` is the only way to approve one.
"""

from contextlib import suppress
from dataclasses import replace
from typing import Any
from uuid import uuid4

from django.core.exceptions import ObjectDoesNotExist
from django.db.models import Q

from approvals import audit
from approvals.accounts import people
from approvals.accounts.actors import OPERATOR, Actor, acts_alone, require_admin
from approvals.db import locks
from approvals.db.transactions import after_commit, in_write_transaction, write_transaction
from approvals.domain.errors import Conflict, Forbidden, Invalid, Refusal
from approvals.domain.states import (
    Channel,
    DecisionType,
    Fate,
    Notice,
    ReviewKind,
    ReviewStatus,
    StepKind,
)
from approvals.models import Agent, ChangeRequest, Review, StepCall
from approvals.notifications import notices
from approvals.registry import offered
from approvals.reviews.agents import services as agents
from approvals.reviews.changes import accounts, rules, webhooks
from approvals.reviews.changes.base import Change
from approvals.reviews.decisions import services as decisions
from approvals.reviews.opening import add_revision, audit_proposal
from approvals.reviews.runs import lifecycle
from sayso_client.shared.language import gettext as _
from sayso_client.shared.values import Json, JsonObject

MOST_WAITING = 200
"""For each proposer."""

_KINDS: tuple[type[Change], ...] = (
    *(rules.AddRule, rules.ChangeRule, rules.DeleteRule, rules.DescribeStep),
    *(rules.SetOwners, rules.Unpause, rules.UnpauseAll),
    *(accounts.AddPerson, accounts.ChangePerson, accounts.RemoveSecondFactor),
    *(accounts.NameDeputy, accounts.DeleteGroup, accounts.AddToken),
    *(webhooks.AddWebhook, webhooks.SwitchWebhook, webhooks.DeleteWebhook),
)


class _Rehearsed(Exception):
    """Rolls a rehearsal back."""


def submit(*, actor: Actor, change: Change) -> Review | None:
    """Make the change if this actor may alone. Otherwise give the review in which it waits."""
    if acts_alone(actor) or change.applies_at_once(actor):
        change.apply(actor)
        return None
    group = _owners_proposing(actor, change)
    before, after = _rehearse(actor, change)
    if before == after:
        return None
    return _open(actor, change, group, {"name": change.subject(), "before": before, "after": after})


def _owners_proposing(actor: Actor, change: Change) -> int | None:
    """Give the group as whose member they may propose it, or None for an admin."""
    if not actor.is_admin and (name := change.agent_name()) in actor.owned_agents:
        return Agent.objects.get(name=name).owners_id
    require_admin(actor)
    return None


def _rehearse(actor: Actor, change: Change) -> tuple[Json, Json]:
    """Make it and take it back, so that a mistake shows now and its "after" is the real one."""
    assert not in_write_transaction(), "The rehearsal would commit with the caller's transaction."
    if not change.is_transactional:
        return change.state(), None
    with suppress(_Rehearsed), write_transaction():
        locks.lock(change.lock)
        before = change.state()
        change.apply(replace(actor, approved_change=uuid4()))
        after = change.state()
        raise _Rehearsed
    return before, after


@write_transaction()
def _open(actor: Actor, change: Change, group: int | None, content: JsonObject) -> Review:
    assert actor.user is not None
    locks.lock("changes")
    arguments = change.model_dump(mode="json", exclude_defaults=True)
    own = ChangeRequest.objects.filter(proposer=actor.user, review__status=ReviewStatus.PENDING)
    for earlier in own.filter(review__name=change.kind, arguments=arguments):
        if earlier.review.args == content:
            return earlier.review
    if own.count() >= MOST_WAITING:
        words = _("{most} of your changes are waiting already. Withdraw one first.")
        raise Conflict(words.format(most=MOST_WAITING))
    sayso = agents.sayso_itself()
    review = Review(
        agent=sayso,
        call=StepCall.objects.create(agent=sayso, kind=StepKind.CHANGE, name=change.kind, args={}),
        kind=ReviewKind.CHANGE,
        name=change.kind,
        allowed=[DecisionType.APPROVE, DecisionType.REJECT],
        requester=actor.user.get_username(),
        requester_is_verified=True,
    )
    add_revision(review, content, {})
    request = ChangeRequest.objects.create(
        review=review, proposer=actor.user, group_id=group, arguments=arguments
    )
    audit_proposal(review, actor)
    notices.tell(review, Notice.NEW, [], users=[user.pk for user in deciders(request)])
    return review


def deciders(request: ChangeRequest) -> list[Any]:
    whom = Q(pk__in=people.admins().values("pk"))
    whom |= Q(groups=request.group_id) if request.group_id else Q()
    others = people.may_vote().filter(whom).exclude(pk=request.proposer_id)
    return list(people.by_name(others.distinct()))


def change_in(request: ChangeRequest) -> Change:
    """It must still be waiting."""
    kinds: dict[str, type[Change]] = {
        each.kind: each for each in (*_KINDS, *offered("change", "KIND"))
    }
    return kinds[request.review.name].model_validate(request.arguments)


def why_outdated(request: ChangeRequest, change: Change) -> str:
    """Say why it can no longer be approved, if that is so."""
    proposer = Actor(Channel.WEB, user=request.proposer)
    try:
        group = _owners_proposing(proposer, change)
        may_propose = request.proposer.is_active and request.group_id in (None, group)
    except Forbidden:
        may_propose = False
    if not may_propose:
        return _("Whoever proposed this may no longer make such changes.")
    with suppress(ObjectDoesNotExist, Refusal):
        if change.state() == request.review.args["before"]:
            return ""
    return _moved_on()


def decide(
    *, actor: Actor, review: Review, revision: int, kind: DecisionType, message: str = ""
) -> Review:
    """Approve it, which makes it, or reject it. A proposer's rejection withdraws it."""
    decisions.check_message(message)
    if kind not in review.allowed:
        raise Invalid.field("type", _("A change can only be approved or rejected."))
    request = ChangeRequest.objects.get(review=review)
    decisions.require_current(request.review, revision)
    is_withdrawal = actor.user == request.proposer and kind == DecisionType.REJECT
    if not is_withdrawal:
        _require_second_person(actor, request)
    change = change_in(request)
    if kind == DecisionType.APPROVE and not change.is_transactional:
        change.state()  # It takes a while, and is kept.
    with write_transaction():
        locks.lock(change.lock)
        review = lifecycle.lock_review(review)
        decisions.require_current(review, revision)
        if is_withdrawal:
            lifecycle.withdraw([review], actor)
            return review
        review.add_decision(user=actor.user, type=kind, message=message, channel=actor.channel)
        audit.about(review, decisions.AUDITED_AS[kind], actor, revision=revision, message=message)
        if kind == DecisionType.APPROVE:
            _make(request, change)
            lifecycle.close(review, ReviewStatus.APPROVED, Fate.RAN)
        else:
            lifecycle.close(review, ReviewStatus.REJECTED, Fate.REJECTED)
    return review


def _require_second_person(actor: Actor, request: ChangeRequest) -> None:
    if actor.user == request.proposer:
        raise Forbidden(_("You proposed this, so someone else must approve it."))
    if actor != OPERATOR and actor.user not in deciders(request):
        raise Forbidden(_("Only an admin can do that."))


def _make(request: ChangeRequest, change: Change) -> None:
    if why := why_outdated(request, change):
        raise Conflict(why)
    proposer = Actor(Channel.WEB, user=request.proposer, approved_change=request.review_id)
    if not change.is_transactional:
        return after_commit(lambda: change.apply(proposer))
    try:
        change.apply(proposer)
    except (ObjectDoesNotExist, Invalid) as error:
        raise Conflict(_moved_on()) from error
    # What was approved is what is made, or nothing is.
    if change.state() != request.review.args["after"]:
        raise Conflict(_moved_on())
    return None


def _moved_on() -> str:
    return _("What this would change has changed since. Reject it, and propose it afresh.")

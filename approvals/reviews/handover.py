"""Taking a request, giving it to a colleague, and asking one more person. None eases a rule."""

from typing import Any
from uuid import UUID

from django.utils import timezone

from approvals import audit
from approvals.accounts import people
from approvals.accounts.actors import Actor
from approvals.db.transactions import write_transaction
from approvals.domain.errors import Conflict, Invalid
from approvals.domain.states import Notice
from approvals.models import Review
from approvals.models.deputies import deputyships_at
from approvals.policy.verdicts import Requirement
from approvals.reviews.decisions import eligibility, turns
from approvals.reviews.decisions.deadlocks import could_be_approved
from approvals.reviews.decisions.progress import asked_for, progress_of
from approvals.reviews.rules import policy_reevaluation, verdicts
from approvals.reviews.runs import lifecycle
from sayso_client.shared.language import gettext as _

MOST_ASKED = 10


@write_transaction()
def assign(*, actor: Actor, review_id: UUID, user: Any) -> None:
    """Make it one person's or, with None, the group's again. Anyone else can still decide it."""
    review = _locked(actor, review_id)
    if user is not None and not turns.helps(review, progress_of(review), user):
        words = _("{name} cannot approve this now, so it cannot be given to them.")
        raise Invalid.field("user", words.format(name=user))
    if user != review.assignee:
        review.update(assignee=user)
        audit.about(review, "review.assigned", actor, to=user and user.get_username())
        is_for_another = user is not None and user != actor.user
        turns.update(review, Notice.HANDED if is_for_another else Notice.NEW, by=actor.user)


@write_transaction()
def also_ask(*, actor: Actor, review_id: UUID, user: Any) -> None:
    """Add an approver to this one request. It stays so after an edit."""
    review = _locked(actor, review_id)
    progress = progress_of(review)
    asked = Requirement.for_person(str(user.pk), user.get_username(), progress.stage)
    others = [rule.person for rule in review.required if rule.person]
    if len(others) >= MOST_ASKED:
        raise Conflict(_("At most {most} people can be asked as well.").format(most=MOST_ASKED))
    if asked.person in others or progress.has_counted(asked.person):
        why = _("{name} has already been asked, or has approved this.")
    elif not user.is_active or user == actor.user or asked_for(user, review):
        why = _("{name} cannot be asked. Choose someone other than yourself or the requester.")
    elif not could_be_approved(review, progress_of(review, [*review.required, asked])):
        why = (
            _("Nobody would be left to meet the rules. Give it to {name} instead.")
            if turns.helps(review, progress, user)
            else _("The rules need more people than there would be without {name} in their group.")
        )
    else:
        audit.about(review, "review.approver_added", actor, to=user.get_username())
        return verdicts.require(review, [*review.required, asked], Notice.HANDED)
    raise Invalid.field("user", why.format(name=user))


def takers(review: Review) -> list[Any]:
    """Give the people whom it can be given to, deputies among them."""
    progress = progress_of(review)
    now = [rule for rule, _count in progress.needed if rule.stage == progress.stage]
    groups = [pk for pk, name in review.group_names.items() if any(r.is_for([name]) for r in now)]
    asked = {rule.person for rule in progress.rules}
    barred = {user.pk for user in review.barred.all()}
    members = people.may_vote().filter(groups__in=groups).distinct()
    found = {
        user
        for user in members
        if not (user.pk in barred or str(user.pk) in asked or progress.has_counted(str(user.pk)))
    }
    standing_in = deputyships_at(timezone.now()).filter(person__in=members).values("deputy")
    deputies = people.may_vote().filter(pk__in=standing_in)
    found |= {user for user in deputies if turns.helps(review, progress, user)}
    return sorted(found, key=lambda user: user.get_username().casefold())


def _locked(actor: Actor, review_id: UUID) -> Review:
    review = lifecycle.lock_visible(actor, review_id)
    policy_reevaluation.catch_up(review)
    if review.is_change or not actor.is_admin:
        eligibility.require_member(actor, review)
    if not review.is_pending or review.is_overdue:
        raise Conflict(_("This request is no longer waiting."))
    return review

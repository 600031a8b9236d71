"""Applying the rules to a review. Each function expects the review's run to be locked."""

from collections.abc import Iterable, Sequence
from uuid import UUID

from approvals import audit
from approvals.accounts.actors import Actor
from approvals.accounts.groups import group_named
from approvals.db import pubsub
from approvals.db.transactions import publish
from approvals.domain.states import Notice
from approvals.models import Review
from approvals.policy.quorum import keeps_requester_out
from approvals.policy.rule import Rule
from approvals.policy.verdicts import DEFAULT, Requirement, Verdict, judge, kept, strictest
from approvals.reviews.decisions import turns
from approvals.reviews.decisions.progress import requesters_of
from approvals.reviews.rules.queries import current_rules, rules_covering, subjects_of_review
from sayso_client.shared.values import JsonObject

_EARLIER = "(as for the earlier answer)"


def verdict_on(
    review: Review,
    args: JsonObject | None = None,
    also: Sequence[Rule] = (),
    *,
    rules: Sequence[Rule] | None = None,
) -> Verdict:
    """Judge the review's call, or these arguments in its place, by the rules now in force.

    For a question, `args` are the values of an answer that changes what was asked.
    """
    rules = [*(current_rules() if rules is None else rules), *also]
    subjects = subjects_of_review(review, rules, args)
    if review.is_question and args is not None:
        return strictest(rules, *subjects, because="changed")
    if review.is_question and any(each.kind != subjects[0].kind for each in subjects):
        # It has a description and yet is no action. Leaving a field out must not shed a rule.
        return strictest(rules, *subjects, because="unfit")
    return judge(rules, *subjects, needs_person=review.needs_person)


def fallback_for(review: Review) -> Requirement:
    """Who is asked where no rule asks for anyone: those who approve the step's other calls."""
    around = review.pause.inputs_around if review.is_question and review.run_id else ()
    rules = rules_covering(review.agent.name, review.call.step_kind, review.name, *around)
    args = review.call.args if review.is_question else review.current.unmasked
    asking = [Requirement.of(rule, args) for rule in rules if rule.then == "review"]
    names = [name for rule in asking for name in rule.groups]
    return DEFAULT.model_copy(update={"groups": tuple(dict.fromkeys(names))}) if names else DEFAULT


def needed_by(answer: Review) -> list[Requirement]:
    return [fallback_for(answer)] if answer.automatic else answer.required


def with_earlier(own: Sequence[Requirement], answer_ids: Iterable[UUID | str]) -> list[Requirement]:
    """To use an answer a second time takes whoever it took the first time."""
    answers = Review.objects.filter(pk__in=list(answer_ids)).order_by("created_at")
    return with_inherited(own, [each for answer in answers for each in needed_by(answer)])


def with_inherited(own: Sequence[Requirement], others: Iterable[Requirement]) -> list[Requirement]:
    """Add the people whom something else needed, without its limits on edits and time."""
    terms: JsonObject = {
        "editable": None,
        "bounds": {},
        "expires_in": None,
        "caller_answers": False,
    }
    required = list(own)
    for each in others:
        # Beside a named rule, "any reviewer" would otherwise be dropped as needless.
        is_beside_another = any(not r.is_default or r.groups != each.groups for r in required)
        name = _EARLIER if each.is_default and is_beside_another else each.name
        inherited = each.model_copy(update={**terms, "name": name, "because": "earlier"})
        required = kept(required, [inherited])
    return required


def require(
    review: Review,
    requirements: Sequence[Requirement],
    why: Notice = Notice.NEW,
    *,
    is_new: bool = False,
) -> None:
    """Set who must approve a pending review, and by when, and tell those who are new to it."""
    bars, earlier = keeps_requester_out(requirements), [] if is_new else review.required
    if bars or keeps_requester_out(earlier):
        review.barred.set(requesters_of(review) if bars else [])
    known = {each.person for each in earlier}
    for key in {each.person for each in requirements if each.person} - known:
        review.participants.update_or_create(user_id=key, defaults={"is_asked": True})
    review.update(requirements=[each.written() for each in requirements])
    if not requirements:
        return review.expire_at(review.wanted_by)
    before = set(review.group_names)
    groups = {group_named(name) for each in requirements for name in each.groups}
    if gone := before - {group.pk for group in groups}:
        review.groups.remove(*gone)
        publish(pubsub.ANYTHING)  # Those who lose it no longer hear of it by name.
    link, added = Review.groups.through, [group for group in groups if group.pk not in before]
    link.objects.bulk_create(link(review_id=review.pk, group_id=each.pk) for each in added)
    review.group_names = {group.pk: group.name for group in groups}
    return turns.update(review, why, before=before)


def audit_verdict(review: Review, verdict: Verdict, actor: Actor) -> None:
    if rules := [each.written() for each in verdict.rules if not each.is_default]:
        audit.about(review, "rule.verdict", actor, outcome=verdict.outcome, rules=rules)

"""Taking a person's word for what became of an effect whose outcome is unknown."""

from uuid import UUID

from django.db.models import Q
from django.utils import timezone

from approvals.accounts.actors import Actor
from approvals.accounts.groups import group_named
from approvals.db import pubsub
from approvals.db.transactions import publish, write_transaction
from approvals.domain.errors import Conflict, Forbidden, Refusal
from approvals.domain.search import words_of
from approvals.domain.states import EffectStatus, Notice, Resolution, ReviewKind, RunStatus
from approvals.evidence.gathering import remember
from approvals.models import Confirmation, Effect, ReleasedStep, RetryVote, Run
from approvals.notifications import notices
from approvals.policy.quorum import Progress
from approvals.policy.verdicts import Requirement
from approvals.reviews.calls import releases, reruns
from approvals.reviews.decisions import turns, votes
from approvals.reviews.decisions.edits import values_of
from approvals.reviews.decisions.eligibility import require_channel, require_member, seat_to_approve
from approvals.reviews.decisions.progress import progress_of
from approvals.reviews.decisions.services import check_message
from approvals.reviews.effects import services as effects
from approvals.reviews.effects.queries import get_effect, may_resolve
from approvals.reviews.forks import inheritance as forks
from approvals.reviews.rules import verdicts
from approvals.reviews.runs import lifecycle
from sayso_client.shared.language import gettext as _
from sayso_client.shared.values import Json, is_same


@write_transaction()
def resolve(
    *,
    actor: Actor,
    effect_id: UUID,
    outcome: Resolution,
    result: Json = None,
    message: str = "",
    confirmation: Confirmation | None = None,
) -> None:
    seen = get_effect(actor, effect_id)
    if not may_resolve(actor, seen):
        raise Forbidden(_("Only an admin, or someone who could approve this step, can resolve it."))
    effect = effects.lock(seen)
    if effect.status != EffectStatus.UNKNOWN:
        words = (
            _("This outcome is no longer unknown: its status is {status}, as resolved by {name}.")
            if effect.resolved_by
            else _("This outcome is no longer unknown: its status is {status}.")
        )
        raise Conflict(words.format(status=_(effect.status), name=effect.resolved_by))
    check_message(message)
    result = result if outcome == Resolution.HAPPENED else None
    is_one_persons = not _takes_an_approval(effect, outcome, result)
    if is_one_persons or _vote(actor, effect, outcome, result, message, confirmation):
        _settle(actor, effect, outcome, result, message)


def _takes_an_approval(effect: Effect, outcome: Resolution, result: Json) -> bool:
    """Trying again may do it twice, and so may going on inside a step that then runs again.

    The steps after it act on a result, and so on whatever amount someone has put in it.
    """
    is_more_than_a_fact = bool(effect.review.reruns) or result is not None
    return outcome == Resolution.RETRY or (outcome == Resolution.HAPPENED and is_more_than_a_fact)


def needed_to_retry(effect: Effect) -> list[tuple[Requirement, int]]:
    return _progress(effect).needed


def hindrance_to_retry(actor: Actor, effect: Effect) -> str:
    """Say why this person's word for another try would be refused now."""
    progress = _progress(effect)
    try:
        if progress.rules or not effect.review.automatic:
            require_member(actor, effect.review)
            seat_to_approve(actor, effect.review, progress)
    except Refusal as refusal:
        return str(refusal)
    return ""


def _progress(effect: Effect) -> Progress:
    cast = list(effect.retry_votes.all())
    return progress_of(effect.review, _rules_for(effect, cast[0].result if cast else None), cast)


def _rules_for(effect: Effect, result: Json) -> list[Requirement]:
    """It takes what the approval took, or would take now."""
    review, verdict = effect.review, verdicts.verdict_on(effect.review)
    asking = verdict.rules if verdict.outcome == "review" else []
    own = asking if review.automatic and not review.released_by_id else review.required
    rules = verdicts.with_earlier(own, review.reruns)
    if effect.run and result is not None:
        behind = forks.needed_to_change_state(effect.run, values_of(result))
        return verdicts.with_inherited(rules, behind)
    return rules


def _vote(
    actor: Actor,
    effect: Effect,
    outcome: Resolution,
    result: Json,
    message: str,
    confirmation: Confirmation | None,
) -> bool:
    """Count this person's word, and say whether that is enough."""
    review, rules = effect.review, _rules_for(effect, result)
    if outcome == Resolution.RETRY and (verdict := verdicts.verdict_on(review)).outcome == "deny":
        words = _("The rule “{rule}” forbids this, so it cannot be tried again.")
        raise Conflict(words.format(rule=verdict.rules[0].name))
    if review.automatic and not rules:
        return True
    require_member(actor, review)
    require_channel(actor, rules)
    cast = effect.retry_votes.all()
    if any(each.outcome != outcome or not is_same(each.result, result) for each in cast):
        cast.delete()
    progress = progress_of(review, rules, effect.retry_votes.all())
    # Whoever could try it again may propose a result, which is how the others come to see it.
    is_first = not (progress.ballots or turns.helps(review, progress, actor.user))
    seat = seat_to_approve(
        actor, review, progress_of(review, _rules_for(effect, None), []) if is_first else progress
    )
    subject = f"{votes.subject_of(review)}:retry-{effect.starts}"
    vote = votes.fields_for(actor, seat, subject, seat.factor, confirmation)
    RetryVote.objects.create(effect=effect, outcome=outcome, result=result, **vote)
    is_enough, details = not needed_to_retry(effect), votes.audited(vote)
    wanted = {group_named(name) for rule in rules for name in rule.groups}
    if added := [group for group in wanted if group.pk not in review.group_names]:
        review.groups.add(*added)
        notices.tell(review, Notice.UNKNOWN, added)
    if details or not is_enough:
        action = "retry_approved" if outcome == Resolution.RETRY else "result_confirmed"
        effects.record(f"effect.{action}", effect, actor, message=message, **details)
    return is_enough


def _settle(actor: Actor, effect: Effect, outcome: Resolution, result: Json, message: str) -> None:
    happened = outcome == Resolution.HAPPENED
    effect.status = EffectStatus.SUCCEEDED if happened else EffectStatus.FAILED
    effect.result, effect.unknown_count = result, 0
    effect.resolution, effect.resolution_message = outcome, message
    effect.resolved_by, effect.resolved_at = actor.user, timezone.now()
    effect.words = words_of(message, effect.result)
    effect.save()
    if happened and not effect.review.released_by_id:
        remember(effect)
    details = {"outcome": outcome, "result": effect.result, "message": message}
    effects.record("effect.resolved", effect, actor, **details)
    publish(pubsub.settled(effect.id))
    if (run := effect.run) is None:
        return
    released = list(run.released_steps.filter(effect=effect))
    for row in released:
        row.status = effect.status
    name = actor.user and actor.user.get_username()
    releases.record(released, resolution=outcome, resolved_by=name)
    if outcome == Resolution.RETRY and not released:
        # An answer to one of the step's own questions may be what made it fail.
        own = effect.review.pause
        asked = run.pauses.filter(built_on=False, task__startswith=own.task)
        is_its_callers = Q(task=own.task, slot__gt="") & ~Q(slot__contains=own.used_by or own.key)
        asked = asked.exclude(is_its_callers)
        answered = asked.filter(review__kind=ReviewKind.QUESTION, review__closed_at__isnull=False)
        answered.update(superseded=True)
        reruns.take_back_answers(run)
    if effect.is_abandoned and run.is_unfinished and _abandoning_ends(run, effect, released):
        lifecycle.end(run, RunStatus.REJECTED, actor)
    else:
        lifecycle.wake(run)


def _abandoning_ends(run: Run, effect: Effect, released: list[ReleasedStep]) -> bool:
    """Going on without it would repeat the steps around it, and whatever they have paid."""
    dropped = [*released, *reruns.steps_around(run, effect.review)]
    return effect.review.ends_run or any(not row.in_send_worker for row in dropped)

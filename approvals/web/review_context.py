"""All that a review's page shows beside the form: why it is asked, by whom, and what led to it."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from django.utils.translation import gettext as _

from approvals.accounts.actors import Actor
from approvals.domain.errors import Refusal
from approvals.domain.states import DecisionType, EffectStatus
from approvals.domain.summaries import label_for
from approvals.models import Effect, Review, Run
from approvals.policy.quorum import Progress
from approvals.policy.sentences import people, people_by_stage, sentence
from approvals.reviews.agents.steps import describe_query
from approvals.reviews.calls.recognition import differing_fields
from approvals.reviews.context import (
    answers_with_lost_outputs,
    others_present,
    rejected_before,
    related,
)
from approvals.reviews.decisions.deadlocks import stuck_among
from approvals.reviews.decisions.eligibility import is_barred, may_decide
from approvals.reviews.decisions.progress import progress_of, recounted
from approvals.reviews.decisions.services import seat_for
from approvals.reviews.decisions.turns import helps
from approvals.reviews.effects.queries import may_resolve
from approvals.reviews.effects.resolving import hindrance_to_retry, needed_to_retry
from approvals.reviews.forks.queries import done_in_family
from approvals.reviews.queries import waiting_for
from approvals.reviews.visibility import readable_reviews
from approvals.web.conversations import answer_to, conversation_of
from approvals.web.facts import Fact, facts, revision_changes
from approvals.web.files import files_of
from approvals.web.records import record_of
from approvals.web.sheets import sheet_of


def review_context(actor: Actor, review: Review) -> dict[str, Any]:
    effect = Effect.objects.filter(review=review).select_related("resolved_by").first()
    same, alike = related(actor, review)
    editors = {d.revision_id: d.by for d in review.all_decisions if d.type == DecisionType.EDIT}
    edits = [
        (new, editors[new.pk], revision_changes(old, new, review.schema))
        for old, new in pairwise(review.all_revisions)
        if new.pk in editors
    ]
    context = {
        "sheet": sheet_of(review),
        "record": record_of(review),
        "files": files_of(review),
        "conversation": conversation_of(review),
        "effect": effect,
        "may_resolve": effect and may_resolve(actor, effect),
        "sent_back": _exchange(review),
        "asked_again": review.followers.order_by("created_at").last(),
        "edits": edits,
        "same": same,
        "alike": alike,
        "comments": review.comments.select_related("user"),
    }
    if review.is_pending:
        context |= _while_pending(actor, review)
    if review.run:
        context |= _of_its_run(actor, review, review.run)
    if effect and effect.status == EffectStatus.UNKNOWN:
        context |= _while_unknown(actor, effect)
    if earlier := review.repeats or review.follows:
        context |= _beside_earlier(review, earlier)
    return context


def _beside_earlier(review: Review, earlier: Review) -> dict[str, Any]:
    differing = {name: label_for(name, {}) for name in differing_fields(review)}
    if review.is_question:
        rows = facts(earlier.current.content)
        return {"earlier": earlier, "earlier_rows": rows, "differing": differing}
    was, now = earlier.current, review.all_revisions[0]
    return {
        "earlier": earlier,
        "differences": revision_changes(was, now, review.schema, earlier.schema),
        "first": Effect.objects.filter(review=earlier).first() if review.repeats_id else None,
        "differing": differing,
    }


def _while_unknown(actor: Actor, effect: Effect) -> dict[str, Any]:
    needed, voters = needed_to_retry(effect), [vote.user for vote in effect.retry_votes.all()]
    takes_several = voters or len(needed) > 1 or any(n > 1 for _rule, n in needed)
    return {
        "retry_voters": voters,
        "cannot_retry": hindrance_to_retry(actor, effect),
        "retry_needs": [people(rule, count) for rule, count in needed if takes_several],
    }


def _while_pending(actor: Actor, review: Review) -> dict[str, Any]:
    progress, is_theirs = progress_of(review), may_decide(actor, review)
    kinds = [*review.offered, *[DecisionType.SEND_BACK.value] * review.can_be_sent_back]
    hindrances = {kind: _hindrance(actor, review, progress, kind) for kind in kinds if is_theirs}
    rules = [rule for rule in review.required if not (rule.is_default or rule.person)]
    now, *later = people_by_stage(progress) or [[]]
    recounted(review, progress)
    offered = [kind for kind, why in hindrances.items() if not why]
    return {
        "offered": offered,
        "hindrance": hindrances.get(DecisionType.APPROVE) or hindrances.get(DecisionType.RESPOND),
        "barred": is_barred(actor, review),
        "is_stuck": bool(stuck_among([review])),
        "reasons": [(rule, sentence(rule, review.schema or {})) for rule in rules],
        "needed": now,
        "no_longer_asked": [r.person_name for r in review.required if r not in progress.rules],
        "later": later,
        "may_hand_over": is_theirs or actor.is_admin,
        "may_take": is_theirs
        and review.assignee != actor.user
        and helps(review, progress, actor.user),
        "was_rejected": DecisionType.REJECT in offered and rejected_before(review),
        "present": others_present(actor, review),
    }


def _hindrance(actor: Actor, review: Review, progress: Progress, kind: str) -> str:
    """Say why this person cannot make this decision now."""
    try:
        seat = seat_for(actor, review, DecisionType(kind))
    except Refusal as refusal:
        return str(refusal)
    has_voted = kind == DecisionType.APPROVE and actor.user in review.voters
    if has_voted and progress.needed and not seat.helps:
        return _("You have already approved this. It needs someone else as well.")
    return ""


def _of_its_run(actor: Actor, review: Review, run: Run) -> dict[str, Any]:
    others = waiting_for(actor).filter(run=run).order_by("created_at")
    inherited = done_in_family(run)
    released = review.released_steps.select_related("effect__resolved_by")
    return {
        "next_in_run": None if review.is_pending else others.first(),
        "released": released if review.pause.rounds else [],
        "lost_answers": answers_with_lost_outputs(actor, review),
        "describe_query": actor.is_admin and review.is_question and describe_query(review),
        "inherited": inherited.filter(readable_reviews(*actor.standing)),
    }


@dataclass(frozen=True)
class Exchange:
    """A request that was sent back: what the reviewer asked, and what the agent made of it."""

    asked: Review
    revised: Review | None
    answer: list[Fact]
    differences: list[Fact]


def _exchange(review: Review) -> Exchange | None:
    """Both requests show it. One that was itself sent back shows the later exchange."""
    if review.sent_back:
        asked, revised = review, review.revised_by.order_by("created_at").last()
    elif review.revises:
        asked, revised = review.revises, review
    else:
        return None
    differences = []
    if revised:
        was, now = asked.current, revised.all_revisions[0]
        differences = revision_changes(was, now, revised.schema, asked.schema)
    return Exchange(asked, revised, answer_to(asked, revised), differences)

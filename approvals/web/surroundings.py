"""All that a review's page shows beside the form: why it is asked, by whom, and what led to it."""

from itertools import pairwise
from typing import Any

from approvals.domain.rules.sentences import people, sentence
from approvals.domain.states import DecisionType
from approvals.models import Effect, Review, Run
from approvals.queries.actors import Actor
from approvals.queries.desk import others_present, related
from approvals.queries.effects import may_resolve
from approvals.queries.forks import done_in_family
from approvals.queries.reviews import (
    is_barred,
    may_decide,
    still_needed,
    visible_reviews,
    waiting_for,
)
from approvals.web.facts import changes, conversation
from approvals.web.sheets import sheet_of

_LATEST_TURNS = 12


def surroundings_of(actor: Actor, review: Review) -> dict[str, Any]:
    effect = Effect.objects.filter(review=review).select_related("resolved_by").first()
    same, alike = related(actor, review)
    editors = {d.revision_id: d.by for d in review.all_decisions if d.type == DecisionType.EDIT}
    return {
        **(_while_pending(actor, review) if review.is_pending else {}),
        **(_of_its_run(actor, review, review.run) if review.run else {}),
        "sheet": sheet_of(review),
        "effect": effect,
        "may_resolve": effect and may_resolve(actor, effect),
        "edits": [
            (new, editors.get(new.pk), changes(old.content, new.content, review.schema))
            for old, new in pairwise(review.all_revisions)
        ],
        "same": same,
        "alike": alike,
        "comments": review.comments.select_related("user"),
    }


def _while_pending(actor: Actor, review: Review) -> dict[str, Any]:
    needed, barred = still_needed(review), is_barred(actor, review)
    offered = review.offered if may_decide(actor, review) else []
    if barred:
        offered = [kind for kind in offered if kind == DecisionType.REJECT]
    elif actor.user in review.voters and needed:
        offered = [kind for kind in offered if kind != DecisionType.APPROVE]
    rules = [rule for rule in review.required if not rule.is_default]
    return {
        "offered": offered,
        "barred": barred,
        "reasons": [(rule, sentence(rule, review.schema or {})) for rule in rules],
        "needed": [people(rule, count) for rule, count in needed],
        "present": others_present(actor, review),
    }


def _of_its_run(actor: Actor, review: Review, run: Run) -> dict[str, Any]:
    messages = run.state.get("messages") if isinstance(run.state, dict) else None
    messages = messages if isinstance(messages, list) else []
    # The first message is usually the request itself, so it is always kept.
    left_out = max(len(messages) - _LATEST_TURNS - 1, 0)
    others = waiting_for(actor).filter(run=run).order_by("created_at")
    inherited = done_in_family(run)
    return {
        "turns": conversation([*messages[:1], *messages[1 + left_out :]], review.agent.tools),
        "turns_left_out": left_out,
        "next_in_run": None if review.is_pending else others.first(),
        "inherited": inherited.filter(pk__in=visible_reviews(actor).values("pk")),
    }

"""Finding the same payment among a step's other requests, whoever may see those."""

from django.db.models import Q, QuerySet

from approvals.domain.duplicates import WINDOW, Recipe
from approvals.domain.evidence.checks import Finding
from approvals.domain.evidence.leaves import Leaf, leaves_in
from approvals.domain.states import EffectStatus, ReviewKind, ReviewStatus
from approvals.domain.values import Json
from approvals.models import Review


def recipe_for(review: Review) -> Recipe:
    """An admin's `once_per` comes before the code's."""
    step = review.agent.description_of(review.call.step_kind, review.name)
    is_described = step is not None and step.once_per is not None
    once_per = step.once_per if step and is_described else review.declared.get("once_per")
    varies = {*review.declared.get("varies", ()), *(step.varies if step else ())}
    return Recipe(None if once_per is None else tuple(once_per), tuple(sorted(varies)))


def set_key(review: Review, content: Json, recipe: Recipe | None = None) -> None:
    if review.kind == ReviewKind.ACTION:
        recipe = recipe or recipe_for(review)
        leaves = [] if review.released_by_id else leaves_in(content, review.schema)
        review.duplicate_recipe, review.duplicate_key = recipe.fingerprint, recipe.key_of(leaves)


def of_its_step(review: Review) -> QuerySet[Review]:
    return Review.objects.filter(agent=review.agent_id, name=review.name, kind=ReviewKind.ACTION)


def duplicate_finding(review: Review, leaves: list[Leaf]) -> Finding | None:
    """It says only whether the other is approved, since its reader may not be let see it."""
    recipe = recipe_for(review)
    if review.kind != ReviewKind.ACTION or (marked := recipe.marked_in(leaves)) is None:
        return None
    alike = of_its_step(review).filter(
        duplicate_recipe=recipe.fingerprint, duplicate_key=recipe.key_of(leaves), not_run=""
    )
    alike = alike.exclude(pk=review.pk)
    waiting = alike.filter(status=ReviewStatus.PENDING)
    # An abandoned effect is recorded as failed, but nobody knows that it was.
    did_not_act = Q(effect__status=EffectStatus.FAILED, effect__resolution="")
    approved = alike.filter(status=ReviewStatus.APPROVED).exclude(did_not_act)
    if not recipe.named_in(leaves):
        since = review.created_at - WINDOW
        approved = approved.filter(Q(closed_at__gt=since) | Q(effect__created_at__gt=since))
    for state, rows in (("approved", approved), ("waiting", waiting)):
        if rows.exists():
            return {"code": "duplicate", "at": marked.pointer, "other": state}
    return None

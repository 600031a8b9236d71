"""Finding the same payment among a step's other requests, whoever may see those."""

from collections.abc import Mapping
from uuid import UUID

from django.db.models import Exists, OuterRef, Prefetch, Q, QuerySet, prefetch_related_objects

from approvals.domain.duplicates import WINDOW, Recipe
from approvals.domain.evidence.checks import Finding
from approvals.domain.evidence.leaves import Leaf, leaves_in
from approvals.domain.states import EffectStatus, ReviewKind, ReviewStatus
from approvals.models import Review, StepCall
from sayso_client.shared.values import Json

_WAITING = Q(status=ReviewStatus.PENDING)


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


def actions_of(agent_id: int, name: str) -> QuerySet[Review]:
    return Review.objects.filter(agent=agent_id, name=name, kind=ReviewKind.ACTION)


def duplicate_finding(review: Review, leaves: list[Leaf]) -> Finding | None:
    """It says only whether the other is approved, since its reader may not be let see it."""
    recipe = recipe_for(review)
    if review.kind != ReviewKind.ACTION or (marked := recipe.marked_in(leaves)) is None:
        return None
    alike = actions_of(review.agent_id, review.name).filter(
        duplicate_recipe=recipe.fingerprint, duplicate_key=recipe.key_of(leaves)
    )
    since = None if recipe.named_in(leaves) else review.created_at - WINDOW
    for state, counts in (("approved", _approved(since)), ("waiting", _WAITING)):
        if alike.exclude(pk=review.pk).filter(counts).exists():
            return {"code": "duplicate", "at": marked.pointer, "other": state}
    return None


def with_duplicates(reviews: Mapping[Review, list[Leaf]]) -> set[UUID]:
    """For a list: give the ids of those that have one, in one query."""
    keyed = {review: leaves for review, leaves in reviews.items() if review.duplicate_key}
    prefetch_related_objects([*keyed], Prefetch("call", StepCall.objects.only("kind")))
    named = [review.pk for review, leaves in keyed.items() if recipe_for(review).named_in(leaves)]
    same = {name: OuterRef(name) for name in ("agent", "name", "duplicate_recipe", "duplicate_key")}
    alike = Review.objects.filter(kind=ReviewKind.ACTION, **same).exclude(pk=OuterRef("pk"))
    lately = Exists(alike.filter(_WAITING | _approved(OuterRef("created_at") - WINDOW)))
    ever = Q(Exists(alike.filter(_approved(None))), pk__in=named)
    found = Review.objects.filter(Q(lately) | ever, pk__in=[review.pk for review in keyed])
    return set(found.values_list("pk", flat=True))


def _approved(since: object) -> Q:
    # An abandoned effect is recorded as failed, but nobody knows that it was.
    did_not_act = Q(effect__status=EffectStatus.FAILED, effect__resolution="")
    recent = Q() if since is None else Q(closed_at__gt=since) | Q(effect__created_at__gt=since)
    return Q(status=ReviewStatus.APPROVED, not_run="") & ~did_not_act & recent

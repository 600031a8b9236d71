"""Finding the same payment among a step's other requests, whoever may see those."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import timedelta
from uuid import UUID

from django.db.models import Exists, OuterRef, Prefetch, Q, QuerySet, prefetch_related_objects

from approvals.domain.evidence.checks import Finding
from approvals.domain.evidence.leaves import Kind, Leaf, is_under, leaves_in
from approvals.domain.states import EffectStatus, ReviewKind, ReviewStatus
from approvals.models import Review, StepCall
from sayso_client.shared import money
from sayso_client.shared.values import Json, digest

WINDOW = timedelta(days=7)
"""For a step that declares no `once_per`. The same sum may well be due again next month."""
_WAITING = Q(status=ReviewStatus.PENDING)


@dataclass(frozen=True)
class Recipe:
    """What makes two calls of one step the same payment."""

    once_per: tuple[str, ...] | None
    """Empty turns the check off."""
    varies: tuple[str, ...]

    @property
    def fingerprint(self) -> str:
        return digest([self.once_per, self.varies])[:16]

    def named_in(self, leaves: list[Leaf]) -> list[Leaf]:
        """Give the values of `once_per`. A call that lacks one is compared whole."""
        found = [[each for each in leaves if _is_under(each, name)] for name in self.once_per or ()]
        is_whole = all(any(leaf.value not in (None, "") for leaf in each) for each in found)
        return [leaf for each in found for leaf in each] if is_whole else []

    def marked_in(self, leaves: list[Leaf]) -> Leaf | None:
        """Give the value beside which a warning stands, or None if the call is not checked."""
        amounts = (each for each in leaves if each.kind == Kind.AMOUNT)
        return None if self.once_per == () else next(iter(self.named_in(leaves) or amounts), None)

    def key_of(self, leaves: list[Leaf]) -> str:
        if self.marked_in(leaves) is None:
            return ""
        fixed = [each for each in leaves if not any(_is_under(each, name) for name in self.varies)]
        compared = self.named_in(leaves) or fixed
        return digest(sorted([each.pointer, _compared(each)] for each in compared))


def _is_under(leaf: Leaf, name: str) -> bool:
    return leaf.path[0] == name or is_under(leaf.pointer, name)


def _compared(leaf: Leaf) -> Json:
    """10, 10.0 and "10.00" are one amount. Letter case and spacing make no other invoice."""
    number = money.as_decimal(leaf.value) if leaf.kind == Kind.AMOUNT else None
    return leaf.normal if number is None else str(number.normalize())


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

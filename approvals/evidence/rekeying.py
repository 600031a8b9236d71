"""Keeping earlier requests comparable with new ones, after `once_per` or `varies` has changed."""

from django.db.models import Q, QuerySet

from approvals.db.prepared import prepared
from approvals.evidence.duplicates import actions_of, recipe_for, set_key
from approvals.models import Review
from approvals.models.reviews import details

_AT_ONCE = 200
"""The latest come first, and each call brings this many more up to date."""


def rekey_earlier(review: Review) -> None:
    if not review.duplicate_key:
        return
    own = review.duplicate_recipe
    if all(_recipe_at(review.agent_id, review.name, end) == [(own,)] for end in (False, True)):
        return
    # Two ranges, which the index serves. It would not serve "is not".
    is_stale = Q(duplicate_recipe__lt=own) | Q(duplicate_recipe__gt=own)
    stale = actions_of(review.agent_id, review.name).filter(is_stale)
    # A row that another transaction holds is left for later, as waiting could deadlock.
    latest = stale.select_for_update(skip_locked=True, no_key=True).order_by("-created_at")
    rows, recipe = list(latest.prefetch_related(*details())[:_AT_ONCE]), recipe_for(review)
    for each in rows:
        set_key(each, each.args, recipe)
    Review.objects.bulk_update(rows, ["duplicate_recipe", "duplicate_key"])


@prepared
def _recipe_at(agent_id: int, name: str, is_last: bool) -> QuerySet[Review, tuple[str]]:
    """Read one end of the index.

    Asked whether another recipe exists, PostgreSQL keeps a plan that expects to meet one soon,
    and so reads every review.
    """
    order = "-duplicate_recipe" if is_last else "duplicate_recipe"
    return actions_of(agent_id, name).order_by(order).values_list("duplicate_recipe")[:1]

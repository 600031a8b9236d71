"""Keeping earlier requests comparable with new ones, after `once_per` or `varies` has changed."""

from django.db.models import Q

from approvals.evidence.duplicates import of_its_step, recipe_for, set_key
from approvals.models import Review
from approvals.models.reviews import details

_AT_ONCE = 200
"""The latest come first, and each call brings this many more up to date."""


def rekey_earlier(review: Review) -> None:
    if not review.duplicate_key:
        return
    own = review.duplicate_recipe
    # Two ranges, which the index serves. It would not serve "is not".
    stale = of_its_step(review).filter(Q(duplicate_recipe__lt=own) | Q(duplicate_recipe__gt=own))
    if not stale.exists():
        return
    # A row that another transaction holds is left for later, as waiting could deadlock.
    latest = stale.select_for_update(skip_locked=True, no_key=True).order_by("-created_at")
    rows, recipe = list(latest.prefetch_related(*details())[:_AT_ONCE]), recipe_for(review)
    for each in rows:
        set_key(each, each.args, recipe)
    Review.objects.bulk_update(rows, ["duplicate_recipe", "duplicate_key"])

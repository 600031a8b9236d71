"""Requests that nobody can still approve."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from django.db.models import prefetch_related_objects

from approvals.domain.rules.quorum import Progress, bars_requester, can_be_met
from approvals.domain.rules.verdicts import Requirement
from approvals.domain.states import ReviewStatus
from approvals.models import Review
from approvals.models.reviews import details
from approvals.queries import people
from approvals.queries.actors import Actor, require_admin
from approvals.queries.progress import progress_of
from approvals.queries.reviews import visible_reviews

_LOOKED_AT = 100
"""Of the oldest, which is where those that nobody can approve collect."""


def stuck_among(reviews: Iterable[Review]) -> list[Review]:
    """Give those that need more people than there are, even after they escalate."""
    reviews = list(reviews)
    members = people.members() if reviews else {}
    return [each for each in reviews if not _can_go_on(each, members)]


def could_be_approved(review: Review, rules: Sequence[Requirement]) -> bool:
    return _has_people_enough(review, rules, people.members())


def _can_go_on(review: Review, members: Mapping[str, set[str]]) -> bool:
    """The one person whom a later stage needs may have been spent on an earlier one."""
    progress = progress_of(review) if _has_stages(review) else None
    return _has_people_enough(review, review.required, members, progress)


def _has_stages(review: Review) -> bool:
    return len({rule.stage for rule in review.required}) > 1


def _has_people_enough(
    review: Review,
    rules: Sequence[Requirement],
    members: Mapping[str, set[str]],
    progress: Progress | None = None,
) -> bool:
    asked = {rule.person for rule in rules}
    stages: defaultdict[int, list[tuple[set[str], int]]] = defaultdict(list)
    for rule in rules:
        groups = (members.get(name.casefold(), set()) for name in (*rule.groups, *rule.escalate_to))
        barred = (
            {str(user.pk) for user in review.barred.all()} if bars_requester(rule, rules) else set()
        )
        named = {rule.person} & members.get("", set())
        able = named | (set[str]().union(*groups) - barred - asked)
        able -= progress.counted_outside(rule.stage) if progress else set()
        stages[rule.stage].append((able, rule.approvals))
    return can_be_met([stages[stage] for stage in sorted(stages)])


def stuck_reviews(actor: Actor) -> list[Review]:
    require_admin(actor)
    waiting = visible_reviews(actor).filter(status=ReviewStatus.PENDING).order_by("created_at")
    oldest = list(waiting.prefetch_related(None).prefetch_related("barred")[:_LOOKED_AT])
    prefetch_related_objects([each for each in oldest if _has_stages(each)], *details())
    stuck = stuck_among(oldest)
    prefetch_related_objects(stuck, *details())
    return stuck

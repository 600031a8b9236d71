"""Requests that nobody can still approve."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from django.db.models import prefetch_related_objects

from approvals.accounts import people
from approvals.accounts.actors import Actor, require_admin
from approvals.domain.states import ReviewStatus
from approvals.models import Review
from approvals.models.reviews import details
from approvals.policy.quorum import Ballot, Progress, bars_requester, can_be_met
from approvals.policy.verdicts import Requirement
from approvals.reviews.decisions.progress import progress_of
from approvals.reviews.queries import visible_reviews

_LOOKED_AT = 100
"""Of the oldest, which is where those that nobody can approve collect."""


def stuck_among(reviews: Iterable[Review]) -> list[Review]:
    """Give those that need more people than there are, even after they escalate."""
    reviews = list(reviews)
    members = people.members() if reviews else {}
    # Votes matter only where there are stages, and reading them takes queries.
    progresses = (progress_of(r, votes=None if _has_stages(r.required) else []) for r in reviews)
    pairs = zip(reviews, progresses, strict=True)
    return [review for review, now in pairs if not _has_people_enough(review, now, members)]


def could_be_approved(review: Review, progress: Progress) -> bool:
    return _has_people_enough(review, progress, people.members())


def would_strand(review: Review, progress: Progress, ballot: Ballot) -> bool:
    """Whether this vote would spend, on its stage, someone whom a later one cannot do without."""
    if not any(rule.stage > ballot.stage for rule in progress.rules):
        return False
    members = people.members()
    before, after = (
        _has_people_enough(review, each, members) for each in (progress, progress.after(ballot))
    )
    return before and not after


def scarce_later(progress: Progress) -> set[str]:
    """Give the keys of those whom later stages may need. A deputy's vote spends two people."""
    later = [rule for rule, _count in progress.needed if rule.stage > progress.stage]
    members = people.members() if later else {}
    most = sum(rule.approvals for rule in progress.rules) + sum(
        bool(r.person) for r in progress.rules
    )
    pools = (set[str]().union(*(members.get(g.casefold(), ()) for g in r.groups)) for r in later)
    return set[str]().union(*(pool for pool in pools if len(pool) <= 2 * most))


def _has_stages(rules: Sequence[Requirement]) -> bool:
    return len({rule.stage for rule in rules}) > 1


def _has_people_enough(review: Review, progress: Progress, members: Mapping[str, set[str]]) -> bool:
    rules = progress.rules
    asked = {rule.person for rule in rules}
    stages: defaultdict[int, list[tuple[set[str], int]]] = defaultdict(list)
    for rule in rules:
        groups = (members.get(name.casefold(), set()) for name in (*rule.groups, *rule.escalate_to))
        barred = (
            {str(user.pk) for user in review.barred.all()} if bars_requester(rule, rules) else set()
        )
        able = {rule.person} if rule.person else set[str]().union(*groups) - barred - asked
        stages[rule.stage].append((able - progress.counted_outside(rule.stage), rule.approvals))
    return can_be_met([stages[stage] for stage in sorted(stages)])


def stuck_reviews(actor: Actor) -> list[Review]:
    require_admin(actor)
    waiting = visible_reviews(actor).filter(status=ReviewStatus.PENDING).order_by("created_at")
    oldest = list(waiting.prefetch_related(None).prefetch_related("barred")[:_LOOKED_AT])
    prefetch_related_objects([each for each in oldest if _has_stages(each.required)], *details())
    stuck = stuck_among(oldest)
    prefetch_related_objects(stuck, *details())
    return stuck

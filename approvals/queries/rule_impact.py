"""What saving a rule would do to the requests that are waiting."""

from collections.abc import Sequence
from dataclasses import dataclass

from django.db.models import Q
from django.utils import timezone

from approvals.domain.rules import durations
from approvals.domain.rules.rule import ANY, Rule
from approvals.domain.rules.verdicts import judge
from approvals.domain.states import ReviewStatus
from approvals.models import Review
from approvals.models.agents import bulky
from approvals.models.reviews import details
from approvals.queries.rules import subject_of_review

_CHUNK = 500


@dataclass(frozen=True)
class Impact:
    rejected: int = 0
    expired: int = 0

    def __bool__(self) -> bool:
        return bool(self.rejected or self.expired)


def impact_of(rules: Sequence[Rule]) -> Impact:
    if not (ending := [rule for rule in rules if rule.then == "deny" or rule.expires_in]):
        return Impact()
    covered = Q(pk=None)
    for rule in ending:
        named = {"agent__name": rule.agent, "name": rule.step}
        covered |= Q(status=ReviewStatus.PENDING, **{k: v for k, v in named.items() if v != ANY})
    waiting = Review.objects.filter(covered).select_related("agent", "call").defer(*bulky("agent"))
    rejected = expired = 0
    for review in waiting.prefetch_related(*details()).iterator(_CHUNK):
        verdict = judge(ending, subject_of_review(review, ending), needs_person=False)
        limit = durations.shortest(rule.expires_in for rule in verdict.rules)
        if verdict.outcome == "deny":
            rejected += 1
        elif verdict.outcome == "review" and limit and not review.is_overdue:
            expired += review.asked_at + durations.parse(limit) <= timezone.now()
    return Impact(rejected, expired)

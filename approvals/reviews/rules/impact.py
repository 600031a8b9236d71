"""What saving a rule would do to the requests that are waiting."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import timedelta

from django.db.models import Q
from django.utils import timezone

from approvals.domain.states import UNFINISHED, ReviewKind, ReviewStatus
from approvals.models import Review
from approvals.models.agents import bulky
from approvals.models.reviews import details
from approvals.policy import durations
from approvals.policy.rule import ANY, Rule
from approvals.policy.verdicts import judge
from approvals.reviews.rules.queries import subjects_of_review
from sayso_client.shared.values import digest

_CHUNK = 500
_LATELY = timedelta(days=1)
"""An outside agent need not claim an approval, so an older one has most likely been used."""


@dataclass(frozen=True)
class Impact:
    rejected: list[Review] = field(default_factory=list)
    expired: list[Review] = field(default_factory=list)
    stopped: list[Review] = field(default_factory=list)
    """These are approved or answered, and have not started."""

    def __bool__(self) -> bool:
        return bool(self.rejected or self.expired or self.stopped)

    @property
    def digest(self) -> str:
        lists = (self.rejected, self.expired, self.stopped)
        return digest([sorted(review.id.hex for review in each) for each in lists])


def impact_of(rules: Sequence[Rule]) -> Impact:
    impact = Impact()
    if not (ending := [rule for rule in rules if rule.then == "deny" or rule.expires_in]):
        return impact
    waiting = Review.objects.filter(_may_be_under(ending), _has_not_started())
    waiting = waiting.select_related("agent", "call", "pause", "run").order_by("created_at")
    waiting = waiting.defer("run__state", "run__input", *bulky("agent"))
    for review in waiting.prefetch_related(*details()).iterator(_CHUNK):
        verdict = judge(ending, *subjects_of_review(review, ending), needs_person=False)
        limit = durations.shortest(rule.expires_in for rule in verdict.rules)
        can_expire = verdict.outcome == "review" and review.is_pending and not review.is_overdue
        if verdict.outcome == "deny":
            (impact.rejected if review.is_pending else impact.stopped).append(review)
        elif can_expire and limit and review.asked_at + durations.parse(limit) <= timezone.now():
            impact.expired.append(review)
    return impact


def _may_be_under(rules: Sequence[Rule]) -> Q:
    """A plain question goes by its node's name, and by its tool's or action's once described."""
    # One condition for each rule would be more than SQLite takes. `judge` passes over the others.
    agents, steps = {rule.agent for rule in rules}, {rule.step for rule in rules}
    named = Q(name__in=steps) | Q(pause__node__in=steps) | Q(pause__tool__in=steps)
    of_agent = ~Q(kind=ReviewKind.CHANGE) if ANY in agents else Q(agent__name__in=agents)
    return of_agent if ANY in steps else of_agent & named


def _has_not_started() -> Q:
    is_undelivered = Q(run__status__in=UNFINISHED, pause__delivered=False)
    # What middleware approved has been delivered by the time that Pause holds its tool back.
    is_held = is_undelivered | Q(run__status__in=UNFINISHED, run__awaits_unpause=True)
    is_unclaimed = Q(run=None, closed_at__gt=timezone.now() - _LATELY)
    is_unused = Q(status=ReviewStatus.APPROVED, effect=None, not_run="") & (is_held | is_unclaimed)
    is_unheard = Q(status=ReviewStatus.ANSWERED, kind=ReviewKind.QUESTION) & is_undelivered
    return Q(status=ReviewStatus.PENDING) | is_unused | is_unheard

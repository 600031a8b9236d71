"""Bringing waiting reviews up to date with the rules. That only ever tightens them.

A change of rules commits first, and the reviews follow one at a time, so that nothing else has
to wait. One that is decided meanwhile catches up then.
"""

import time
from collections.abc import Iterator
from itertools import islice

from approvals.db import postgres
from approvals.db.transactions import writing
from approvals.domain.rules.verdicts import tightened
from approvals.domain.states import Channel, ReviewStatus, StepKind
from approvals.models import Review, RuleChange
from approvals.queries.actors import Actor
from approvals.queries.rules import versioned_rules
from approvals.services import closing, lifecycle, verdicts

_AT_ONCE_ON_SQLITE = 20
_REST_SECONDS = 0.03
"""Between batches on SQLite, where another process can only poll for the write lock."""


def behind() -> Iterator[Review]:
    """Give the pending reviews that a rule covers which has changed since they met it."""
    rules, versions = versioned_rules()
    pending = Review.objects.filter(
        status=ReviewStatus.PENDING, rules_version__lt=max(versions, default=0)
    )
    for agent, kind, name in list(
        pending.values_list("agent__name", "call__kind", "name").distinct()
    ):
        covering = (
            v for r, v in zip(rules, versions, strict=True) if r.covers(agent, StepKind(kind), name)
        )
        of_step = pending.filter(agent__name=agent, call__kind=kind, name=name)
        yield from of_step.filter(rules_version__lt=max(covering, default=0)).only("run")


def catch_up_all(*, seconds: float = float("inf")) -> bool:
    """Say whether the time was enough."""
    deadline, reviews = time.monotonic() + seconds, behind()
    size = 1 if postgres.is_used() else _AT_ONCE_ON_SQLITE
    while batch := list(islice(reviews, size)):
        if time.monotonic() > deadline:
            return False
        with writing():
            for seen in batch:
                catch_up(lifecycle.lock_review(seen))
        time.sleep(_REST_SECONDS * (len(batch) == _AT_ONCE_ON_SQLITE))
    return True


def catch_up(review: Review) -> None:
    """The review must be locked."""
    rules, versions = versioned_rules()
    newer = [(v, r) for r, v in zip(rules, versions, strict=True) if v > review.rules_version]
    covering = [
        v for v, r in newer if r.covers(review.agent.name, review.call.step_kind, review.name)
    ]
    if not (review.is_pending and covering):
        return
    changes = RuleChange.objects.filter(pk__gt=review.rules_version).select_related("user")
    by_version = {change.pk: change for change in changes.order_by("pk")}
    for change in by_version.values():
        _rename(review, change.renamed)
    review.rules_version = max(versions)
    review.save(update_fields=["rules_version", "requirements"])
    actor = Actor(Channel((last := by_version[max(covering)]).channel), user=last.user)
    verdict = verdicts.verdict_on(review, rules=rules)
    if verdict.outcome == "deny":
        verdicts.audit_verdict(review, verdict, actor)
        closing.deny(review, verdict.rules[0])
    elif verdict.outcome == "review":
        required = tightened(review.required, verdict.rules)
        if required != review.required:
            verdicts.audit_verdict(review, verdict, actor)
            verdicts.require(review, required)


def _rename(review: Review, renamed: dict[str, str]) -> None:
    """A waiting review knows its rules by name, and would take a renamed one for a second."""
    names = {each["name"] for each in review.requirements}
    for each in review.requirements:
        if (new := renamed.get(each["name"])) and new not in names:
            each["name"] = new

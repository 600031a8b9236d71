"""Bringing waiting reviews up to date with the rules. That only ever tightens them.

A change of rules commits first, and the reviews follow one at a time, so that nothing else has
to wait. One that is decided meanwhile catches up then.
"""

import time
from collections.abc import Iterator, Sequence
from itertools import islice

from approvals.accounts.actors import Actor
from approvals.db import postgres
from approvals.db.transactions import write_transaction
from approvals.domain.states import Channel, ReviewStatus, StepKind
from approvals.models import Review, RuleChange
from approvals.policy.rule import Rule
from approvals.policy.verdicts import tightened
from approvals.reviews.decisions import automatic, edits
from approvals.reviews.rules import verdicts
from approvals.reviews.rules.queries import versioned_rules
from approvals.reviews.runs import lifecycle

_AT_ONCE_ON_SQLITE = 20
_REST_SECONDS = 0.03
"""Between batches on SQLite, where another process can only poll for the write lock."""


def behind() -> Iterator[Review]:
    """Give the pending reviews that a rule covers which has changed since they met it."""
    rules, versions = versioned_rules()
    pending = Review.objects.filter(
        status=ReviewStatus.PENDING, rules_version__lt=max(versions, default=0)
    )
    columns = ("agent__name", "call__kind", "name", "pause__node", "pause__tool")
    for step in list(pending.values_list(*columns).distinct()):
        covering = (v for r, v in zip(rules, versions, strict=True) if _may_cover(r, *step))
        of_step = pending.filter(**dict(zip(columns, step, strict=True)))
        yield from of_step.filter(rules_version__lt=max(covering, default=0)).only("run")


def _may_cover(
    rule: Rule, agent: str, kind: str, name: str, node: str | None, tool: str | None
) -> bool:
    """A plain question comes under its node's rules, and under an action's once it is described.

    A rule on any other node may be about a step around it.
    """
    steps = [(StepKind(kind), name)]
    if node:
        steps += [
            (StepKind.QUESTION, rule.step),
            (StepKind.ACTION, node),
            (StepKind.ACTION, tool or node),
        ]
    return any(rule.covers(agent, *step) for step in steps)


def catch_up_all(*, seconds: float = float("inf")) -> bool:
    """Say whether the time was enough."""
    deadline, reviews = time.monotonic() + seconds, behind()
    size = 1 if postgres.is_used() else _AT_ONCE_ON_SQLITE
    while batch := list(islice(reviews, size)):
        if time.monotonic() > deadline:
            return False
        with write_transaction():
            for seen in batch:
                catch_up(lifecycle.lock_review(seen))
        time.sleep(_REST_SECONDS * (len(batch) == _AT_ONCE_ON_SQLITE))
    return True


def catch_up(review: Review) -> None:
    """The review must be locked."""
    rules, versions = versioned_rules()
    newer = [(v, r) for r, v in zip(rules, versions, strict=True) if v > review.rules_version]
    if not (review.is_pending and newer):
        return
    asker = (review.pause.node, review.pause.tool) if review.run_id else ("", "")
    step = (review.agent.name, review.call.kind, review.name, *asker)
    if not (covering := [version for version, rule in newer if _may_cover(rule, *step)]):
        return
    changes = RuleChange.objects.filter(pk__gt=review.rules_version).select_related("user")
    by_version = {change.pk: change for change in changes.order_by("pk")}
    for change in by_version.values():
        _rename(review, change.renamed)
    review.rules_version = max(versions)
    review.save(update_fields=["rules_version", "requirements"])
    last = by_version[max(covering)]
    tighten(review, rules, Actor(Channel(last.channel), user=last.user))


def tighten(review: Review, rules: Sequence[Rule], actor: Actor) -> None:
    """Add what these rules ask to what a pending review already needs."""
    verdict = edits.verdict_as_answered(review, rules)
    if verdict.outcome == "deny":
        verdicts.audit_verdict(review, verdict, actor)
        automatic.deny(review, verdict.rules[0])
    elif verdict.outcome == "review":
        required = tightened(review.required, verdict.rules)
        if required != review.required:
            verdicts.audit_verdict(review, verdict, actor)
            verdicts.require(review, required)


def _rename(review: Review, renamed: dict[str, str]) -> None:
    """A waiting review knows its rules by name, and would take a renamed one for a second."""
    names = {each["name"] for each in review.requirements}
    free = {old: new for old, new in renamed.items() if new not in names}
    review.requirements = [
        each | {"name": free.get(each["name"], each["name"])} for each in review.requirements
    ]

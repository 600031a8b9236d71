"""Audit events in words: what each is about, and what a rule said before and after."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache

from django.utils.translation import gettext as _
from pydantic import ValidationError

from approvals.accounts.actors import OPERATOR
from approvals.audit.export import reviews_named_by, revision_meant
from approvals.domain.states import Channel
from approvals.models import AuditEvent, Run
from approvals.models.audit import ERASURE
from approvals.policy.loosening import loosenings
from approvals.policy.rule import Rule
from approvals.policy.sentences import sentence
from approvals.reviews.agents.steps import step_schema
from approvals.web.run_titles import headline
from sayso_client.shared.values import Json, JsonObject

CHANGES = (
    *("rule.changed", "step.changed", "agent.unpaused", "agent.owners_changed", ERASURE),
    *("user.changed", "user.second_factor_removed", "group.changed", "deputy.named"),
    *("token.issued", "webhook.added", "webhook.enabled", "webhook.disabled", "webhook.deleted"),
)
"""The actions of changes to the settings."""


@dataclass(frozen=True)
class RuleChange:
    before: str
    after: str
    loosenings: list[str]


@dataclass(frozen=True)
class AuditRow:
    event: AuditEvent
    about: str
    change: RuleChange | None

    @property
    def details(self) -> JsonObject:
        details: JsonObject = self.event.details
        if self.event.action != ERASURE:
            return details
        return {name: len(v) if isinstance(v, list) else v for name, v in details.items()}


def rows_of(events: Sequence[AuditEvent]) -> list[AuditRow]:
    reviews = reviews_named_by(events)
    runs = Run.objects.select_related("agent").defer("state")
    titles = {
        pk: headline(run)
        for pk, run in runs.in_bulk({e.run_id for e in events if not e.review_id}).items()
    }
    schema_of = cache(step_schema)
    rows = []
    for event in events:
        if review := reviews.get(event.review_id):
            about = review.title_for(revision_meant(event, review).content)
        else:
            about = titles.get(event.run_id) or event.subject
        change = rule_change(event.details, schema_of) if event.action == "rule.changed" else None
        rows.append(AuditRow(event, about, change))
    return rows


def rule_change(
    written: JsonObject,
    schema_of: Callable[..., JsonObject] = step_schema,
    beside: Sequence[Rule] = (),
) -> RuleChange | None:
    """`written` has the rule's `before` and `after`."""
    if not any(rules := _rules_in(written)):
        return None
    before, after = (
        sentence(rule, schema_of(rule.agent, rule.kind, rule.step), beside=beside) if rule else ""
        for rule in rules
    )
    return RuleChange(before, after, loosenings_in(written))


def loosenings_in(written: JsonObject) -> list[str]:
    before, after = _rules_in(written)
    if (bool(before), bool(after)) != (bool(written["before"]), bool(written["after"])):
        return [_("It can no longer be read, since an erasure changed it.")]
    return loosenings(before, after)


def is_unchecked(event: AuditEvent) -> bool:
    """Whether it is a change that would wait for a second admin, and that none approved."""
    details = event.details
    if event.action == "review.approved":
        return event.actor == str(OPERATOR)
    if event.review_id or event.channel == Channel.WORKER:
        return False
    match event.action:
        case "rule.changed":
            added = not details["before"] and _read(details["after"])
            return not (added and added.only_denies)
        case "user.changed":
            return bool(details["after"] != {**(details["before"] or {}), "active": False})
        case "group.changed":
            return details["after"] is None
        case "token.issued":
            return bool(details["holder"] != event.actor)
        case "deputy.named" | "user.second_factor_removed":
            return f"user:{details['user']}" != event.actor
    return True


def _rules_in(written: JsonObject) -> tuple[Rule | None, Rule | None]:
    return _read(written["before"]), _read(written["after"])


def _read(written: Json) -> Rule | None:
    with suppress(ValidationError):
        return Rule.model_validate(written)
    return None

"""Changing the rules. A change applies at once, and only ever tightens what is waiting."""

from collections.abc import Sequence

from approvals.domain.errors import Conflict, Invalid, Problem
from approvals.domain.language import gettext as _
from approvals.domain.rules.rule import Rule
from approvals.domain.rules.verdicts import tightened
from approvals.domain.states import ReviewStatus
from approvals.models import Review, StoredRule
from approvals.queries.actors import Actor, require_admin
from approvals.queries.rule_checks import unknown_step
from approvals.queries.rules import current_rules
from approvals.services import audit, closing, lifecycle, verdicts
from approvals.services.groups import group_named
from approvals.services.transactions import writing


@writing()
def replace_rules(*, actor: Actor, rules: Sequence[Rule]) -> None:
    """Make these the whole rule set."""
    require_admin(actor)
    if problems := [Problem((rule.name,), why) for rule in rules if (why := unknown_step(rule))]:
        raise Invalid(problems)
    before = {stored.name: stored for stored in StoredRule.objects.all()}
    for name in before.keys() - {rule.name for rule in rules}:
        _delete(actor, before[name])
    stored = [(before.get(rule.name, StoredRule()), rule) for rule in rules]
    _tighten_pending(actor, [r for n, (s, r) in enumerate(stored) if _store(actor, s, r, n)])


@writing()
def save_rule(*, actor: Actor, rule: Rule, replacing: StoredRule | None = None) -> None:
    require_admin(actor)
    if why := unknown_step(rule):
        raise Invalid.field("step", why)
    stored = _as_seen(replacing) if replacing else StoredRule()
    others = {each.name.casefold() for each in current_rules() if each.name != stored.name}
    if rule.name.casefold() in others:
        raise Invalid.field("name", _("Another rule has this name."))
    last = StoredRule.objects.last()
    position = stored.position if replacing else last.position + 1 if last else 0
    if _store(actor, stored, rule, position):
        _tighten_pending(actor, [rule])


@writing()
def delete_rule(*, actor: Actor, stored: StoredRule) -> None:
    require_admin(actor)
    _delete(actor, _as_seen(stored))


def _as_seen(seen: StoredRule) -> StoredRule:
    stored = StoredRule.objects.select_for_update().filter(pk=seen.pk).first()
    if stored is None or stored.definition != seen.definition:
        raise Conflict(_("Someone else has just changed this rule. Look at it again."))
    return stored


def _delete(actor: Actor, stored: StoredRule) -> None:
    audit.record("rule.changed", actor, before=stored.definition, after=None)
    stored.delete()


def _store(actor: Actor, stored: StoredRule, rule: Rule, position: int) -> bool:
    """Save the rule, and say whether that changed it."""
    before = stored.definition
    stored.name, stored.definition, stored.position = rule.name, rule.written(), position
    stored.save()
    for name in (*rule.groups, *rule.escalate_to):
        group_named(name)
    if changed := before != stored.definition:
        audit.record("rule.changed", actor, before=before, after=stored.definition)
    return bool(changed)


def _tighten_pending(actor: Actor, changed: Sequence[Rule]) -> None:
    pending = Review.objects.filter(status=ReviewStatus.PENDING).select_related("agent", "call")
    for seen in list(pending.only("run", "agent__name", "call__kind", "call__name")):
        if any(
            rule.covers(seen.agent.name, seen.call.step_kind, seen.call.name) for rule in changed
        ):
            _tighten(actor, lifecycle.lock_review(seen))


def _tighten(actor: Actor, review: Review) -> None:
    if not review.is_pending:
        return  # Denying a sibling ended its run.
    verdict = verdicts.verdict_on(review)
    if verdict.outcome == "deny":
        verdicts.audit_verdict(review, verdict, actor)
        closing.deny(review, verdict.rules[0])
    elif verdict.outcome == "review":
        required = tightened(review.required, verdict.rules)
        if required != review.required:
            verdicts.audit_verdict(review, verdict, actor)
            verdicts.require(review, required)

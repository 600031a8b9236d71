"""Changing the rules. A change only ever tightens what is waiting."""

from collections.abc import Sequence

from approvals import audit
from approvals.accounts import factors
from approvals.accounts.groups import add_groups
from approvals.db import locks
from approvals.db.transactions import after_commit, writing
from approvals.domain.errors import Conflict, Invalid, Problem
from approvals.domain.language import gettext as _
from approvals.domain.rules.rule import Rule
from approvals.domain.rules.steps import StepDescription
from approvals.models import RuleChange, StoredRule
from approvals.queries.actors import Actor, require_authority, require_manager
from approvals.queries.rule_checks import unknown_step
from approvals.queries.rules import current_rules
from approvals.services import backlog
from approvals.services.steps import replace_steps

_SECONDS_IN_A_REQUEST = 2
"""Workers bring the rest of a long backlog up to date."""


def check_rules(rules: Sequence[Rule]) -> None:
    faults = ((rule, unknown_step(rule) or factors.why_unavailable(rule)) for rule in rules)
    if problems := [Problem((rule.name,), why) for rule, why in faults if why]:
        raise Invalid(problems)


def replace_rules(
    *, actor: Actor, rules: Sequence[Rule], steps: Sequence[StepDescription] | None = None
) -> None:
    """Make these the whole rule set and, if any are given, all the descriptions of steps."""
    require_authority(actor)
    check_rules(rules)
    with writing():
        _replace(actor, rules)
        if steps is not None:
            replace_steps(actor=actor, steps=steps)
    backlog.catch_up_all()


def _replace(actor: Actor, rules: Sequence[Rule]) -> None:
    change = _begin_change(actor)
    before = {stored.name: stored for stored in StoredRule.objects.all()}
    gone = {name: before[name] for name in before.keys() - {rule.name for rule in rules}}
    for rule in (each for each in rules if each.name not in before):
        # One that differs from a deleted rule only in its name is that rule, renamed.
        same = (n for n in gone if gone[n].rule.model_copy(update={"name": rule.name}) == rule)
        if old_name := next(same, None):
            before[rule.name] = gone.pop(old_name)
    for each in gone.values():
        _delete(actor, each)
    for position, rule in enumerate(rules):
        _store(actor, change, before.get(rule.name, StoredRule()), rule, position)


@writing()
def save_rule(*, actor: Actor, rule: Rule, replacing: StoredRule | None = None) -> None:
    if replacing is None and rule.only_denies:
        require_manager(actor, rule.agent)
    else:
        require_authority(actor)
    if why := unknown_step(rule):
        raise Invalid.field("step", why)
    if why := factors.why_unavailable(rule):
        raise Invalid.field("confirm", why)
    change = _begin_change(actor)
    stored = _as_seen(replacing) if replacing else StoredRule()
    others = {each.name.casefold() for each in current_rules() if each.name != stored.name}
    if rule.name.casefold() in others:
        raise Invalid.field("name", _("Another rule has this name."))
    last = StoredRule.objects.last()
    position = stored.position if replacing else last.position + 1 if last else 0
    _store(actor, change, stored, rule, position)
    after_commit(lambda: backlog.catch_up_all(seconds=_SECONDS_IN_A_REQUEST))


@writing()
def delete_rule(*, actor: Actor, stored: StoredRule) -> None:
    require_authority(actor)
    locks.lock("rules")
    _delete(actor, _as_seen(stored))


def _begin_change(actor: Actor) -> RuleChange:
    locks.lock("rules")  # So that versions commit in their order.
    return RuleChange.objects.create(user=actor.user, channel=actor.channel)


def _as_seen(seen: StoredRule) -> StoredRule:
    stored = StoredRule.objects.filter(pk=seen.pk).first()
    if stored is None or stored.definition != seen.definition:
        raise Conflict(_("Someone else has just changed this rule. Look at it again."))
    return stored


def _delete(actor: Actor, stored: StoredRule) -> None:
    audit.record("rule.changed", actor, before=stored.definition, after=None)
    stored.delete()


def _store(actor: Actor, change: RuleChange, stored: StoredRule, rule: Rule, position: int) -> None:
    before = stored.definition
    if stored.name not in ("", rule.name):
        change.renamed[stored.name] = rule.name
        change.save()
    stored.name, stored.definition, stored.position = rule.name, rule.written(), position
    stored.version = stored.version if before == stored.definition else change.pk
    stored.save()
    add_groups(rule.named_groups)
    if before != stored.definition:
        audit.record("rule.changed", actor, before=before, after=stored.definition)

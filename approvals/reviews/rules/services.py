"""Changing the rules. A change only ever tightens what is waiting."""

from collections import defaultdict
from collections.abc import Collection, Sequence

from approvals import audit
from approvals.accounts import factors
from approvals.accounts.actors import Actor, require_authority, require_manager
from approvals.accounts.groups import add_groups
from approvals.db import locks
from approvals.db.transactions import after_commit, write_transaction
from approvals.domain.errors import Conflict, Invalid, Problem
from approvals.models import RuleChange, StoredRule
from approvals.policy.rule import Rule
from approvals.policy.steps import StepDescription
from approvals.reviews.rules import policy_reevaluation
from approvals.reviews.rules.checks import RuleChecker, unknown_step
from approvals.reviews.rules.descriptions import replace_steps
from approvals.reviews.rules.queries import current_rules
from sayso_client.shared.language import gettext as _
from sayso_client.shared.values import digest

_SECONDS_IN_A_REQUEST = 2
"""Workers bring the rest of a long backlog up to date."""


def check_rules(rules: Sequence[Rule]) -> None:
    checker = RuleChecker()
    faults = ((rule, checker.unknown_step(rule) or factors.why_unavailable(rule)) for rule in rules)
    if problems := [Problem((rule.name,), why) for rule, why in faults if why]:
        raise Invalid(problems)


def replace_rules(
    *, actor: Actor, rules: Sequence[Rule], steps: Sequence[StepDescription] | None = None
) -> None:
    """Make these the whole rule set and, if any are given, all the descriptions of steps."""
    require_authority(actor)
    check_rules(rules)
    with write_transaction():
        _replace(actor, rules)
        if steps is not None:
            replace_steps(actor=actor, steps=steps)
    policy_reevaluation.catch_up_all()


def _replace(actor: Actor, rules: Sequence[Rule]) -> None:
    change = _begin_change(actor)
    before = {stored.name: stored for stored in StoredRule.objects.all()}
    gone = {name: before[name] for name in before.keys() - {rule.name for rule in rules}}
    # One that differs from a deleted rule only in its name is that rule, renamed.
    deleted: defaultdict[str, list[str]] = defaultdict(list)
    for name in sorted(gone):
        deleted[_but_for_its_name(gone[name].rule)].append(name)
    for rule in (each for each in rules if each.name not in before):
        if old_names := deleted.get(_but_for_its_name(rule)):
            before[rule.name] = gone.pop(old_names.pop(0))
    _delete(actor, gone.values())
    placed = [(before.get(rule.name) or StoredRule(), rule, n) for n, rule in enumerate(rules)]
    _store(actor, change, placed)


def _but_for_its_name(rule: Rule) -> str:
    return digest(rule.written() | {"name": ""})


@write_transaction()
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
    _store(actor, change, [(stored, rule, position)])
    after_commit(lambda: policy_reevaluation.catch_up_all(seconds=_SECONDS_IN_A_REQUEST))


@write_transaction()
def delete_rule(*, actor: Actor, stored: StoredRule) -> None:
    require_authority(actor)
    locks.lock("rules")
    _delete(actor, [_as_seen(stored)])


def _begin_change(actor: Actor) -> RuleChange:
    locks.lock("rules")  # So that versions commit in their order.
    return RuleChange.objects.create(user=actor.user, channel=actor.channel)


def _as_seen(seen: StoredRule) -> StoredRule:
    stored = StoredRule.objects.filter(pk=seen.pk).first()
    if stored is None or stored.definition != seen.definition:
        raise Conflict(_("Someone else has just changed this rule. Look at it again."))
    return stored


def _delete(actor: Actor, rows: Collection[StoredRule]) -> None:
    for stored in rows:
        audit.record("rule.changed", actor, before=stored.definition, after=None)
    StoredRule.objects.filter(pk__in=[stored.pk for stored in rows]).delete()


def _store(
    actor: Actor, change: RuleChange, placed: Sequence[tuple[StoredRule, Rule, int]]
) -> None:
    """Put each rule in its row, at its position."""
    for stored, rule, position in placed:
        before = stored.definition
        if stored.name not in ("", rule.name):
            change.renamed[stored.name] = rule.name
        stored.name, stored.definition, stored.position = rule.name, rule.written(), position
        if before != stored.definition:
            stored.version = change.pk
            audit.record("rule.changed", actor, before=before, after=stored.definition)
    if change.renamed:
        change.save()
    StoredRule.objects.bulk_create(
        [stored for stored, *_ in placed],
        update_conflicts=True,
        unique_fields=["id"],
        update_fields=["name", "definition", "position", "version"],
    )
    # Of two spellings of one group the last wins, and it should be the earlier rule's.
    add_groups(name for _stored, rule, _position in reversed(placed) for name in rule.named_groups)

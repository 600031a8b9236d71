"""How a change of a rule lets more through. What cannot be told to be stricter is reported."""

import operator
from collections.abc import Iterator
from math import inf

from approvals.policy import clauses
from approvals.policy.clauses import Clause
from approvals.policy.rule import ANY, CALLERS, FEWER, Rule, terms_of
from sayso_client.shared.language import gettext as _
from sayso_client.shared.numbers import is_number

_MOST_ROWS = 20
_HOLDS = {">": operator.gt, ">=": operator.ge, "<": operator.lt, "<=": operator.le}


def loosenings(before: Rule | None, after: Rule | None) -> list[str]:
    if before is None:
        if after and after.caller_answers:
            return [_(CALLERS)]
        is_allow = after is not None and after.then == "allow"
        return [_("It is new, and lets calls run unseen.")] * is_allow
    if after is None:
        return [_("It was deleted.")] * (before.then != "allow")
    if after.then == "allow" and before.then != "allow":
        return [_("It now lets calls run unseen.")]
    if after.then == "review" and before.then == "deny":
        return [_("It no longer refuses.")]
    if after.then == "allow":
        is_wider = not _covers(before, after)
        is_wider |= after.exception_to not in (None, before.exception_to)
        is_wider |= (after.daily_cap or inf) > (before.daily_cap or inf)
        is_less_checked = after.check_rate < before.check_rate
        eased_allow = [_("It may allow calls that it did not.")] * is_wider
        return eased_allow + [_("Fewer of its calls are checked.")] * is_less_checked
    misses = before.then != "allow" and not _covers(after, before)
    eased = _eased_terms(before, after) if before.then == after.then == "review" else ()
    return [*[_("It may miss calls that it held.")] * misses, *dict.fromkeys(eased)]


def _eased_terms(before: Rule, after: Rule) -> Iterator[str]:
    if after.stage < before.stage:
        yield _(FEWER)
    added = _approvers(after) - _approvers(before)
    if rows := sorted(f"{value}: {group}" for _field, value, group in added if value):
        shown = ", ".join([*rows[:_MOST_ROWS], *["…"] * (len(rows) > _MOST_ROWS)])
        yield _("Other people may approve. New in its table: {rows}.").format(rows=shown)
    elif added:
        yield _("Other people may approve.")
    if before.bars_requester and not after.bars_requester:
        yield _("Whoever asked may now approve.")
    for name, term in terms_of(after):
        if term.stricter(new := getattr(after, name), getattr(before, name)) != new:
            yield _(term.eased)


def _covers(wide: Rule, narrow: Rule) -> bool:
    """Whether every call that matches `narrow` is sure to match `wide`."""
    has_its_steps = wide.kind == narrow.kind and wide.questions_only <= narrow.questions_only
    has_its_steps &= wide.server in (None, narrow.server)
    has_its_steps &= wide.agent in (ANY, narrow.agent) and wide.step in (ANY, narrow.step)
    if not has_its_steps:
        return False
    wanted, known = clauses.read(wide.when or ""), clauses.read(narrow.when or "") or []
    if wide.when == narrow.when or wanted is None:
        return wide.when == narrow.when
    return all(any(_implies(fact, each) for fact in known) for each in wanted)


def _implies(fact: Clause, other: Clause) -> bool:
    if fact == other:
        return True
    are_numbers = is_number(fact.value) and is_number(other.value)
    if not (are_numbers and fact.operand == other.operand and other.comparison in _HOLDS):
        return False
    is_same_side = fact.comparison[0] == other.comparison[0]
    is_within = _HOLDS[other.comparison](fact.value, other.value)
    is_strictly = is_same_side and "=" not in fact.comparison and fact.value == other.value
    return bool(is_strictly or (is_within and (is_same_side or fact.comparison == "==")))


def _approvers(rule: Rule) -> set[tuple[str, ...]]:
    routed = rule.route.to.items() if rule.route else ()
    return {
        *(("", "", group.casefold()) for group in rule.groups),
        *(("later", "", group.casefold()) for group in rule.escalate_to),
        *((rule.route.by, key, g.casefold()) for key, to in routed for g in to if rule.route),
    }

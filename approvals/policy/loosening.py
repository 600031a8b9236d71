"""How a change of a rule lets more through. What cannot be told to be stricter is reported."""

import operator
from collections.abc import Iterator
from datetime import timedelta

from approvals.domain.states import strength
from approvals.policy import clauses, durations
from approvals.policy.clauses import Clause
from approvals.policy.rule import ANY, Bound, Rule
from sayso_client.shared.language import gettext as _
from sayso_client.shared.numbers import is_number

_STRICTNESS = ["allow", "review", "deny"]
_MOST_ROWS = 20
_HOLDS = {">": operator.gt, ">=": operator.ge, "<": operator.lt, "<=": operator.le}


def loosenings(before: Rule | None, after: Rule | None) -> list[str]:
    if before is None and after and after.caller_answers:
        return [_("Whoever started the run may now answer its questions.")]
    if before is None:
        return (
            [_("It is new, and lets calls run unseen.")] if after and after.then == "allow" else []
        )
    if after is None:
        return [_("It was deleted.")] * (before.then != "allow")
    if _STRICTNESS.index(after.then) < _STRICTNESS.index(before.then):
        return [
            _("It now lets calls run unseen.")
            if after.then == "allow"
            else _("It no longer refuses.")
        ]
    if after.then == "allow":
        return [_("It may allow calls that it did not.")] * (not _covers(before, after))
    misses = before.then != "allow" and not _covers(after, before)
    eased = _eased_terms(before, after) if before.then == after.then == "review" else ()
    return [*[_("It may miss calls that it held.")] * misses, *eased]


def _eased_terms(before: Rule, after: Rule) -> Iterator[str]:
    if after.approvals < before.approvals or after.stage < before.stage:
        yield _("It needs fewer approvals, or in an earlier stage.")
    added = _approvers(after) - _approvers(before)
    if rows := sorted(f"{value}: {group}" for _field, value, group in added if value):
        shown = ", ".join([*rows[:_MOST_ROWS], *["…"] * (len(rows) > _MOST_ROWS)])
        yield _("Other people may approve. New in its table: {rows}.").format(rows=shown)
    elif added:
        yield _("Other people may approve.")
    if before.bars_requester and not after.bars_requester:
        yield _("Whoever asked may now approve.")
    if strength(after.confirm) < strength(before.confirm):
        yield _("It asks for less proof of who approves.")
    if after.bulk > before.bulk or after.browser_only < before.browser_only:
        yield _("It may now be decided in bulk, or with a token.")
    if not _edits_no_more(before, after):
        yield _("Edits may go further.")
    if any(
        _lasts(getattr(after, n)) > _lasts(getattr(before, n)) for n in ("expires_in", "valid_for")
    ):
        yield _("A request or its approval lasts longer.")
    if after.caller_answers > before.caller_answers:
        yield _("Whoever started the run may now answer its questions.")
    if after.repeatable > before.repeatable:
        yield _("It may be repeated without asking.")


def _covers(wide: Rule, narrow: Rule) -> bool:
    """Whether every call that matches `narrow` is sure to match `wide`."""
    has_its_steps = wide.kind == narrow.kind and wide.questions_only <= narrow.questions_only
    if not (
        has_its_steps and wide.agent in (ANY, narrow.agent) and wide.step in (ANY, narrow.step)
    ):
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


def _edits_no_more(before: Rule, after: Rule) -> bool:
    is_kept = before.editable is None or (
        after.editable is not None and {*after.editable} <= {*before.editable}
    )
    return is_kept and all(
        _is_within(after.bounds.get(n, Bound()), b) for n, b in before.bounds.items()
    )


def _is_within(new: Bound, old: Bound) -> bool:
    return (
        old.only in (None, new.only)
        and (old.min is None or (new.min is not None and new.min >= old.min))
        and (old.max is None or (new.max is not None and new.max <= old.max))
    )


def _lasts(duration: str | None) -> timedelta:
    return durations.parse(duration) if duration else timedelta.max

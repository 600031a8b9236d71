"""What the rules make of a call, and what a review then requires."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

from approvals.domain.errors import Invalid, Problem
from approvals.domain.language import gettext as _
from approvals.domain.rules import conditions, durations
from approvals.domain.rules.conditions import Subject, Undecidable
from approvals.domain.rules.rule import ANY, REVIEWERS, Bound, Rule
from approvals.domain.values import Json, JsonObject, changed_fields


class Requirement(Rule):
    """A rule as it stood when it sent a call to people. The review keeps it."""

    doubt: str = ""
    """Why its condition could not be checked, if that is how it came to apply."""

    @property
    def is_default(self) -> bool:
        return self.name == DEFAULT.name

    def is_for(self, groups: Collection[str]) -> bool:
        return bool({name.casefold() for name in groups} & {g.casefold() for g in self.groups})

    def missing(self, voters: Iterable[Collection[str]]) -> int:
        """How many more approvals it needs, given the groups of each person who has voted."""
        return max(0, self.approvals - sum(map(self.is_for, voters)))


DEFAULT = Requirement(name="(no rule)", agent=ANY, action=ANY)


@dataclass(frozen=True)
class Verdict:
    outcome: Literal["run", "allow", "review", "deny"]
    """`run` means that no rule matched and the step needs nobody."""
    rules: list[Requirement]
    """The rules that led to this outcome."""


def judge(rules: Iterable[Rule], subject: Subject, *, needs_person: bool) -> Verdict:
    """Apply every rule: deny beats review, and review beats allow."""
    matched: dict[str, list[Requirement]] = {"deny": [], "review": [], "allow": []}
    for rule in rules:
        if not rule.covers(subject.agent, subject.kind, subject.name):
            continue
        requirement = Requirement(**{**rule.written(), "doubt": ""})
        try:
            if rule.when is None or conditions.holds(rule.when, subject):
                matched[rule.then].append(requirement)
        except Undecidable as why:
            matched["review"].append(requirement.model_copy(update={"doubt": str(why)}))
    for outcome in ("deny", "review", "allow"):
        if matched[outcome]:
            return Verdict(outcome, matched[outcome])
    return Verdict("review", [DEFAULT]) if needs_person else Verdict("run", [])


def tightened(held: Sequence[Requirement], fresh: Sequence[Requirement]) -> list[Requirement]:
    """Add what the rules now ask to what a review already requires. Nothing is eased."""
    by_name = {each.name: each for each in held}
    for new in fresh:
        if not (new.is_default and held):
            by_name[new.name] = _stricter(by_name.get(new.name, new), new)
    # One nod from any reviewer is no hurdle worth keeping beside a rule that names other people.
    named = {new.name for new in fresh if not new.is_default}
    return [
        each for each in by_name.values() if not named or each.name in named or not _is_plain(each)
    ]


def _is_plain(rule: Rule) -> bool:
    limits = rule.editable is not None or rule.bounds or rule.bars_requester or rule.expires_in
    terms = (rule.groups, rule.approvals, rule.bulk, rule.browser_only)
    return terms == ((REVIEWERS,), 1, True, False) and not limits


def _stricter(old: Requirement, new: Requirement) -> Requirement:
    """Take the new groups, so that a wrong one can be corrected, and the harder of the rest."""
    lists = [each.editable for each in (old, new) if each.editable is not None]
    deadlines = [each.expires_in for each in (old, new) if each.expires_in]
    merged = {
        "approvals": max(old.approvals, new.approvals),
        "requester_may_approve": not (old.bars_requester or new.bars_requester),
        "editable": tuple(name for name in lists[0] if name in lists[-1]) if lists else None,
        "bounds": {
            name: _narrower(old.bounds.get(name, bound), bound)
            for name, bound in {**old.bounds, **new.bounds}.items()
        },
        "bulk": old.bulk and new.bulk,
        "browser_only": old.browser_only or new.browser_only,
        "expires_in": min(deadlines, key=durations.parse, default=None),
    }
    if new.escalate_after and merged["expires_in"] != new.expires_in:
        merged |= {"escalate_after": old.escalate_after, "escalate_to": old.escalate_to}
    return new if old == new else new.model_copy(update=merged)


def _narrower(old: Bound, new: Bound) -> Bound:
    return Bound(
        only=old.only or new.only,
        min=max((each.min for each in (old, new) if each.min is not None), default=None),
        max=min((each.max for each in (old, new) if each.max is not None), default=None),
    )


def fixed_fields(requirements: Iterable[Requirement], fields: Iterable[str]) -> set[str]:
    """Name the fields that some rule does not let reviewers edit."""
    lists = [each.editable for each in requirements if each.editable is not None]
    return {name for name in fields if any(name not in allowed for allowed in lists)}


def check_edit(requirements: Sequence[Requirement], before: JsonObject, after: JsonObject) -> None:
    changed = changed_fields(before, after)
    refusals = dict.fromkeys(
        fixed_fields(requirements, changed), _("This field cannot be changed.")
    )
    for rule in requirements:
        for name in rule.bounds.keys() & changed:
            if why := _out_of_bounds(rule.bounds[name], before.get(name), after.get(name)):
                refusals.setdefault(name, why.format(rule=rule.name))
    if refusals:
        raise Invalid(Problem(("args", name), why) for name, why in sorted(refusals.items()))


def _out_of_bounds(bound: Bound, old: Json, new: Json) -> str:
    if not {type(old), type(new)} <= {int, float}:
        return _("The rule “{rule}” lets this be changed only from one number to another.")
    if bound.only == "lower" and new > old:
        return _("The rule “{rule}” lets you only lower this.")
    if bound.only == "raise" and new < old:
        return _("The rule “{rule}” lets you only raise this.")
    if bound.min is not None and new < bound.min:
        return _("The rule “{rule}” does not let this go so low.")
    if bound.max is not None and new > bound.max:
        return _("The rule “{rule}” does not let this go so high.")
    return ""

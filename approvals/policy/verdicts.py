"""What the rules make of a call, and what a review then requires."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from itertools import permutations, product
from typing import Literal

from approvals.domain.errors import Invalid, Problem
from approvals.domain.message_codes import MessageCode, translated, worded
from approvals.policy import conditions
from approvals.policy.conditions import Subject
from approvals.policy.rule import ANY, REVIEWERS, Bound, Names, Rule, SuspendedRule, terms_of
from approvals.policy.totals import Undecidable
from sayso_client.shared import numbers
from sayso_client.shared.language import gettext as _
from sayso_client.shared.values import Json, JsonObject, changed_fields


class Requirement(Rule):
    """A rule as it stood when it sent a call to people. The review keeps it."""

    doubt: str = ""
    """Why its condition could not be checked, if that is how it came to apply."""
    doubt_code: str = ""
    doubt_field: str = ""
    groups: Names = (REVIEWERS,)
    routed_by: str = ""
    """The field that chose its groups. The review does not keep the whole table."""
    routed_as: str = ""
    """The row of the table. With none, the value was not listed."""
    person: str = ""
    """The key of someone who was asked as well. They take the place of groups."""
    person_name: str = ""
    because: Literal["", "changed", "unfit", "earlier"] = ""
    """Why it applies whatever its condition says: the answer changes a value, the question does
    not fit its description, or an earlier answer needed it and would be used again."""

    @classmethod
    def of(cls, rule: Rule, args: JsonObject) -> "Requirement":
        written = rule.model_dump(mode="json", exclude_defaults=True, exclude={"route"}) | _NO_DOUBT
        if route := rule.route:
            key = route.key_for(args)
            groups = route.to.get(key, rule.groups)
            written |= {"routed_by": route.by, "routed_as": key, "groups": groups}
        return cls.model_validate(written)

    @classmethod
    def for_person(cls, key: str, name: str, stage: int) -> "Requirement":
        terms = {"groups": (), "person": key, "person_name": name, "stage": stage}
        return DEFAULT.model_copy(update={"name": f"(also asked: {name[:130]})", **terms})

    @property
    def identity(self) -> tuple[str, str]:
        """One rule makes two requirements once its routed field has been edited."""
        return self.name, self.routed_as or self.person

    @property
    def worded_doubt(self) -> str:
        if not self.doubt_code:
            return translated(self.doubt)
        return worded([MessageCode[self.doubt_code].coded(name=self.doubt_field)])

    def doubted(self, error: Undecidable) -> "Requirement":
        code = error.why.name if isinstance(error.why, MessageCode) else ""
        changes = {"doubt": str(error), "doubt_code": code, "doubt_field": error.name}
        return self.model_copy(update=changes)

    @property
    def is_default(self) -> bool:
        return self.name == DEFAULT.name

    def is_for(self, groups: Collection[str]) -> bool:
        return bool({name.casefold() for name in groups} & {g.casefold() for g in self.groups})


_NO_DOUBT = {"doubt": "", "doubt_code": "", "doubt_field": ""}
DEFAULT = Requirement(name="(no rule)", agent=ANY, action=ANY)


@dataclass(frozen=True)
class Verdict:
    outcome: Literal["run", "allow", "review", "deny"]
    """`run` means that no rule matched and the step needs nobody."""
    rules: list[Requirement]
    """The rules that led to this outcome."""
    instead: Sequence[Requirement] = ()
    """For `allow`, the review rule that it is an exception to."""


def judge(rules: Iterable[Rule], *subjects: Subject, needs_person: bool) -> Verdict:
    """Apply every rule to each view of one call: deny beats review, and review beats allow.

    An `allow` beats only the review rule that it names as `exception_to`, if no other applies.
    """
    matched: dict[str, list[Requirement]] = {"deny": [], "review": [], "allow": []}
    suspended = set()
    for rule, subject in product(rules, subjects):
        if not rule.is_about(subject):
            continue
        if isinstance(rule, SuspendedRule):
            suspended.add(rule.name)
        requirement = Requirement.of(rule, subject.args)
        # Where a condition holds in only one of its forms, the stricter reading wins.
        holds = all if rule.then == "allow" else any
        try:
            if rule.when is None or holds(conditions.outcomes(rule.when, subject)):
                matched[rule.then].append(requirement)
        except Undecidable as why:
            matched["review"].append(requirement.doubted(why))
    denying, asking, allowing = (
        list({each.identity: each for each in found}.values()) for found in matched.values()
    )
    if denying:
        return Verdict("deny", denying)
    if any(each.name in suspended for each in allowing):
        # Also where the step needs nobody, or a suspension would let it run unchecked.
        return Verdict("review", asking or [DEFAULT])
    if asking:
        is_open = len(asking) == 1 and asking[0].takes_exceptions and not asking[0].doubt
        excepted = [each for each in allowing if is_open and each.exception_to == asking[0].name]
        return Verdict("allow", excepted, asking) if excepted else Verdict("review", asking)
    if allowing:
        return Verdict("allow", allowing)
    return Verdict("review", [DEFAULT]) if needs_person else Verdict("run", [])


def strictest(
    rules: Sequence[Rule], *subjects: Subject, because: Literal["changed", "unfit"]
) -> Verdict:
    """For a call that conditions cannot be trusted on: it needs every review rule of its step.

    No one of them need be stricter than the rest, since they may name different groups.
    """
    verdict = judge(rules, *subjects, needs_person=True)
    if verdict.outcome == "deny":
        return verdict
    required = {}
    for rule, subject in product(rules, subjects):
        if rule.then == "review" and rule.is_about(subject):
            each = Requirement.of(rule, subject.args)
            required[each.identity] = each.model_copy(update={"because": because})
    for each in verdict.rules:
        if each.doubt and each.then == "deny":  # It cannot be checked, so its people are asked too.
            required[each.identity] = each
    return Verdict("review", list(required.values()) or [DEFAULT])


def kept(held: Sequence[Requirement], fresh: Sequence[Requirement]) -> list[Requirement]:
    """Like `tightened`, for other arguments: no named rule goes, however little it asks."""
    required = _merged(held, fresh)
    there = {each.identity for each in required}
    return [*(each for each in held if not (each.is_default or each.identity in there)), *required]


def tightened(held: Sequence[Requirement], fresh: Sequence[Requirement]) -> list[Requirement]:
    """Add what the rules now ask to what a review already requires. Nothing is eased."""
    there = {each.identity for each in held}
    # Its value has been added to the table, which corrects its groups.
    listed = {(new.name, ""): new.routed_as for new in fresh if new.identity not in there}
    return _merged(
        [e.model_copy(update={"routed_as": listed.get(e.identity, e.routed_as)}) for e in held],
        fresh,
    )


def _merged(held: Sequence[Requirement], fresh: Sequence[Requirement]) -> list[Requirement]:
    merged = {each.identity: each for each in held}
    for new in fresh:
        if not (new.is_default and any(not each.person for each in held)):
            merged[new.identity] = _stricter(merged.get(new.identity, new), new)
    if any(
        a.stage < b.stage and merged[a.identity].stage >= merged[b.identity].stage
        for a, b in permutations(held, 2)
    ):
        for each in held:  # Or one person could fill what were two stages.
            merged[each.identity] = merged[each.identity].model_copy(update={"stage": each.stage})
    # One nod from any reviewer is no hurdle worth keeping beside a rule that names other people.
    named = {new.identity for new in fresh if not new.is_default}
    stages = {merged[each].stage for each in named}

    def is_needless(rule: Requirement) -> bool:
        is_beside = rule.stage in stages or (rule.is_default and bool(named))
        return is_beside and rule.identity not in named and _is_plain(rule)

    return [each for each in merged.values() if not is_needless(each)]


def _is_plain(rule: Requirement) -> bool:
    """Whether it asks for nothing beyond what a request with no rule needs."""
    usual = ((term, getattr(DEFAULT, name), getattr(rule, name)) for name, term in terms_of(rule))
    asks_more = any(term.stricter(default, own) != default for term, default, own in usual)
    return rule.groups == (REVIEWERS,) and not (asks_more or rule.bars_requester)


def _stricter(old: Requirement, new: Requirement) -> Requirement:
    """Take the new groups, so that a wrong one can be corrected, and the harder of the rest."""
    merged = {n: term.stricter(getattr(new, n), getattr(old, n)) for n, term in terms_of(new)}
    merged["requester_may_approve"] = old.requester_may_approve and new.requester_may_approve
    if old.bars_requester or new.bars_requester:
        merged["requester_may_approve"] = False
    is_inherited = "earlier" in (old.because, new.because)
    merged["because"] = "earlier" if is_inherited else old.because and new.because
    if new.escalate_after and merged["expires_in"] != new.expires_in:
        merged |= {"escalate_after": old.escalate_after, "escalate_to": old.escalate_to}
    return new if old == new else new.model_copy(update=merged)


def fixed_fields(requirements: Iterable[Requirement], fields: Iterable[str]) -> set[str]:
    """Name the fields that some rule does not let reviewers edit."""
    lists = [each.editable for each in requirements if each.editable is not None]
    return {name for name in fields if any(name not in allowed for allowed in lists)}


def check_edit(
    requirements: Sequence[Requirement],
    before: JsonObject,
    after: JsonObject,
    schema: JsonObject | None = None,
) -> None:
    changed = changed_fields(before, after)
    if any(rule.bounds for rule in requirements):
        before, after = (numbers.with_numbers(each, schema) for each in (before, after))
    fixed = fixed_fields(requirements, changed)
    refusals = dict.fromkeys(fixed, _("This field cannot be changed."))
    for rule in requirements:
        for name in rule.bounds.keys() & changed:
            if why := _out_of_bounds(rule.bounds[name], before.get(name), after.get(name)):
                refusals.setdefault(name, why.format(rule=rule.name))
    if refusals:
        raise Invalid(Problem(("args", name), why) for name, why in sorted(refusals.items()))


def _out_of_bounds(bound: Bound, old: Json, new: Json) -> str:
    if not (numbers.is_number(old) and numbers.is_number(new)):
        return _("The rule “{rule}” lets this be changed only from one number to another.")
    old, new = Decimal(str(old)), Decimal(str(new))
    if bound.only == "lower" and new > old:
        return _("The rule “{rule}” lets you only lower this.")
    if bound.only == "raise" and new < old:
        return _("The rule “{rule}” lets you only raise this.")
    if bound.min is not None and new < Decimal(str(bound.min)):
        return _("The rule “{rule}” does not let this go so low.")
    if bound.max is not None and new > Decimal(str(bound.max)):
        return _("The rule “{rule}” does not let this go so high.")
    return ""

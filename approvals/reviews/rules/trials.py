"""Trying a rule on the calls that have already been made."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from django.db.models import Prefetch

from approvals.domain.states import Fate, StepKind
from approvals.domain.summaries import show
from approvals.models import StepCall
from approvals.policy.conditions import Subject
from approvals.policy.rule import ANY, Rule
from approvals.policy.verdicts import Requirement, judge
from approvals.reviews.agents.steps import schema_for
from approvals.reviews.rules.queries import subject_of
from sayso_client.shared.language import any_of
from sayso_client.shared.secrets import masked
from sayso_client.shared.values import JsonObject

LATEST = 500
_MOST_SHOWN = 10
_UNSEEN, _OVERRULED = ("allow", "run"), (Fate.REJECTED, Fate.EDITED)


@dataclass
class Trial:
    outcomes: Counter[str] = field(default_factory=Counter)
    overruled: Counter[str] = field(default_factory=Counter)
    """Of the calls that would have run unseen, how many a person rejected or edited."""
    undecidable: int = 0
    matched: int = 0
    """By this rule itself, whatever the others say."""
    asked: int = 0
    """How many would go to a person under this rule. The rest count among these."""
    after_another: int = 0
    confirmed: int = 0
    routed: Counter[tuple[str, ...]] = field(default_factory=Counter)
    unlisted: Counter[str] = field(default_factory=Counter)

    @property
    def routes(self) -> list[tuple[str, int]]:
        return [(any_of(groups), count) for groups, count in self.routed.most_common(_MOST_SHOWN)]

    @property
    def unlisted_values(self) -> str:
        return ", ".join(value for value, _count in self.unlisted.most_common(_MOST_SHOWN))

    def note_asking(self, rule: Rule, asking: Sequence[Requirement], args: JsonObject) -> None:
        if own := next((each for each in asking if each.name == rule.name), None):
            self.asked += 1
            self.after_another += any(each.stage < own.stage for each in asking)
            self.confirmed += bool(own.confirm)
            self.routed.update([own.groups] if rule.route else [])
            if rule.route and not own.routed_as:
                self.unlisted[show(rule.route.value_in(args), {}, args) or '""'] += 1

    @property
    def total(self) -> int:
        return self.outcomes.total()


@dataclass
class Shift:
    """How the latest calls would have fared under other rules than today's."""

    total: int = 0
    released: int = 0
    """They would run unseen, and today do not."""
    overruled: int = 0
    """Of those, how many a person rejected or edited."""
    held: int = 0
    refused: int = 0
    fewer: int = 0
    more: int = 0
    otherwise: int = 0
    """They would go to people on other terms."""


def try_on_history(rule: Rule, *, beside: list[Rule]) -> Trial:
    """Judge the step's latest calls, as they were proposed, by this rule and the other rules."""
    trial = Trial()
    for call, subject, needs_person in _latest_calls(rule):
        verdict = judge([*beside, rule], subject, needs_person=needs_person)
        outcome = "allow" if verdict.outcome == "run" else verdict.outcome
        trial.outcomes[outcome] += 1
        trial.matched += bool(judge([rule], subject, needs_person=False).rules)
        trial.undecidable += any(each.doubt for each in verdict.rules)
        if outcome == "review":
            trial.note_asking(rule, verdict.rules, masked(subject.args, subject.schema))
        if outcome == "allow" and call.fate in _OVERRULED:
            trial.overruled[call.fate] += 1
    return trial


def compare_on_history(step: Rule, *, today: list[Rule], then: list[Rule]) -> Shift:
    shift = Shift()
    for call, subject, needs_person in _latest_calls(step):
        old, new = (judge(rules, subject, needs_person=needs_person) for rules in (today, then))
        shift.total += 1
        if new.outcome in _UNSEEN and old.outcome not in _UNSEEN:
            shift.released += 1
            shift.overruled += call.fate in _OVERRULED
        elif new.outcome == "deny" and old.outcome != "deny":
            shift.refused += 1
        elif new.outcome == "review" and old.outcome != "review":
            shift.held += 1
        elif new.outcome == "review" and new.rules != old.rules:
            was, now = (sum(rule.approvals for rule in each.rules) for each in (old, new))
            shift.fewer += now < was
            shift.more += now > was
            shift.otherwise += now == was
    return shift


def _latest_calls(rule: Rule) -> Iterator[tuple[StepCall, Subject, bool]]:
    """Give each with what a condition sees of it, and whether it needs a person anyway."""
    kinds = [StepKind.TOOL, StepKind.ACTION] if rule.tool else [rule.kind]
    calls = StepCall.objects.filter(kind__in=[StepKind.QUESTION] if rule.questions_only else kinds)
    calls = calls if rule.agent == ANY else calls.filter(agent__name=rule.agent)
    calls = calls if rule.step == ANY else calls.filter(name=rule.step)
    latest = list(
        calls.select_related("agent", "run__started_by_user", "run__started_by_agent")
        .defer("run__input", "run__state")
        .prefetch_related(Prefetch("reviews__revisions", to_attr="all_revisions"))
        .order_by("-created_at")[:LATEST]
    )
    declared = schema_for(rule)
    for call in latest:
        review = next(iter(call.reviews.all()), None)
        is_action = review and call.kind != StepKind.QUESTION
        args = review.all_revisions[0].unmasked if review and is_action else call.args
        schema = review.schema if review and is_action else declared
        requester = call.run.started_by if call.run else review.requester if review else ""
        evidence = review.all_revisions[0].evidence if review else {}
        subject = subject_of(
            call, args, requester, schema, evidence=evidence, as_of=call.created_at
        )
        yield call, subject, bool(review and review.needs_person)

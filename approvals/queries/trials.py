"""Trying a rule on the calls that have already been made."""

from collections import Counter
from dataclasses import dataclass, field

from django.db.models import Prefetch

from approvals.domain.rules.rule import ANY, Rule
from approvals.domain.rules.verdicts import judge
from approvals.domain.states import Fate, StepKind
from approvals.models import StepCall
from approvals.queries.rules import subject_of

LATEST = 500


@dataclass
class Trial:
    outcomes: Counter[str] = field(default_factory=Counter)
    overruled: Counter[str] = field(default_factory=Counter)
    """Of the calls that would have run unseen, how many a person rejected or edited."""
    undecidable: int = 0

    @property
    def total(self) -> int:
        return self.outcomes.total()


def try_on_history(rule: Rule, *, beside: list[Rule]) -> Trial:
    """Judge the step's latest calls, as they were proposed, by this rule and the other rules."""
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
    trial = Trial()
    for call in latest:
        review = next(iter(call.reviews.all()), None)
        args = review.proposed if review and call.kind != StepKind.QUESTION else call.args
        requester = review.requester if review else call.run.started_by if call.run else ""
        subject = subject_of(call, args, requester, as_of=call.created_at)
        verdict = judge([*beside, rule], subject, needs_person=bool(review and review.needs_person))
        outcome = "allow" if verdict.outcome == "run" else verdict.outcome
        trial.outcomes[outcome] += 1
        trial.undecidable += any(each.doubt for each in verdict.rules)
        if outcome == "allow" and call.fate in (Fate.REJECTED, Fate.EDITED):
            trial.overruled[call.fate] += 1
    return trial

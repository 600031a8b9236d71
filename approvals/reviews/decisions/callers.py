"""The one thing that whoever started a run may decide without being a reviewer."""

from approvals.accounts.actors import Actor
from approvals.domain.states import Channel
from approvals.models import Review
from approvals.policy.verdicts import Requirement
from approvals.reviews.rules import verdicts
from approvals.reviews.runs.queries import started


def rule_that_lets_answer(actor: Actor, review: Review) -> str:
    """Name it, if every rule that the question has met, or would meet now, says so."""
    is_open_to_them = review.is_question and actor.channel == Channel.API and review.run_id
    if not (is_open_to_them and any(rule.caller_answers for rule in review.required)):
        return ""
    # A caller cannot consent to running again what other people's answer released.
    if review.reruns or not (review.run and started(actor, review.run)):
        return ""
    rules = [*review.required, *verdicts.verdict_on(review).rules]
    return rules[0].name if all(map(lets_callers_answer, rules)) else ""


def lets_callers_answer(rule: Requirement) -> bool:
    return rule.caller_answers and not rule.doubt and (rule.approvals, rule.stage) == (1, 1)

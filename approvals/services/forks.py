"""What a fork inherits from the run that it was made of: no approval, and every requirement."""

from approvals.domain.rules.rule import Rule
from approvals.domain.rules.verdicts import Requirement
from approvals.domain.states import StepKind
from approvals.domain.values import JsonObject
from approvals.models import Run
from approvals.queries.forks import answers_in_state, is_edited, skippable_questions
from approvals.queries.rules import current_rules
from approvals.services import verdicts


def inherited_requirements(run: Run) -> list[Requirement]:
    """With any, the fork stops before its first step, since nothing says which step acts."""
    if run.parent_id is None:
        return []
    answers = answers_in_state(run)
    required = [each for answer in answers for each in verdicts.needed_by(answer)]
    # A condition saw the values as they were, so after an edit every rule of the step applies.
    steps: list[tuple[str, JsonObject]] = [(node, {}) for node in skippable_questions(run)]
    if is_edited(run):
        steps += [(name, a.call.args) for a in answers for name in (a.name, a.pause.node) if name]
    rules = [rule for rule in current_rules() if rule.then == "review" and not rule.caller_answers]
    return required + [
        Requirement.of(rule, args | run.fork_edits)
        for name, args in steps
        for rule in rules
        if _covers(rule, run.agent.name, name)
    ]


def _covers(rule: Rule, agent: str, name: str) -> bool:
    return any(rule.covers(agent, kind, name) for kind in (StepKind.QUESTION, StepKind.ACTION))

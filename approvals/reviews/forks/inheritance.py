"""What a fork, or a person's change to a run's state, inherits: no approval, every requirement."""

from collections.abc import Sequence

from approvals.domain.states import ReviewStatus, StepKind
from approvals.models import Review, Run
from approvals.policy.rule import Rule
from approvals.policy.verdicts import Requirement
from approvals.reviews.forks.queries import (
    answers_in_state,
    is_edited,
    own_answers,
    skippable_questions,
)
from approvals.reviews.rules import verdicts
from approvals.reviews.rules.queries import current_rules
from sayso_client.shared.values import JsonObject


def inherited_requirements(run: Run) -> list[Requirement]:
    """With any, the fork stops before its first step, since nothing says which step acts."""
    if run.parent_id is None:
        return []
    edited = is_edited(run)
    answers = answers_in_state(run, edited=edited)
    changed = answers if edited else []
    values = run.input if run.has_own_input and isinstance(run.input, dict) else run.fork_edits
    return _needed_by(answers) + _every_rule(run, changed, skippable_questions(run), values)


def ended_at_its_stop(run: Run) -> bool:
    """Whether this fork left an earlier yes in its thread's state, and nobody let it go on."""
    if run.parent_id is None or run.reviews.filter(status=ReviewStatus.APPROVED).exists():
        return False
    return bool(inherited_requirements(run))


def needed_to_change_state(
    run: Run, values: JsonObject, *, in_thread: bool = False
) -> list[Requirement]:
    """For an edit of a node's input, or a result that a person gives.

    The steps after it would act on these values as if an earlier answer had been to them.
    """
    answers = [*answers_in_state(run, edited=True), *own_answers(run, in_thread=in_thread)]
    named = [each for each in _needed_by(answers) if not (each.is_default or each.caller_answers)]
    return named + _every_rule(run, answers, skippable_questions(run, edited_later=True), values)


def _needed_by(answers: Sequence[Review]) -> list[Requirement]:
    return [each for answer in answers for each in verdicts.needed_by(answer)]


def _every_rule(
    run: Run, answers: Sequence[Review], nodes: Sequence[str], values: JsonObject
) -> list[Requirement]:
    """A condition saw the values as they were, so after a change every rule of the step applies."""
    steps: list[tuple[str, JsonObject]] = [(node, {}) for node in nodes]
    for answer in answers:
        steps += [(name, answer.call.args) for name in (answer.name, answer.pause.node) if name]
        steps += answer.pause.inputs_around.items()
    return [
        Requirement.of(rule, args | values)
        for rule in (current_rules() if steps else ())
        if rule.then == "review" and not rule.caller_answers
        for name, args in steps
        if _covers(rule, run.agent.name, name)
    ]


def _covers(rule: Rule, agent: str, name: str) -> bool:
    return any(rule.covers(agent, kind, name) for kind in (StepKind.QUESTION, StepKind.ACTION))

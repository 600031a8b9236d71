"""Describing steps. A waiting action stays as it was asked, and a question may become one."""

from collections.abc import Sequence

from approvals import audit
from approvals.accounts.actors import Actor, require_authority
from approvals.db import locks
from approvals.db.transactions import after_commit, write_transaction
from approvals.domain.errors import Invalid, Problem
from approvals.models import Agent
from approvals.policy.steps import StepDescription
from approvals.reviews.agents.steps import current_descriptions
from approvals.reviews.calls import questions
from approvals.reviews.rules.checks import RuleChecker


def check_steps(steps: Sequence[StepDescription]) -> None:
    checker = RuleChecker()
    faults = ((step, checker.unknown_step(step.as_rule())) for step in steps)
    if problems := [Problem((step.name,), why) for step, why in faults if why]:
        raise Invalid(problems)


@write_transaction()
def replace_steps(*, actor: Actor, steps: Sequence[StepDescription]) -> None:
    """Make these all the descriptions that there are."""
    require_authority(actor)
    check_steps(steps)
    locks.lock("agents")
    _store(actor, steps)


@write_transaction()
def describe_step(*, actor: Actor, step: StepDescription) -> None:
    """One that says nothing takes the step's description away."""
    require_authority(actor)
    check_steps([step])
    locks.lock("agents")
    _store(actor, [*current_descriptions(), step])


def _store(actor: Actor, steps: Sequence[StepDescription]) -> None:
    before = {each.identity: each.written() for each in current_descriptions()}
    latest = {each.identity: each for each in steps}
    after = {key: each.written() for key, each in latest.items() if not each.is_empty}
    changed = [key for key in before | after if before.get(key) != after.get(key)]
    for key in changed:
        audit.record("step.changed", actor, before=before.get(key), after=after.get(key))
    for name in {agent for agent, *_ in changed}:
        described = [each for each in after.values() if each["agent"] == name]
        Agent.objects.update_or_create(name=name, defaults={"described": described})
    if with_answers := [latest[key] for key in changed if key in after and latest[key].answers]:
        after_commit(lambda: questions.describe_waiting(actor, with_answers))

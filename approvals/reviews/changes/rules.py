"""Changes to rules, to descriptions of steps, and to agents."""

from django.contrib.auth.models import Group

from approvals.accounts.actors import Actor
from approvals.domain.changes import ChangeKind
from approvals.domain.errors import Conflict
from approvals.models import Agent, StoredRule
from approvals.policy.rule import Rule
from approvals.policy.steps import StepDescription
from approvals.reviews.agents import services as agents
from approvals.reviews.agents.queries import all_paused
from approvals.reviews.agents.steps import current_descriptions
from approvals.reviews.changes.base import Change
from approvals.reviews.rules import descriptions as steps
from approvals.reviews.rules import services as rules
from sayso_client.shared.language import gettext as _
from sayso_client.shared.values import Json


class AddRule(Change):
    kind, lock = ChangeKind.ADD_RULE, "rules"
    rule: Rule

    def subject(self) -> str:
        return self.rule.name

    def agent_name(self) -> str | None:
        return self.rule.agent

    def applies_at_once(self, actor: Actor) -> bool:
        return self.rule.only_denies

    def state(self) -> Json:
        return _definition(self.rule.name)

    def apply(self, actor: Actor) -> None:
        rules.save_rule(actor=actor, rule=self.rule)


class ChangeRule(Change):
    kind, lock = ChangeKind.CHANGE_RULE, "rules"
    old: Rule
    rule: Rule

    def subject(self) -> str:
        return self.old.name

    def agent_name(self) -> str | None:
        return self.rule.agent if self.rule.agent == self.old.agent else None

    def state(self) -> Json:
        return _definition(self.old.name) or _definition(self.rule.name)

    def apply(self, actor: Actor) -> None:
        rules.save_rule(actor=actor, rule=self.rule, replacing=_stored(self.old))


class DeleteRule(Change):
    kind, lock = ChangeKind.DELETE_RULE, "rules"
    old: Rule

    def subject(self) -> str:
        return self.old.name

    def agent_name(self) -> str | None:
        return self.old.agent

    def state(self) -> Json:
        return _definition(self.old.name)

    def apply(self, actor: Actor) -> None:
        rules.delete_rule(actor=actor, stored=_stored(self.old))


class DescribeStep(Change):
    kind, lock = ChangeKind.DESCRIBE_STEP, "agents"
    step: StepDescription

    def subject(self) -> str:
        return self.step.name

    def state(self) -> Json:
        same = (each for each in current_descriptions() if each.identity == self.step.identity)
        return next((each.written() for each in same), None)

    def apply(self, actor: Actor) -> None:
        steps.describe_step(actor=actor, step=self.step)


class SetOwners(Change):
    kind, lock = ChangeKind.SET_OWNERS, "agents"
    agent: str
    group: str | None

    def subject(self) -> str:
        return self.agent

    def state(self) -> Json:
        owners = Agent.objects.get(name=self.agent).owners
        return {"owners": owners and owners.name}

    def apply(self, actor: Actor) -> None:
        owners = Group.objects.get(name=self.group) if self.group else None
        agents.set_owners(actor=actor, agent=Agent.objects.get(name=self.agent), owners=owners)


class Unpause(Change):
    kind, lock = ChangeKind.UNPAUSE, "agents"
    agent: str

    def subject(self) -> str:
        return self.agent

    def agent_name(self) -> str | None:
        return self.agent

    def state(self) -> Json:
        return {"paused": Agent.objects.get(name=self.agent).paused}

    def apply(self, actor: Actor) -> None:
        agents.set_paused(actor=actor, agent=Agent.objects.get(name=self.agent), paused=False)


class UnpauseAll(Change):
    kind, lock = ChangeKind.UNPAUSE_ALL, "agents"

    def subject(self) -> str:
        return ""

    def state(self) -> Json:
        return {"paused": all_paused().exists()}

    def apply(self, actor: Actor) -> None:
        agents.set_paused(actor=actor, agent=None, paused=False)


def _definition(name: str) -> Json:
    return StoredRule.objects.filter(name=name).values_list("definition", flat=True).first()


def _stored(seen: Rule) -> StoredRule:
    stored = StoredRule.objects.filter(name=seen.name).first()
    if stored is None or stored.rule != seen:
        raise Conflict(_("Someone else has just changed this rule. Look at it again."))
    return stored

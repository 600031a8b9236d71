"""What is wrong with a rule, given the agents and the people that there are."""

import difflib
import unicodedata

from django.contrib.auth import get_user_model
from django.contrib.auth.models import Group

from approvals.domain import schemas
from approvals.domain.language import any_of, gettext_noop
from approvals.domain.language import gettext as _
from approvals.domain.rules.rule import ANY, Rule
from approvals.domain.states import StepKind
from approvals.models import Agent
from approvals.queries.rules import current_rules
from approvals.queries.steps import known_steps, schema_for

_NOT_IN_ANY_AGENT = {
    StepKind.TOOL: gettext_noop("No agent has a tool named {step}."),
    StepKind.NODE: gettext_noop("No agent has a node named {step}."),
}
_NOT_IN_THIS_AGENT = {
    StepKind.TOOL: gettext_noop("The {agent} agent has no tool named {step}."),
    StepKind.NODE: gettext_noop("The {agent} agent has no node named {step}."),
}


def unknown_step(rule: Rule) -> str:
    """Say so if the rule names a step that its agent does not have, and so guards nothing."""
    names = list(Agent.objects.values_list("name", flat=True))
    if rule.agent not in names and (alike := [n for n in names if _bare(n) == _bare(rule.agent)]):
        words = _("There is no agent {agent}. Did you mean {nearest}?")
        return words.format(agent=rule.agent, nearest=alike[0])
    agents = _loaded(rule)
    if rule.dynamic or rule.step == ANY or rule.kind == StepKind.ACTION or not agents:
        return ""
    if any(rule.step in (a.nodes if rule.node else a.tools) for a in agents):
        return ""
    steps = sorted({step for agent in agents for step in known_steps(agent, rule.kind)})
    if rule.step in steps:
        return ""
    nearest = difflib.get_close_matches(rule.step.lower(), steps, n=3, cutoff=0)
    lacks = _NOT_IN_ANY_AGENT if rule.agent == ANY else _NOT_IN_THIS_AGENT
    why = _(lacks[rule.kind]).format(agent=rule.agent, step=rule.step)
    hint = _("The nearest: {steps}.").format(steps=", ".join(nearest))
    return f"{why} {hint}" if nearest else why


def orphans() -> list[tuple[Rule, str]]:
    return [(rule, why) for rule in current_rules() if (why := unknown_step(rule))]


def warnings_about(rule: Rule) -> list[str]:
    warnings = []
    if rule.kind != StepKind.ACTION and rule.agent != ANY and not _loaded(rule):
        words = _("The agent {agent} is not loaded, so this rule cannot be checked.")
        warnings.append(words.format(agent=rule.agent))
    if rule.then == "review" and (have := _members(rule)) < rule.approvals:
        words = (
            _("Nobody can satisfy this rule: it needs {needed} from {groups}, where there is 1.")
            if have == 1
            else _(
                "Nobody can satisfy this rule: it needs {needed} from {groups}, "
                "where there are {have}."
            )
        )
        warnings.append(words.format(needed=rule.approvals, groups=any_of(rule.groups), have=have))
    if fields := schemas.properties(schema_for(rule)):
        unknown = [name for name in (*(rule.editable or ()), *rule.bounds) if name not in fields]
        words = _("{step} has no field named {field}.")
        warnings += [words.format(step=rule.step, field=name) for name in unknown]
    return warnings


def _bare(name: str) -> str:
    return unicodedata.normalize("NFKC", name).casefold().strip(".,;")


def _loaded(rule: Rule) -> list[Agent]:
    agents = Agent.objects.all() if rule.agent == ANY else Agent.objects.filter(name=rule.agent)
    return [agent for agent in agents if agent.nodes]


def _members(rule: Rule) -> int:
    wanted = {name.casefold() for name in (*rule.groups, *rule.escalate_to)}
    groups = [group for group in Group.objects.all() if group.name.casefold() in wanted]
    return get_user_model().objects.filter(is_active=True, groups__in=groups).distinct().count()

"""What an agent is known to have: its nodes and tools, and any others that it has called."""

from approvals.domain import schemas
from approvals.domain.rules.rule import Rule
from approvals.domain.states import StepKind
from approvals.domain.values import JsonObject
from approvals.models import Agent


def known_steps(agent: Agent, kind: StepKind) -> list[str]:
    """A step seen only at run time counts until the agent's declared steps next change."""
    declared = {StepKind.NODE: agent.nodes, StepKind.TOOL: agent.tools}.get(kind, {})
    seen = agent.calls.filter(kind=kind, created_at__gte=agent.changed_at)
    return list(dict.fromkeys([*declared, *seen.values_list("name", flat=True).distinct()]))


def step_schema(agent_name: str, kind: StepKind, step: str) -> JsonObject:
    """Give the step's declared schema or, failing that, the shape of its last call."""
    if (agent := Agent.objects.filter(name=agent_name).first()) is None:
        return {}
    declared: JsonObject = (agent.nodes if kind == StepKind.NODE else agent.tools).get(step, {})
    if schemas.properties(declared):
        return declared
    last = agent.calls.filter(name=step).order_by("created_at").last()
    return schemas.infer(last.args) if last else {}


def schema_for(rule: Rule) -> JsonObject:
    return step_schema(rule.agent, rule.kind, rule.step)

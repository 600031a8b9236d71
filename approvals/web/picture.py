"""An agent's steps, each marked by what stands in its way."""

from dataclasses import dataclass, field
from urllib.parse import urlencode

from django.urls import reverse
from django.utils.translation import gettext as _

from approvals.domain.rules.rule import Rule
from approvals.domain.states import StepKind
from approvals.models import Agent
from approvals.queries.steps import known_steps


@dataclass(frozen=True)
class Step:
    kind: StepKind
    name: str
    url: str
    is_ruled: bool
    is_irreversible: bool
    has_breakpoint: bool
    tools: list["Step"] = field(default_factory=list)

    @property
    def marks(self) -> list[tuple[str, str]]:
        """Give `(style, words)` for each thing that checks this step."""
        marks = [("ruled", _("Has a rule"))] * self.is_ruled
        marks += [("irreversible", _("Irreversible"))] * self.is_irreversible
        marks += [("irreversible", _("Breakpoint"))] * self.has_breakpoint
        return marks or [("unchecked", _("Unchecked"))]


def steps_of(agent: Agent, rules: list[Rule]) -> list[Step]:
    """Give the nodes with their tools, and then the steps that were seen only at run time."""
    picture = {"tools_of": {}, "irreversible": {}, "breakpoints": [], **agent.picture}

    def step(kind: StepKind, name: str) -> Step:
        query = urlencode({"agent": agent.name, "kind": kind, "step": name})
        tools = picture["tools_of"].get(name, []) if kind == StepKind.NODE else []
        return Step(
            kind,
            name,
            url=f"{reverse('approvals:new_rule')}?{query}",
            is_ruled=any(rule.covers(agent.name, kind, name) for rule in rules),
            is_irreversible=name in picture["irreversible"].get(kind, []),
            has_breakpoint=kind == StepKind.NODE and name in picture["breakpoints"],
            tools=[step(StepKind.TOOL, tool) for tool in tools],
        )

    loose_tools = [name for name in known_steps(agent, StepKind.TOOL) if name not in agent.tools]
    actions = [name for name in known_steps(agent, StepKind.ACTION) if name not in agent.tools]
    return [
        *(step(StepKind.NODE, name) for name in known_steps(agent, StepKind.NODE)),
        *(step(StepKind.TOOL, name) for name in loose_tools),
        *(step(StepKind.ACTION, name) for name in actions),
    ]

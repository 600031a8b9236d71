"""An agent's steps, each marked by what stands in its way."""

from dataclasses import dataclass
from urllib.parse import urlencode

from django.urls import reverse
from django.utils.translation import gettext as _

from approvals.domain.states import StepKind
from approvals.models import Agent
from approvals.policy.rule import Rule
from approvals.reviews.agents.steps import known_steps


@dataclass(frozen=True)
class Step:
    kind: StepKind
    name: str
    url: str
    description_url: str
    is_destructive: bool
    """By its own word, as an MCP tool can give it."""
    checks: list[tuple[str, str]]
    """A style and words for each thing that checks this step itself."""
    tools: list["Step"]

    @property
    def is_a_danger(self) -> bool:
        return self.is_destructive and self.marks[0][0] == "unchecked"

    @property
    def marks(self) -> list[tuple[str, str]]:
        if not self.checks and any(tool.checks for tool in self.tools):
            return [("plain", _("Checked by tool"))]
        return self.checks or [("unchecked", _("Unchecked"))]


def step_url(view: str, agent: str, kind: StepKind, name: str) -> str:
    query = urlencode({"agent": agent, "kind": kind, "step": name})
    return f"{reverse(f'approvals:{view}')}?{query}"


def steps_of(agent: Agent, rules: list[Rule]) -> list[Step]:
    """Give the nodes with their tools, and then the steps that were seen only at run time."""
    picture = {"tools_of": {}, "irreversible": {}, "breakpoints": [], "asks": {}, **agent.picture}
    lately = agent.reviews.filter(pause__dialect__gt="", created_at__gte=agent.changed_at)
    have_asked = set(lately.order_by("-created_at").values_list("name", flat=True)[:1000])

    def step(kind: StepKind, name: str) -> Step:
        tools = picture["tools_of"].get(name, []) if kind == StepKind.NODE else []
        checks = []
        if any(rule.covers(agent.name, kind, name) for rule in rules):
            checks.append(("ruled", _("Has a rule")))
        if name in picture["irreversible"].get(kind, []):
            checks.append(("irreversible", _("Irreversible")))
        if kind == StepKind.NODE and name in picture["breakpoints"]:
            checks.append(("irreversible", _("Breakpoint")))
        if kind == StepKind.ACTION or name in {*have_asked, *picture["asks"].get(kind, [])}:
            checks.append(("irreversible", _("Asks a person")))
        return Step(
            kind,
            name,
            url=step_url("new_rule", agent.name, kind, name),
            description_url=step_url("step", agent.name, kind, name),
            is_destructive=kind == StepKind.TOOL and name in picture.get("destructive", ()),
            checks=checks,
            tools=[step(StepKind.TOOL, tool) for tool in tools],
        )

    loose_tools = [name for name in known_steps(agent, StepKind.TOOL) if name not in agent.tools]
    actions = [name for name in known_steps(agent, StepKind.ACTION) if name not in agent.tools]
    return [
        *(step(StepKind.NODE, name) for name in known_steps(agent, StepKind.NODE)),
        *(step(StepKind.TOOL, name) for name in loose_tools),
        *(step(StepKind.ACTION, name) for name in actions),
    ]

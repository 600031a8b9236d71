"""Recording which agents are hosted, and what they look like."""

from collections.abc import Sequence

from django.db import transaction

from approvals import hints
from approvals.domain.errors import Invalid, Path, Problem
from approvals.models import Agent
from approvals.queries.actors import Actor, require_admin
from approvals.services import audit, lifecycle


def check_agent_name(name: str, *, at: Path = ("agent",)) -> None:
    if not (0 < len(name) <= 200 and name.isprintable() and name == name.strip()):
        raise Invalid([Problem(at, f"{name!r} is not a name of 1 to 200 printable characters.")])


@transaction.atomic
def host_agents(descriptions: Sequence[Agent]) -> None:
    """Make these the hosted agents. Any other keeps its history but can no longer be started."""
    known = {agent.name: agent for agent in Agent.objects.all()}
    Agent.objects.update(hosted=False)
    for agent in descriptions:
        agent.hosted = True
        if before := known.get(agent.name):
            agent.pk, agent.paused = before.pk, before.paused
            if (agent.nodes.keys(), agent.tools.keys()) == (
                before.nodes.keys(),
                before.tools.keys(),
            ):
                agent.changed_at = before.changed_at
        agent.save()


@transaction.atomic
def set_paused(*, actor: Actor, agent: Agent, paused: bool) -> None:
    """While an agent is paused, it thinks and asks as usual, but starts nothing irreversible."""
    require_admin(actor)
    if Agent.objects.filter(pk=agent.pk, paused=not paused).update(paused=paused):
        audit.record("agent.paused" if paused else "agent.unpaused", actor, agent=agent.name)
    if not paused:
        for run_id in list(agent.runs.filter(awaits_unpause=True).values_list("pk", flat=True)):
            lifecycle.wake(lifecycle.lock_run(run_id))
            hints.changed(run_id)

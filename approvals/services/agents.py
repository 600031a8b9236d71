"""Recording which agents are hosted, and what they look like."""

from collections.abc import Sequence
from datetime import timedelta

from django.utils import timezone

from approvals import hints, postgres
from approvals.domain.errors import Invalid, Path, Problem
from approvals.domain.language import gettext as _
from approvals.models import Agent, Heartbeat
from approvals.queries.actors import Actor, require_admin
from approvals.queries.agents import live_workers
from approvals.services import audit, lifecycle
from approvals.services.transactions import writing

_MAY_COME_BACK = timedelta(minutes=10)
"""How long a silent worker's agents stay listed, as through a deploy."""


def check_agent_name(name: str, *, at: Path = ("agent",)) -> None:
    if not (0 < len(name) <= 200 and name.isprintable() and name == name.strip()):
        message = _("{name} is not a name of 1 to 200 printable characters.")
        raise Invalid([Problem(at, message.format(name=repr(name)))])


@writing()
def host_agents(descriptions: Sequence[Agent]) -> Heartbeat:
    """Host these agents, beside other workers'. Any other can no longer be started."""
    recently = timezone.now() - (_MAY_COME_BACK if postgres.is_used() else timedelta())
    Heartbeat.objects.filter(at__lte=recently).delete()
    elsewhere = {name for other in Heartbeat.objects.all() for name in other.agents}
    known = {agent.name: agent for agent in Agent.objects.all()}
    Agent.objects.exclude(name__in=elsewhere).update(hosted=False)
    alive = {name for other in live_workers() for name in other.agents}
    for agent in descriptions:
        if agent.error and agent.name in alive:
            continue  # It works somewhere.
        agent.hosted = True
        if before := known.get(agent.name):
            agent.pk, agent.paused = before.pk, before.paused
            if [*map(set, (agent.nodes, agent.tools))] == [*map(set, (before.nodes, before.tools))]:
                agent.changed_at = before.changed_at
        agent.save()
    return Heartbeat.objects.create(agents=[each.name for each in descriptions if not each.error])


@writing()
def beat(sign: Heartbeat) -> None:
    sign.at = timezone.now()
    sign.save()


@writing()
def set_paused(*, actor: Actor, agent: Agent, paused: bool) -> None:
    """While an agent is paused, it thinks and asks as usual, but starts nothing irreversible."""
    require_admin(actor)
    if Agent.objects.filter(pk=agent.pk, paused=not paused).update(paused=paused):
        audit.record("agent.paused" if paused else "agent.unpaused", actor, agent=agent.name)
    if not paused:
        for run_id in list(agent.runs.filter(awaits_unpause=True).values_list("pk", flat=True)):
            lifecycle.wake(lifecycle.lock_run(run_id))
            hints.give(hints.changed(run_id))

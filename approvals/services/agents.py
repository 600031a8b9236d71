"""Recording which agents are hosted, and what they look like."""

from collections.abc import Sequence
from datetime import timedelta

from django.utils import timezone

from approvals import audit
from approvals.db import locks, postgres, pubsub
from approvals.db.transactions import publish, writing
from approvals.domain.states import UNFINISHED
from approvals.models import Agent, Heartbeat, Run
from approvals.queries.actors import Actor, require_admin
from approvals.queries.agents import live_workers
from approvals.services import deploys, lifecycle

_MAY_COME_BACK = timedelta(minutes=10)
"""How long a silent worker's agents stay listed, as through a deploy."""


def host_agents(descriptions: Sequence[Agent]) -> Heartbeat:
    """Host these agents, beside other workers'. Any other can no longer be started."""
    known = {agent.name: agent for agent in Agent.objects.all()}
    for agent in descriptions:
        # One that could not be loaded or described says nothing about its steps.
        if agent.fingerprints and agent.name in known:
            deploys.flag_outdated(known[agent.name], agent)
    return _list_agents(descriptions)


@writing()
def _list_agents(descriptions: Sequence[Agent]) -> Heartbeat:
    locks.lock("agents")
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
            agent.pk, agent.paused, agent.described = before.pk, before.paused, before.described
            if [*map(set, (agent.nodes, agent.tools))] == [*map(set, (before.nodes, before.tools))]:
                agent.changed_at = before.changed_at
            agent.fingerprints = agent.fingerprints or before.fingerprints
        agent.save()
    return Heartbeat.objects.create(agents=[each.name for each in descriptions if not each.error])


@writing()
def beat(sign: Heartbeat) -> None:
    sign.at = timezone.now()
    sign.save()


def set_paused(*, actor: Actor, agent: Agent, paused: bool) -> None:
    """While an agent is paused, it thinks and asks as usual, but starts nothing irreversible."""
    require_admin(actor)
    with writing():
        locks.lock("agents")
        if Agent.objects.filter(pk=agent.pk, paused=not paused).update(paused=paused):
            audit.record("agent.paused" if paused else "agent.unpaused", actor, agent=agent.name)
    wake_unpaused()


def wake_unpaused() -> None:
    """Workers call it too, for a run that was being held back just as its agent was unpaused."""
    held = Run.objects.filter(awaits_unpause=True, agent__paused=False, status__in=UNFINISHED)
    for run_id in list(held.values_list("pk", flat=True)):
        with writing():
            lifecycle.wake(lifecycle.lock_run(run_id))
            publish(pubsub.changed(run_id))

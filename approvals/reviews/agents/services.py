"""Recording which agents are hosted, and what they look like."""

from collections.abc import Sequence
from datetime import timedelta

from django.contrib.auth.models import Group
from django.db.models import Exists
from django.utils import timezone

from approvals import audit
from approvals.accounts.actors import Actor, require_authority, require_manager
from approvals.db import locks, postgres, pubsub
from approvals.db.transactions import after_commit, publish, write_transaction
from approvals.domain.states import UNFINISHED
from approvals.models import Agent, Heartbeat, Run
from approvals.models.agents import SAYSO
from approvals.policy.rule import ANY
from approvals.reviews.agents import deploys
from approvals.reviews.agents.queries import all_paused, live_workers
from approvals.reviews.runs import lifecycle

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


@write_transaction()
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
            agent.owners_id = before.owners_id
            if [*map(set, (agent.nodes, agent.tools))] == [*map(set, (before.nodes, before.tools))]:
                agent.changed_at = before.changed_at
            agent.fingerprints = agent.fingerprints or before.fingerprints
        agent.save()
    return Heartbeat.objects.create(agents=[each.name for each in descriptions if not each.error])


@write_transaction()
def beat(sign: Heartbeat) -> None:
    sign.at = timezone.now()
    sign.save()


def sayso_itself() -> Agent:
    return Agent.with_sayso.get_or_create(name=SAYSO)[0]


@write_transaction()
def set_paused(*, actor: Actor, agent: Agent | None, paused: bool) -> None:
    """While an agent is paused, it thinks and asks as usual, but starts nothing irreversible.

    None stands for all agents, later ones too. Those that are paused one by one stay so.
    """
    if paused:
        require_manager(actor, agent.name if agent else SAYSO)
    else:
        require_authority(actor)
    locks.lock("agents")
    row = Agent.with_sayso.filter(pk=(agent or sayso_itself()).pk, paused=not paused)
    if row.update(paused=paused):
        action = "agent.paused" if paused else "agent.unpaused"
        audit.record(action, actor, agent=agent.name if agent else ANY)
        publish(pubsub.ANYTHING)
    after_commit(wake_unpaused)


@write_transaction()
def set_owners(*, actor: Actor, agent: Agent, owners: Group | None) -> None:
    require_authority(actor)
    locks.lock("agents")
    Agent.objects.filter(pk=agent.pk).update(owners=owners)
    audit.record("agent.owners_changed", actor, agent=agent.name, owners=owners and owners.name)


def wake_unpaused() -> None:
    """Workers call it too, for a run that was being held back just as its agent was unpaused."""
    held = Run.objects.filter(awaits_unpause=True, agent__paused=False, status__in=UNFINISHED)
    held = held.filter(~Exists(all_paused()))
    for run_id in list(held.values_list("pk", flat=True)):
        with write_transaction():
            lifecycle.wake(lifecycle.lock_run(run_id))
            publish(pubsub.changed(run_id))

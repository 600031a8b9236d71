"""The agents that can be started. Everyone who is signed in may see them."""

from datetime import timedelta

from django.db.models import QuerySet
from django.utils import timezone

from approvals.accounts.actors import Actor
from approvals.db.prepared import prepared_first
from approvals.domain.errors import Conflict, Forbidden, NotFound
from approvals.models import Agent, Heartbeat
from approvals.models.agents import SAYSO
from sayso_client.shared.language import gettext as _


def hosted_agents() -> QuerySet[Agent]:
    return Agent.objects.filter(hosted=True)


def agent_names() -> list[str]:
    return list(Agent.objects.values_list("name", flat=True))


def all_paused() -> QuerySet[Agent]:
    """This has a row while everything is stopped."""
    return Agent.with_sayso.filter(name=SAYSO, paused=True)


def is_paused(agent: Agent) -> bool:
    return agent.paused or all_paused().exists()


def require_may_start(actor: Actor, name: str) -> None:
    if actor.starts is not None and name not in actor.starts:
        raise Forbidden(f"This token may not start the agent {name!r}.")


def startable_agent(name: str) -> Agent:
    if (agent := _hosted(name)) is None:
        raise NotFound(_("No agent named {name} is hosted here.").format(name=repr(name)))
    if agent.error:
        raise Conflict(
            _("The agent {name} could not be loaded: {error}").format(
                name=repr(name), error=agent.error
            )
        )
    return agent


def live_workers() -> QuerySet[Heartbeat]:
    """Give those that have missed at most two beats."""
    return Heartbeat.objects.filter(at__gt=timezone.now() - timedelta(seconds=15))


@prepared_first
def _hosted(name: str) -> QuerySet[Agent]:
    return hosted_agents().filter(name=name).defer("nodes", "tools", "picture")

"""The agents that can be started. Everyone who is signed in may see them."""

from django.db.models import QuerySet

from approvals.domain.errors import Conflict, NotFound
from approvals.models import Agent


def hosted_agents() -> QuerySet[Agent]:
    return Agent.objects.filter(hosted=True)


def startable_agent(name: str) -> Agent:
    if (agent := hosted_agents().filter(name=name).first()) is None:
        raise NotFound(f"No agent named {name!r} is hosted here.")
    if agent.error:
        raise Conflict(f"The agent {name!r} could not be loaded: {agent.error}")
    return agent

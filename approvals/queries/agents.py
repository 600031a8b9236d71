"""The agents that can be started. Everyone who is signed in may see them."""

from datetime import timedelta

from django.db.models import QuerySet
from django.utils import timezone

from approvals.db.prepared import prepared
from approvals.domain.errors import Conflict, NotFound
from approvals.domain.language import gettext as _
from approvals.models import Agent, Heartbeat


def hosted_agents() -> QuerySet[Agent]:
    return Agent.objects.filter(hosted=True)


def startable_agent(name: str) -> Agent:
    if (agent := next(iter(_hosted(name)), None)) is None:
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


@prepared
def _hosted(name: str) -> QuerySet[Agent]:
    return hosted_agents().filter(name=name).defer("nodes", "tools", "picture")

"""Recording which agents are hosted, and what they look like."""

from collections.abc import Sequence

from django.db import transaction

from approvals.domain.errors import Invalid, Path, Problem
from approvals.models import Agent


def check_agent_name(name: str, *, at: Path = ("agent",)) -> None:
    if not (0 < len(name) <= 200 and name.isprintable() and name == name.strip()):
        raise Invalid([Problem(at, f"{name!r} is not a name of 1 to 200 printable characters.")])


@transaction.atomic
def host_agents(descriptions: Sequence[Agent]) -> None:
    """Make these the hosted agents. Any other keeps its history but can no longer be started."""
    known = dict(Agent.objects.values_list("name", "pk"))
    Agent.objects.update(hosted=False)
    for agent in descriptions:
        agent.pk, agent.hosted = known.get(agent.name), True
        agent.save()

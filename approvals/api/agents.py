"""The routes for agents."""

from ninja import Query, Router

from approvals.api.auth import ApiRequest
from approvals.api.bodies import Paging
from approvals.api.resources import Agent, Listing
from approvals.reviews.agents.queries import hosted_agents

router = Router(tags=["agents"])


@router.get("/agents", response=Listing[Agent])
def list_agents(request: ApiRequest, paging: Query[Paging]) -> Listing[Agent]:
    """The hosted agents, by name."""
    found = list(hosted_agents().filter(name__gt=paging.cursor or "")[: paging.limit + 1])
    items = [Agent.of(agent) for agent in found[: paging.limit]]
    return Listing[Agent](items=items, next=items[-1].name if len(found) > len(items) else None)

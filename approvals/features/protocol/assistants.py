"""Assistants: one for each hosted agent."""

from collections.abc import Sequence

from django.http import HttpResponse
from ninja import Router

from approvals.api.auth import ApiRequest
from approvals.domain.errors import NotFound
from approvals.features.protocol.bodies import AssistantSearch, GraphQuery, unsupported
from approvals.features.protocol.requests import query_of
from approvals.features.protocol.resources import selected
from approvals.features.protocol.thread_queries import contains
from approvals.models import Agent
from approvals.reviews.agents.queries import hosted_agents
from sayso_client.shared.values import JsonObject

router = Router()


def name_of(assistant_id: str) -> str:
    """An agent's name will do for its id."""
    for agent in hosted_agents().only("name"):
        if assistant_id == agent.name or assistant_id.lower() == str(agent.assistant_id):
            return agent.name
    raise NotFound(f"No agent with the name or id {assistant_id[:200]!r} is hosted here.")


@router.post("/assistants/search")
def search(request: ApiRequest, response: HttpResponse, body: AssistantSearch) -> list[JsonObject]:
    agents = [
        agent
        for agent in hosted_agents()
        if body.graph_id in ("", agent.name)
        and body.name.casefold() in agent.name.casefold()
        and contains(_assistant(agent)["metadata"], body.metadata)
    ]
    agents.sort(key=lambda each: _assistant(each)[body.sort_by], reverse=body.sort_order == "desc")
    if len(agents) > body.rows.stop:
        response["X-Pagination-Next"] = body.rows.stop
    return [_assistant(each, body.select) for each in agents[body.rows]]


@router.get("/assistants/{assistant_id}/graph")
def read_graph(request: ApiRequest, assistant_id: str) -> JsonObject:
    agent, xray = _agent(assistant_id), query_of(request, GraphQuery).xray
    if xray > 1:
        raise unsupported("a depth for xray")
    edges = (not xray and agent.picture.get("outer_edges")) or agent.picture.get("edges", [])
    named = [each for *ends, _is_conditional in edges for each in ends]
    nodes = named or [name for name in agent.nodes if xray or "/" not in name]
    ids = dict.fromkeys(each.replace("/", ":") for each in ["__start__", *nodes, "__end__"])
    return {
        "nodes": [{"id": each, "type": "runnable", "data": {"name": each}} for each in ids],
        "edges": [
            {"source": a.replace("/", ":"), "target": b.replace("/", ":"), "conditional": maybe}
            for a, b, maybe in edges
        ],
    }


@router.get("/assistants/{assistant_id}/schemas")
def read_schemas(request: ApiRequest, assistant_id: str) -> JsonObject:
    agent = _agent(assistant_id)
    return {
        "graph_id": agent.name,
        "input_schema": agent.input_schema or None,
        "output_schema": agent.picture.get("output_schema") or None,
        "state_schema": agent.state_schema or None,
        "config_schema": agent.context_schema or None,
        "context_schema": agent.context_schema or None,
    }


@router.get("/assistants/{assistant_id}")
def read(request: ApiRequest, assistant_id: str) -> JsonObject:
    return _assistant(_agent(assistant_id))


def _agent(assistant_id: str) -> Agent:
    return hosted_agents().get(name=name_of(assistant_id))


def _assistant(agent: Agent, select: Sequence[str] = ()) -> JsonObject:
    fields = {
        "assistant_id": str(agent.assistant_id),
        "graph_id": agent.name,
        "name": agent.name,
        "description": agent.description or None,
        "config": {},
        "context": {},
        "metadata": {"created_by": "system"},
        "version": 1,
        "created_at": agent.changed_at,
        "updated_at": agent.changed_at,
    }
    return selected(fields, select)

"""The routes that `sayso-mcp` uses, beside those of any outside agent."""

from datetime import timedelta
from typing import Annotated, Any, Self
from uuid import UUID

from ninja import Router
from pydantic import BaseModel, Field

from approvals import models
from approvals.api.auth import ApiRequest
from approvals.api.bodies import Body, NewClaim
from approvals.api.resources import Effect, Review
from approvals.features.tool_servers import calls, catalogue
from approvals.features.tool_servers.catalogue import MAX_TOOLS, Server, Tool
from approvals.notifications.links import absolute_url
from approvals.reviews.effects import claims
from approvals.reviews.effects.queries import effect_of
from approvals.reviews.posting import require_agent
from approvals.reviews.queries import get_review

router = Router(tags=["gateway"], by_alias=True)


class ToolList(Body):
    server: Server
    tools: Annotated[list[Tool], Field(max_length=MAX_TOOLS)]


class Heard(Body):
    heard: Annotated[list[Annotated[UUID, Field(strict=False)]], Field(max_length=1_000)] = Field(
        [], description="The reviews whose end has reached a client."
    )


class NewCall(Heard):
    server: Server
    tool: Tool
    args: dict[str, Any]


class Caller(BaseModel):
    agent: str


class Call(BaseModel):
    """With its secrets masked, since a model may be shown it."""

    review: Review
    effect: Effect | None
    url: str

    @classmethod
    def of(cls, review: models.Review) -> Self:
        effect, url = effect_of(review.id), absolute_url(review.get_absolute_url())
        return cls(review=Review.of(review), effect=Effect.of(effect) if effect else None, url=url)


@router.get("/gateway/caller", response=Caller)
def read_caller(request: ApiRequest) -> Caller:
    """Check that a token is an agent's."""
    return Caller(agent=require_agent(request.auth).name)


@router.post("/gateway/tools", response=Caller)
def list_tools(request: ApiRequest, body: ToolList) -> Caller:
    """Say which tools a server has, so that an admin sees them before any is called."""
    catalogue.record_tools(actor=request.auth, server=body.server, tools=body.tools)
    return read_caller(request)


@router.post("/gateway/calls", response=Call)
def post_call(request: ApiRequest, body: NewCall) -> Call:
    """Ask for approval of a call, or find the review of the same call if its end is unheard."""
    return Call.of(calls.post_call(actor=request.auth, **dict(body)))


@router.get("/gateway/calls/{uuid:review_id}", response=Call)
def read_call(request: ApiRequest, review_id: UUID) -> Call:
    return Call.of(get_review(request.auth, review_id))


@router.post("/gateway/calls/{uuid:review_id}/alive", response=Caller)
def keep_alive(request: ApiRequest, review_id: UUID, body: NewClaim) -> Caller:
    """Put off the time at which silence makes the outcome of a claimed call unknown."""
    within: timedelta = body.report_within or claims.TIME_TO_REPORT
    claims.extend(actor=request.auth, review_id=review_id, report_within=within)
    return read_caller(request)


@router.post("/gateway/heard", response=Caller)
def mark_heard(request: ApiRequest, body: Heard) -> Caller:
    calls.mark_heard(actor=request.auth, review_ids=body.heard)
    return read_caller(request)

"""Reviews that an agent posts from elsewhere."""

from dataclasses import replace
from datetime import timedelta
from uuid import UUID

from django.utils import timezone

from approvals.domain import schemas
from approvals.domain.dialects import Request
from approvals.domain.errors import Conflict, Forbidden
from approvals.domain.posted_schemas import check_posted
from approvals.domain.states import DecisionType, ReviewKind, StepKind
from approvals.domain.values import JsonObject, brief
from approvals.models import Review, StepCall
from approvals.queries.actors import Actor
from approvals.services import lifecycle
from approvals.services.reviews import open_review
from approvals.services.transactions import writing


def check_request(request: Request) -> None:
    """Call it before `post_review`, outside any transaction: checking a schema can take a while."""
    if request.schema is not None:
        check_posted(request.schema)
        if request.kind == ReviewKind.ACTION:
            schemas.check(request.content, request.schema, at="args")


@writing()
def post_review(
    *,
    actor: Actor,
    request: Request,
    requester: str = "",
    expires_in: timedelta | None = None,
    metadata: JsonObject | None = None,
) -> Review:
    """The rules choose who decides. The agent's own deadline can only bring theirs forward."""
    if actor.agent is None:
        raise Forbidden("Only an agent's token can post a review.")
    call = StepCall.objects.create(
        agent=actor.agent,
        kind=StepKind(request.kind),
        name=request.name,
        args=brief(request.content) if isinstance(request.content, dict) else {},
    )
    return open_review(
        actor,
        replace(request, allowed=list(dict.fromkeys([*request.allowed, DecisionType.REJECT]))),
        call,
        requester=requester.strip(),
        wanted_by=timezone.now() + expires_in if expires_in else None,
        metadata=metadata or {},
    )


@writing()
def withdraw_review(*, actor: Actor, review_id: UUID) -> None:
    review = lifecycle.lock_visible(actor, review_id)
    if not (actor.is_admin or (review.run is None and review.agent == actor.agent)):
        raise Forbidden("Only the agent that posted a review, or an admin, can withdraw it.")
    if review.run is not None:
        raise Conflict("A run is waiting for this review. Cancel the run instead.")
    if not review.is_pending:
        raise Conflict(f"This review was already {review.status}.")
    lifecycle.withdraw([review], actor)

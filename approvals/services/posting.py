"""Reviews that an agent posts from elsewhere."""

from uuid import UUID

from django.db import transaction

from approvals.domain import schemas
from approvals.domain.dialects import Request
from approvals.domain.errors import Conflict, Forbidden
from approvals.domain.posted_schemas import check_posted
from approvals.domain.states import DecisionType, ReviewKind, StepKind
from approvals.domain.values import JsonObject, brief
from approvals.models import Review, StepCall
from approvals.queries.actors import Actor
from approvals.queries.reviews import get_review
from approvals.services import lifecycle
from approvals.services.reviews import open_review


@transaction.atomic
def post_review(
    *,
    actor: Actor,
    name: str,
    args: JsonObject,
    description: str = "",
    schema: JsonObject | None = None,
    requester: str = "",
) -> Review:
    if actor.agent is None:
        raise Forbidden("Only an agent's token can post a review.")
    if schema is not None:
        check_posted(schema)
        schemas.check(args, schema, at="args")
    request = Request(
        kind=ReviewKind.ACTION,
        allowed=[DecisionType.APPROVE, DecisionType.EDIT, DecisionType.REJECT],
        name=name,
        content=args,
        schema=schema,
        description=description,
    )
    call = StepCall.objects.create(
        agent=actor.agent, kind=StepKind.ACTION, name=name, args=brief(args)
    )
    return open_review(actor, request, call, requester=requester.strip())


@transaction.atomic
def withdraw_review(*, actor: Actor, review_id: UUID) -> None:
    review = lifecycle.lock_review(get_review(actor, review_id))
    if not (actor.is_admin or (review.run is None and review.agent == actor.agent)):
        raise Forbidden("Only the agent that posted a review, or an admin, can withdraw it.")
    if review.run is not None:
        raise Conflict("A run is waiting for this review. Cancel the run instead.")
    if not review.is_pending:
        raise Conflict(f"This review was already {review.status}.")
    lifecycle.withdraw(Review.objects.filter(pk=review.pk), actor)

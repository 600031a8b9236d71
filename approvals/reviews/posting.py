"""Reviews that an agent posts from elsewhere."""

from dataclasses import replace
from datetime import timedelta
from typing import Any
from uuid import UUID

from django.utils import timezone

from approvals.accounts.actors import Actor
from approvals.db.transactions import write_transaction
from approvals.domain.errors import Conflict, Forbidden, Invalid
from approvals.domain.evidence import messages as reading
from approvals.domain.evidence.tracing import sources_in
from approvals.domain.posted_schemas import check_posted
from approvals.domain.states import DecisionType, ReviewKind, StepKind
from approvals.evidence.gathering import Gatherer
from approvals.models import Agent, Review, StepCall
from approvals.policy.totals import Tally
from approvals.reviews.agents.steps import as_described
from approvals.reviews.opening import open_review
from approvals.reviews.runs import lifecycle
from sayso_client.dialects import Request
from sayso_client.shared import secrets, validation
from sayso_client.shared.values import Json, JsonObject


def prepared_request(actor: Actor, request: Request, messages: Json, attached: Json) -> Request:
    """Call it before `post_review`, outside any transaction: all of this can take a while."""
    agent = require_agent(actor)
    if request.schema is not None:
        check_posted(request.schema)
        if request.kind == ReviewKind.ACTION:
            validation.check(request.content, request.schema, at="args")
    request = as_described(agent, StepKind.ACTION, request)
    gatherer, known = Gatherer(), secrets.found_in(request.content, request.schema)
    said = reading.read(secrets.redacted(gatherer.without_files(messages), known))
    gatherer.without_files(attached)
    request = gatherer.added_to(request, said, list(sources_in(said)) if said else None)
    return replace(request, evidence=request.evidence and {**request.evidence, "own_account": True})


def require_agent(actor: Actor) -> Agent:
    if actor.agent is None:
        raise Forbidden("Only an agent's token can post a review.")
    return actor.agent


@write_transaction()
def post_review(
    *,
    actor: Actor,
    request: Request,
    requester: str = "",
    expires_in: timedelta | None = None,
    metadata: JsonObject | None = None,
    revises: UUID | None = None,
    server_key: str = "",
    **details: Any,
) -> Review:
    """The rules choose who decides. The agent's own deadline can only bring theirs forward."""
    own = Review.objects.filter(agent=require_agent(actor), run=None, sent_back=True)
    if revises and not (request.kind == ReviewKind.ACTION and own.filter(pk=revises).exists()):
        raise Invalid.field("revises", "An action can revise one of yours that was sent back.")
    call = StepCall(agent=require_agent(actor), kind=StepKind(request.kind), name=request.name)
    call.server = server_key
    fields = request.content if isinstance(request.content, dict) else {}
    call.count_as(Tally.of(fields, request.schema if request.kind == ReviewKind.ACTION else None))
    call.save(force_insert=True)
    return open_review(
        actor,
        replace(request, allowed=list(dict.fromkeys([*request.allowed, DecisionType.REJECT]))),
        call,
        requester=actor.requester.get_username() if actor.requester else requester.strip(),
        requester_is_verified=actor.requester is not None,
        wanted_by=timezone.now() + expires_in if expires_in else None,
        metadata=metadata or {},
        revises_id=revises,
        **details,
    )


@write_transaction()
def withdraw_review(*, actor: Actor, review_id: UUID) -> None:
    review = lifecycle.lock_visible(actor, review_id)
    if not (actor.is_admin or (review.run is None and review.agent == actor.agent)):
        raise Forbidden("Only the agent that posted a review, or an admin, can withdraw it.")
    if review.run is not None:
        raise Conflict("A run is waiting for this review. Cancel the run instead.")
    if not review.is_pending:
        raise Conflict(f"This review was already {review.status}.")
    lifecycle.withdraw([review], actor)

"""Sayso from your own code. Each function joins the transaction that you are in, if any."""

import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import Any, TypeVar
from uuid import UUID

from asgiref.sync import async_to_sync
from django.core.exceptions import RequestDataTooBig
from django.db import transaction
from pydantic import BaseModel, ValidationError

from approvals.accounts.actors import Actor
from approvals.api import limits
from approvals.api.bodies import NewReview, NewRun
from approvals.db.transactions import write_transaction
from approvals.domain.errors import Forbidden, Invalid, NotFound, Problem, Refusal
from approvals.domain.states import Channel, ReviewKind
from approvals.models import Agent, Review, Run
from approvals.policy.agent_names import check_agent_name
from approvals.reviews import posting
from approvals.reviews.agents.queries import agent_names
from approvals.reviews.effects import handlers
from approvals.reviews.runs import services as runs
from sayso_client.attachments import Attachment
from sayso_client.shared import values
from sayso_client.shared.values import Json, JsonObject

__all__ = ["Refusal", "claim", "on_approval", "post_review", "start_run"]

Body = TypeVar("Body", bound=BaseModel)
Handler = TypeVar("Handler", bound=handlers.Handler)


def start_run(
    agent: str,
    input: Json,  # noqa: A002
    *,
    user: Any,
    thread_id: str | None = None,
    context: JsonObject | None = None,
    config: JsonObject | None = None,
) -> Run:
    """Start a run of a hosted agent, as this user."""
    if not (getattr(user, "is_authenticated", False) and user.is_active):
        raise Forbidden("A run needs an active user to have started it.")
    body = _checked(
        NewRun, agent=agent, input=input, thread_id=thread_id, context=context, config=config
    )
    return runs.start_run(
        actor=Actor(Channel.API, user=user),
        agent_name=body.agent,
        graph_input=body.input,
        thread_id=body.thread_id,
        context=body.context,
        config=body.config,
    )


def post_review(
    name: str,
    args: JsonObject,
    *,
    agent: str,
    requester: Any = None,
    description: str | None = None,
    schema: JsonObject | None = None,
    expires_in: timedelta | str | None = None,
    metadata: JsonObject | None = None,
    messages: list[Any] | None = None,
    files: list[Attachment] | None = None,
) -> Review:
    """Ask for approval of an action. Rules know it by `agent`, which is made if it is new."""
    check_agent_name(agent, beside=agent_names())
    body = _checked(
        NewReview,
        name=name,
        args=args,
        requester=requester.get_username() if hasattr(requester, "get_username") else requester,
        description=description,
        schema=schema,
        expires_in=expires_in.total_seconds() if isinstance(expires_in, timedelta) else expires_in,
        metadata=metadata,
        messages=messages,
        files=files,
    )
    with write_transaction():
        actor = Actor(Channel.API, agent=Agent.objects.get_or_create(name=agent)[0])
    return posting.post_review(
        actor=actor,
        request=posting.prepared_request(actor, body.request(), body.messages, body.attached()),
        requester=body.requester or "",
        expires_in=body.expires_in,
        metadata=body.metadata,
    )


@contextmanager
def claim(review_id: UUID | str) -> Iterator[JsonObject]:
    """Give an approved action's arguments, once, and record how the block ends."""
    try:
        with transaction.atomic(durable=True):
            review = Review.objects.exclude(kind=ReviewKind.CHANGE).get(pk=UUID(str(review_id)))
    except RuntimeError:
        raise Refusal("Claim outside any transaction. A rollback would allow a second.") from None
    except (ValueError, Review.DoesNotExist):
        raise NotFound("There is no such review.") from None
    with handlers.claimed(review) as (args, _):
        yield args


def on_approval(name: str, *, agent: str) -> Callable[[Handler], Handler]:
    """Have the worker claim each such action once it is approved, and call this with its args."""

    def register(handler: Handler) -> Handler:
        is_async = inspect.iscoroutinefunction(handler)
        handlers.registry[agent, name] = async_to_sync(handler) if is_async else handler
        return handler

    return register


def _checked(body: type[Body], **given: object) -> Body:
    """Hold it to what the HTTP API would take."""
    try:
        shown = values.jsonable(given)
        values.require_whole(shown.get("args"))
        return body.model_validate(limits.loads(values.dumps(shown)))
    except ValidationError as error:
        raise Invalid(Problem(each["loc"], f"{each['msg']}.") for each in error.errors()) from None
    except (ValueError, RequestDataTooBig) as error:
        raise Invalid.field("input", str(error)) from None

"""A call through the gateway. Made again, it finds the same review until its end was heard."""

import re
from collections.abc import Collection
from contextlib import suppress
from datetime import datetime, timedelta
from uuid import UUID

from django.utils import timezone

from approvals.accounts.actors import WORKER, Actor
from approvals.db.transactions import write_transaction
from approvals.domain.errors import Invalid
from approvals.domain.message_codes import Coded, MessageCode
from approvals.domain.posted_schemas import check_posted
from approvals.domain.states import (
    WITHOUT_OUTCOME,
    DecisionType,
    ReviewKind,
    ReviewStatus,
)
from approvals.features.tool_servers.catalogue import Server, Tool, record_tools
from approvals.models import HeldCall, Review, ServerTool
from approvals.reviews import posting
from approvals.reviews.effects.queries import effect_of
from approvals.reviews.runs import lifecycle
from sayso_client.dialects import Request
from sayso_client.shared.values import JsonObject, digest, dumps

KEPT_FOR = timedelta(hours=24)
"""For an approval that is unused, and a result that is unheard."""


def post_call(
    *, actor: Actor, server: Server, tool: Tool, args: JsonObject, heard: Collection[UUID]
) -> Review:
    if not tool.is_well_named:
        raise Invalid.field("tool", "No rule could name this tool, so it cannot be called.")
    request = posting.prepared_request(actor, _request(tool, args), None, [])
    with write_transaction():
        (row,) = record_tools(actor=actor, server=server, tools=[tool])  # It takes the lock.
        mark_heard(actor=actor, review_ids=heard)
        notices: list[Coded] = []
        held = row.calls.filter(key=digest(args), is_open=True).select_related("review").first()
        if held:
            review = lifecycle.lock_review(held.review)
            if _still_stands(review, is_same_tool=held.definition == digest(row.definition)):
                return review
            notices += [MessageCode.NEVER_HEARD.coded()] * bool(effect_of(review.id))
            mark_heard(actor=actor, review_ids=[review.id])
        sent_back = _sent_back(row)
        revised = next((each.id for each in sent_back if _is_alike(each.args, args)), None)
        notices += [MessageCode.SENT_BACK_BEFORE.coded()] * bool(sent_back and not revised)
        review = posting.post_review(
            actor=actor,
            request=request,
            revises=revised,
            server_key=row.server.key,
            server=str(row.server),
            for_people=bool(notices),
            notices=notices + [MessageCode.TOOL_CHANGED.coded()] * row.has_changed,
        )
        row.calls.create(review=review, key=digest(args), definition=digest(row.definition))
    return review


def _request(tool: Tool, args: JsonObject) -> Request:
    schema = None  # One that Sayso cannot check gives way to one made from the values.
    with suppress(Invalid):
        check_posted(tool.input_schema)
        schema = tool.input_schema
    return Request(
        kind=ReviewKind.ACTION,
        allowed=[DecisionType.APPROVE, DecisionType.EDIT],
        name=tool.name,
        content=args,
        schema=schema,
    )


def _still_stands(review: Review, *, is_same_tool: bool) -> bool:
    """Whether the call that has come again is this review's. If not, end what is left of it."""
    if effect := effect_of(review.id):
        # However long ago: until someone knows what happened, nothing may happen again.
        is_unsettled = effect.status in WITHOUT_OUTCOME
        return is_unsettled or not _is_old(effect.resolved_at or effect.ended_at)
    lapse_if_old(review)
    # Whoever decided it was shown the tool as it was described then.
    if not is_same_tool and review.is_pending:
        lifecycle.withdraw([review], WORKER)
        return False
    if not is_same_tool and review.status == ReviewStatus.APPROVED:
        lifecycle.mark_not_run(review, MessageCode.REPLACED)
    return not (review.not_run or _is_old(review.closed_at))


def lapse_if_old(review: Review) -> None:
    """The review must be locked."""
    is_unused = review.status == ReviewStatus.APPROVED and not effect_of(review.id)
    if is_unused and _is_old(review.closed_at):
        lifecycle.mark_not_run(review, MessageCode.LAPSED)


def _is_old(moment: datetime | None) -> bool:
    return moment is not None and timezone.now() - moment > KEPT_FOR


def _sent_back(tool: ServerTool) -> list[Review]:
    """Give the tool's calls that were lately sent back, and have had no new proposal."""
    lately = Review.objects.filter(agent=tool.server.agent_id, status=ReviewStatus.REJECTED)
    unanswered = lately.filter(sent_back=True, name=tool.name, revised_by=None)
    found = unanswered.filter(call__server=tool.server.key, closed_at__gt=timezone.now() - KEPT_FOR)
    return list(found.order_by("-closed_at")[:10])


def _is_alike(one: JsonObject, other: JsonObject) -> bool:
    """MCP cannot say that a call answers a request. This only chooses what is shown beside it."""
    words, others = (set(re.findall(r"\w+", dumps([*each.values()]))) for each in (one, other))
    return 2 * len(words & others) >= max(len(words), len(others))


@write_transaction()
def mark_heard(*, actor: Actor, review_ids: Collection[UUID]) -> None:
    """From now on, the same call is a new one."""
    own = HeldCall.objects.filter(pk__in=review_ids, review__agent=posting.require_agent(actor))
    own.update(is_open=False)

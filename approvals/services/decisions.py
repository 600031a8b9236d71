"""The four things that a reviewer can say: approve, edit, reject and respond."""

from uuid import UUID

from django.db import transaction

from approvals.domain import schemas
from approvals.domain.errors import Conflict, Forbidden, Invalid
from approvals.domain.rules.verdicts import check_edit, tightened
from approvals.domain.states import DecisionType, Fate, ReviewStatus
from approvals.domain.values import Json, brief
from approvals.models import Decision, Review
from approvals.queries.actors import Actor
from approvals.queries.reviews import get_review, is_barred, may_decide, still_needed
from approvals.services import audit, closing, lifecycle, verdicts
from approvals.services.reviews import add_revision

MAX_MESSAGE = 10_000

_AUDITED_AS = {
    DecisionType.APPROVE: "review.approved",
    DecisionType.EDIT: "review.edited",
    DecisionType.REJECT: "review.rejected",
    DecisionType.RESPOND: "review.answered",
}


@transaction.atomic
def decide(
    *,
    actor: Actor,
    review_id: UUID,
    revision: int,
    kind: DecisionType,
    content: Json = None,
    message: str = "",
) -> None:
    """Record a decision. `content` is an edit's whole argument set, or an answer."""
    review = lifecycle.lock_review(get_review(actor, review_id))
    require_open(actor, review, revision)
    _require_allowed(actor, review, kind)
    check_message(message)
    match kind:
        case DecisionType.APPROVE:
            _approve(review, actor, message)
        case DecisionType.EDIT:
            _edit(review, actor, content, message)
        case DecisionType.REJECT:
            _record(review, actor, kind, message)
            closing.conclude(review, ReviewStatus.REJECTED, Fate.REJECTED, actor)
        case DecisionType.RESPOND:
            schemas.check(content, review.answer_schema, at="value")
            _record(review, actor, kind, message, content)
            closing.conclude(review, ReviewStatus.ANSWERED, Fate.DROPPED, actor)


def require_open(actor: Actor, review: Review, revision: int) -> None:
    """Refuse unless this actor can decide this revision now."""
    if not may_decide(actor, review):
        groups = " or ".join(review.groups.values_list("name", flat=True))
        raise Forbidden(f"Only people in the group {groups or 'for this review'} can decide this.")
    if not review.is_pending:
        decision = review.last_decision
        by = f" by {decision.by}" if decision and decision.by else ""
        raise Conflict(f"This review was already {review.status}{by}.")
    if review.is_overdue:
        raise Conflict("This review has expired.")
    if revision != review.revision:
        raise Conflict(f"This review is at revision {review.revision}, not {revision}. Look again.")


def check_message(message: str) -> None:
    if len(message) > MAX_MESSAGE or "\0" in message:
        raise Invalid.field("message", f"Use at most {MAX_MESSAGE:,} characters, and no NUL.")


def _require_allowed(actor: Actor, review: Review, kind: DecisionType) -> None:
    # Where a graph takes only edits, a second person must still be able to vote for one.
    if kind not in review.allowed and not (kind == DecisionType.APPROVE and review.revision > 1):
        raise Invalid.field("type", f"This review allows only: {', '.join(review.allowed)}.")
    if kind != DecisionType.REJECT and is_barred(actor, review):
        raise Forbidden("You asked for this, so someone else must approve it.")


def _approve(review: Review, actor: Actor, message: str) -> None:
    if actor.user not in review.voters:
        _record(review, actor, DecisionType.APPROVE, message)
    elif still_needed(review):
        raise Conflict("You have already approved this. It needs someone else as well.")
    _release_if_approved(review, actor)


def _edit(review: Review, actor: Actor, args: Json, message: str) -> None:
    """Make `args` the next revision, which voids earlier votes, and vote for it."""
    schemas.check_edit(review.current.content, args, review.schema)
    check_edit(review.required, review.current.content, args)
    # The rules that held it are asked too, so that an edit cannot cash in a rule's deletion.
    held_by = [
        each.model_copy(update={"then": "review"})
        for each in review.required
        if not each.is_default
    ]
    verdict = verdicts.verdict_on(review, args, also=held_by)
    if verdict.outcome == "deny":
        raise Invalid.field("args", f"The rule “{verdict.rules[0].name}” forbids these values.")
    review.revision += 1
    review.save(update_fields=["revision"])
    add_revision(review, args)
    review.call.args = brief(args)
    review.call.save(update_fields=["args"])
    _record(review, actor, DecisionType.EDIT, message)
    verdicts.audit_verdict(review, verdict, actor)
    verdicts.require(review, tightened([], verdict.rules) if verdict.outcome == "review" else [])
    _release_if_approved(review, actor)


def _release_if_approved(review: Review, actor: Actor) -> None:
    if not still_needed(review):
        fate = Fate.EDITED if review.revision > 1 else Fate.RAN
        closing.conclude(review, ReviewStatus.APPROVED, fate, actor)


def _record(
    review: Review, actor: Actor, kind: DecisionType, message: str, value: Json = None
) -> None:
    Decision.objects.create(
        review=review,
        revision=review.current,
        user=actor.user,
        type=kind,
        value=value,
        message=message,
        channel=actor.channel,
    )
    answer = {"value": value} if kind == DecisionType.RESPOND else {}
    audit.about(
        review, _AUDITED_AS[kind], actor, revision=review.revision, message=message, **answer
    )

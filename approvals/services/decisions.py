"""The four things that a reviewer can say: approve, edit, reject and respond."""

from uuid import UUID

from django.db import transaction

from approvals.domain import schemas
from approvals.domain.errors import Conflict, Forbidden, Invalid
from approvals.domain.states import DecisionType, ReviewStatus, RunStatus
from approvals.domain.values import Json
from approvals.models import Decision, Review
from approvals.queries.actors import Actor
from approvals.queries.reviews import get_review, may_decide
from approvals.services import audit, lifecycle
from approvals.services.reviews import add_revision

MAX_MESSAGE = 10_000

_CLOSES_AS = {
    DecisionType.APPROVE: ReviewStatus.APPROVED,
    DecisionType.EDIT: ReviewStatus.APPROVED,
    DecisionType.REJECT: ReviewStatus.REJECTED,
    DecisionType.RESPOND: ReviewStatus.ANSWERED,
}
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
    review = _lock_pending(actor, review_id, revision, kind)
    if kind == DecisionType.EDIT:
        _revise(review, content)
    if kind == DecisionType.RESPOND:
        schemas.check(content, review.answer_schema, at="value")
    _record(review, actor, kind, message, content if kind == DecisionType.RESPOND else None)
    lifecycle.close(review, _CLOSES_AS[kind])
    if kind == DecisionType.REJECT and review.ends_run:
        lifecycle.end(review.run, RunStatus.REJECTED, actor)
    elif not review.run.reviews.filter(key=review.key, status=ReviewStatus.PENDING).exists():
        # A batch is answered as a whole, so the run sleeps on until its last review is decided.
        lifecycle.wake(review.run)


def require_open(actor: Actor, review: Review, revision: int) -> None:
    """Refuse unless this actor can decide this revision now."""
    if not may_decide(actor, review):
        groups = " or ".join(review.groups.values_list("name", flat=True))
        raise Forbidden(f"Only people in the group {groups} can decide this.")
    if not review.is_pending:
        decision = review.last_decision
        by = f" by {decision.user}" if decision else ""
        raise Conflict(f"This review was already {review.status}{by}.")
    if revision != review.revision:
        raise Conflict(f"This review is at revision {review.revision}, not {revision}. Look again.")


def check_message(message: str) -> None:
    if len(message) > MAX_MESSAGE or "\0" in message:
        raise Invalid.field("message", f"Use at most {MAX_MESSAGE:,} characters, and no NUL.")


def _lock_pending(actor: Actor, review_id: UUID, revision: int, kind: DecisionType) -> Review:
    run = lifecycle.lock_run(get_review(actor, review_id).run_id)
    review = run.reviews.get(pk=review_id)
    require_open(actor, review, revision)
    if kind not in review.allowed:
        raise Invalid.field("type", f"This review allows only: {', '.join(review.allowed)}.")
    return review


def _record(review: Review, actor: Actor, kind: DecisionType, message: str, value: Json) -> None:
    assert actor.user is not None
    check_message(message)
    Decision.objects.create(
        review=review,
        revision=review.current,
        user=actor.user,
        type=kind,
        value=value,
        message=message,
        channel=actor.channel,
    )
    audit.record(
        _AUDITED_AS[kind],
        actor,
        run_id=review.run_id,
        review_id=review.id,
        revision=review.revision,
        digest=review.current.digest,
        message=message,
        **({"value": value} if kind == DecisionType.RESPOND else {}),
    )


def _revise(review: Review, args: Json) -> None:
    schemas.check_edit(review.current.content, args, review.schema)
    review.revision += 1
    review.save(update_fields=["revision"])
    add_revision(review, args)

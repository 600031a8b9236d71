"""Closing a review, and letting its run go on. Each function expects the run to be locked."""

from approvals import audit
from approvals.accounts.actors import WORKER, Actor
from approvals.domain.answers import is_plain_no
from approvals.domain.message_codes import MessageCode
from approvals.domain.states import Channel, DecisionType, Fate, ReviewStatus, RunStatus
from approvals.models import Decision, Review
from approvals.policy.rule import Rule
from approvals.reviews.forks import notices as fork_notices
from approvals.reviews.queries import pending_keys
from approvals.reviews.runs import lifecycle


def conclude(review: Review, status: ReviewStatus, fate: Fate, actor: Actor) -> None:
    lifecycle.close(review, status, fate)
    if (run := review.run) is None:
        return
    fork_notices.tell_relatives(run)
    is_refused = status in (ReviewStatus.REJECTED, ReviewStatus.EXPIRED) and not review.sent_back
    run.update(declined=is_refused or (review.is_question and is_plain_no(review.answer)))
    # A graph that offers no way to refuse cannot be told of a refusal.
    if is_refused and (review.ends_run or DecisionType.REJECT not in review.allowed):
        lifecycle.end(run, RunStatus.REJECTED, actor)
    elif review.automatic and not review.pause.dialect:
        pass  # The step that asked is running, and gets its verdict straight away.
    elif review.pause.batch_size == 1 or review.pause.key not in pending_keys(run.id):
        # A batch is answered as a whole, so the run sleeps on until its last review is decided.
        lifecycle.wake(run)


def allow(review: Review, rule_name: str) -> None:
    _decide_by_rule(review, DecisionType.APPROVE, rule_name, "")
    conclude(review, ReviewStatus.APPROVED, Fate.RAN, WORKER)


def deny(review: Review, rule: Rule) -> None:
    _decide_by_rule(review, DecisionType.REJECT, rule.name, f"The rule “{rule.name}” forbids this.")
    conclude(review, ReviewStatus.REJECTED, Fate.DROPPED, WORKER)


def expire(review: Review) -> None:
    why = (
        MessageCode.EXPIRED_PART_WAY
        if any(d.user_id for d in review.all_decisions)
        else MessageCode.EXPIRED
    )
    _decide_by_rule(review, DecisionType.REJECT, "", why)
    audit.about(review, "review.expired", WORKER)
    conclude(review, ReviewStatus.EXPIRED, Fate.DROPPED, WORKER)


def _decide_by_rule(review: Review, kind: DecisionType, rule_name: str, message: str) -> None:
    Decision.objects.create(
        review=review,
        revision=review.current,
        revision_number=review.revision,
        rule=rule_name,
        type=kind,
        message=message,
        channel=Channel.WORKER,
    )
    review.forget("all_decisions")

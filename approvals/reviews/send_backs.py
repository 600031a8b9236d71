"""Linking an agent's new proposal to the review that was sent back. The run must be locked."""

from collections.abc import Sequence
from uuid import UUID

from approvals.domain.message_codes import MessageCode
from approvals.domain.states import ReviewStatus
from approvals.models import Review
from approvals.policy.verdicts import Requirement
from sayso_client.dialects import Request
from sayso_client.shared.values import changed_fields

Earlier = tuple[UUID, str, bool, UUID | None]
"""A review's id and name, whether it was sent back, and the review that it revises."""

_REFUSED = (ReviewStatus.REJECTED, ReviewStatus.EXPIRED)


def among(earlier: Sequence[Earlier], name: str) -> list[UUID]:
    return [pk for pk, its_name, is_sent_back, _ in earlier if is_sent_back and its_name == name]


def also_asked(review: Review) -> list[Requirement]:
    """Give those who were asked as well before a refusal, which must not be a way round them."""
    if review.run_id and not review.is_question:
        earlier = [*Review.objects.filter(run=review.run_id, name=review.name, status__in=_REFUSED)]
    else:
        earlier = [review.revises] if review.revises else []
    return [rule for each in earlier for rule in each.required if rule.person]


def link_proposal(earlier: Sequence[Earlier], request: Request) -> UUID | None:
    """Give the review that this request answers, which may unlink a worse fit."""
    sent_back, revised = among(earlier, request.name), {revises for *_, revises in earlier}
    return next((pk for pk in sent_back if pk not in revised), None) or _relink(sent_back, request)


def _relink(sent_back: Sequence[UUID], request: Request) -> UUID | None:
    """Of several new calls, the proposal is the one that is most like what was sent back.

    This only chooses what is shown side by side: each of them goes to a person.
    """
    for other in Review.objects.filter(revises__in=sent_back, status=ReviewStatus.PENDING):
        assert other.revises
        wanted = other.revises.current.unmasked
        own, others = (changed_fields(wanted, c) for c in (request.content, other.current.unmasked))
        if len(own) < len(others):
            notices = [*other.notices, MessageCode.SENT_BACK_BEFORE.coded()]
            Review.objects.filter(pk=other.pk).update(revises=None, notices=notices)
            return other.revises_id
    return None

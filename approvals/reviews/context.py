"""What helps a reviewer to judge one review."""

from uuid import UUID

from django.db.models import QuerySet
from django.utils import timezone

from approvals.accounts.actors import Actor
from approvals.domain.search import mentions_in
from approvals.domain.states import DecisionType, ReviewKind, ReviewStatus
from approvals.models import Decision, Mention, Presence, Review, Revision
from approvals.reviews.calls.lost_outputs import left_by_earlier_runs, lost_at_a_hold
from approvals.reviews.queries import visible_reviews

_SHOWN = 6
_LOOKED_AT = 100


def related(actor: Actor, review: Review) -> tuple[list[Review], list[Review]]:
    """Give the same action's other reviews, and other reviews on the same order or payee."""
    if review.is_question:
        return [], []
    twins = Revision.objects.filter(digest=review.current.digest)
    mentions = Mention.objects.filter(key__in=mentions_in(review.current.content))
    ids = {
        pk
        for rows in (twins, mentions)
        for pk in rows.order_by("-id").values_list("review", flat=True)[:_LOOKED_AT]
    }
    found = _latest(actor, ids - {review.pk})
    # The question that it was made from is this request itself.
    found = (
        found.exclude(run=review.run_id, kind=ReviewKind.QUESTION) if review.is_described else found
    )
    same = list(
        found.filter(name=review.name, revisions__digest=review.current.digest).distinct()[:_SHOWN]
    )
    alike = found.exclude(pk__in=[each.pk for each in same])[:_SHOWN] if review.args else ()
    return same, list(alike)


def answers_with_lost_outputs(actor: Actor, review: Review) -> list[Review]:
    """Give the earlier turns' requests whose steps this one is said to be a possible repeat of."""
    if not (review.run and review.is_pending and review.lost_steps):
        return []
    rows = (each.row for each in left_by_earlier_runs(review.run))
    ids = {row.answer_id for row in rows if row.name in review.lost_steps}
    ids.update(lost_at_a_hold(review.run, review.lost_steps).values_list("pk", flat=True))
    return list(_latest(actor, ids))


def others_present(actor: Actor, review: Review) -> list[str]:
    present = Presence.objects.filter(review=review, until__gt=timezone.now())
    return sorted(
        str(each.user) for each in present.select_related("user") if each.user != actor.user
    )


def own_reasons(actor: Actor, review: Review) -> list[str]:
    """Give the short reasons for which this person has lately rejected this action."""
    given = Decision.objects.filter(user=actor.user, type=DecisionType.REJECT)
    latest = given.order_by("-id").values_list("review__name", "message")[:_LOOKED_AT]
    reasons = (text for name, text in latest if name == review.name and 0 < len(text) <= 80)
    return [text for text in dict.fromkeys(reasons) if "\n" not in text][:3]


def _latest(actor: Actor, ids: set[UUID]) -> QuerySet[Review]:
    return (
        visible_reviews(actor).filter(pk__in=ids).select_related("effect").order_by("-created_at")
    )


def rejected_before(review: Review) -> Review | None:
    """Give the latest call of the same step that was rejected in its run."""
    if review.run_id is None or review.is_question or review.ends_run:
        return None
    earlier = Review.objects.filter(run=review.run_id, name=review.name, sent_back=False)
    rejected = earlier.filter(status=ReviewStatus.REJECTED, closed_at__lte=review.created_at)
    return rejected.order_by("closed_at").last()

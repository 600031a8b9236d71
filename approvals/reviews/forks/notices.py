"""Keeping the reviews of a run and its forks told of what the others have done."""

from approvals.db import pubsub
from approvals.db.transactions import publish
from approvals.domain.message_codes import Coded, MessageCode
from approvals.domain.states import ReviewKind
from approvals.models import Review, Run
from approvals.reviews.forks.queries import done_in_family, of_relatives
from sayso_client.shared.language import ENGLISH, written_for

_TITLES = 5


def notices_for(run: Run, kind: str) -> list[Coded]:
    with written_for(ENGLISH):
        done = [_named(each) for each in done_in_family(run) if not each.is_pending]
    if kind == ReviewKind.QUESTION and not done:
        return []
    titles = "; ".join(done[:_TITLES]) + "; …" * (len(done) > _TITLES)
    if run.parent_id:
        return [MessageCode.FORK_AFTER.coded(titles=titles) if done else MessageCode.FORK.coded()]
    return [MessageCode.FORKED.coded(titles=titles)] if done else []


def _named(review: Review) -> str:
    if not review.is_question:
        return review.title
    steps = dict.fromkeys(review.released_steps.values_list("name", flat=True))
    return f"{review.title} → {', '.join(steps)}"


def tell_relatives(run: Run) -> None:
    """Call it when one of the run's actions has been approved, or has ended."""
    if run.family is None:
        return
    waiting = of_relatives(run).filter(closed_at=None)
    for other in Run.objects.filter(pk__in=waiting.values("run")):
        own = waiting.filter(run=other)
        for kind in set(own.values_list("kind", flat=True)):
            own.filter(kind=kind).update(fork_notices=notices_for(other, kind))
        publish(pubsub.changed(other.id))

"""Telling programs what has happened: by webhook, and by Django signal."""

from django.conf import settings
from django.dispatch import Signal
from django.utils import translation

from approvals import signals
from approvals.accounts.localization import spoken
from approvals.db.transactions import after_commit
from approvals.domain.states import Event, ReviewStatus
from approvals.models import Review, Run
from approvals.notifications import webhooks
from approvals.notifications.links import absolute_url


def review_opened(review: Review) -> None:
    _signal(signals.review_opened, review)


def review_closed(review: Review) -> None:
    if review.status == ReviewStatus.WITHDRAWN or (review.automatic and review.run_id):
        return
    event = Event.EXPIRED if review.status == ReviewStatus.EXPIRED else Event.DECIDED
    data = {
        "id": review.id,
        "run": review.run_id,
        "agent": review.agent.name,
        "name": review.name,
        "status": review.status,
        "revision": review.revision,
        "digest": review.current.digest,
        "metadata": review.metadata,
    }
    webhooks.queue(event, review.agent_id, data)
    _signal(signals.review_decided, review)


def run_finished(run: Run) -> None:
    data = {"id": run.id, "agent": run.agent.name, "thread_id": run.thread_id, "status": run.status}
    webhooks.queue(Event.FINISHED, run.agent_id, data)
    _signal(signals.run_finished, run)


def _signal(signal: Signal, row: Review | Run) -> None:
    """A receiver that raises is logged, and must not make a committed change look failed."""

    def send() -> None:
        with translation.override(spoken([settings.LANGUAGE_CODE])):
            url = absolute_url(row.get_absolute_url())
        signal.send_robust(type(row), url=url, **{str(row._meta.model_name): row})

    if signal.has_listeners(type(row)):
        after_commit(send)

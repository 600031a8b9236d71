"""A project's own functions, which the worker calls for the approved actions that it posted.

Whether one is due is read from the tables, so no crash or pause can lose it, as it can a signal.
"""

from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from uuid import UUID

from django.db.models import Q

from approvals.accounts.actors import Actor
from approvals.domain.states import Channel, EffectStatus, Resolution, ReviewKind, ReviewStatus
from approvals.models import Review
from approvals.reviews.agents.queries import is_paused
from approvals.reviews.effects import claims
from sayso_client.errors import NotDone
from sayso_client.keys import keyed
from sayso_client.shared.values import Json, JsonObject, jsonable

Handler = Callable[[JsonObject], Json]

registry: dict[tuple[str, str], Handler] = {}
"""By the names of the agent and of the action."""


def due(*, skipping: Collection[UUID]) -> list[Review]:
    approved = Review.objects.filter(run=None, kind=ReviewKind.ACTION, status=ReviewStatus.APPROVED)
    unclaimed = approved.filter(Q(effect=None) | Q(effect__resolution=Resolution.RETRY))
    oldest_first = unclaimed.exclude(pk__in=skipping).select_related("agent").order_by("closed_at")
    found = []
    for agent, name in list(registry):
        own = list(oldest_first.filter(agent__name=agent, name=name)[:20])
        found += own if own and not is_paused(own[0].agent) else []
    return found


def carry_out(review: Review) -> None:
    handler = registry[review.agent.name, review.name]
    with claimed(review) as (args, results):
        results.append(handler(args))


@contextmanager
def claimed(review: Review) -> Iterator[tuple[JsonObject, list[Json]]]:
    """Give the approved arguments, and a list for the result. Record how the block ends."""
    actor = Actor(Channel.API, agent=review.agent)
    claims.reconsider(actor=actor, review_id=review.id)
    effect = claims.claim(actor=actor, review_id=review.id, report_within=claims.TIME_TO_REPORT)
    status, error = EffectStatus.SUCCEEDED, ""
    results: list[Json] = []
    try:
        with keyed(str(effect.idempotency_key)):
            yield effect.review.current.unmasked, results
    except BaseException as raised:
        status = EffectStatus.FAILED if isinstance(raised, NotDone) else EffectStatus.UNKNOWN
        error = f"{type(raised).__name__}: {raised}"[:10_000]
        raise
    finally:
        claims.report(
            actor=actor,
            effect_id=effect.id,
            start=effect.starts,
            status=status,
            result=jsonable(results[0]) if results else None,
            error=error,
        )

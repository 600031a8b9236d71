"""Threads. Whoever may see all of a thread's runs may see the thread."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass

from django.db.models import Case, OuterRef, Q, QuerySet, Subquery, TextField, When
from django.db.models.functions import Cast, Coalesce

from approvals.accounts.actors import Actor
from approvals.domain.errors import NotFound
from approvals.models import Checkpoint, Run, Thread
from approvals.reviews.runs.queries import get_whole_run
from sayso_client.shared.values import Json, JsonObject, dumps, is_same


@dataclass(frozen=True)
class SeenThread:
    row: Thread
    """Not saved, if the thread is only its runs."""
    run: Run | None
    """The latest."""


def get_thread(actor: Actor, key: str) -> SeenThread:
    row = Thread.objects.filter(key=key).first()
    runs = Run.objects.filter(thread_id=key).order_by("created_at")
    if latest := runs.values_list("pk", flat=True).last():
        with suppress(NotFound):
            run = get_whole_run(actor, latest)
            return SeenThread(row or _implied_by(run, runs), run)
    elif row and sees_all_of(actor, row):
        return SeenThread(row, None)
    raise NotFound("There is no such thread, or you may not see it.")


def sees_all_of(actor: Actor, thread: Thread) -> bool:
    own = actor.user and actor.user.pk, actor.agent and actor.agent.pk
    return (thread.user_id, thread.agent_id) == own or actor.reads_all


def _implied_by(run: Run, runs: QuerySet[Run]) -> Thread:
    began = runs.values_list("created_at", flat=True)[0] if run.is_follow_up else run.created_at
    return Thread(
        key=run.thread_id,
        user_id=run.started_by_user_id,
        agent_id=run.started_by_agent_id,
        metadata={"graph_id": run.agent.name, "assistant_id": str(run.agent.assistant_id)},
        created_at=began,
        updated_at=run.created_at,
    )


def search_threads(
    actor: Actor,
    *,
    metadata: JsonObject,
    keys: Collection[str] | None,
    statuses: Collection[str | None] | None,
    order: str,
) -> Iterator[str]:
    """Give the keys of those that the actor has made. A thread with no run has the status None."""
    rows = Thread.objects.filter(user=actor.user, agent=actor.agent)
    rows = rows if keys is None else rows.filter(key__in=keys)
    if statuses is not None:
        latest = Run.objects.filter(thread_id=OuterRef("key")).order_by("-created_at")
        has_none = Q(status__isnull=True) if None in statuses else Q()
        rows = rows.alias(status=Subquery(latest.values("status")[:1]))
        rows = rows.filter(Q(status__in=[*filter(None, statuses)]) | has_none)
    texts = [dumps(each) for each in metadata.values() if isinstance(each, str)]
    for text in texts[:10]:
        rows = rows.alias(stored=Cast("metadata", TextField())).filter(stored__contains=text)
    found = rows.order_by(order, "pk").values_list("key", "metadata").iterator(200)
    return (key for key, own in found if contains(own, metadata))


def contains(value: Json, wanted: Json) -> bool:
    if isinstance(value, dict) and isinstance(wanted, dict):
        return all(name in value and contains(value[name], part) for name, part in wanted.items())
    return is_same(value, wanted)


def with_parents(checkpoints: QuerySet[Checkpoint]) -> QuerySet[Checkpoint]:
    """Give each the key of its `parent`. Where a thread went back, that is not the one before."""
    earlier = Checkpoint.objects.filter(key__lt=OuterRef("key")).order_by("-key").values("key")
    in_run = earlier.filter(run=OuterRef("run"))[:1]
    in_thread = earlier.filter(run__thread_id=OuterRef("run__thread_id"))[:1]
    forked_at = Case(When(~Q(run__forked_at=""), run__is_follow_up=True, then="run__forked_at"))
    return checkpoints.annotate(parent=Coalesce(Subquery(in_run), forked_at, Subquery(in_thread)))

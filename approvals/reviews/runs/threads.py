"""Making a thread before its first run, and keeping it its maker's."""

from uuid import uuid4

from approvals.accounts.actors import Actor, refuse_auditor
from approvals.db import locks
from approvals.db.transactions import write_transaction
from approvals.domain.errors import Conflict, NotFound
from approvals.models import Run, Thread
from approvals.reviews.runs.queries import started
from sayso_client.shared.language import gettext as _
from sayso_client.shared.values import JsonObject


@write_transaction()
def create_thread(*, actor: Actor, key: str | None, metadata: JsonObject, may_exist: bool) -> str:
    refuse_auditor(actor)
    key = key or str(uuid4())
    locks.lock("thread", key)
    made, run = Thread.objects.filter(key=key), Run.objects.filter(thread_id=key).first()
    if not (run or made.exists()):
        Thread.objects.create(key=key, user=actor.user, agent=actor.agent, metadata=metadata)
        return key
    is_theirs = started(actor, run) if run else made.filter(user=actor.user, agent=actor.agent)
    if not (may_exist and is_theirs):
        raise Conflict("There is already a thread with this id.")
    return key


def note_run(run: Run) -> None:
    """The thread must be locked."""
    if (thread := Thread.objects.filter(key=run.thread_id).first()) is None:
        return
    if (thread.user_id, thread.agent_id) != (run.started_by_user_id, run.started_by_agent_id):
        raise taken()
    # LangGraph's server adds these, and chat pages list their threads by them.
    thread.metadata |= {"graph_id": run.agent.name, "assistant_id": str(run.agent.assistant_id)}
    thread.updated_at = run.created_at
    thread.save(update_fields=["metadata", "updated_at"])


def taken() -> NotFound:
    return NotFound(_("You have no thread with this id, and the id is taken. Choose another."))

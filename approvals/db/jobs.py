"""Procrastinate's tables, which Sayso keeps in a schema apart from any project's own."""

from datetime import datetime
from uuid import UUID

from approvals.db.transactions import call_at_the_end
from sayso_client.shared.values import dumps

SCHEMA = "sayso_jobs"
TASK = "advance"

_DEFER = f"""{SCHEMA}.procrastinate_defer_jobs_v1(ARRAY[
    ROW(%s, '{TASK}', 0, NULL, NULL, %s, %s)::{SCHEMA}.procrastinate_job_to_defer_v1
])"""


def queue_of(agent_id: int) -> str:
    """By id, because a queue's name has 40 characters at most."""
    return f"agent-{agent_id}"


def defer(*, agent_id: int, run_id: UUID, job: UUID, crash_count: int, at: datetime | None) -> None:
    """Add a job in this transaction.

    It has no `lock`. A run names its one valid job, so any other does nothing, and none that is
    delayed or still finishing stands in the next one's way.
    """
    # Jobs that are stored already have the key `deaths`.
    arguments = dumps({"run_id": str(run_id), "job": str(job), "deaths": crash_count})
    call_at_the_end((_DEFER, [queue_of(agent_id), arguments, at]))

"""Which steps an agent may choose for want of another's output.

Without it, the agent does not know that the step has run. It may go round again, or to a backup.
"""

from collections.abc import Sequence

from approvals.hosting.internals import Level
from approvals.hosting.running_steps import RunningStep
from approvals.models import ReleasedStep
from approvals.reviews.calls.lost_outputs import is_or_holds
from approvals.reviews.calls.reruns import INSIDE


def missed_outputs(step: RunningStep, level: Level | None = None) -> Sequence[ReleasedStep]:
    """Give what a person must be told of before the step starts. A `@task` has no `level`."""
    ledger = step.attempt.resume.released
    if not (lost := ledger.without_output) or _is_going_on(step):
        return ()
    if any(is_or_holds(step.node_name, row) for row in lost):
        return lost
    own = [row for row in lost if row.run_id == step.attempt.run_id]
    is_chosen = own and (_is_called_after(step, own) or (level and _is_routed(step, level)))
    return lost if is_chosen else ()


def _is_going_on(step: RunningStep) -> bool:
    begun = list(step.attempt.resume.released.rows)
    return step.has_paused_before() or any(key.startswith(step.key) for key in begun)


def _is_called_after(step: RunningStep, lost: Sequence[ReleasedStep]) -> bool:
    """Whether code that got no result calls it. A step that asked goes on only by consent."""
    caller = step.parent
    # Round 0 of a graph only takes its input.
    if not (caller and caller.entry and (step.task.is_call or step.task.round <= 1)):
        return False
    return not caller.has_asked and any(row.key.startswith(caller.key + INSIDE) for row in lost)


def _is_routed(step: RunningStep, level: Level) -> bool:
    graph = step.node_name.removesuffix(step.task.name)
    rows = [row for rows in list(step.attempt.resume.released.rows.values()) for row in rows]
    begun = [name for name in level.nodes if any(is_or_holds(graph + name, row) for row in rows)]
    return not level.follows_by_an_edge(step.task.triggers(), begun)

"""Which steps an agent may choose for want of another's output.

Without it, the agent does not know that the step has run. It may go round again, or to a backup.
"""

from collections.abc import Sequence

from approvals.hosting.call_keys import path_of
from approvals.hosting.internals import Level
from approvals.hosting.running_steps import RunningStep
from approvals.models import ReleasedStep
from approvals.reviews.calls.lost_outputs import LostOutput, is_or_holds
from approvals.reviews.calls.reruns import INSIDE


def missed_outputs(step: RunningStep, level: Level | None = None) -> Sequence[ReleasedStep]:
    """Give what a person must be told of before the step starts. A `@task` has no `level`."""
    if not (lost := step.attempt.resume.released.without_output) or _is_going_on(step):
        return ()
    is_held = any(_holds(each, step, level) for each in lost)
    return [each.row for each in lost] if is_held else ()


def _holds(lost: LostOutput, step: RunningStep, level: Level | None) -> bool:
    if lost.may_hold_a_change or is_or_holds(step.node_name, lost.row):
        return True
    if step.node_name in lost.let_through:
        return False
    return _is_called_after(step, lost.row) or bool(level and _is_routed(step, level))


def _is_going_on(step: RunningStep) -> bool:
    begun = list(step.attempt.resume.released.rows)
    return step.has_paused_before() or any(key.startswith(step.key) for key in begun)


def _is_called_after(step: RunningStep, lost: ReleasedStep) -> bool:
    """Whether code that got no result calls it."""
    caller = step.parent
    # Round 0 of a graph only takes its input.
    if not (caller and caller.entry and (step.task.is_call or step.task.round <= 1)):
        return False
    if lost.run_id == step.attempt.run_id:
        return lost.key.startswith(caller.key + INSIDE)
    return path_of(lost.task).startswith(f"{path_of(caller.task.namespace)}/")


def _is_routed(step: RunningStep, level: Level) -> bool:
    resume, graph = step.attempt.resume, step.node_name.removesuffix(step.task.name)
    ran = {row.name for rows in list(resume.released.rows.values()) for row in rows}
    ran |= resume.finished_nodes | {each.path for each in step.attempt.trace.succeeded.copy()}
    begun = [n for n in level.nodes if any(f"{path}/".startswith(f"{graph}{n}/") for path in ran)]
    return not level.follows_by_an_edge(step.task.triggers(), begun)

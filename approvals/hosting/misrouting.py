"""Which steps an agent may choose for want of another's output.

Without it, the agent does not know that the step has run. It may go round again, or to a backup.
"""

from collections.abc import Sequence

from approvals.domain.states import Distance, StepKind
from approvals.hosting.attempt import Attempt, Question
from approvals.hosting.call_keys import step_path
from approvals.hosting.internals import Level
from approvals.hosting.running_steps import RunningStep
from approvals.models import ReleasedStep
from approvals.policy.steps import description_of
from approvals.reviews.calls.lost_outputs import LostOutput, is_or_holds
from approvals.reviews.calls.reruns import INSIDE
from sayso_client.shared.values import brief


def missed_outputs(step: RunningStep, level: Level | None = None) -> Sequence[ReleasedStep]:
    """Give what a person must be told of before the step starts. Only a node has a `level`."""
    if not (lost := step.attempt.resume.released.without_output) or _is_going_on(step):
        return ()
    is_held = any(
        _holds_tool(each, step) if step.scope else _holds_node(each, step, level) for each in lost
    )
    return [each.row for each in lost] if is_held else ()


def asked_before(attempt: Attempt, question: Question) -> list[LostOutput]:
    """A step that asks again is not held first. Its question carries the warning."""
    askers = {(StepKind.NODE, name) for name in (question.node, *question.inputs_around)}
    askers.add((StepKind.TOOL, question.tool))
    return [
        each
        for each in attempt.resume.released.without_output
        if _asks_again(each.row, attempt) and (each.row.kind, each.row.name) in askers
    ]


def _asks_again(row: ReleasedStep, attempt: Attempt) -> bool:
    """Within its own run a node is held all the same, so that its input can be corrected."""
    is_its_own_run = row.kind == StepKind.NODE and row.run_id == attempt.run_id
    return row.distance == Distance.ASKED and not is_its_own_run


def _holds_tool(lost: LostOutput, step: RunningStep) -> bool:
    if step.entry is None:
        return False
    name, attempt = step.entry.name, step.attempt
    described = description_of(attempt.resume.descriptions, StepKind.TOOL, name)
    will_ask = name == lost.row.name and _asks_again(lost.row, attempt)
    is_exempt = will_ask or (described and described.repeatable)
    return not is_exempt and lost.concerns_call(name, brief(step.fields))


def _holds_node(lost: LostOutput, step: RunningStep, level: Level | None) -> bool:
    if lost.row.kind != StepKind.NODE:
        return False
    is_the_step = is_or_holds(step.node_name, lost.row.name)
    calls_it = step_path(lost.row.task).startswith(f"{step.node_name}/")
    if _asks_again(lost.row, step.attempt) and (is_the_step or calls_it):
        return False
    if is_the_step or lost.may_hold_a_change:
        return True
    if step.node_name in lost.let_through:
        return False
    return _is_called_after(step, lost.row) or bool(level and _is_routed(step, level))


def _is_going_on(step: RunningStep) -> bool:
    begun = list(step.attempt.resume.released.rows)
    # A tool call shares its task with its siblings, and their pauses say nothing of it.
    has_paused = step.has_paused_before() and not step.scope
    return has_paused or any(key.startswith(step.key) for key in begun)


def _is_called_after(step: RunningStep, lost: ReleasedStep) -> bool:
    """Whether code that got no result calls it. In a follow-up, that may be any code."""
    caller = step.parent
    # Round 0 of a graph only takes its input.
    if not (caller and caller.entry and (step.task.is_call or step.task.round <= 1)):
        return False
    return lost.run_id != step.attempt.run_id or lost.key.startswith(caller.key + INSIDE)


def _is_routed(step: RunningStep, level: Level) -> bool:
    resume, graph = step.attempt.resume, step.node_name.removesuffix(step.task.name)
    ran = {row.name for rows in list(resume.released.rows.values()) for row in rows}
    ran |= resume.finished_nodes | {each.path for each in step.attempt.trace.succeeded.copy()}
    begun = [name for name in level.nodes if any(is_or_holds(graph + name, path) for path in ran)]
    return not level.follows_by_an_edge(step.task.triggers(), begun)

"""Every use of LangGraph's private API. tests/engine/test_internals.py pins each one.

The hooks are process-wide, because a graph can hide another anywhere, as inside a tool.
They do nothing outside a hosted run.
"""

from approvals.engine.internals.checkpoints import edited_copy, hook_rounds, typed
from approvals.engine.internals.graphs import (
    WHOLE_STATE,
    Level,
    Node,
    function_of,
    hook_graphs,
    is_task_result,
    nodes_of,
    raised,
    without_output_coercion,
    worth_saving,
)
from approvals.engine.internals.interrupts import (
    hook_interrupt,
    interrupt_at,
    interrupt_id,
    pause_at,
    plain_interrupt,
)
from approvals.engine.internals.tasks import (
    checkpointer,
    enclosing_steps,
    from_the_top,
    handed_over,
    position,
    state_with,
    step_scope,
    whereabouts,
)
from approvals.engine.internals.tools import (
    hook_tool_nodes,
    hook_tools,
    hook_with_retry,
    model_arguments,
)

__all__ = [
    "WHOLE_STATE",
    "Level",
    "Node",
    "checkpointer",
    "edited_copy",
    "enclosing_steps",
    "from_the_top",
    "function_of",
    "handed_over",
    "hook_graphs",
    "hook_interrupt",
    "hook_rounds",
    "hook_tool_nodes",
    "hook_tools",
    "hook_with_retry",
    "interrupt_at",
    "interrupt_id",
    "is_task_result",
    "model_arguments",
    "nodes_of",
    "pause_at",
    "plain_interrupt",
    "position",
    "raised",
    "state_with",
    "step_scope",
    "typed",
    "whereabouts",
    "without_output_coercion",
    "worth_saving",
]

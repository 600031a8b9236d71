"""The hooks in LangGraph and LangChain. tests/hosting/test_internals.py pins what they rest on.

The hooks are process-wide, because a graph can hide another anywhere, as inside a tool.
They do nothing outside a hosted run.
"""

from approvals.hosting.internals.checkpoints import (
    edited_copy,
    give_input,
    hook_rounds,
    make_latest,
    typed,
)
from approvals.hosting.internals.graphs import (
    WHOLE_STATE,
    Level,
    Node,
    calls_the_model,
    fields_given_back,
    function_of,
    has_own_code,
    hook_graphs,
    is_langchains_own,
    is_task_result,
    nodes_of,
    raised,
    without_output_coercion,
    worth_saving,
)
from approvals.hosting.internals.interrupts import (
    hook_interrupt,
    interrupt_at,
    interrupt_id,
    pause_for,
    plain_interrupt,
)
from approvals.hosting.internals.middleware import SyncOnly, hook_sync_middleware
from approvals.hosting.internals.retries import hook_with_fallbacks, hook_with_retry
from approvals.hosting.internals.runner import Task, hook_runner, hook_task_calls
from approvals.hosting.internals.tasks import (
    checkpointer,
    enclosing_steps,
    from_the_top,
    handed_over,
    position,
    state_with,
    step_scope,
    task_position,
)
from approvals.hosting.internals.tools import (
    hook_tool_nodes,
    hook_tools,
    model_arguments,
    refuses_input,
)
from approvals.hosting.internals.unwinding import catchable, uncatchable

__all__ = [
    "WHOLE_STATE",
    "Level",
    "Node",
    "SyncOnly",
    "Task",
    "calls_the_model",
    "catchable",
    "checkpointer",
    "edited_copy",
    "enclosing_steps",
    "fields_given_back",
    "from_the_top",
    "function_of",
    "give_input",
    "handed_over",
    "has_own_code",
    "hook_graphs",
    "hook_interrupt",
    "hook_rounds",
    "hook_runner",
    "hook_sync_middleware",
    "hook_task_calls",
    "hook_tool_nodes",
    "hook_tools",
    "hook_with_fallbacks",
    "hook_with_retry",
    "interrupt_at",
    "interrupt_id",
    "is_langchains_own",
    "is_task_result",
    "make_latest",
    "model_arguments",
    "nodes_of",
    "pause_for",
    "plain_interrupt",
    "position",
    "raised",
    "refuses_input",
    "state_with",
    "step_scope",
    "task_position",
    "typed",
    "uncatchable",
    "without_output_coercion",
    "worth_saving",
]

"""Starting a fork's thread from a copy of one of its parent's checkpoints."""

from typing import Any

from langgraph.types import Send

from approvals.domain.values import JsonObject
from approvals.models import Run
from approvals.runtime import internals
from approvals.runtime.describing import Graph
from approvals.runtime.storage import Saver


def copy_checkpoint(graph: Graph, saver: Saver, run: Run, metadata: JsonObject) -> None:
    """Only the state is copied. No answer, approval or half-done work comes with it."""
    assert run.parent is not None
    source = {
        "thread_id": run.parent.thread_id,
        "checkpoint_ns": "",
        "checkpoint_id": run.forked_at,
    }
    if (copied := internals.edited_copy(graph, {"configurable": source}, run.fork_edits)) is None:
        raise LookupError("The checkpoint that this run was forked from is no longer stored.")
    values = copied.checkpoint["channel_values"]
    if run.fork_edits and values.get(internals.SENDS):
        # An agent has already put its next tool calls into `Send`s, beside its messages.
        edited = [values.get(name) for name in run.fork_edits]
        lasts = [each[-1] for each in edited if isinstance(each, list) and each]
        calls = {c["id"]: c for last in lasts for c in getattr(last, "tool_calls", ())}
        sends = values[internals.SENDS]
        values[internals.SENDS] = [Send(s.node, _with_calls(s.arg, calls)) for s in sends]
    saver.put(
        {"configurable": {"thread_id": run.thread_id, "checkpoint_ns": ""}},
        copied.checkpoint,
        {"source": "fork", "step": copied.metadata["step"], "parents": {}, **metadata},
        copied.checkpoint["channel_versions"],
    )


def _with_calls(sent: Any, calls: JsonObject) -> Any:
    match sent:
        case {"id": str(call_id), "args": _} if call_id in calls:
            return calls[call_id]
        case {"tool_call": call}:
            return {**sent, "tool_call": _with_calls(call, calls)}
        case list():
            return [_with_calls(each, calls) for each in sent]
    return sent

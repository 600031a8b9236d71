"""Starting a fork's thread from a copy of one of its parent's checkpoints."""

import asyncio
import logging
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.graph.state import CompiledStateGraph

from approvals.domain.values import JsonObject
from approvals.models import Run
from approvals.runtime import internals
from approvals.runtime.describing import Graph
from approvals.runtime.record import Record
from approvals.runtime.storage import Saver

logger = logging.getLogger(__name__)

STOPS_FIRST = "sayso_stops_first"
"""In a checkpoint's metadata: the nodes that run from here go to a person."""


async def begin(
    graph: Graph, saver: Saver, run: Run, record: Record, config: RunnableConfig
) -> None:
    """Only the state is copied: no answer, approval or half-done work comes with it.

    The last write carries the config's metadata, so that until then this is done again.
    """
    branches = graph.builder.branches if isinstance(graph, CompiledStateGraph) else {}
    marked = {**config["metadata"], STOPS_FIRST: record.stops_first}
    # An edit may change the way ahead, as to a manager's approval for a larger amount.
    if run.fork_edits and any(branches.get(node) for node in record.before_fork):
        if len(record.before_fork) == 1:
            await asyncio.to_thread(_copy, graph, saver, run, {}, {})
            edits = internals.typed(graph, run.fork_edits)
            try:
                await graph.aupdate_state(
                    {**config, "metadata": marked}, edits, record.before_fork[0]
                )
            except Exception:
                logger.exception("The way ahead of fork %s could not be chosen again.", run.id)
            else:
                return
        marked[STOPS_FIRST] = True
    await asyncio.to_thread(_copy, graph, saver, run, run.fork_edits, marked)


def _copy(graph: Graph, saver: Saver, run: Run, edits: JsonObject, metadata: Any) -> None:
    assert run.parent is not None
    source = {
        "thread_id": run.parent.thread_id,
        "checkpoint_ns": "",
        "checkpoint_id": run.forked_at,
    }
    if (copied := internals.edited_copy(graph, {"configurable": source}, edits)) is None:
        raise LookupError("The checkpoint that this run was forked from is no longer stored.")
    saver.put(
        {"configurable": {"thread_id": run.thread_id, "checkpoint_ns": ""}},
        copied.checkpoint,
        {"source": "fork", "step": copied.metadata["step"], "parents": {}, **metadata},
        copied.checkpoint["channel_versions"],
    )

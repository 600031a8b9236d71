"""Starting a fork from a copy of one of its parent's checkpoints."""

import asyncio
import logging
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import Checkpoint
from langgraph.constants import START
from langgraph.graph.state import CompiledStateGraph

from approvals.hosting import internals
from approvals.hosting.describing import Graph
from approvals.hosting.resume_state import ResumeState
from approvals.hosting.storage import Saver
from approvals.models import Run
from sayso_client.shared import secrets
from sayso_client.shared.values import JsonObject, jsonable

logger = logging.getLogger(__name__)

STOPS_FIRST = "sayso_stops_first"
"""In a checkpoint's metadata: the nodes that run from here go to a person."""


async def begin(
    graph: Graph, saver: Saver, run: Run, resume: ResumeState, config: RunnableConfig
) -> None:
    """Only the state is copied: no answer, approval or half-done work comes with it.

    The last write carries the config's metadata, so that until then this is done again.
    """
    if run.is_follow_up and any(_remembers(each) for _, each in graph.get_subgraphs(recurse=True)):
        raise ValueError("This thread cannot go back, since a subgraph keeps a memory of its own.")
    branches = graph.builder.branches if isinstance(graph, CompiledStateGraph) else {}
    marked = {**config["metadata"], STOPS_FIRST: resume.stops_first}
    real_edits = await asyncio.to_thread(_with_secrets, saver, run)
    # No gate stands before the input is applied, so the stop is put just after it.
    if resume.stops_first and isinstance(graph, CompiledStateGraph):
        copy = await asyncio.to_thread(_copy, graph, saver, run, real_edits, {})
        if START in copy["channel_values"]:
            given = copy["channel_values"][START]
            await graph.aupdate_state({**config, "metadata": marked}, given, START)
            return
    # An edit may change the way ahead, as to a manager's approval for a larger amount.
    if run.fork_edits and any(branches.get(node) for node in resume.before_fork):
        if len(resume.before_fork) == 1:
            await asyncio.to_thread(_copy, graph, saver, run, {}, {})
            edits = internals.typed(graph, real_edits)
            try:
                await graph.aupdate_state(
                    {**config, "metadata": marked}, edits, resume.before_fork[0]
                )
            except Exception:
                logger.exception("The way ahead of fork %s could not be chosen again.", run.id)
            else:
                return
        marked[STOPS_FIRST] = True
    await asyncio.to_thread(_copy, graph, saver, run, real_edits, marked)


def _remembers(subgraph: object) -> bool:
    return getattr(subgraph, "checkpointer", None) is True


def _with_secrets(saver: Saver, run: Run) -> JsonObject:
    """The edits were made on the state as it is shown, so a mask in them stands for a secret."""
    if not (run.secrets and run.fork_edits and (saved := saver.get_tuple(_source(run)))):
        return dict(run.fork_edits)
    state, edits = jsonable(saved.checkpoint["channel_values"], reveal=True), dict(run.fork_edits)
    if isinstance(edits.get("messages"), list):
        by_id = {each.get("id"): each for each in state.get("messages", ()) if type(each) is dict}
        state["messages"] = [type(m) is dict and by_id.get(m.get("id")) for m in edits["messages"]]
    return dict(secrets.restored(edits, secrets.redacted(state, run.secrets), state))


def _source(run: Run) -> RunnableConfig:
    assert run.parent is not None
    at = {"thread_id": run.parent.thread_id, "checkpoint_ns": "", "checkpoint_id": run.forked_at}
    return {"configurable": at}


def _copy(graph: Graph, saver: Saver, run: Run, edits: JsonObject, metadata: Any) -> Checkpoint:
    if (copied := internals.edited_copy(graph, _source(run), edits)) is None:
        raise LookupError("The checkpoint that this run was forked from is no longer stored.")
    if run.is_follow_up:
        internals.make_latest(graph, copied.checkpoint)
    if run.has_own_input:
        internals.give_input(graph, copied.checkpoint, run.graph_input)
    metadata = {"source": "fork", "step": copied.metadata["step"], "parents": {}, **metadata}
    saver.put(
        {"configurable": {"thread_id": run.thread_id, "checkpoint_ns": ""}},
        copied.checkpoint,
        metadata,
        copied.checkpoint["channel_versions"],
    )
    return copied.checkpoint

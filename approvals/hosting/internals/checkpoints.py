"""Checkpoints: seeing each one go by, and making an edited copy of one."""

from collections.abc import Callable, Mapping
from datetime import UTC, datetime
from typing import Any, cast

from langchain_core.messages import ToolMessage
from langchain_core.runnables import RunnableConfig
from langgraph.channels import LastValue
from langgraph.checkpoint.base import (
    BaseCheckpointSaver,
    Checkpoint,
    CheckpointTuple,
    copy_checkpoint,
)
from langgraph.checkpoint.base.id import uuid6
from langgraph.constants import END, START
from langgraph.pregel import Pregel
from langgraph.pregel._checkpoint import channels_from_checkpoint
from langgraph.pregel._loop import PregelLoop

from approvals.hosting.attempt import current_attempt
from sayso_client.shared.annotations import restore


def hook_rounds(
    is_hosted: Callable[[BaseCheckpointSaver[Any] | None], bool], must_finish: Callable[[], bool]
) -> None:
    tick = PregelLoop.tick

    def hooked(loop: PregelLoop) -> bool:
        if loop.is_nested and must_finish():
            loop.control = None  # A clean stop in here would make the step around it run again.
        goes_on = tick(loop)
        attempt = current_attempt.get()
        if attempt and not loop.is_nested and is_hosted(loop.checkpointer):
            versions = loop.checkpoint["channel_versions"]
            state = {
                name: (versions.get(name), loop.channels[name].get())
                for name in _fields(loop.stream_keys)
                if loop.channels[name].is_available()
            }
            due = list(dict.fromkeys(task.name for task in loop.tasks.values()))
            attempt.trace.checkpoint(loop.checkpoint["id"], loop.step - 1, due, state)
        return goes_on

    cast(Any, PregelLoop).tick = hooked


def edited_copy(
    graph: Pregel[Any, Any, Any, Any], at: RunnableConfig, edits: Mapping[str, Any]
) -> CheckpointTuple | None:
    """Give a checkpoint that needs none of its ancestors, with edits put through the reducers."""
    saver: Any = graph._apply_checkpointer_allowlist(cast(Any, graph.checkpointer))
    if (saved := saver.get_tuple(at)) is None:
        return None
    checkpoint = copy_checkpoint(saved.checkpoint)
    values, versions = checkpoint["channel_values"], checkpoint["channel_versions"]
    channels, _ = channels_from_checkpoint(graph.channels, checkpoint, saver=saver, config=at)
    if edits and isinstance(values.get(START), dict):
        # The input is yet to be applied, and would overwrite an edit to any of its fields.
        given = {name: edits[name] for name in edits if name in values[START]}
        values[START] = {**values[START], **given}
        edits = {name: value for name, value in edits.items() if name not in given}
    for name, value in typed(graph, edits).items():
        channels[name].update([value])
    for name in _fields(graph.stream_channels_asis):
        if channels[name].is_available():
            values[name] = channels[name].get()
            if name in edits or name not in versions:
                versions[name] = saver.get_next_version(versions.get(name), None)
    return CheckpointTuple(at, checkpoint, saved.metadata)


def make_latest(graph: Pregel[Any, Any, Any, Any], copy: Checkpoint) -> None:
    """Let a copy be saved on its original's thread, where ids and versions name what is stored."""
    copy["id"], copy["ts"] = str(uuid6()), datetime.now(UTC).isoformat()
    for name in copy["channel_values"].keys() & _fields(graph.stream_channels_asis):
        _renew(graph, copy, name)


def give_input(graph: Pregel[Any, Any, Any, Any], copy: Checkpoint, given: Any) -> None:
    """Put this in the place of the input that is yet to be applied, if there is one."""
    before = copy["channel_values"].get(START)
    said = before.get("messages") if isinstance(before, dict) else None
    # These close the calls that the run before left open. A caller's own are plain JSON.
    closing = [each for each in said if isinstance(each, ToolMessage)] if type(said) is list else []
    if closing and isinstance(given, dict) and isinstance(given.get("messages"), list):
        given = {**given, "messages": [*closing, *given["messages"]]}
    copy["channel_values"][START], copy["updated_channels"] = given, [START]
    _renew(graph, copy, START)


def _renew(graph: Pregel[Any, Any, Any, Any], copy: Checkpoint, name: str) -> None:
    versions, saver = copy["channel_versions"], cast(Any, graph.checkpointer)
    versions[name] = saver.get_next_version(max(versions.values()), None)


def typed(graph: Pregel[Any, Any, Any, Any], edits: Mapping[str, Any]) -> dict[str, Any]:
    """Give plain fields their declared types. What a reducer takes is its own business."""
    plain = {n: c.ValueType for n, c in graph.channels.items() if isinstance(c, LastValue)}
    return {n: restore(value, plain[n]) if n in plain else value for n, value in edits.items()}


def _fields(stream_keys: Any) -> list[str]:
    return [n for n in ([stream_keys] if isinstance(stream_keys, str) else stream_keys) if n != END]

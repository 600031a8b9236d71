"""Graphs: reading one as it starts, and putting gates on its nodes."""

import copy
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any, Protocol, cast

from langchain_core.runnables import Runnable
from langchain_core.tools import BaseTool
from langgraph._internal import _constants as keys
from langgraph.channels import BinaryOperatorAggregate, LastValue
from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.constants import START, TAG_HIDDEN
from langgraph.prebuilt import ToolNode
from langgraph.pregel import Pregel
from langgraph.pregel._loop import PregelLoop
from langgraph.pregel._read import PregelNode
from langgraph.pregel._write import ChannelWrite
from langgraph.types import Command, Interrupt

from approvals.hosting.attempt import Attempt, current_attempt
from approvals.hosting.internals.retries import goes_on_after_errors
from approvals.hosting.internals.runner import with_own_keys
from approvals.hosting.internals.unwinding import wrapped

Node = Runnable[Any, Any]
Write = tuple[str, Any]

WHOLE_STATE = "__root__"
"""The one field of a state that is not an object, such as a list."""


_PREBUILT = (
    "langchain.agents.factory",
    "langchain.agents.middleware.human_in_the_loop",
    "langgraph.prebuilt.chat_agent_executor",
)


class Level:
    """One graph or subgraph, as it runs."""

    def __init__(self, loop: PregelLoop, *, take_breakpoints: bool) -> None:
        self._loop = loop
        self._claims: dict[tuple[int, str], str] = {}
        self.namespace: str = loop.config["configurable"].get(keys.CONFIG_KEY_CHECKPOINT_NS, "")
        writes = loop.checkpoint_pending_writes
        self._interrupts = {task: v for task, channel, v in writes if channel == keys.INTERRUPT}
        self.is_top = take_breakpoints and not self.namespace
        self.nodes = nodes_of(loop)
        self.tools = tools_of(self.nodes.values())
        self.before: set[str] = set()
        self.after: set[str] = set()
        if take_breakpoints:
            # LangGraph walks through a breakpoint on any resume, so the gate takes them over.
            self.before = set(self.nodes if loop.interrupt_before == "*" else loop.interrupt_before)
            after = self.nodes if loop.interrupt_after == "*" else loop.interrupt_after
            handlers = (loop.nodes[name].error_handler_node for name in after if name in self.nodes)
            self.after = {*after, *filter(None, handlers)}
            loop.interrupt_before = loop.interrupt_after = ()
        fields = [loop.stream_keys] if isinstance(loop.stream_keys, str) else loop.stream_keys
        self.state_types = {name: loop.channels[name].ValueType for name in fields}
        self.replaceable = {name for name in fields if isinstance(loop.channels[name], LastValue)}
        self.computed = frozenset(loop.managed)

    def position(self) -> tuple[int, str]:
        """Give the number of this round and, in the run's own graph, its checkpoint's id."""
        return self._loop.step, self._loop.checkpoint["id"] if self.is_top else ""

    def retries_subgraph(self, name: str) -> bool:
        """Whether the node is a subgraph, and an error in it leads to another try or a handler."""
        node, proc = self.nodes[name], self._loop.nodes[name]
        has_policy = proc.retry_policy or self._loop.retry_policy or proc.error_handler_node
        return bool(has_policy or goes_on_after_errors(node)) and isinstance(_inner(node), Pregel)

    def follows_by_an_edge(self, triggers: set[str], nodes: Iterable[str]) -> bool:
        """Whether one of these nodes, or the start, writes such a trigger whatever the state is."""
        before = (self._loop.nodes[name] for name in (START, *nodes) if name in self._loop.nodes)
        writers = (each for node in before for each in node.writers)
        fixed = (w for each in writers if isinstance(each, ChannelWrite) for w in each.writes)
        return any(getattr(write, "channel", None) in triggers for write in fixed)

    def interrupted_task_ids(self) -> set[str]:
        return set(self._interrupts)

    def saved_interrupts(self, task_id: str) -> Sequence[Interrupt[Any]]:
        """Give what a task paused on before this graph was entered."""
        saved = self._interrupts.get(task_id, ())
        return saved if isinstance(saved, Sequence) else [saved]

    def due_nodes(self) -> set[str]:
        """Name the nodes that the checkpoint says come next, if the graph is going on from it."""
        loop = self._loop
        goes_on = loop.input is None or isinstance(loop.input, Command)
        if not loop.config["configurable"].get(keys.CONFIG_KEY_RESUMING, goes_on):
            return set()
        values = loop.checkpoint["channel_values"]
        due = {send.node for send in values.get(keys.TASKS, ())}
        for channel, value in values.items():
            kind, _, rest = channel.partition(":")
            sources, _, node = rest.partition(":")
            is_joined = (
                kind == "join" and isinstance(value, set) and value == set(sources.split("+"))
            )
            due |= {node} if kind == "branch" or is_joined else set()
        return due

    def claim(self, task: str, field: str) -> bool:
        """Whether a task may write this field: LangGraph takes one value for it per step."""
        loop = self._loop
        written = (write[0] for each in loop.tasks.values() for write in list(each.writes))
        return field not in written and self._claims.setdefault((loop.step, field), task) == task

    def rehearse(self, writes: Sequence[Write]) -> None:
        """Put writes through their reducers, on copies, so that one which cannot fit raises now."""
        for name, value in writes:
            channel = self._loop.channels.get(name)
            if isinstance(channel, BinaryOperatorAggregate) and channel.is_available():
                try:
                    current, update = copy.deepcopy((channel.get(), value))
                except TypeError:
                    continue
                channel.from_checkpoint(current).update([update])


def nodes_of(graph: Pregel[Any, Any, Any, Any] | PregelLoop) -> dict[str, Node]:
    """Give what each of a graph's own nodes runs."""
    visible = (item for item in graph.nodes.items() if TAG_HIDDEN not in (item[1].tags or ()))
    return {name: node.bound for name, node in visible}


def tools_of(nodes: Iterable[Node]) -> dict[str, BaseTool]:
    """Give the tools that these nodes hold, also below `.with_fallbacks()` or `.with_retry()`."""
    held = (node.tools_by_name for node in map(_inner, nodes) if isinstance(node, ToolNode))
    return {name: tool for by_name in held for name, tool in by_name.items()}


def _inner(node: Node) -> object:
    return getattr(node, "runnable", getattr(node, "bound", node))


def function_of(node: Node) -> object:
    """Give the function that a node or a tool was made from, if it was."""
    node = getattr(node, "bound", node)  # As wrapped by `.with_retry()` or `.with_config()`.
    return next(
        filter(None, (getattr(node, a, None) for a in ("func", "afunc", "coroutine"))), None
    )


def has_own_code(node: Node) -> bool:
    """A subgraph or a `ToolNode` only holds other steps, unless it cannot keep them apart."""
    inner = _inner(node)
    is_saved = isinstance(inner, Pregel) and inner.checkpointer is not False
    return not (is_saved or isinstance(inner, ToolNode))


def fields_given_back(node: Node) -> set[str]:
    """Name the fields that a subgraph returns, if the node is one."""
    inner = getattr(node, "bound", node)
    return {*inner.output_channels} if isinstance(inner, Pregel) else set()


def is_langchains_own(node: Node) -> bool:
    """Whether it is the node in which a prebuilt agent calls its model, or asks about its calls."""
    module = getattr(function_of(node), "__module__", None)
    return module in _PREBUILT


def calls_the_model(node: Node) -> bool:
    """Whether it is the node in which `create_agent` does. Its middleware has nodes of its own."""
    return getattr(function_of(node), "__module__", None) == "langchain.agents.factory"


def without_output_coercion(graph: Pregel[Any, Any, Any, Any]) -> None:
    """A paused graph's output is incomplete, and would not pass its own output schema."""
    vars(graph).update(_output_mapper=None, _state_mapper=None)


def raised(writes: Sequence[Write]) -> list[BaseException]:
    return [value for channel, value in writes if channel == keys.ERROR]


def worth_saving(writes: Sequence[Write]) -> Sequence[Write]:
    """Drop the output of a task whose router then raised: a retry would take it for finished."""
    channels = {channel for channel, _ in writes}
    if keys.ERROR in channels and keys.ERROR_SOURCE_NODE not in channels:
        return [write for write in writes if write[0] in (keys.ERROR, keys.RESUME)]
    return writes


def is_task_result(writes: Sequence[Write]) -> bool:
    """Whether these are what a `@task` returned."""
    return any(channel == keys.RETURN for channel, _ in writes)


class Gated(Protocol):
    def must_run(self) -> bool:
        """Whether a cached result may not stand in for this node."""


class _NothingToSave:
    """With `durability="sync"` LangGraph waits for each checkpoint, even where it writes none."""

    def result(self) -> None:
        pass

    def __await__(self) -> Iterator[None]:
        return iter(())


def hook_graphs(
    enter: Callable[[Attempt, Level], Mapping[str, Gated]],
    outside_any_run: Callable[[Collection[str]], None],
    is_hosted: Callable[[BaseCheckpointSaver[Any] | None], bool],
) -> None:
    first, on_exit = PregelLoop._first, PregelLoop._suppress_interrupt

    def gated(node: PregelNode, gate: Gated) -> PregelNode:
        is_cached = node.cache_policy and not gate.must_run()
        policy = with_own_keys(node.cache_policy) if is_cached else None
        # The writers come merged, or LangGraph would merge them again in every attempt.
        return node.copy({"bound": gate, "cache_policy": policy, "writers": node.flat_writers})

    def hooked(loop: PregelLoop, **kwargs: Any) -> Any:
        if attempt := current_attempt.get():
            if loop.checkpointer is None:
                vars(loop)["_put_checkpoint_fut"] = _NothingToSave()
            gates = enter(attempt, Level(loop, take_breakpoints=is_hosted(loop.checkpointer)))
            loop.nodes = {
                n: gated(node, gates[n]) if n in gates else node for n, node in loop.nodes.items()
            }
        else:
            outside_any_run(loop.nodes)
        return first(loop, **kwargs)

    def hooked_exit(loop: PregelLoop, kind: Any, error: Any, traceback: Any) -> bool | None:
        """A subgraph that pauses raises that in the node which called it."""
        is_suppressed = on_exit(loop, kind, error, traceback)
        if error and loop.is_nested and current_attempt.get() and wrapped(error) is not error:
            raise wrapped(error) from None
        return is_suppressed

    cast(Any, PregelLoop)._first, cast(Any, PregelLoop)._suppress_interrupt = hooked, hooked_exit

"""Every use of LangGraph's private API. tests/runtime/test_internals.py pins each one.

The hooks are process-wide, because a graph can hide another anywhere, as inside a tool.
They do nothing outside a hosted run.
"""

import dataclasses
import functools
import itertools
import types
from collections.abc import Callable, Collection, Hashable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import Any, NoReturn, cast

import langgraph.types
from langchain_core.runnables import Runnable, RunnableConfig, ensure_config
from langchain_core.runnables.config import var_child_runnable_config
from langchain_core.runnables.retry import RunnableRetry
from langchain_core.tools import BaseTool, Tool
from langgraph._internal import _constants as keys
from langgraph.channels import LastValue
from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.config import get_config
from langgraph.constants import TAG_HIDDEN
from langgraph.errors import GraphBubbleUp, GraphInterrupt
from langgraph.prebuilt import ToolNode, tool_node
from langgraph.pregel import Pregel
from langgraph.pregel._loop import PregelLoop
from langgraph.types import Interrupt

from approvals.runtime.attempt import Attempt, current_attempt

Node = Runnable[Any, Any]

ERROR_WRITE = keys.ERROR
"""The channel under which a checkpointer is told that a task raised."""

_SCOPE = "__sayso_scope"
_SUBGRAPHS_PER_SCOPE = 10_000

_real_interrupt = types.FunctionType(langgraph.types.interrupt.__code__, vars(langgraph.types))


@dataclasses.dataclass(frozen=True)
class Level:
    """One graph or subgraph, as it is about to run."""

    namespace: str
    checkpointer: BaseCheckpointSaver[Any] | None
    nodes: Mapping[str, Node]
    before: Collection[str]
    after: Collection[str]
    state_types: Mapping[str, Any]
    replaceable: Collection[str]
    """The state's fields that a write replaces. The others have a reducer or are computed."""
    interrupted_task_ids: Collection[str]


@dataclasses.dataclass(frozen=True)
class Whereabouts:
    task: str
    """The running task's checkpoint namespace. It is the same each time the task is entered."""
    scope: str
    """Which tool call or irreversible step, within the task."""
    entry: Hashable
    """Differs each time the task's node starts from its top."""


def whereabouts() -> Whereabouts:
    conf = get_config()["configurable"]
    entry = conf[keys.CONFIG_KEY_SCRATCHPAD].interrupt_counter
    return Whereabouts(conf[keys.CONFIG_KEY_CHECKPOINT_NS], conf.get(_SCOPE, ""), entry)


def position() -> str:
    """Give the running task and scope as text, or nothing outside a task."""
    conf = ensure_config().get("configurable", {})
    return f"{conf.get(keys.CONFIG_KEY_CHECKPOINT_NS, '')}{conf.get(_SCOPE, '')}"


def model_arguments(tool: BaseTool, given: Any) -> dict[str, Any]:
    """Give what a tool was called with, less what LangGraph injected."""
    return tool._filter_injected_args(given) if isinstance(given, dict) else {"input": given}


def checkpointer() -> BaseCheckpointSaver[Any] | None:
    """Give the checkpointer of the running task's graph."""
    return get_config().get("configurable", {}).get(keys.CONFIG_KEY_CHECKPOINTER)


def interrupt_id(key: str) -> str:
    return Interrupt.from_ns(None, key).id


def interrupt_at(key: str, value: Any, response_schema: Any = None, *, listen: bool = True) -> Any:
    """Call the real `interrupt()` with an answer slot of its own, whose id is made from `key`.

    LangGraph gives a task one list of answers, matched by position. That hands parallel tools
    each other's answers, and a resume sent twice to the next question. Here an answer can reach
    only the key that it was given for, and comes from `Command(resume=...)` every time.
    """
    conf = get_config()["configurable"]
    answers = conf.get(keys.CONFIG_KEY_RESUME_MAP) or {}
    own = [answers[interrupt_id(key)]] if listen and interrupt_id(key) in answers else []
    slot = dataclasses.replace(
        conf[keys.CONFIG_KEY_SCRATCHPAD],
        resume=own,
        interrupt_counter=lambda: 0,
        get_null_resume=lambda consume: None,
    )
    private = {
        keys.CONFIG_KEY_CHECKPOINT_NS: key,
        keys.CONFIG_KEY_SCRATCHPAD: slot,
        keys.CONFIG_KEY_SEND: lambda writes: None,
    }
    with _configured({"configurable": private}):
        return _real_interrupt(value, response_schema=response_schema)


def plain_interrupt(value: Any, response_schema: Any) -> Any:
    return _real_interrupt(value, response_schema=response_schema)


def pause_at(key: str, value: Any) -> NoReturn:
    """Call `interrupt()` and take no answer, whatever the resume holds."""
    interrupt_at(key, value, listen=False)
    raise AssertionError("interrupt() returned without an answer")


@contextmanager
def step_scope(key: str) -> Iterator[None]:
    """Keep a step's questions and subgraphs apart from its node's, which go on without it."""
    with _configured(_scoped(get_config(), key, int(key[:8], 16))):
        yield


def state_with(writes: Sequence[tuple[str, Any]], fields: Collection[str]) -> dict[str, Any]:
    """Give the state as these writes would leave it. The task must pause straight afterwards."""
    conf = get_config()["configurable"]
    conf[keys.CONFIG_KEY_SEND]([write for write in writes if write[0] in fields])
    return dict(conf[keys.CONFIG_KEY_READ](list(fields), True))


def nodes_of(graph: Pregel[Any, Any, Any, Any] | PregelLoop) -> dict[str, Node]:
    """Give what each of a graph's own nodes runs."""
    visible = (item for item in graph.nodes.items() if TAG_HIDDEN not in (item[1].tags or ()))
    return {name: node.bound for name, node in visible}


def function_of(node: Node) -> object:
    """Give the function that a node or a tool was made from, if it was."""
    node = getattr(node, "bound", node)  # As wrapped by `.with_retry()` or `.with_config()`.
    return next(
        filter(None, (getattr(node, a, None) for a in ("func", "afunc", "coroutine"))), None
    )


@functools.cache
def install(
    *,
    ask: Callable[[Attempt, Any, Any], Any],
    enter: Callable[[Attempt, Level], Mapping[str, Node]],
    is_hosted: Callable[[BaseCheckpointSaver[Any] | None], bool],
    gated: Callable[[BaseTool, Any], AbstractContextManager[BaseTool]],
) -> None:
    """Send `interrupt()` to `ask`, let `enter` replace each graph's nodes and `gated` each tool."""
    _hook_interrupt(ask)
    _hook_graphs(enter, is_hosted)
    _hook_tools(gated)
    _hook_tool_nodes()
    _hook_with_retry()


def _hook_interrupt(ask: Callable[[Attempt, Any, Any], Any]) -> None:
    def dispatch(value: Any, response_schema: Any) -> Any:
        if attempt := current_attempt.get():
            return ask(attempt, value, response_schema)
        return plain_interrupt(value, response_schema)

    def interrupt(value: Any, *, response_schema: Any = None) -> Any:
        return globals()["_sayso_dispatch"](value, response_schema)

    # Graphs import the function by name, often before this runs, so rebinding the name would
    # miss them. The function stays, and its body is replaced; it keeps LangGraph's globals.
    vars(langgraph.types)["_sayso_dispatch"] = dispatch
    langgraph.types.interrupt.__code__ = interrupt.__code__


def _hook_graphs(
    enter: Callable[[Attempt, Level], Mapping[str, Node]],
    is_hosted: Callable[[BaseCheckpointSaver[Any] | None], bool],
) -> None:
    first = PregelLoop._first

    def hooked(loop: PregelLoop, **kwargs: Any) -> Any:
        if attempt := current_attempt.get():
            level = _level(loop)
            if is_hosted(loop.checkpointer):
                # LangGraph walks through a breakpoint on any resume, so the gate takes them over.
                loop.interrupt_before = loop.interrupt_after = ()
            else:
                level = dataclasses.replace(level, before=(), after=())
            gates = enter(attempt, level)
            loop.nodes = {
                name: node.copy({"bound": gates[name]}) if name in gates else node
                for name, node in loop.nodes.items()
            }
        return first(loop, **kwargs)

    cast(Any, PregelLoop)._first = hooked


def _level(loop: PregelLoop) -> Level:
    nodes = nodes_of(loop)
    fields = [loop.stream_keys] if isinstance(loop.stream_keys, str) else loop.stream_keys
    writes = loop.checkpoint_pending_writes
    return Level(
        namespace=loop.config["configurable"].get(keys.CONFIG_KEY_CHECKPOINT_NS, ""),
        checkpointer=loop.checkpointer,
        nodes=nodes,
        before=nodes if loop.interrupt_before == "*" else loop.interrupt_before,
        after=nodes if loop.interrupt_after == "*" else loop.interrupt_after,
        state_types={name: loop.channels[name].ValueType for name in fields},
        replaceable={name for name in fields if isinstance(loop.channels[name], LastValue)},
        interrupted_task_ids={task for task, channel, _ in writes if channel == keys.INTERRUPT},
    )


def _hook_tools(gated: Callable[[BaseTool, Any], AbstractContextManager[BaseTool]]) -> None:
    """Every way of calling a tool ends here, inside any middleware."""
    real_run, real_arun = BaseTool.run, BaseTool.arun

    def input_for(chosen: BaseTool, tool: BaseTool, given: Any) -> Any:
        is_bare = chosen is not tool and type(tool) is Tool and not tool.args_schema
        return {"__arg1": given} if is_bare and isinstance(given, str) else given

    def run(tool: BaseTool, tool_input: Any, *args: Any, **kwargs: Any) -> Any:
        with gated(tool, tool_input) as chosen:
            return real_run(chosen, input_for(chosen, tool, tool_input), *args, **kwargs)

    async def arun(tool: BaseTool, tool_input: Any, *args: Any, **kwargs: Any) -> Any:
        with gated(tool, tool_input) as chosen:
            return await real_arun(chosen, input_for(chosen, tool, tool_input), *args, **kwargs)

    cast(Any, BaseTool).run, cast(Any, BaseTool).arun = run, arun


def _hook_tool_nodes() -> None:
    """Give each call its own scope, and let all of them settle before the node pauses."""
    configs_for = tool_node._configs_for_tool_calls
    run_one, arun_one = ToolNode._run_one, ToolNode._arun_one
    combine = ToolNode._combine_tool_outputs

    def scoped_configs(config: RunnableConfig, calls: list[Any]) -> list[RunnableConfig]:
        configs = configs_for(config, calls)
        if not current_attempt.get() or "configurable" not in config:
            return configs
        return [_scoped(each, f"call {index}", index) for index, each in enumerate(configs)]

    def settled(pause: GraphInterrupt) -> GraphInterrupt:
        if current_attempt.get():
            return pause
        raise pause

    def run(*args: Any) -> Any:
        try:
            return run_one(*args)
        except GraphInterrupt as pause:
            return settled(pause)

    async def arun(*args: Any) -> Any:
        try:
            return await arun_one(*args)
        except GraphInterrupt as pause:
            return settled(pause)

    def combined(node: ToolNode, outputs: list[Any], input_type: Any) -> Any:
        if pauses := [output for output in outputs if isinstance(output, GraphInterrupt)]:
            raise GraphInterrupt([each for pause in pauses for each in pause.args[0]])
        return combine(node, outputs, input_type)

    cast(Any, tool_node)._configs_for_tool_calls = scoped_configs
    target = cast(Any, ToolNode)
    target._run_one, target._arun_one, target._combine_tool_outputs = run, arun, combined


def _hook_with_retry() -> None:
    """`.with_retry()` takes a pause for an error, and would start a paused subgraph anew."""
    options_of = vars(RunnableRetry)["_kwargs_retrying"].fget

    def options(runnable: RunnableRetry[Any, Any]) -> dict[str, Any]:
        given: dict[str, Any] = options_of(runnable)
        if not current_attempt.get():
            return given
        wanted = given.get("retry", lambda state: state.outcome.failed)

        def retry(state: Any) -> bool:
            return not isinstance(state.outcome.exception(), GraphBubbleUp) and wanted(state)

        return {**given, "retry": retry}

    cast(Any, RunnableRetry)._kwargs_retrying = property(options)


def _scoped(config: RunnableConfig, name: str, number: int) -> RunnableConfig:
    """LangGraph numbers a task's subgraphs as they start; a scope gets a range of its own."""
    conf = config["configurable"]
    if keys.CONFIG_KEY_SCRATCHPAD not in conf:
        return config
    numbers = itertools.count(number * _SUBGRAPHS_PER_SCOPE)
    pad = dataclasses.replace(conf[keys.CONFIG_KEY_SCRATCHPAD], subgraph_counter=numbers.__next__)
    scope = f"{conf.get(_SCOPE, '')}/{name}"
    return {**config, "configurable": {**conf, keys.CONFIG_KEY_SCRATCHPAD: pad, _SCOPE: scope}}


@contextmanager
def _configured(config: RunnableConfig) -> Iterator[None]:
    token = var_child_runnable_config.set(config)
    try:
        yield
    finally:
        var_child_runnable_config.reset(token)

"""The task that is running: where it is, and the config that it hands down."""

import dataclasses
import itertools
import re
from collections.abc import Collection, Hashable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from langchain_core.runnables import RunnableConfig
from langchain_core.runnables.config import var_child_runnable_config
from langgraph._internal import _constants as keys
from langgraph._internal._config import recast_checkpoint_ns
from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.config import get_config
from langgraph.errors import ParentCommand
from langgraph.types import Command

_SCOPE = "__sayso_scope"
_SUBGRAPHS_PER_SCOPE = 10_000


@dataclasses.dataclass(frozen=True)
class TaskPosition:
    task: str
    """The running task's checkpoint namespace. It is the same each time the task is entered."""
    scope: str
    """Which tool call or irreversible step, within the task."""
    entry: Hashable
    """Differs each time the task's node, or a retry wrapper inside it, starts from its top."""
    visit: Hashable
    """Differs each time the task's node does."""


def task_position() -> TaskPosition:
    conf = get_config()["configurable"]
    pad, task = conf[keys.CONFIG_KEY_SCRATCHPAD], conf[keys.CONFIG_KEY_CHECKPOINT_NS]
    return TaskPosition(task, conf.get(_SCOPE, ""), pad.interrupt_counter, visit_of(pad))


class RetryCounter:
    """Numbers the interrupts of a retry wrapper's later try, and knows which visit that is in."""

    def __init__(self, visit: Hashable) -> None:
        self.visit, self._numbers = visit, itertools.count()

    def __call__(self) -> int:
        return next(self._numbers)


def visit_of(scratchpad: Any) -> Hashable:
    """LangGraph makes a new counter for each entry into a task, a `RetryPolicy`'s too."""
    counter: Hashable = scratchpad.interrupt_counter
    return counter.visit if isinstance(counter, RetryCounter) else counter


def scope_of(config: RunnableConfig) -> str:
    return str(config.get("configurable", {}).get(_SCOPE, ""))


def enclosing_steps() -> str:
    """Give the part of the scope that names irreversible steps, and not tool calls."""
    return re.sub(r"/call \d+", "", scope_of(get_config()))


def position() -> str:
    """Give the running task and scope as text, or nothing outside a task."""
    conf = _configurable()
    return f"{conf.get(keys.CONFIG_KEY_CHECKPOINT_NS, '')}{conf.get(_SCOPE, '')}"


def checkpointer() -> BaseCheckpointSaver[Any] | None:
    """Give the checkpointer of the running task's graph."""
    return _configurable().get(keys.CONFIG_KEY_CHECKPOINTER)


def _configurable() -> dict[str, Any]:
    """Outside a task, `get_config` raises. `ensure_config` copies it all, at every call."""
    return (var_child_runnable_config.get() or {}).get("configurable", {})


@contextmanager
def step_scope(key: str) -> Iterator[None]:
    """Keep a step's questions and subgraphs apart from its node's, which go on without it."""
    with configured(scoped(get_config(), key, int(key[:8], 16))):
        yield


def state_with(writes: Sequence[tuple[str, Any]], fields: Collection[str]) -> dict[str, Any]:
    """Give the state as these writes would leave it. The task must pause straight afterwards."""
    conf = get_config()["configurable"]
    conf[keys.CONFIG_KEY_SEND]([write for write in writes if write[0] in fields])
    return dict(conf[keys.CONFIG_KEY_READ](list(fields), True))


@contextmanager
def from_the_top() -> Iterator[RunnableConfig]:
    """Number a node's subgraphs from the start, so that a retry resumes them and starts no copy."""
    config = get_config()
    with configured(with_scratchpad(config, subgraph_counter=itertools.count().__next__)) as fresh:
        yield fresh


def handed_over(handover: ParentCommand) -> Command[Any]:
    """Give a subgraph's `Command.PARENT` as the running node's output, or pass it further up."""
    command: Command[Any] = handover.args[0]
    task = task_position().task
    if command.graph not in (task, recast_checkpoint_ns(task)):
        raise handover
    return dataclasses.replace(command, graph=None)


def scoped(config: RunnableConfig, name: str, number: int) -> RunnableConfig:
    """LangGraph numbers a task's subgraphs as they start; a scope gets a range of its own."""
    numbers = itertools.count(number * _SUBGRAPHS_PER_SCOPE)
    config = with_scratchpad(config, subgraph_counter=numbers.__next__)
    conf = config.get("configurable", {})
    return {**config, "configurable": {**conf, _SCOPE: f"{conf.get(_SCOPE, '')}/{name}"}}


def with_scratchpad(config: RunnableConfig, **changes: Any) -> RunnableConfig:
    conf = config.get("configurable", {})
    if keys.CONFIG_KEY_SCRATCHPAD not in conf:
        return config
    pad = dataclasses.replace(conf[keys.CONFIG_KEY_SCRATCHPAD], **changes)
    return {**config, "configurable": {**conf, keys.CONFIG_KEY_SCRATCHPAD: pad}}


@contextmanager
def configured(config: RunnableConfig) -> Iterator[RunnableConfig]:
    token = var_child_runnable_config.set(config)
    try:
        yield config
    finally:
        var_child_runnable_config.reset(token)

"""Naming the spot where a graph asks, so that it finds the same review each time it is entered."""

from collections.abc import Callable, Hashable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, NoReturn

from langgraph.errors import GraphInterrupt

from approvals.hosting import internals, running_steps
from approvals.hosting.attempt import Attempt
from approvals.hosting.storage import is_hosted
from approvals.reviews.opening import Place
from sayso_client.shared.values import Json, digest


@dataclass(frozen=True)
class Anchor:
    """The nearest task that the run's checkpoints know. Any task below it is new on every entry."""

    task: str = ""
    entry: Hashable = None


@dataclass(frozen=True)
class NodeContext:
    """What the gate knows about the node that is running."""

    task: str = ""
    prefix: str = ""
    """The path of the node that called this graph, if it did so with a thread of its own."""
    in_send_worker: bool = False
    fixed_fields: frozenset[str] = field(default_factory=frozenset)
    """The fields of the node's input that an edit could not be carried back into."""
    computed_fields: frozenset[str] = field(default_factory=frozenset)
    """Those that LangGraph works out anew on every resume, such as the steps that remain."""
    may_write: Callable[[str], bool] = lambda name: True
    task_name: str = ""
    """Inside a `@task`, what rules call it."""
    task_arguments: Mapping[str, Any] = field(default_factory=dict)
    state_types: Mapping[str, Any] = field(default_factory=dict)
    function: object = None
    node_input: object = None
    tools: Mapping[str, Any] = field(default_factory=dict)
    """Those that the `ToolNode`s of its graph hold, by name."""
    anchor: Anchor = Anchor()


_OUTSIDE_ANY_NODE = NodeContext()
node_context: ContextVar[NodeContext] = ContextVar("sayso_node", default=_OUTSIDE_ANY_NODE)


@contextmanager
def place_of(attempt: Attempt, *what: Json) -> Iterator[Place]:
    """Key a call by its task, its scope and its content. Stored keys depend on this recipe."""
    here = internals.task_position()
    call = digest([here.task, here.scope, *map(_lasting, what)])
    with attempt.occurrence((here.entry, call)) as number:
        yield Place(here.task, digest([call, number]), node_context.get().in_send_worker)


def anchor() -> Anchor:
    if not is_hosted(internals.checkpointer()):
        return node_context.get().anchor
    here = internals.task_position()
    return Anchor(here.task, here.visit)


def _lasting(value: Json) -> Json:
    """Leave out what differs on every entry: computed fields, and messages' random ids."""
    if isinstance(value, list):
        return [*map(_lasting, value)]
    if not isinstance(value, dict):
        return value
    is_message = {"type", "content", "additional_kwargs", "response_metadata"} <= value.keys()
    passing = {"id"} if is_message else node_context.get().computed_fields
    return {key: _lasting(item) for key, item in value.items() if key not in passing}


def hold(attempt: Attempt, place: Place, payload: Json) -> NoReturn:
    """Pause a step until the tables say that it may go on."""
    if not is_hosted(internals.checkpointer()):
        attempt.fail(
            "A step that needs approval was called inside a graph that has a thread of its own, or "
            "no checkpointer, so it cannot wait. Call that graph without a thread_id."
        )
    attempt.held[place] = pause = _pause(place.key, payload)
    raise pause


def dismiss(attempt: Attempt, place: Place) -> NoReturn:
    """Unwind to the nearest `Send` worker, which then contributes nothing."""
    attempt.dismissed.add(internals.interrupt_id(place.key))
    raise _pause(place.key, None)


def _pause(key: str, payload: Json) -> GraphInterrupt:
    step = running_steps.current.get()
    return step.pause(key, payload) if step else internals.pause_for(key, payload)


def step_path(task: str) -> str:
    """`child:id|pay:id` gives `child/pay`."""
    return "/".join(part.partition(":")[0] for part in task.split("|") if not part.isdecimal())


def prefix_for(task: str) -> str:
    """A graph with a thread of its own starts a new namespace, but is still inside its caller."""
    outer = node_context.get()
    return outer.prefix if task.startswith(outer.task) else f"{path_of(outer.task)}/"


def path_of(task: str) -> str:
    """Name the running task, or one that it starts, as rules do."""
    return prefix_for(task) + step_path(task)

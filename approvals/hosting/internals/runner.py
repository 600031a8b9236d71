"""Each try at a node with its routers, or at a `@task`: the outermost boundary of a step."""

import asyncio
import concurrent.futures
import dataclasses
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from typing import Any, Protocol, cast

from langchain_core.runnables import Runnable, RunnableConfig
from langgraph._internal import _constants as keys
from langgraph._internal._future import chain_future
from langgraph._internal._runnable import RunnableSeq
from langgraph.channels import LastValueAfterFinish, NamedBarrierValue, NamedBarrierValueAfterFinish
from langgraph.errors import NodeTimeoutError
from langgraph.pregel import _retry, _runner
from langgraph.pregel._algo import Call
from langgraph.pregel._call import get_runnable_for_task
from langgraph.pregel._loop import PregelLoop
from langgraph.types import CachePolicy, PregelExecutableTask, Send

from approvals.hosting.attempt import Attempt, current_attempt
from approvals.hosting.internals.unwinding import Unwinding, catchable, met, wrapped

_WAITING = (LastValueAfterFinish, NamedBarrierValue, NamedBarrierValueAfterFinish)


class Task:
    def __init__(self, task: PregelExecutableTask) -> None:
        self._task = task
        self.name = task.name
        self.namespace: str = task.config["configurable"][keys.CONFIG_KEY_CHECKPOINT_NS]
        self.round: int = task.config["metadata"]["langgraph_step"]
        self.is_call = task.path[-1] is True
        """Whether it is a `@task`."""
        self.is_cached = task.cache_key is not None

    def triggers(self) -> set[str]:
        """Give what starts it, in the terms of `started`."""
        return {*self._task.triggers, f"send:{self.name}"} - {keys.PUSH}

    def may_be_late(self) -> bool:
        """Whether it is deferred, or waits for several edges, and so need not be next in turn."""
        read = self._task.config["configurable"][keys.CONFIG_KEY_READ]
        channels = next(each for each in read.args if isinstance(each, Mapping))
        return any(isinstance(channels.get(name), _WAITING) for name in self._task.triggers)

    def started(self) -> set[str]:
        """Give the triggers that it has written."""
        writes = self._task.writes
        return {f"send:{v.node}" if isinstance(v, Send) else name for name, v in writes}

    def drop_output(self) -> None:
        self._task.writes.clear()

    def keep_out_of_cache(self) -> None:
        object.__setattr__(self._task, "cache_key", None)


class Watcher(Protocol):
    def running(self) -> AbstractContextManager[object]: ...

    def stop_retries(self, error: Exception) -> None:
        """Raise a signal in this error's place, unless the task may be tried again."""

    async def time_out(self, error: Exception) -> None:
        """The same for a timeout, which may leave something under way."""


class _Watched(Runnable[Any, Any]):
    def __init__(self, proc: Runnable[Any, Any], watch: Callable[[], Watcher]) -> None:
        self.proc, self.watch = proc, watch
        self.watcher: Watcher | None = None

    def invoke(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> Any:  # noqa: A002
        self.watcher = self.watch()
        with self.watcher.running(), catchable():
            return self.proc.invoke(input, _with_wrapped_futures(config), **kwargs)

    async def ainvoke(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> Any:  # noqa: A002
        self.watcher = self.watch()
        with self.watcher.running(), catchable():
            return await self.proc.ainvoke(input, _with_wrapped_futures(config), **kwargs)


def hook_runner(watch: Callable[[Attempt, Task], Watcher]) -> None:
    run, arun, with_timeout = (
        _retry.run_with_retry,
        _retry.arun_with_retry,
        _retry._arun_with_timeout,
    )

    def watched(task: PregelExecutableTask) -> PregelExecutableTask:
        if (attempt := current_attempt.get()) is None:
            return task
        return dataclasses.replace(
            task, proc=_Watched(task.proc, lambda: watch(attempt, Task(task)))
        )

    def hooked_run(task: PregelExecutableTask, *args: Any, **kwargs: Any) -> Any:
        return run(watched(task), *args, **kwargs)

    async def hooked_arun(task: PregelExecutableTask, *args: Any, **kwargs: Any) -> Any:
        return await arun(watched(task), *args, **kwargs)

    async def hooked_timeout(task: PregelExecutableTask, *args: Any, **kwargs: Any) -> Any:
        try:
            return await with_timeout(task, *args, **kwargs)
        except NodeTimeoutError as error:  # The task itself sees only that it was cancelled.
            if isinstance(task.proc, _Watched) and task.proc.watcher:
                await task.proc.watcher.time_out(error)
            raise

    vars(_runner).update(run_with_retry=hooked_run, arun_with_retry=hooked_arun)
    vars(_retry).update(_arun_with_timeout=hooked_timeout)


def hook_task_calls(gate: Callable[[Attempt, str, Any, Runnable[Any, Any]], Any]) -> None:
    """Put a gate before each `@task`. It is given the caller's namespace, and the function."""
    accept_push = PregelLoop.accept_push

    def hooked(loop: PregelLoop, task: Any, index: int, call: Call | None = None) -> Any:
        if call is None or (attempt := current_attempt.get()) is None:
            return accept_push(loop, task, index, call)
        proc: Any = get_runnable_for_task(call.func)
        body, *writers = proc.steps
        gated = gate(
            attempt, task.config["configurable"][keys.CONFIG_KEY_CHECKPOINT_NS], call.func, body
        )
        call.cache_policy = with_own_keys(call.cache_policy)
        if (pushed := accept_push(loop, task, index, call)) is None:
            return None
        sequence = RunnableSeq(gated, *writers, name=proc.name, trace_inputs=proc.trace_inputs)
        object.__setattr__(pushed, "proc", sequence)
        if pushed.cache_key and gated.must_run():
            Task(pushed).keep_out_of_cache()
        return pushed

    cast(Any, PregelLoop).accept_push = hooked


def with_own_keys(policy: CachePolicy[Any] | None) -> CachePolicy[Any] | None:
    """A cache may outlive the process, and hold what a step gave after someone else's answer."""
    if policy is None:
        return None

    def key(*args: Any, **kwargs: Any) -> bytes:
        own = policy.key_func(*args, **kwargs)
        return b"sayso:" + (own.encode() if isinstance(own, str) else own)

    return dataclasses.replace(policy, key_func=key)


class _Wrapping:
    """For a future, which tells its caller of a signal only when it is asked for its outcome."""

    met: list[Unwinding]

    def set_exception(self: Any, exception: Any) -> None:
        super().set_exception(exception and wrapped(exception))  # type: ignore[misc]

    def exception(self: Any, *args: Any, **kwargs: Any) -> Any:
        if isinstance(found := super().exception(*args, **kwargs), Unwinding):  # type: ignore[misc]
            self.met.append(found)
        return found

    def result(self: Any, *args: Any, **kwargs: Any) -> Any:
        try:
            return super().result(*args, **kwargs)  # type: ignore[misc]
        except Unwinding as unwinding:
            self.met.append(unwinding)
            raise


class _Future(_Wrapping, concurrent.futures.Future[Any]):
    pass


class _AsyncFuture(_Wrapping, asyncio.Future[Any]):
    pass


def _with_wrapped_futures(config: Any) -> Any:
    """A `@task` that pauses raises that in its caller, which starts no task after that."""
    if (schedule := config["configurable"].get(keys.CONFIG_KEY_CALL)) is None:
        return config

    def call(*args: Any, **kwargs: Any) -> Any:
        if so_far := met.get([]):
            raise RuntimeError("This step caught its pause, so it cannot start a task.")
        future = schedule(*args, **kwargs)
        own = _AsyncFuture(loop=future.get_loop()) if asyncio.isfuture(future) else _Future()
        own.met = so_far
        return chain_future(future, own)

    return {**config, "configurable": {**config["configurable"], keys.CONFIG_KEY_CALL: call}}

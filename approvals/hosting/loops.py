"""An event loop for each agent."""

import asyncio
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from typing import Any, TypeVar

from asgiref.sync import SyncToAsync, ThreadSensitiveContext, sync_to_async
from django.db import connections

T = TypeVar("T")

# Threads are made on demand. The number is high so that hung nodes never leave others waiting.
_MAX_THREADS = 1_000


class _Executor(ThreadPoolExecutor):
    """Nodes and tools may use Django's ORM, and no request ends to close their connections."""

    def submit(self, fn: Callable[..., T], /, *args: Any, **kwargs: Any) -> Future[T]:
        def run() -> T:
            try:
                return fn(*args, **kwargs)
            finally:
                connections.close_all()

        return super().submit(run)


async def _with_own_thread(coroutine: Coroutine[Any, Any, T]) -> T:
    """As for a request, the async ORM gets a thread, and so a connection, that ends with it."""
    async with ThreadSensitiveContext() as context:
        try:
            return await coroutine
        finally:
            if context in SyncToAsync.context_to_thread_executor:
                await sync_to_async(connections.close_all)()


class AgentLoop:
    """Runs an agent's graphs on one lasting loop.

    It lasts because async clients that a module makes on import belong to the loop that first
    used them. It is the agent's own so that a node which blocks it holds up no other agent.
    """

    def __init__(self, name: str) -> None:
        self._loop = asyncio.new_event_loop()
        self._loop.set_default_executor(_Executor(_MAX_THREADS, f"sayso-{name}"))
        self._stopping = False
        self._thread = threading.Thread(target=self._run, name=f"sayso-{name}", daemon=True)
        self._thread.start()

    def submit(self, coroutine: Coroutine[Any, Any, T]) -> Future[T]:
        return asyncio.run_coroutine_threadsafe(_with_own_thread(coroutine), self._loop)

    def is_blocked(self, seconds: float) -> bool:
        return bool(wait([self.submit(asyncio.sleep(0))], seconds).not_done)

    def stop(self) -> None:
        self._stopping = True
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join(timeout=1)

    def _run(self) -> None:
        while not self._stopping:
            # A node that calls sys.exit() breaks out of the loop, as well as failing its task.
            with suppress(SystemExit, KeyboardInterrupt):
                self._loop.run_forever()
        self._loop.close()

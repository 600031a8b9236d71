"""Letting middleware that has only sync hooks run in an async graph.

LangChain's stand-ins for the async hooks raise. Retry middleware takes that for a failure of the
tool or the model, which is then never called.
"""

from collections.abc import Awaitable, Callable
from types import FunctionType
from typing import Any

from asgiref.sync import async_to_sync, sync_to_async
from langchain.agents.middleware import AgentMiddleware, types

from approvals.hosting.attempt import current_attempt

_STAND_INS = {
    hook: FunctionType(getattr(AgentMiddleware, f"a{hook}").__code__, vars(types))
    for hook in ("wrap_model_call", "wrap_tool_call")
}


def hook_sync_middleware() -> None:
    async def awrap_model_call(self: object, request: Any, handler: Any) -> Any:
        return await globals()["_sayso_in_a_thread"](self, "wrap_model_call", request, handler)

    async def awrap_tool_call(self: object, request: Any, handler: Any) -> Any:
        return await globals()["_sayso_in_a_thread"](self, "wrap_tool_call", request, handler)

    # An agent that has been built already holds the functions, so their bodies are replaced.
    vars(types)["_sayso_in_a_thread"] = _in_a_thread
    AgentMiddleware.awrap_model_call.__code__ = awrap_model_call.__code__
    AgentMiddleware.awrap_tool_call.__code__ = awrap_tool_call.__code__


async def _in_a_thread(
    middleware: object, hook: str, request: Any, handler: Callable[[Any], Awaitable[Any]]
) -> Any:
    if current_attempt.get() is None:
        return await _STAND_INS[hook](middleware, request, handler)
    wrap = sync_to_async(getattr(middleware, hook), thread_sensitive=False)
    return await wrap(request, async_to_sync(handler))

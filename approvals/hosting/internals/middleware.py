"""Noticing middleware that has only sync hooks.

LangChain's stand-ins for the async hooks raise an ordinary error. Retry middleware takes that for
a failure of the tool or the model, which is then never called.
"""

from types import FunctionType
from typing import Any

from langchain.agents.middleware import AgentMiddleware, types

from approvals.hosting.attempt import Halt, current_attempt
from approvals.hosting.internals.unwinding import uncatchable

_STAND_INS = {
    hook: FunctionType(getattr(AgentMiddleware, hook).__code__, vars(types))
    for hook in ("awrap_model_call", "awrap_tool_call")
}


class SyncOnly(Halt):
    """The graph must be run with `invoke`.

    Only then do a middleware and its tool share a thread, and so a lock or a thread-local tenant.
    """


def hook_sync_middleware() -> None:
    async def awrap_model_call(self: object, request: Any, handler: Any) -> Any:
        return await globals()["_sayso_stand_in"]("awrap_model_call", self, request, handler)

    async def awrap_tool_call(self: object, request: Any, handler: Any) -> Any:
        return await globals()["_sayso_stand_in"]("awrap_tool_call", self, request, handler)

    # An agent that has been built already holds the functions, so their bodies are replaced.
    vars(types)["_sayso_stand_in"] = _stand_in
    AgentMiddleware.awrap_model_call.__code__ = awrap_model_call.__code__
    AgentMiddleware.awrap_tool_call.__code__ = awrap_tool_call.__code__


async def _stand_in(hook: str, *arguments: Any) -> Any:
    attempt = current_attempt.get()
    if attempt is None or attempt.is_sync:
        return await _STAND_INS[hook](*arguments)
    with uncatchable():
        raise SyncOnly

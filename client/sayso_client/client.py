"""Asking a Sayso server from any program."""

import asyncio
import inspect
import os
import time
from collections.abc import Callable, Iterable
from functools import cached_property, wraps
from typing import TYPE_CHECKING, Any, TypeVar, cast

import httpx
from typing_extensions import Unpack

from sayso_client import frameworks
from sayso_client.asking import WAIT_SECONDS, Act, Approval, Asking, Send, Sleep, Terms
from sayso_client.frameworks import ModelTool
from sayso_client.functions import PLACEHOLDER, Action, Invocation, check_names
from sayso_client.keys import keyed
from sayso_client.plans import Plan, afollow, follow
from sayso_client.shared.values import Json, JsonObject

if TYPE_CHECKING:
    from langgraph.types import Command

F = TypeVar("F", bound=Callable[..., Any])
Need = Send | Sleep | Act


class Client:
    """Each method waits for a person. Those that start with `a` are for async code.

    Args:
        url: The server. Default: `SAYSO_URL`.
        token: An agent's token. Default: `SAYSO_TOKEN`.
        patience: Seconds for which to keep trying while the server is down, or the agent paused,
            and for which a function that has raised waits to hear whether to try again.
    """

    def __init__(
        self, url: str | None = None, token: str | None = None, *, patience: float = 600
    ) -> None:
        self._url, self._token, self._asking = url, token, Asking(patience)

    def ask(self, name: str, args: JsonObject, **terms: Unpack[Terms]) -> Approval:
        """Wait for approval of an action. Raise `Rejected`, `Expired` or `Withdrawn` otherwise."""
        return follow(self._asking.ask(name, args, terms), self._do)

    async def aask(self, name: str, args: JsonObject, **terms: Unpack[Terms]) -> Approval:
        return await afollow(self._asking.ask(name, args, terms), self._ado)

    def question(self, name: str, value: Json, **terms: Unpack[Terms]) -> Json:
        """Wait for the answer to a question. A `schema` describes the answer."""
        return follow(self._asking.question(name, value, terms), self._do)

    async def aquestion(self, name: str, value: Json, **terms: Unpack[Terms]) -> Json:
        return await afollow(self._asking.question(name, value, terms), self._ado)

    def resume(self, interrupts: Iterable[Any], **terms: Unpack[Terms]) -> "Command[Any]":
        """Put a paused graph's interrupts to people, and give the command that resumes it."""
        return follow(self._resuming(interrupts, terms), self._do)

    async def aresume(self, interrupts: Iterable[Any], **terms: Unpack[Terms]) -> "Command[Any]":
        return await afollow(self._resuming(interrupts, terms), self._ado)

    def needs_approval(
        self,
        name: str | None = None,
        *,
        report_within: float | None = None,
        tell_model: bool | None = None,
        **terms: Unpack[Terms],
    ) -> Callable[[F], F]:
        """Make a function ask, claim, run with the approved arguments, and report its outcome.

        With `tell_model`, a refusal or an edit is returned as words for a model. That is the
        default for a tool that takes the context of Pydantic AI or of the OpenAI Agents SDK.
        Such a tool becomes async, and a sync body gets a thread only once it is approved.
        """
        if callable(name) or "key" in terms:
            raise TypeError("Write @client.needs_approval(), with brackets and without a key.")
        if unknown := terms.keys() - Terms.__optional_keys__:
            raise TypeError(f"needs_approval() takes no {min(unknown)!r}.")

        def decorate(function: F) -> F:
            action, tool = Action(function, name), ModelTool(self._asking, terms, report_within)
            check_names(action.name, PLACEHOLDER.findall(terms.get("summary", "")), action.fields)

            def plan(args: Any, kwargs: Any) -> Plan[Any]:
                call, asking = Invocation(action, args, kwargs), self._asking
                if tell_model or (tell_model is None and call.context is not None):
                    return tool.call(call)
                return asking.carry_out(call, terms, report_within, wait=asking.patience)

            @wraps(function)
            def guarded(*args: Any, **kwargs: Any) -> Any:
                frameworks.refuse_if_uncancellable(action.name)
                return follow(plan(args, kwargs), self._do)

            @wraps(function)
            async def aguarded(*args: Any, **kwargs: Any) -> Any:
                return await afollow(plan(args, kwargs), self._ado)

            # A framework runs a sync tool in a thread, which it can neither cancel nor spare.
            is_a_tool = action.takes_a_context or (tell_model and frameworks.is_in_use())
            return cast(F, aguarded if is_a_tool or action.is_async else guarded)

        return decorate

    def _resuming(self, interrupts: Iterable[Any], terms: Terms) -> Plan["Command[Any]"]:
        from sayso_client import pauses  # It imports LangGraph.

        return pauses.resume(self._asking, interrupts, terms)

    def _do(self, need: Need) -> Any:
        match need:
            case Sleep():
                return time.sleep(need.seconds)
            case Act():
                with keyed(need.key):
                    return need.function()
        with httpx.Client(**self._options) as http:
            return http.request(**_arguments(need))

    async def _ado(self, need: Need) -> Any:
        match need:
            case Sleep():
                return await asyncio.sleep(need.seconds)
            case Act():
                with keyed(need.key):
                    result = (
                        need.function() if need.is_async else await asyncio.to_thread(need.function)
                    )
                    return await result if inspect.isawaitable(result) else result
        async with httpx.AsyncClient(**self._options) as http:
            return await http.request(**_arguments(need))

    @cached_property
    def _options(self) -> dict[str, Any]:
        """Read late, so that a module can make its client before the environment is loaded."""
        url = (self._url or os.environ.get("SAYSO_URL", "")).strip().rstrip("/")
        token = (self._token or os.environ.get("SAYSO_TOKEN", "")).strip()
        if not (url.startswith(("http://", "https://")) and token):
            raise ValueError("Give the client a URL and a token, or set SAYSO_URL and SAYSO_TOKEN.")
        return {
            "base_url": f"{url.removesuffix('/api/v1')}/api/v1",
            "headers": {"Authorization": f"Bearer {token}"},
            "timeout": httpx.Timeout(WAIT_SECONDS + 20, connect=10),
            "verify": httpx.create_ssl_context(),
        }


def _arguments(send: Send) -> dict[str, Any]:
    headers = {"Idempotency-Key": send.key} if send.key else {}
    return {"method": send.method, "url": send.path, "json": send.body, "headers": headers}

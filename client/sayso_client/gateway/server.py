"""The MCP server that clients talk to. All but a call of a tool passes straight through."""

import logging
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import anyio
from anyio.abc import TaskGroup
from mcp import MCPError, types
from mcp.server import NotificationOptions, Server, ServerRequestContext
from mcp.server.models import InitializationOptions
from mcp.server.session import ServerSession
from mcp.server.subscriptions import ListenHandler, ServerEvent
from mcp.shared.subscriptions import event_to_notification

from sayso_client.errors import SaysoError
from sayso_client.gateway.calls import ToolCall, described
from sayso_client.gateway.sayso import Caller, Sayso
from sayso_client.gateway.upstream import Upstream

logger = logging.getLogger(__name__)

Context = ServerRequestContext[Any, Any]
_MOST_LISTENERS = 10_000


class Gateway(Server[Any]):
    """Over HTTP, `token` is empty: a request's scope says who calls, and if they have gone."""

    def __init__(
        self, upstream: Upstream, sayso: Sayso, tasks: TaskGroup, *, hold: float, token: str = ""
    ) -> None:
        super().__init__(
            upstream.config.name or "sayso-mcp",
            on_list_tools=self._list_tools,
            on_call_tool=self._call_tool,
            on_subscriptions_listen=ListenHandler(upstream.changes),
        )
        self.upstream, self.sayso = upstream, sayso
        self._tasks, self._hold, self._token = tasks, hold, token
        self._has_started = False
        self._prefix = "" if token else f"{upstream.config.name}/"
        self._heard: defaultdict[str, set[str]] = defaultdict(set)
        """By token, the reviews whose end has reached a client, until Sayso knows that too."""
        self._listeners: dict[object, ServerSession] = {}
        self.add_notification_handler(
            "notifications/initialized", types.NotificationParams, self._remember
        )
        upstream.changes.subscribe(self._on_change)

    async def start(self) -> None:
        """Offer what the server behind it offers."""
        if self._has_started:
            return
        client = await self.upstream.client()
        self.instructions, offers = client.instructions, client.server_capabilities
        self._has_started = True
        paged = types.PaginatedRequestParams
        if offers.resources:
            self._pass("resources/list", paged, "list_resources", _page)
            self._pass("resources/templates/list", paged, "list_resource_templates", _page)
            read = types.ReadResourceRequestParams
            self._pass("resources/read", read, "read_resource", lambda p: {"uri": p.uri})
        if offers.prompts:
            self._pass("prompts/list", paged, "list_prompts", _page)
            get = types.GetPromptRequestParams
            self._pass("prompts/get", get, "get_prompt", _prompt)
        if offers.completions:
            self._pass("completion/complete", types.CompleteRequestParams, "complete", _completion)

    def create_initialization_options(self, *given: Any, **more: Any) -> InitializationOptions:
        return super().create_initialization_options(NotificationOptions(True, True, True))

    async def show_tools(self, caller: Caller) -> list[types.Tool]:
        """Give the tools, and let Sayso's admins see them."""
        tools = await self.upstream.tools()
        listed = [described(tool, self._prefix + tool.name) for tool in tools]
        try:
            await caller.post("/gateway/tools", {"server": self.upstream.identity, "tools": listed})
        except SaysoError as error:  # Each call says so again.
            logger.warning("The list of tools did not reach Sayso. %s", error)
        return tools

    async def tell_what_was_heard(self, patience: float = 0) -> None:
        for token, reviews in list(self._heard.items()):
            with suppress(SaysoError):
                if told := list(reviews):
                    body = {"heard": told}
                    await Caller(self.sayso, token).post("/gateway/heard", body, patience=patience)
                    reviews.difference_update(told)

    def _pass(
        self, method: str, params_type: Any, name: str, options: Callable[[Any], Any]
    ) -> None:
        async def handle(context: Context, params: Any) -> Any:
            return await self.upstream.ask(name, **options(params))

        self.add_request_handler(method, params_type, handle)

    def _caller(self, context: Context) -> Caller:
        return Caller(self.sayso, self._token or _scope(context)["sayso_token"])

    async def _list_tools(self, context: Context, params: Any) -> types.ListToolsResult:
        return types.ListToolsResult(tools=await self.show_tools(self._caller(context)))

    async def _call_tool(
        self, context: Context, params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        caller, gone = self._caller(context), _scope(context).get("sayso_gone", anyio.Event())
        call = ToolCall(
            self.upstream,
            caller,
            context.session,
            is_connected=lambda: not gone.is_set(),
            tool=params.name,
            action=self._prefix + params.name,
            args=params.arguments or {},
        )
        result = await call.result(hold=self._hold, heard=list(self._heard[caller.token])[:1_000])
        await anyio.lowlevel.checkpoint()  # This raises if its caller has cancelled it, or left.
        if call.ended and not gone.is_set():
            self._heard[caller.token].add(call.ended)
            self._tasks.start_soon(self._tell_soon)
        return result

    async def _tell_soon(self) -> None:
        """Not at once: a gateway that is killed before the result has left must not have told."""
        await anyio.sleep(0.05)
        await self.tell_what_was_heard(patience=60)

    async def _remember(self, context: Context, params: Any) -> None:
        """A client of the older revision is told of changes without asking."""
        session = context.request and context.request.headers.get("mcp-session-id")
        self._listeners[session] = context.session
        if len(self._listeners) > _MOST_LISTENERS:
            del self._listeners[next(iter(self._listeners))]

    def _on_change(self, event: ServerEvent) -> None:
        self._tasks.start_soon(self._tell_of, event)

    async def _tell_of(self, event: ServerEvent) -> None:
        if self._token:
            with suppress(MCPError):
                await self.show_tools(Caller(self.sayso, self._token))
        for key, session in list(self._listeners.items()):
            try:
                with anyio.fail_after(1):
                    await session.send_notification(event_to_notification(event, {}))
            except Exception:
                self._listeners.pop(key, None)


def _scope(context: Context) -> dict[str, Any]:
    return dict(context.request.scope) if context.request else {}


def _page(params: types.PaginatedRequestParams | None) -> dict[str, Any]:
    """Without `_meta`, which describes the client's connection and not the gateway's."""
    return {"params": types.PaginatedRequestParams(cursor=params.cursor if params else None)}


def _prompt(params: types.GetPromptRequestParams) -> dict[str, Any]:
    return {"name": params.name, "arguments": params.arguments}


def _completion(params: types.CompleteRequestParams) -> dict[str, Any]:
    earlier = params.context and params.context.arguments
    return {"ref": params.ref, "argument": dict(params.argument), "context_arguments": earlier}

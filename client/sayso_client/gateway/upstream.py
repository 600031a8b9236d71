"""The connection to the server behind the gateway."""

import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Any

import anyio
import httpx2
from anyio.abc import TaskGroup, TaskStatus
from mcp import Client, MCPError, StdioServerParameters, types
from mcp.client.streamable_http import streamable_http_client
from mcp.server.subscriptions import InMemorySubscriptionBus
from mcp.shared.exceptions import ConnectionClosedError, SessionNotFoundError
from mcp.shared.subscriptions import event_from_wire
from mcp.types.version import MODERN_PROTOCOL_VERSIONS

from sayso_client.gateway.config import ServerConfig
from sayso_client.shared.values import JsonObject

logger = logging.getLogger(__name__)

_SECONDS_TO_START = 120
"""`npx` and `uvx` may have to download it first."""
_MOST_PAGES = 100


class Unreachable(MCPError):
    """It says nothing of the cause, which may quote an address with a key in it."""

    def __init__(self) -> None:
        super().__init__(types.INTERNAL_ERROR, "The server behind the gateway does not answer.")


class Upstream:
    """It is started again when it is next needed after it has died."""

    def __init__(self, config: ServerConfig, tasks: TaskGroup, timeout: float) -> None:
        self.config, self._tasks, self._timeout = config, tasks, timeout
        self.changes = InMemorySubscriptionBus()
        self._client: Client | None = None
        self._done, self._starting = anyio.Event(), anyio.Lock()
        self._name = config.name

    @property
    def identity(self) -> JsonObject:
        return {"id": self.config.id, "name": self._name or "server", "label": self.config.label}

    async def client(self) -> Client:
        async with self._starting:
            if self._client is None:
                self._done = anyio.Event()
                with anyio.move_on_after(_SECONDS_TO_START):
                    self._client = await self._tasks.start(self._stay_connected, self._done)
            if self._client is None:
                raise Unreachable
            # What a server calls itself is for reading only, and may hold anything.
            info = self._client.server_info
            self._name = self._name or " ".join((info.name if info else "").split())[:100]
            return self._client

    def drop(self, client: Client) -> None:
        if client is self._client:
            self._client = None
            self._done.set()

    async def ask(self, method: str, **options: Any) -> Any:
        """For what only reads, and so can be sent again on a new connection."""
        for _ in range(2):
            client = await self.client()
            try:
                return await getattr(client.session, method)(**options)
            except (ConnectionClosedError, SessionNotFoundError):
                self.drop(client)
        raise Unreachable

    async def tools(self) -> list[types.Tool]:
        tools, cursor = [], None
        for _ in range(_MOST_PAGES):
            page = await self.ask("list_tools", params=types.PaginatedRequestParams(cursor=cursor))
            tools += page.tools
            if not (cursor := page.next_cursor):
                break
        return tools

    async def _stay_connected(
        self, done: anyio.Event, *, task_status: TaskStatus[Client | None]
    ) -> None:
        client = None
        try:
            async with self._connected() as client, anyio.create_task_group() as listening:
                if client.protocol_version in MODERN_PROTOCOL_VERSIONS:
                    listening.start_soon(self._listen, client)
                task_status.started(client)
                await done.wait()
                listening.cancel_scope.cancel()
        except Exception as error:
            logger.error(
                "The connection to %s failed: %r", self.config.command or self.config.label, error
            )
            if client is None:
                task_status.started(None)
            else:
                self.drop(client)

    @asynccontextmanager
    async def _connected(self) -> AsyncIterator[Client]:
        config = self.config
        timeout = httpx2.Timeout(self._timeout, connect=10)
        async with httpx2.AsyncClient(headers=config.headers, timeout=timeout) as http:
            transport = (
                StdioServerParameters(
                    command=config.command, args=config.args, env=config.env, cwd=config.cwd
                )
                if config.command
                else streamable_http_client(str(config.url), http_client=http)
            )
            async with Client(
                transport,
                cache=None,  # A tool that has changed must be seen to have.
                validate_tool_results=False,  # By then it has run, and its caller must hear.
                read_timeout_seconds=self._timeout,
                message_handler=self._hear,
            ) as client:
                yield client

    async def _hear(self, message: Any) -> None:
        """The older revision sends changes unasked."""
        if isinstance(message, types.Notification):
            said = message.model_dump(by_alias=True, mode="json")
            if event := event_from_wire(said["method"], said.get("params")):
                await self.changes.publish(event)

    async def _listen(self, client: Client) -> None:
        wanted = client.listen(
            tools_list_changed=True, prompts_list_changed=True, resources_list_changed=True
        )
        with suppress(MCPError, RuntimeError):  # It offers none, or has gone.
            async with wanted as events:
                async for event in events:
                    await self.changes.publish(event)

"""Running the gateway on stdio, or over HTTP."""

import socket
import sys
from collections.abc import Sequence
from contextlib import AsyncExitStack, suppress

import anyio
import uvicorn
from mcp import MCPError
from mcp.server.stdio import stdio_server

from sayso_client.gateway.config import ServerConfig
from sayso_client.gateway.http import App
from sayso_client.gateway.sayso import Caller, Sayso
from sayso_client.gateway.server import Gateway
from sayso_client.gateway.upstream import Unreachable, Upstream


async def serve_stdio(
    config: ServerConfig, url: str, token: str, hold: float, patience: float
) -> str:
    """Give what went wrong, if anything did."""
    async with anyio.create_task_group() as tasks:
        upstream = Upstream(config, tasks, patience)
        gateway = Gateway(upstream, Sayso(url), tasks, hold=hold, token=token)
        try:
            await gateway.start()
            with suppress(MCPError):  # It has no tools.
                await gateway.show_tools(Caller(gateway.sayso, token))
            async with stdio_server() as (read, write):
                await gateway.run(read, write, gateway.create_initialization_options())
            await gateway.tell_what_was_heard()
        except Unreachable:
            return f"{config.label} did not start as an MCP server."
        finally:
            tasks.cancel_scope.cancel()
    return ""


async def serve_http(
    configs: Sequence[ServerConfig], url: str, listener: socket.socket, hold: float, patience: float
) -> str:
    sayso = Sayso(url)
    async with anyio.create_task_group() as tasks, AsyncExitStack() as stack:
        stack.callback(tasks.cancel_scope.cancel)
        gateways = {
            each.name: Gateway(Upstream(each, tasks, patience), sayso, tasks, hold=hold)
            for each in configs
        }
        down = []
        for name, gateway in gateways.items():
            try:
                await gateway.start()
            except Unreachable:
                down.append(f"{name} did not answer as an MCP server.")
        if len(down) == len(gateways):
            return " ".join(down)
        for words in down:
            print(words, "It is tried again when it is asked for.", file=sys.stderr)
        app = App(gateways)
        for name, manager in app.managers.items():
            await stack.enter_async_context(manager.run())
            stack.push_async_callback(gateways[name].tell_what_was_heard)
            host, port = listener.getsockname()[:2]
            print(f"{name} is at http://{host}:{port}/{name}", file=sys.stderr, flush=True)
        options = uvicorn.Config(
            app, lifespan="off", ws="none", log_level="warning", timeout_graceful_shutdown=2
        )
        await uvicorn.Server(options).serve([listener])
    return ""

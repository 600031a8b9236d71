"""The command `sayso-mcp`."""

import argparse
import logging
import os
import socket
import sys
from contextlib import suppress
from functools import partial
from importlib.util import find_spec
from pathlib import Path

from sayso_client.gateway import config


def main() -> None:
    parser = _parser()
    given = parser.parse_args()
    command = given.command[given.command[:1] == ["--"] :]
    url, token = (os.environ.get(name, "").strip() for name in ("SAYSO_URL", "SAYSO_TOKEN"))
    if bool(command) == bool(given.config):
        parser.error("Give either -- COMMAND or --config FILE.")
    if not url.startswith(("http://", "https://")):
        parser.error("Set SAYSO_URL to Sayso's address, such as https://sayso.example.com.")
    if command and not (token and token.isascii()):
        parser.error("Set SAYSO_TOKEN to an agent's token. Sayso's Tokens page makes one.")
    if not find_spec("mcp_types"):
        parser.error("It needs version 2 of mcp. Install the client with its extra: [mcp]")

    import anyio

    from sayso_client.gateway import serving

    logging.basicConfig(format="sayso-mcp: %(message)s")
    times = given.hold, given.timeout
    with suppress(KeyboardInterrupt):
        if command:
            server = config.from_command(command, " ".join(given.name.split())[:100])
            sys.exit(anyio.run(serving.serve_stdio, server, url, token, *times) or 0)
        try:
            servers = config.from_file(given.config)
            listener = socket.create_server((given.host, given.port))
        except (OSError, OverflowError, ValueError) as error:
            parser.error(f"Cannot serve {given.config} on port {given.port}: {error}")
        sys.exit(anyio.run(serving.serve_http, servers, url, listener, *times) or 0)


def _seconds(text: str) -> float:
    if not 0 <= float(text) <= 86_400:
        raise argparse.ArgumentTypeError("Give a number of seconds, up to 86400.")
    return float(text)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="sayso-mcp",
        description="Put an MCP server's tools behind Sayso. Reads SAYSO_URL and SAYSO_TOKEN.",
    )
    add = parser.add_argument
    add_time = partial(add, type=_seconds, metavar="SECONDS")
    add_time("--hold", default=45, help="wait this long for a person (45)")
    add_time("--timeout", default=600, help="and for a tool (600)")
    add("--name", default="", help="what reviewers see the server as, such as staging")
    add("--config", type=Path, metavar="FILE", help="serve this file's mcpServers over HTTP")
    add("--host", default="127.0.0.1", help="with --config (127.0.0.1)")
    add("--port", type=int, default=8100, help="with --config (8100)")
    add("command", nargs=argparse.REMAINDER, metavar="-- COMMAND", help="starts a stdio server")
    return parser

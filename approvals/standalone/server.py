"""Running the server's process: taking its port, answering, and stopping."""

import asyncio
import gc
import signal
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import uvicorn
from django.conf import settings

from approvals.conf import conf
from approvals.db import locks, relay
from approvals.domain.errors import Refusal
from approvals.standalone.asgi import application
from approvals.standalone.reloading import inherited_socket

_SECONDS_FOR_REQUESTS = 2
"""On the way out. Anything slower is a long poll or a stream, whose caller asks again."""


@contextmanager
def listening(host: str, port: int) -> Iterator[socket.socket]:
    """Take the data folder and the port, before anything slow or lasting is done."""
    with locks.sole_worker():
        try:
            family = socket.AF_INET6 if ":" in host else socket.AF_INET
            listener = inherited_socket() or socket.create_server(
                (host, port), family=family, backlog=2048
            )
        except (OSError, OverflowError) as error:
            raise Refusal(f"Cannot listen on {host}, port {port}: {error}. Try --port.") from None
        with listener:
            listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            settings.ALLOWED_HOSTS.append(_bracketed(host))
            conf.PUBLIC_URL = conf.PUBLIC_URL or address(listener).rstrip("/")
            yield listener


def address(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://{_bracketed(host)}:{port}/"


class _Server(uvicorn.Server):
    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        asyncio.get_running_loop().call_later(_SECONDS_FOR_REQUESTS, self._hang_up)
        await super().shutdown(sockets)

    def _hang_up(self) -> None:
        """Uvicorn would cancel them, and log each as an error."""
        for connection in list(self.server_state.connections):
            connection.transport.abort()


def web_server() -> uvicorn.Server:
    config = uvicorn.Config(
        application(),
        lifespan="off",
        log_config=None,
        access_log=False,
        server_header=False,
        ws="websockets-sansio",
        ws_max_size=1024,
        ws_per_message_deflate=False,  # It would compress the same list once for every page.
        timeout_graceful_shutdown=_SECONDS_FOR_REQUESTS + 1,
    )
    return _Server(config)


def serve_until_signalled(listener: socket.socket, or_until: threading.Event | None = None) -> None:
    # Uvicorn raises the signal again once it has stopped, which would skip the worker's drain.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: None)
    gc.freeze()  # What has been loaded stays, and need not be searched for cycles again.
    with relay.running():
        server = web_server()
        if or_until:
            threading.Thread(target=_stop_at, args=[or_until, server], daemon=True).start()
        with asyncio.Runner(loop_factory=server.config.get_loop_factory()) as runner:
            runner.run(server.serve([listener]))


def _stop_at(event: threading.Event, server: uvicorn.Server) -> None:
    server.should_exit = event.wait()


def _bracketed(host: str) -> str:
    return f"[{host}]" if ":" in host else host

"""Running the server's process: taking its port, answering, and stopping."""

import asyncio
import gc
import os
import signal
import socket
import threading
from collections.abc import Iterator, Set
from contextlib import AbstractContextManager, contextmanager, nullcontext

import uvicorn
from django.conf import settings
from filelock import FileLock, Timeout

from approvals import hints, postgres
from approvals.api import waiting
from approvals.asgi import application
from approvals.domain.errors import Refusal
from approvals.web import sockets

_SECONDS_FOR_REQUESTS = 2
"""On the way out. Anything slower is a long poll, whose caller asks again."""
_SECONDS_TO_EXIT = 3


@contextmanager
def listening(host: str, port: int) -> Iterator[socket.socket]:
    """Take the data folder and the port, before anything slow or lasting is done."""
    with _sole_server():
        try:
            family = socket.AF_INET6 if ":" in host else socket.AF_INET
            listener = socket.create_server((host, port), family=family, backlog=2048)
        except (OSError, OverflowError) as error:
            raise Refusal(f"Cannot listen on {host}, port {port}: {error}. Try --port.") from None
        with listener:
            listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            settings.ALLOWED_HOSTS.append(_bracketed(host))
            settings.SAYSO_PUBLIC_URL = settings.SAYSO_PUBLIC_URL or address(listener).rstrip("/")
            yield listener


def _sole_server() -> AbstractContextManager[object]:
    if postgres.is_used():
        return nullcontext()
    try:
        return FileLock(f"{settings.DATABASES['default']['NAME']}.server.lock", timeout=0).acquire()
    except Timeout:
        raise Refusal(
            f"Another Sayso server is using {settings.SAYSO_DATA_DIR}. On SQLite there can be "
            "only one, because two could advance the same run and pay twice. For more, point "
            "SAYSO_DATABASE_URL at PostgreSQL."
        ) from None


def address(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://{_bracketed(host)}:{port}/"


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
        timeout_graceful_shutdown=_SECONDS_FOR_REQUESTS,
    )
    return uvicorn.Server(config)


async def answer(server: uvicorn.Server, listener: socket.socket) -> None:
    def hear(given: Set[str]) -> None:
        waiting.hear(given)
        sockets.hear(given)

    loop = asyncio.get_running_loop()
    with hints.listening(lambda given: loop.call_soon_threadsafe(hear, given)):
        await server.serve([listener])


def serve_until_signalled(listener: socket.socket) -> None:
    # Uvicorn raises the signal again once it has stopped, which would skip the worker's drain.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: None)
    gc.freeze()  # What has been loaded stays, and need not be searched for cycles again.
    with postgres.hearing_others():
        server = web_server()
        with asyncio.Runner(loop_factory=server.config.get_loop_factory()) as runner:
            runner.run(answer(server, listener))


def work_until_signalled() -> None:
    signalled = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: signalled.set())
    gc.freeze()
    with postgres.hearing_others():
        signalled.wait()


def exit_soon() -> None:
    """Python waits for every thread on the way out, and an agent's may be hung for good."""
    timer = threading.Timer(_SECONDS_TO_EXIT, os._exit, [0])
    timer.daemon = True
    timer.start()


def _bracketed(host: str) -> str:
    return f"[{host}]" if ":" in host else host

"""The ASGI application: pages and API, static files, and the socket."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from uuid import UUID

import django_htmx
from channels.layers import get_channel_layer
from channels.routing import ProtocolTypeRouter
from django.conf import settings
from django.core.asgi import get_asgi_application
from servestatic import ServeStaticASGI

from approvals import hints, paths
from approvals.api.problems import problem
from approvals.web.sockets import socket_application


def application() -> Any:
    http = ServeStaticASGI(BodyLimit(get_asgi_application()))
    for folder in (paths.STATIC, Path(django_htmx.__file__).parent / "static"):
        http.add_files(folder, prefix=settings.STATIC_URL)
    return ProtocolTypeRouter({"http": http, "websocket": socket_application()})


@contextmanager
def broadcasting() -> Iterator[None]:
    """Pass hints from any thread on to the sockets and long polls of the running loop."""
    loop, layer = asyncio.get_running_loop(), get_channel_layer()
    assert layer is not None

    async def send(topic: UUID) -> None:
        for group in (hints.group_of(topic), hints.EVERYTHING):
            await layer.group_send(group, {"type": "changed", "topic": str(topic)})

    # `async_to_sync` would run the in-memory layer on another loop, where it stalls.
    with hints.listening(lambda topic: asyncio.run_coroutine_threadsafe(send(topic), loop)):
        yield


class BodyLimit:
    """Refuses a large body as it arrives. Django would first spool all of it to disk."""

    def __init__(self, app: Any) -> None:
        self.app = app

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        limit, size = settings.SAYSO_MAX_BODY_BYTES, 0

        async def counted() -> Any:
            nonlocal size
            message = await receive()
            size += len(message.get("body", b""))
            return {"type": "http.disconnect"} if size > limit else message

        await self.app(scope, counted, send)
        if size > limit:
            refusal = problem(413, f"A request's body may have at most {limit:,} bytes.")
            headers = [(name.encode(), value.encode()) for name, value in refusal.items()]
            await send({"type": "http.response.start", "status": 413, "headers": headers})
            await send({"type": "http.response.body", "body": refusal.content})

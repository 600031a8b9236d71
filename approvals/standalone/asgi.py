"""The ASGI application of `sayso serve`: Django on lasting threads, static files and the socket.

Django's own ASGI handler makes a thread, and so a database connection, for every request.
"""

import asyncio
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from contextvars import copy_context
from functools import partial
from io import BytesIO
from itertools import takewhile
from pathlib import Path
from typing import Any

from a2wsgi.wsgi import WSGIMiddleware, WSGIResponder, build_environ
from django.apps import apps
from django.conf import settings
from django.core.wsgi import get_wsgi_application
from servestatic import ServeStaticASGI

from approvals.api.limits import most_bytes_at
from approvals.api.long_polls import LongPolls
from approvals.api.probes import PROBES
from approvals.api.problems import too_large
from approvals.conf import ASSETS
from approvals.web.sockets import SocketRouter
from approvals.web.streams import Streams

_THREADS = {
    tuple(PROBES): 4,
    ("/api/", "/langgraph/"): 8,
    ("/accounts/",): 16,
    ("/files/",): 4,
    ("",): 32,
}
"""By how the path begins, so that slow requests of one kind keep no other kind waiting."""
_DOWNLOADS, _DOWNLOADS_AT_ONCE = ("/audit/export", "/register/export"), 4
_STALLED_SECONDS = 60
"""A download that takes nothing for so long is cut off."""


def application() -> Any:
    http = ServeStaticASGI(WholeBody(LongPolls(Streams(ThreadPools()))))
    folders = {ASSETS / "static", *(Path(app.path, "static") for app in apps.get_app_configs())}
    for folder in filter(Path.is_dir, folders):
        http.add_files(folder, prefix=settings.STATIC_URL)
    return SocketRouter(http)


class ThreadPools:
    """But for a download, request and response are in memory, so no thread waits for the loop."""

    def __init__(self) -> None:
        self._django: Any = get_wsgi_application()
        self._downloads = Downloads(self._django)
        self._pools = {start: ThreadPoolExecutor(size, "WSGI") for start, size in _THREADS.items()}

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        if scope["path"].startswith(_DOWNLOADS):
            await self._downloads(scope, receive, send)
            return
        pool = next(pool for start, pool in self._pools.items() if scope["path"].startswith(start))
        responder = _Responder(self._django, pool)
        body: Any = BytesIO(scope["body"])
        respond = partial(responder.wsgi, build_environ(scope, body), responder.start_response)
        await responder.loop.run_in_executor(pool, copy_context().run, respond)
        for message in responder.messages:
            await send(message)


class _Responder(WSGIResponder):
    def __init__(self, django: Any, threads: ThreadPoolExecutor) -> None:
        super().__init__(django, threads, send_queue_size=0)
        self.messages: list[Any] = []

    def send(self, message: Any) -> None:
        self.messages.append(message)


class Downloads:
    """Frees the thread of a download whose caller has hung up, or has stopped reading."""

    def __init__(self, django: Any) -> None:
        def until_cut_off(environ: Any, start_response: Any) -> Iterator[bytes]:
            with closing(django(environ, start_response)) as body:
                yield from takewhile(lambda _: not environ["asgi.scope"]["ended"].done(), body)

        self._pool: Any = WSGIMiddleware(until_cut_off, _DOWNLOADS_AT_ONCE)

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        body: asyncio.Queue[Any] = asyncio.Queue()
        body.put_nowait(await receive())
        ended = asyncio.ensure_future(receive())

        async def send_or_drop(message: Any) -> None:
            """What is cut off gets no end, so that nobody takes it for the whole."""
            try:
                if not ended.done():
                    await asyncio.wait_for(send(message), _STALLED_SECONDS)
            except TimeoutError:
                ended.cancel()
                await asyncio.wait([ended])

        try:
            await self._pool({**scope, "ended": ended}, body.get, send_or_drop)
        finally:
            ended.cancel()


class WholeBody:
    """Reads the body first, so that a slow caller holds no thread, and refuses a large one."""

    def __init__(self, app: Any) -> None:
        self.app = app

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        if scope["type"] != "http":
            await self.app(scope, receive, send)
            return
        body, has_more, most = bytearray(), True, most_bytes_at(scope["path"])
        while has_more:
            message = await receive()
            if message["type"] == "http.disconnect":
                return
            body += message.get("body", b"")
            has_more = message.get("more_body", False)
            if len(body) > most:
                await _refuse(send)
                return
        unread = [{"type": "http.request", "body": (whole := bytes(body))}]

        async def replay() -> Any:
            return unread.pop() if unread else await receive()

        # With an underscore, a header could pass in Django for the one with a hyphen.
        headers = [(k, v) for k, v in scope["headers"] if b"_" not in k and k != b"content-length"]
        headers.append((b"content-length", b"%d" % len(body)))
        await self.app({**scope, "headers": headers, "body": whole}, replay, send)


async def _refuse(send: Any) -> None:
    refusal = too_large()
    headers = [(b"content-type", refusal["Content-Type"].encode())]
    await send({"type": "http.response.start", "status": refusal.status_code, "headers": headers})
    await send({"type": "http.response.body", "body": refusal.content})

"""Django on a few lasting threads.

Its own ASGI handler makes a thread, and so a database connection, for every request.
"""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from io import BytesIO
from typing import Any

from django.core import signals
from django.core.handlers.asgi import ASGIRequest
from django.core.handlers.base import BaseHandler
from django.http import HttpResponseBadRequest, HttpResponseBase

Message = dict[str, Any]

_THREADS = 4
"""For the API, and as many again for pages: busy agents must not keep people waiting."""


class Handler(BaseHandler):
    """An ASGI application for requests whose body comes in one message."""

    def __init__(self) -> None:
        super().__init__()
        self.load_middleware()
        self._api = ThreadPoolExecutor(_THREADS, "sayso-api")
        self._pages = ThreadPoolExecutor(_THREADS, "sayso-pages")

    async def __call__(self, scope: Message, receive: Any, send: Any) -> None:
        body, loop = (await receive()).get("body", b""), asyncio.get_running_loop()

        def send_now(message: Message) -> None:
            asyncio.run_coroutine_threadsafe(send(message), loop).result()

        threads = self._api if scope["path"].startswith("/api/") else self._pages
        for message in await loop.run_in_executor(threads, self._answer, scope, body, send_now):
            await send(message)

    def _answer(
        self, scope: Message, body: bytes, send_now: Callable[[Message], None]
    ) -> list[Message]:
        """Give the messages that are left to send. A stream is read on the thread that began it."""
        signals.request_started.send(sender=type(self), scope=scope)
        try:
            response: Any = self.get_response(ASGIRequest(scope, BytesIO(body)))
        except UnicodeDecodeError:
            response = HttpResponseBadRequest()
        with closing(response):
            if not response.streaming:
                return [start_of(response), part(response.content)]
            send_now(start_of(response))
            for chunk in response:
                send_now(part(chunk, is_last=False))
            return [part(b"")]


def start_of(response: HttpResponseBase) -> Message:
    cookies = (("Set-Cookie", each.OutputString()) for each in response.cookies.values())
    pairs = (*response.items(), *cookies)
    headers = [(name.lower().encode(), value.encode("latin-1")) for name, value in pairs]
    return {"type": "http.response.start", "status": response.status_code, "headers": headers}


def part(body: bytes, *, is_last: bool = True) -> Message:
    return {"type": "http.response.body", "body": body, "more_body": not is_last}

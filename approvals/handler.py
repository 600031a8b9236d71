"""Django on a few lasting threads.

Its own ASGI handler makes a thread, and so a database connection, for every request.
"""

import asyncio
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor
from contextlib import closing
from io import BytesIO
from itertools import chain
from typing import Any

from django.core import signals
from django.core.handlers.asgi import ASGIRequest
from django.core.handlers.base import BaseHandler
from django.http import HttpResponseBadRequest, HttpResponseBase

Message = dict[str, Any]

_THREADS = {"/api/": 4, "/audit/export": 2, "": 4}
"""By how the path begins: neither busy agents nor a slow download must keep people waiting."""
_STALLED_SECONDS = 60
"""A download that takes nothing for so long is cut off."""


class Handler(BaseHandler):
    """An ASGI application for requests whose body comes in one message."""

    def __init__(self) -> None:
        super().__init__()
        self.load_middleware()
        self._pools = {
            prefix: ThreadPoolExecutor(count, "sayso-web") for prefix, count in _THREADS.items()
        }

    async def __call__(self, scope: Message, receive: Any, send: Any) -> None:
        body, loop = (await receive()).get("body", b""), asyncio.get_running_loop()

        def send_now(message: Message) -> bool:
            return asyncio.run_coroutine_threadsafe(_offer(message, receive, send), loop).result()

        pool = next(self._pools[each] for each in _THREADS if scope["path"].startswith(each))
        for message in await loop.run_in_executor(pool, self._answer, scope, body, send_now):
            await send(message)

    def _answer(
        self, scope: Message, body: bytes, send_now: Callable[[Message], bool]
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
            chunks = () if scope["method"] == "HEAD" else response
            messages = chain([start_of(response)], (part(each, is_last=False) for each in chunks))
            # A download that is cut off gets no end, so that nobody takes it for the whole.
            return [part(b"")] if all(map(send_now, messages)) else []


async def _offer(message: Message, receive: Any, send: Any) -> bool:
    """Send it, and say whether the caller is still there and reading."""
    sent, hung_up = tasks = asyncio.ensure_future(send(message)), asyncio.ensure_future(receive())
    done, _ = await asyncio.wait(tasks, timeout=_STALLED_SECONDS, return_when=FIRST_COMPLETED)
    sent.cancel()
    hung_up.cancel()
    return done == {sent} and not sent.exception()


def start_of(response: HttpResponseBase) -> Message:
    cookies = (("Set-Cookie", each.OutputString()) for each in response.cookies.values())
    pairs = (*response.items(), *cookies)
    headers = [(name.lower().encode(), value.encode("latin-1")) for name, value in pairs]
    return {"type": "http.response.start", "status": response.status_code, "headers": headers}


def part(body: bytes, *, is_last: bool = True) -> Message:
    return {"type": "http.response.body", "body": body, "more_body": not is_last}

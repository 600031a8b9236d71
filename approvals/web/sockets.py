"""The socket that tells open pages of changes. It takes no orders."""

import asyncio
import logging
import time
from collections.abc import Set
from contextlib import suppress
from io import BytesIO
from typing import Any
from urllib.parse import urlsplit

from channels.db import database_sync_to_async
from channels.generic.websocket import AsyncWebsocketConsumer
from channels.routing import URLRouter
from channels.security.websocket import WebsocketDenier
from django.core.handlers.asgi import ASGIRequest
from django.urls import path, re_path

from approvals import hints
from approvals.queries.audience import signed_in
from approvals.web.news import LOOK_AGAIN, Page, news_for

logger = logging.getLogger(__name__)

SIGNED_OUT = 4401
_PAUSE_SECONDS = 0.05
"""After telling the pages, so that a burst of changes is told in a few rounds. After a slow
round it is longer, so that a busy server gives the pages a third of its time at most."""


class Changes(AsyncWebsocketConsumer):
    _unsent = ""
    _is_signed_out = False
    _sending: asyncio.Task[None] | None = None

    async def connect(self) -> None:
        page = self._page()
        if page and await database_sync_to_async(signed_in)([page.session_key]):
            await self.accept()
            _crier.pages[self] = page
        else:
            await self.close()

    async def disconnect(self, code: int) -> None:
        _crier.pages.pop(self, None)

    async def receive(self, *args: Any, **kwargs: Any) -> None:
        """Ignore it: decisions are made by POST."""

    def tell(self, message: str | None) -> None:
        """Send it, or with None hang up, without waiting: a page may have stopped reading."""
        if message is None:
            self._is_signed_out = True
        else:
            self._unsent = LOOK_AGAIN if self._unsent else message
        if self._sending is None or self._sending.done():
            self._sending = asyncio.create_task(self._send_the_rest())

    async def _send_the_rest(self) -> None:
        with suppress(OSError, RuntimeError):  # It has just gone.
            while self._unsent and not self._is_signed_out:
                message, self._unsent = self._unsent, ""
                await self.send(message)
            if self._is_signed_out:
                _crier.pages.pop(self, None)
                await self.close(SIGNED_OUT)

    def _page(self) -> Page | None:
        """Channels' own origin check ignores the port, and would admit any app on localhost."""
        with suppress(KeyError, ValueError):
            request = ASGIRequest({**self.scope, "method": "GET"}, BytesIO())
            origin, host = (request.headers[name].lower() for name in ("Origin", "Host"))
            if urlsplit(origin).netloc == host:
                return Page(request)
        return None


class _Crier:
    """Tells every open page with the same few queries, however many there are."""

    def __init__(self) -> None:
        self.pages: dict[Changes, Page] = {}
        self._unsaid: set[str] = set()
        self._telling: asyncio.Task[None] | None = None

    def hear(self, given: Set[str]) -> None:
        """Call it on the server's loop."""
        if self.pages and (hints.ANYTHING in given or hints.topics(given, "changed")):
            self._unsaid |= given
            if self._telling is None or self._telling.done():
                self._telling = asyncio.create_task(self._keep_telling())

    async def _keep_telling(self) -> None:
        while self._unsaid:
            given, self._unsaid, began = self._unsaid, set(), time.monotonic()
            try:
                await self._tell(given)
            except Exception:
                logger.warning("Open pages could not be told of a change.", exc_info=True)
            await asyncio.sleep(max(_PAUSE_SECONDS, 2 * (time.monotonic() - began)))

    async def _tell(self, given: Set[str]) -> None:
        pages, topics = dict(self.pages), hints.topics(given, "changed")
        news = await database_sync_to_async(news_for)(
            pages.values(), None if hints.ANYTHING in given else topics
        )
        for socket, page in pages.items():
            if (message := news.get(page)) != "":
                socket.tell(message)


_crier = _Crier()
hear = _crier.hear


def socket_application() -> Any:
    changes: Any = Changes.as_asgi()
    denier: Any = WebsocketDenier.as_asgi()
    return URLRouter([path("ws/", changes), re_path("", denier)])

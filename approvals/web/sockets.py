"""The socket that tells open pages of changes. It takes no orders."""

import asyncio
import logging
import time
from collections.abc import Set
from contextlib import suppress
from contextvars import Context
from io import BytesIO
from itertools import islice
from typing import Any
from urllib.parse import urlsplit

from channels.db import database_sync_to_async
from channels.generic.websocket import AsyncWebsocketConsumer
from django.conf import settings
from django.core.handlers.asgi import ASGIRequest, get_script_prefix
from django.urls import Resolver404, resolve, set_script_prefix
from django.utils import translation

from approvals.db import pubsub
from approvals.web import subrequests
from approvals.web.broadcast import LOOK_AGAIN, Page, messages_for

logger = logging.getLogger(__name__)

SIGNED_OUT = 4401
_OF_THE_HANDSHAKE = (b"connection", b"upgrade")
_PAUSE_SECONDS = 0.05
"""After telling the pages, so that a burst of changes is told in a few rounds. After a slow
round it is longer, so that a busy server gives the pages a third of its time at most."""


class Changes(AsyncWebsocketConsumer):
    _unsent = ""
    _is_signed_out = False
    _sending: asyncio.Task[None] | None = None

    def __init__(self, http: Any, broadcaster: "Broadcaster") -> None:
        super().__init__()
        self._http, self._broadcaster = http, broadcaster

    async def connect(self) -> None:
        page = self._page()
        if page and await self._is_let_in():
            self._broadcaster.add(self, page)  # First, so that an open socket misses nothing.
            await self.accept()
        else:
            await self.close()

    async def disconnect(self, code: int) -> None:
        self._broadcaster.remove(self)

    async def _is_let_in(self) -> bool:
        headers = [(k, v) for k, v in self.scope["headers"] if k not in _OF_THE_HANDSHAKE]
        scheme = "https" if self.scope.get("scheme") == "wss" else "http"
        asking = {"type": "http", "method": "GET", "scheme": scheme, "headers": headers}
        answer = await subrequests.get(self._http, {"http_version": "1.1", **self.scope, **asking})
        return bool(answer and answer[0]["status"] == 204)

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
                self._broadcaster.remove(self)
                await self.close(SIGNED_OUT)

    def _page(self) -> Page | None:
        """Channels' own origin check ignores the port, and would admit any app on localhost."""
        with suppress(KeyError, ValueError):
            request = ASGIRequest({**self.scope, "method": "GET"}, BytesIO())
            origin, host = (request.headers[name].lower() for name in ("Origin", "Host"))
            if urlsplit(origin).netloc == host:
                return Page(request)
        return None


class Broadcaster:
    """Tells every open page with the same few queries, however many there are."""

    def __init__(self) -> None:
        self.pages: dict[Changes, Page] = {}
        self._unsaid: set[str] = set()
        self._telling: asyncio.Task[None] | None = None

    def add(self, socket: Changes, page: Page) -> None:
        if not self.pages:
            self._loop = asyncio.get_running_loop()
            pubsub.subscribe(self._hear)
        self.pages[socket] = page

    def remove(self, socket: Changes) -> None:
        if self.pages.pop(socket, None) and not self.pages:
            pubsub.unsubscribe(self._hear)

    def _hear(self, messages: Set[str]) -> None:
        if pubsub.ANYTHING in messages or pubsub.topics(messages, "changed"):
            with suppress(RuntimeError):  # The loop has just closed.
                # Not in the publisher's context, whose request may soon have ended.
                self._loop.call_soon_threadsafe(self._note, messages, context=Context())

    def _note(self, messages: Set[str]) -> None:
        self._unsaid |= messages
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
        pages, topics = dict(self.pages), pubsub.topics(given, "changed")
        for page in islice(pages.values(), 1):
            set_script_prefix(get_script_prefix(page.request.scope))
        news = await database_sync_to_async(messages_for)(
            pages.values(), None if pubsub.ANYTHING in given else topics
        )
        for socket, page in pages.items():
            if (message := news.get(page)) != "":
                socket.tell(message)


class SocketRouter:
    """Serves the socket wherever Sayso's URLs are included, and passes all else on."""

    def __init__(self, app: Any) -> None:
        self.app, self.broadcaster = app, Broadcaster()

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        if scope["type"] == "websocket" and _is_ours(scope):
            await Changes(self.app, self.broadcaster)(scope, receive, send)
        else:
            is_http = scope["type"] == "http"
            await self.app(subrequests.marked(scope) if is_http else scope, receive, send)


def _is_ours(scope: Any) -> bool:
    path = scope["path"].removeprefix(get_script_prefix(scope).rstrip("/"))
    language = translation.get_language_from_path(path) or settings.LANGUAGE_CODE
    with suppress(Resolver404), translation.override(language):
        return resolve(path).view_name == "approvals:socket"
    return False

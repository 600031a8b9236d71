"""The socket that tells open pages to refresh. It carries no content and takes no orders."""

import asyncio
import logging
from collections.abc import Set
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

from channels.db import database_sync_to_async
from channels.generic.websocket import AsyncJsonWebsocketConsumer
from channels.routing import URLRouter
from channels.security.websocket import WebsocketDenier
from channels.sessions import CookieMiddleware
from django.conf import settings
from django.db import Error
from django.urls import path, re_path

from approvals import hints
from approvals.queries.audience import heard_by

logger = logging.getLogger(__name__)

SIGNED_OUT = 4401
_PAUSE_SECONDS = 0.05
"""After telling the pages, so that a burst of changes is told in a few rounds."""


class Changes(AsyncJsonWebsocketConsumer):
    @property
    def session_key(self) -> str:
        return str(self.scope["cookies"].get(settings.SESSION_COOKIE_NAME, "")).replace("\0", "")

    async def connect(self) -> None:
        if self._is_same_origin() and await database_sync_to_async(heard_by)(
            [self.session_key], []
        ):
            await self.accept()
            _crier.pages.add(self)
        else:
            await self.close()

    async def disconnect(self, code: int) -> None:
        _crier.pages.discard(self)

    async def receive(self, *args: Any, **kwargs: Any) -> None:
        """Ignore it: decisions are made by POST."""

    def _is_same_origin(self) -> bool:
        """Channels' own check ignores the port, which would admit any other app on localhost."""
        headers = {name: value.decode("latin-1").lower() for name, value in self.scope["headers"]}
        try:
            return urlsplit(headers[b"origin"]).netloc == headers[b"host"]
        except (KeyError, ValueError):
            return False


class _Crier:
    """Tells every open page with the same few queries, however many there are."""

    def __init__(self) -> None:
        self.pages: set[Changes] = set()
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
            given, self._unsaid = self._unsaid, set()
            try:
                await self._tell(given)
            except Error:
                logger.warning("Open pages could not be told of a change.", exc_info=True)
            await asyncio.sleep(_PAUSE_SECONDS)

    async def _tell(self, given: Set[str]) -> None:
        """Sessions are read afresh, so that signing out or losing a group ends access here too."""
        pages = list(self.pages)
        keys, topics = {page.session_key for page in pages}, hints.topics(given, "changed")
        heard = await database_sync_to_async(heard_by)(keys, topics)
        for page in pages:
            with suppress(OSError, RuntimeError):  # It has just gone.
                if page.session_key not in heard:
                    self.pages.discard(page)
                    await page.close(SIGNED_OUT)
                elif hints.ANYTHING in given:
                    await page.send_json({"changed": []})
                elif heard[page.session_key]:
                    await page.send_json({"changed": heard[page.session_key]})


_crier = _Crier()
hear = _crier.hear


def socket_application() -> Any:
    changes: Any = Changes.as_asgi()
    denier: Any = WebsocketDenier.as_asgi()
    return CookieMiddleware(URLRouter([path("ws/", changes), re_path("", denier)]))

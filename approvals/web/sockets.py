"""The socket that tells open pages to refresh. It carries no content and takes no orders."""

import asyncio
from importlib import import_module
from typing import Any
from urllib.parse import urlsplit

from channels.db import database_sync_to_async
from channels.generic.websocket import AsyncJsonWebsocketConsumer
from channels.routing import URLRouter
from channels.security.websocket import WebsocketDenier
from channels.sessions import CookieMiddleware
from django.conf import settings
from django.contrib.auth import get_user
from django.http import HttpRequest
from django.urls import path, re_path

from approvals import hints
from approvals.queries.actors import Actor
from approvals.queries.reviews import visible_reviews
from approvals.queries.runs import visible_runs
from approvals.web.pages import actor_of

SIGNED_OUT = 4401
_PAUSE_SECONDS = 0.2
"""After telling a page, so that a burst of changes costs it a few refreshes and not one each."""


class Changes(AsyncJsonWebsocketConsumer):
    groups = [hints.EVERYTHING]

    def __init__(self) -> None:
        super().__init__()
        self._changed: set[str] = set()
        self._telling: asyncio.Task[None] | None = None

    async def connect(self) -> None:
        if self._is_same_origin() and await database_sync_to_async(self._actor)():
            await self.accept()
        else:
            await self.close()

    async def disconnect(self, code: int) -> None:
        if self._telling:
            self._telling.cancel()

    async def receive(self, *args: Any, **kwargs: Any) -> None:
        """Ignore it: decisions are made by POST."""

    async def changed(self, hint: dict[str, str]) -> None:
        self._changed.add(hint["topic"])
        if self._telling is None or self._telling.done():
            self._telling = asyncio.create_task(self._tell())

    async def _tell(self) -> None:
        while self._changed:
            changed, self._changed = self._changed, set()
            seen = await database_sync_to_async(self._visible)(changed)
            if seen is None:
                return await self.close(SIGNED_OUT)
            if seen:
                await self.send_json({"changed": seen})
                await asyncio.sleep(_PAUSE_SECONDS)
        return None

    def _visible(self, topics: set[str]) -> list[str] | None:
        if (actor := self._actor()) is None:
            return None
        found = (rows(actor).filter(pk__in=topics) for rows in (visible_runs, visible_reviews))
        return [str(pk) for rows in found for pk in rows.values_list("pk", flat=True)]

    def _actor(self) -> Actor | None:
        """Read the session afresh, so that signing out or losing a group ends access here too."""
        request = HttpRequest()
        key = self.scope["cookies"].get(settings.SESSION_COOKIE_NAME)
        request.session = import_module(settings.SESSION_ENGINE).SessionStore(key)
        request.user = get_user(request)
        return actor_of(request) if request.user.is_authenticated else None

    def _is_same_origin(self) -> bool:
        """Channels' own check ignores the port, which would admit any other app on localhost."""
        headers = {name: value.decode("latin-1").lower() for name, value in self.scope["headers"]}
        try:
            return urlsplit(headers[b"origin"]).netloc == headers[b"host"]
        except (KeyError, ValueError):
            return False


def socket_application() -> Any:
    changes: Any = Changes.as_asgi()
    denier: Any = WebsocketDenier.as_asgi()
    return CookieMiddleware(URLRouter([path("ws/", changes), re_path("", denier)]))

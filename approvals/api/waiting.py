"""Long polls. A view answers at once; the wait happens out here, with no thread or connection."""

import asyncio
import re
import time
from collections import defaultdict
from collections.abc import Set
from contextlib import suppress
from typing import Any
from uuid import UUID

from django.http import HttpResponse

from approvals import hints

_HEADER = b"sayso-wait"
_WAITABLE = re.compile(r"/api/v1/(?:runs|reviews)/([0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})")
_LONG_WAIT = re.compile(rb"wait=[1-9]\d?")
_LOOK_EVERY = 20.0
"""Seconds between looks, in case a hint was lost."""
_HEAD_START = 1.0
"""Seconds for which a run that was just queued is waited for before the first look."""
_MOST_REMEMBERED = 1_000

_waiting: defaultdict[str, set[asyncio.Event]] = defaultdict(set)
_busy: set[str] = set()
"""Runs that were lately queued, and have not been heard to settle."""


def hold(response: HttpResponse, seconds: float) -> None:
    """Ask for this answer to be held back, and for the view to be called again on a change."""
    if seconds:
        response[_HEADER.decode()] = str(seconds)


def hear(given: Set[str]) -> None:
    """Call it on the server's loop."""
    if len(_busy) > _MOST_REMEMBERED:
        _busy.clear()
    _busy.update(hints.topics(given, "busy"))
    _busy.difference_update(hints.topics(given, "settled"))
    for hint in list(_waiting) if hints.ANYTHING in given else given:
        for woken in _waiting.get(hint, ()):
            woken.set()


class LongPolls:
    def __init__(self, app: Any) -> None:
        self.app = app

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        target = _WAITABLE.fullmatch(scope["path"])
        if not (target and scope["method"] == "GET" and scope["query_string"]):
            await self.app(scope, receive, send)
            return
        hint, woken = hints.settled(UUID(target[1])), asyncio.Event()
        _waiting[hint].add(woken)
        hung_up = asyncio.ensure_future(_hanging_up(receive))
        hung_up.add_done_callback(lambda _: woken.set())
        try:
            for message in await self._answer(scope, woken, hung_up, target[1] in _busy):
                await send(message)
        finally:
            hung_up.cancel()
            _waiting[hint].discard(woken)
            if not _waiting[hint]:
                del _waiting[hint]

    async def _answer(
        self, scope: Any, woken: asyncio.Event, hung_up: Any, is_busy: bool
    ) -> list[Any]:
        began = time.monotonic()
        if is_busy and _LONG_WAIT.fullmatch(scope["query_string"]):
            await _sleep(woken, _HEAD_START)
        while True:
            woken.clear()
            answer = await self._look(scope)
            headers = answer[0]["headers"]
            answer[0]["headers"] = [header for header in headers if header[0] != _HEADER]
            left = began + float(dict(headers).get(_HEADER, 0)) - time.monotonic()
            if left > 0:
                await _sleep(woken, min(left, _LOOK_EVERY))
            if left <= 0 or hung_up.done():
                return answer

    async def _look(self, scope: Any) -> list[Any]:
        messages: list[Any] = []

        async def no_body() -> Any:
            return {"type": "http.request"}

        async def keep(message: Any) -> None:
            messages.append(message)

        await self.app(scope, no_body, keep)
        return messages


async def _sleep(woken: asyncio.Event, seconds: float) -> None:
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await woken.wait()


async def _hanging_up(receive: Any) -> None:
    while (await receive())["type"] != "http.disconnect":
        pass

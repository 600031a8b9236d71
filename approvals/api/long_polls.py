"""`?wait=`. Under ASGI the wait holds no thread. Under WSGI it has to hold the request's.

It is no `Stream`, which has sent its status before it waits: a token that is revoked meanwhile
must get 401, and a run that was just queued is not read twice.
"""

import asyncio
import re
import threading
import time
from collections.abc import Callable, Iterator, Set
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any, TypeVar
from uuid import UUID

from django.http import HttpResponse

from approvals.accounts.actors import Actor
from approvals.api.auth import ApiRequest
from approvals.db import postgres, pubsub
from approvals.web import subrequests

Row = TypeVar("Row")

_HEADER = b"sayso-wait"
_WAITABLE = re.compile(
    r"/api/v1/(?:runs|reviews|effects)/([0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})\Z"
)
_LONG_WAIT = re.compile(rb"wait=[1-9]\d?")
_LOOK_EVERY = 20.0
"""Seconds between looks, in case a message was lost."""
_POLL_SECONDS = 0.25
"""Under WSGI, where nothing listens for other processes."""
_HEAD_START = 1.0
"""Seconds for which a run that was just queued is waited for before the first look."""
_MOST_REMEMBERED = 1_000

waiting: dict[Callable[[], object], str] = {}
"""How to wake each request that waits, and the message that it waits for."""
_busy: set[str] = set()
"""Runs that were lately queued, and have not been heard to settle."""


def wait_while(
    is_open: Callable[[Row], bool],
    find: Callable[[Actor, UUID], Row],
    pk: UUID,
    seconds: float,
    request: ApiRequest,
    response: HttpResponse,
) -> Row:
    """Give the row once it is no longer open, or as it is when the time is up."""
    read = partial(find, request.auth, pk)
    if not seconds:
        return read()
    if subrequests.is_marked(request):
        if is_open(row := read()):
            response[_HEADER.decode()] = str(seconds)  # `LongPolls` will call the view again.
        return row
    deadline, woken = time.monotonic() + seconds, threading.Event()
    with _waiting_for(pk, woken.set):
        while is_open(row := read()) and (left := deadline - time.monotonic()) > 0:
            postgres.release()
            woken.wait(min(left, _POLL_SECONDS))
            woken.clear()
    return row


@contextmanager
def _waiting_for(topic: UUID, wake: Callable[[], object]) -> Iterator[None]:
    waiting[wake] = pubsub.settled(topic)
    try:
        yield
    finally:
        del waiting[wake]


def _hear(messages: Set[str]) -> None:
    if len(_busy) > _MOST_REMEMBERED:
        _busy.clear()
    _busy.update(pubsub.topics(messages, "busy"))
    _busy.difference_update(pubsub.topics(messages, "settled"))
    for wake, wanted in waiting.copy().items():
        if wanted in messages or pubsub.ANYTHING in messages:
            with suppress(RuntimeError):  # Its loop has just closed.
                wake()


pubsub.subscribe(_hear)


class LongPolls:
    """Holds back an answer that asks for it, and calls the view again on a change."""

    def __init__(self, app: Any) -> None:
        self.app = app

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        is_asked = scope.get("method") == "GET" and b"wait" in scope["query_string"]
        if not (is_asked and (target := _WAITABLE.search(scope["path"]))):
            await self.app(scope, receive, send)
            return
        woken, loop = asyncio.Event(), asyncio.get_running_loop()
        hung_up = asyncio.ensure_future(subrequests.hang_up(receive))
        hung_up.add_done_callback(lambda _: woken.set())
        try:
            with _waiting_for(UUID(target[1]), lambda: loop.call_soon_threadsafe(woken.set)):
                answer = await self._answer(scope, woken, hung_up, target[1] in _busy)
            for message in answer:
                await send(message)
        finally:
            hung_up.cancel()

    async def _answer(
        self, scope: Any, woken: asyncio.Event, hung_up: Any, is_busy: bool
    ) -> list[Any]:
        began = time.monotonic()
        if is_busy and _LONG_WAIT.fullmatch(scope["query_string"]):
            await subrequests.sleep(woken, _HEAD_START)
        while True:
            woken.clear()
            answer = await subrequests.get(self.app, scope)
            headers = answer[0]["headers"]
            answer[0]["headers"] = [header for header in headers if header[0] != _HEADER]
            left = began + float(dict(headers).get(_HEADER, 0)) - time.monotonic()
            if left > 0:
                await subrequests.sleep(woken, min(left, _LOOK_EVERY))
            if left <= 0 or hung_up.done():
                return answer

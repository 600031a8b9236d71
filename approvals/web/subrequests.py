"""What the ASGI wrappers share: telling views that they are there, calling one, and waiting."""

import asyncio
from contextlib import suppress
from typing import Any

from django.http import HttpRequest

_HEADER = "sayso-asgi"


def marked(scope: Any) -> Any:
    return {**scope, "headers": [*scope["headers"], (_HEADER.encode(), b"1")]}


def is_marked(request: HttpRequest) -> bool:
    """Whether there is a socket, and something to hold a long poll. Forging it gains nothing."""
    return _HEADER in request.headers


async def get(application: Any, scope: Any) -> list[Any]:
    """Give the messages of the response to a request that has no body."""
    messages: list[Any] = []
    body: asyncio.Queue[Any] = asyncio.Queue()
    body.put_nowait({"type": "http.request"})

    async def keep(message: Any) -> None:
        messages.append(message)

    await application(scope, body.get, keep)
    return messages


async def hang_up(receive: Any) -> None:
    """Return once the caller has gone."""
    while (await receive())["type"] != "http.disconnect":
        pass


async def sleep(woken: asyncio.Event, seconds: float) -> None:
    """Return once woken, or when the time is up."""
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await woken.wait()

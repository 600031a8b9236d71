"""Responses that stay open while a run works. Under `Streams`, an open one holds no thread."""

import asyncio
import logging
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import aclosing, closing, suppress
from typing import Any, Self

from channels.db import DatabaseSyncToAsync
from django.core.handlers.asgi import ASGIRequest
from django.db import Error, close_old_connections
from django.http import HttpRequest, HttpResponse, StreamingHttpResponse

from approvals.db import frames, postgres
from approvals.db.frames import Frame, Listener
from approvals.domain.errors import RateLimited
from approvals.web.subrequests import hang_up, sleep

logger = logging.getLogger(__name__)

MOST_OPEN = 2_000
"""In each process."""
_SLOT = "sayso.streams"
_HEARTBEAT_SECONDS = 5
_LOOK_EVERY = 20.0
"""Seconds between looks at the tables, in case a message was lost or a token revoked."""
_POLL_SECONDS = 0.25
"""Without `Streams`, nothing listens for other processes."""
_CHUNK = 64 * 1024
"""What has been handed to the server can no longer be dropped, so it is handed little at once."""
_SLOW_SECONDS, _STALLED_SECONDS = 1, 60
"""A client that takes no chunk for so long loses most of its backlog, and then its connection."""
_readers = ThreadPoolExecutor(2, "sayso-streams")


def event(name: str, data: str) -> str:
    return f"event: {name}\ndata: {data}\n\n"


class Stream(ABC):
    """Make it before the change that it is to follow, so that it misses nothing."""

    content_type, heartbeat = "text/event-stream", ": heartbeat\n\n"

    def __init__(self, thread_id: str) -> None:
        if frames.listeners() >= MOST_OPEN:
            raise RateLimited(f"The limit is {MOST_OPEN:,} open streams.", retry_after=5)
        self.is_over, self.unsent = False, list[str]()
        self._looked_at = self._spoke_at = time.monotonic()
        self.listener = Listener(thread_id, self.wants)

    def listen_to(self, thread_id: str) -> None:
        """In place of the thread that it was made for."""
        self.listener.close()
        self.listener = Listener(thread_id, self.wants)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error: object, *_: object) -> None:
        """Stop listening if the request is refused. Otherwise its response does, as it ends."""
        if error:
            self.listener.close()

    @abstractmethod
    def wants(self, frame: Frame) -> bool:
        """It is called on the run's own thread, so it must be quick."""

    @abstractmethod
    def hear(self, frame: Frame) -> None:
        """Add to `unsent`."""

    @abstractmethod
    def look(self) -> None:
        """Read the tables, and add their news to `unsent`."""

    def is_overtaken(self) -> bool:
        """Whether frames came during the look. They go first, and then it looks again."""
        is_overtaken = bool(self.listener.backlog)
        self.listener.is_stale |= is_overtaken
        return is_overtaken

    def is_due(self, every: float) -> bool:
        has_news = self.listener.is_stale and not self.listener.backlog
        return has_news or time.monotonic() - self._looked_at > every

    def catch_up(self) -> None:
        self.listener.is_stale, self._looked_at = False, time.monotonic()
        try:
            self.look()
        except Error as error:
            logger.warning("An open stream could not read the database: %s", error)
            close_old_connections()
        postgres.release()

    def take(self) -> bytes:
        for frame in () if self.is_over else self.listener.backlog.take(_CHUNK):
            self.hear(frame)
        is_quiet = time.monotonic() - self._spoke_at >= _HEARTBEAT_SECONDS
        text, self.unsent = "".join(self.unsent) or self.heartbeat * is_quiet, []
        self._spoke_at = time.monotonic() if text else self._spoke_at
        return text.encode()


def respond(request: HttpRequest, stream: Stream, headers: dict[str, str]) -> Any:
    headers = {"Cache-Control": "no-store", "X-Accel-Buffering": "no", **headers}
    scope = request.scope if isinstance(request, ASGIRequest) else request.META.get("asgi.scope")
    if scope and _SLOT in scope:
        scope[_SLOT].append(stream)
        return HttpResponse(content_type=stream.content_type, headers=headers)
    body = _achunks(stream, _POLL_SECONDS) if isinstance(request, ASGIRequest) else _chunks(stream)
    return StreamingHttpResponse(body, content_type=stream.content_type, headers=headers)


def _chunks(stream: Stream) -> Iterator[bytes]:
    stream.listener.wake = (woken := threading.Event()).set
    with closing(stream.listener):
        while not stream.is_over:
            woken.clear()
            yield from filter(None, [stream.take()])
            if stream.is_due(_POLL_SECONDS):
                stream.catch_up()
            elif not stream.listener.backlog:
                woken.wait(_POLL_SECONDS)
        yield stream.take()


async def _achunks(stream: Stream, every: float) -> AsyncGenerator[bytes, None]:
    woken, loop = asyncio.Event(), asyncio.get_running_loop()
    stream.listener.wake = lambda: loop.call_soon_threadsafe(woken.set)
    catch_up = DatabaseSyncToAsync(stream.catch_up, thread_sensitive=False, executor=_readers)
    with closing(stream.listener):
        while not stream.is_over:
            woken.clear()
            for chunk in _in_pieces(stream.take()):
                slow = loop.call_later(_SLOW_SECONDS, stream.listener.backlog.shed)
                yield chunk
                slow.cancel()
            if stream.is_due(every):
                await catch_up()
            elif stream.listener.backlog:
                await asyncio.sleep(0)  # Sending to a quick client never lets other tasks run.
            else:
                await sleep(woken, min(every, _HEARTBEAT_SECONDS))
        for chunk in _in_pieces(stream.take()):
            yield chunk


def _in_pieces(data: bytes) -> Iterator[bytes]:
    return (data[start : start + _CHUNK] for start in range(0, len(data), _CHUNK))


class Streams:
    """Takes over the body of a response from `respond`, once Django has finished with it."""

    def __init__(self, app: Any) -> None:
        self.app = app

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        handed: list[Stream] = []

        async def forward(message: Any) -> None:
            if message.get("status", 200) != 200:
                handed.clear()
            if not handed:
                await send(message)
            elif "headers" in message:
                kept = [each for each in message["headers"] if each[0].lower() != b"content-length"]
                await send({**message, "headers": kept})

        await self.app({**scope, _SLOT: handed}, receive, forward)
        for stream in handed:
            tasks = [asyncio.create_task(each) for each in (_send(stream, send), hang_up(receive))]
            try:
                ended, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
                await asyncio.gather(*ended)
            finally:
                for task in tasks:
                    task.cancel()


async def _send(stream: Stream, send: Any) -> None:
    """What is cut off gets no end, so that its client connects again."""
    async with aclosing(_achunks(stream, _LOOK_EVERY)) as chunks:
        with suppress(TimeoutError):
            async for chunk in chunks:
                async with asyncio.timeout(_STALLED_SECONDS):
                    await send({"type": "http.response.body", "body": chunk, "more_body": True})
            await send({"type": "http.response.body"})

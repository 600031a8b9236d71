"""Carrying frames to other processes, a batch to a statement. Only PostgreSQL can."""

import json
import logging
import secrets
import time
from concurrent.futures import ThreadPoolExecutor, wait

from django.db import Error, connection

from approvals.db import frames, postgres
from approvals.db.frames import Backlog, Frame

logger = logging.getLogger(__name__)

CHANNEL = "sayso_frames"
_PART = 7_900
"""A notice holds under 8,000 bytes. Those of one statement arrive together, and in order."""
_GATHERING_SECONDS = 0.02
_FLUSH_SECONDS = 10
"""It waits for the database alone, and never for a reader."""
_THIS_PROCESS = secrets.token_hex(8)

_unsent = Backlog()
_sender = ThreadPoolExecutor(1, "sayso-frames")


def publish(frame: Frame) -> None:
    """It never waits."""
    frames.deliver(frame)
    if postgres.is_used() and _unsent.add(frame):
        _sender.submit(_send)


def flush() -> None:
    """Let what has been published arrive before the news that its run has settled."""
    if postgres.is_used():
        wait([_sender.submit(bool)], timeout=_FLUSH_SECONDS)


def _send() -> None:
    text = json.dumps(_unsent.take())
    starts = range(0, len(text), _PART)
    parts = (f"{_THIS_PROCESS} {starts[-1] - at} {text[at : at + _PART]}" for at in starts)
    try:
        postgres.call(("count(pg_notify(%s, p)) FROM unnest(%s::text[]) p", [CHANNEL, [*parts]]))
    except Error as error:
        logger.warning("Part of a stream could not be sent to other processes: %s", error)
        connection.close()
    postgres.release()
    time.sleep(_GATHERING_SECONDS)


class Receiver:
    def __init__(self) -> None:
        self._parts: list[str] = []

    def hear(self, payload: str) -> None:
        sender, left, part = payload.split(" ", 2)
        self._parts += [part] * (sender != _THIS_PROCESS)
        if left == "0" and self._parts:
            text, self._parts = "".join(self._parts), []
            for each in json.loads(text) if frames.listeners() else ():
                frames.deliver(Frame(*each))

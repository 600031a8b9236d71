"""Carrying published messages from one process to the others."""

import logging
import secrets
import threading
from collections.abc import Iterator, Set
from contextlib import closing, contextmanager

from django.db import connection

from approvals.db import frame_relay, postgres, pubsub

logger = logging.getLogger(__name__)

_CHANNEL = "sayso"
_MESSAGES_PER_NOTICE = 100
"""A notice holds under 8,000 bytes."""
_POLL_SECONDS = 0.25
_THIS_PROCESS = secrets.token_hex(8)


def notifications(messages: Set[str]) -> Iterator[postgres.Call]:
    """Give the calls that have the other processes hear these, if the transaction commits."""
    listed = list(messages) if postgres.is_used() else []
    for start in range(0, len(listed), _MESSAGES_PER_NOTICE):
        notice = " ".join([_THIS_PROCESS, *listed[start : start + _MESSAGES_PER_NOTICE]])
        yield "pg_notify(%s, %s)", [_CHANNEL, notice]


def start(*, on_sqlite_too: bool = False) -> threading.Event:
    """Deliver other processes' messages in this one, until the event is set."""
    stopping = threading.Event()
    if postgres.is_used() or on_sqlite_too:
        threading.Thread(target=_relay, args=[stopping], name="sayso-relay", daemon=True).start()
    return stopping


@contextmanager
def running() -> Iterator[None]:
    stopping = start()
    try:
        yield
    finally:
        stopping.set()


def _relay(stopping: threading.Event) -> None:
    is_reported = False
    while not stopping.is_set():
        try:
            for messages in _notified() if postgres.is_used() else _polled(stopping):
                is_reported = False
                pubsub.deliver(messages)
                if stopping.is_set():
                    return
        except Exception:
            if not is_reported:
                logger.warning("Other processes' changes cannot be heard.", exc_info=True)
            is_reported = True
        stopping.wait(0.5)


def _notified() -> Iterator[set[str]]:
    with postgres.connect() as listener:
        listener.execute(f"LISTEN {_CHANNEL}; LISTEN {frame_relay.CHANNEL}")
        receiver = frame_relay.Receiver()
        if pool := getattr(connection, "pool", None):
            pool.check()  # What cut this connection off has cut the pool's too.
        yield {pubsub.ANYTHING}
        while True:
            for notice in listener.notifies(timeout=1):
                if notice.channel == frame_relay.CHANNEL:
                    receiver.hear(notice.payload)
                    continue
                sender, *messages = notice.payload.split() or [""]
                if sender != _THIS_PROCESS:
                    yield set(messages)
            yield set()


def _polled(stopping: threading.Event) -> Iterator[set[str]]:
    """SQLite can say only that another connection has committed something."""
    seen = None
    with closing(connection), connection.cursor() as cursor:
        while not stopping.wait(_POLL_SECONDS):
            before, seen = seen, cursor.execute("PRAGMA data_version").fetchall()
            yield {pubsub.ANYTHING} if seen != before else set()

"""What a worker does for Slack. Each listens on a socket of its own, and one at a time sends."""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from datetime import timedelta
from http.client import HTTPException
from typing import Any
from uuid import uuid4

from django.db import DatabaseError, connection
from django.db.models import Q
from django.utils import timezone

from approvals.conf import conf
from approvals.db import postgres
from approvals.db.transactions import write_transaction
from approvals.features.slack import outbox, web_api
from approvals.models import SlackConnection, SlackMessage

logger = logging.getLogger(__name__)

SIGN_OF_LIFE = timedelta(seconds=10)
_LEASE = timedelta(seconds=6 * web_api.TIMEOUT)
"""Longer than the calls for one message can take."""
_TICK, _LOOK_ANYWAY, _LONGEST_PAUSE = 0.3, 60, 30
"""A turn also comes by the clock, as when a deputy's dates begin."""


@contextmanager
def running() -> Iterator[None]:
    stopping = threading.Event()
    thread = threading.Thread(target=Worker(stopping).run, daemon=True)
    if web_api.is_set_up():
        thread.start()
    try:
        yield
    finally:
        stopping.set()
        if thread.is_alive():
            thread.join(3)


class Worker:
    def __init__(self, stopping: threading.Event) -> None:
        self._stopping, self._id, self._outbox = stopping, uuid4(), outbox.Outbox()
        self._socket: Any = None
        self._failures, self._looked_at = 0, float("-inf")

    def run(self) -> None:
        while not self._stopping.wait(min(_TICK * 2**self._failures, _LONGEST_PAUSE)):
            try:
                with closing(connection):
                    self._tick()
                self._failures = 0
            except Exception as error:
                self._failures = min(self._failures + 1, 10)
                with suppress(DatabaseError), closing(connection):
                    self._note_trouble(error)
        with suppress(DatabaseError), closing(connection), write_transaction():
            SlackConnection.objects.filter(sender=self._id).update(sender=None)
        if self._socket:
            self._socket.close()

    def _tick(self) -> None:
        from approvals.features.slack import sending

        state = SlackConnection.current()
        if state.retry_after > timezone.now() and state.error:
            return
        self._listen(state)
        if not self._is_the_sender(state := SlackConnection.current()):
            return
        is_due = outbox.follow_trail(state) or time.monotonic() > self._looked_at + _LOOK_ANYWAY
        self._outbox.look(state.team, everyone=is_due)
        self._looked_at = time.monotonic() if is_due else self._looked_at
        behind = SlackMessage.objects.filter(due_at__lte=timezone.now()).order_by("due_at")
        for message in behind.select_related("user")[:20]:
            state = SlackConnection.current()
            if self._stopping.is_set() or not self._is_the_sender(state):
                return
            try:
                sending.send(web_api.client(), message, state)
            except Exception as error:
                if isinstance(error, OSError | HTTPException) or hasattr(error, "response"):
                    raise  # It is Slack that is in trouble, and not this one message.
                logger.exception("A message for Slack could not be made.")
                sending.put_off(message)

    def _listen(self, state: SlackConnection) -> None:
        """Once it has connected, the SDK connects again by itself."""
        from slack_bolt.adapter.socket_mode import SocketModeHandler

        from approvals.features.slack.listeners import make_app

        if self._socket is None:
            web_api.learn_workspace()
            socket = SocketModeHandler(make_app(), conf.SLACK_APP_TOKEN, ping_interval=5)
            try:
                socket.connect()  # type: ignore[no-untyped-call]
            except Exception:
                socket.close()  # type: ignore[no-untyped-call]
                raise
            self._socket = socket
            web_api.note(error="")
        is_due = state.heard_at is None or timezone.now() - state.heard_at > SIGN_OF_LIFE
        if is_due and self._socket.client.is_connected():
            web_api.note(heard_at=timezone.now())

    def _is_the_sender(self, state: SlackConnection) -> bool:
        now = timezone.now()
        if state.sender == self._id and state.sender_until > now + _LEASE:
            return True
        # On SQLite there is one worker, so another's lease is a dead one's.
        is_taken = postgres.is_used() and state.sender not in (None, self._id)
        if is_taken and state.sender_until > now:
            return False
        with write_transaction():
            as_seen = Q(sender=state.sender, sender_until=state.sender_until)
            lease = {"sender": self._id, "sender_until": now + _LEASE + SIGN_OF_LIFE}
            return bool(SlackConnection.objects.filter(as_seen).update(**lease))

    def _note_trouble(self, error: Exception) -> None:
        logger.warning("Slack is not up to date: %s", web_api.code_of(error))
        headers = getattr(getattr(error, "response", None), "headers", {})
        asked = {name.lower(): value for name, value in headers.items()}.get("retry-after", "")
        seconds = min(int(asked), 3_600) if str(asked).isdecimal() else 0
        web_api.note(
            error=web_api.code_of(error), retry_after=timezone.now() + timedelta(seconds=seconds)
        )

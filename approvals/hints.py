"""Hints that something has changed. They only save waiting: losing one loses nothing.

A hint's topic is the id of a run, or of a review that was posted from outside.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from uuid import UUID

from django.db import transaction

Listener = Callable[[UUID], object]

EVERYTHING = "changes"
"""The Channels group that hears of every topic."""

_listeners: list[Listener] = []


def group_of(topic: UUID) -> str:
    """Name the Channels group that hears of one topic."""
    return f"topic.{topic}"


def changed(topic: UUID) -> None:
    """Tell the listeners, once the current transaction has committed."""
    for listener in tuple(_listeners):
        transaction.on_commit(partial(listener, topic))


@contextmanager
def listening(listener: Listener) -> Iterator[None]:
    """Call `listener` from whichever thread commits. It must not block or raise."""
    _listeners.append(listener)
    try:
        yield
    finally:
        _listeners.remove(listener)

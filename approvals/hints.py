"""Hints that a run has changed. They only save waiting: losing one loses nothing."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from uuid import UUID

from django.db import transaction

Listener = Callable[[UUID], object]

EVERYTHING = "changes"
"""The Channels group that hears of every run."""

_listeners: list[Listener] = []


def group_of(run_id: UUID) -> str:
    """Name the Channels group that hears of one run."""
    return f"run.{run_id}"


def changed(run_id: UUID) -> None:
    """Tell the listeners, once the current transaction has committed."""
    for listener in tuple(_listeners):
        transaction.on_commit(partial(listener, run_id))


@contextmanager
def listening(listener: Listener) -> Iterator[None]:
    """Call `listener` from whichever thread commits. It must not block or raise."""
    _listeners.append(listener)
    try:
        yield
    finally:
        _listeners.remove(listener)

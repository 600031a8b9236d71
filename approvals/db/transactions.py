"""The transaction that every change is made in, and what is announced once it has committed."""

import threading
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypeVar

from django.db import OperationalError, transaction

from approvals.db import locks, postgres, pubsub, relay

T = TypeVar("T")

_SECONDS_TO_WAIT = 30
_queue = threading.Lock()


@dataclass
class _Change:
    messages: set[str] = field(default_factory=set)
    calls: list[postgres.Call] = field(default_factory=list)
    batches: defaultdict[Callable[[Any], object], list[Any]] = field(
        default_factory=lambda: defaultdict(list)
    )
    callbacks: list[Callable[[], object]] = field(default_factory=list)


class WriteLockTimeout(OperationalError):
    """Other threads of this process kept SQLite's one write lock for too long."""


class _Current(threading.local):
    change: _Change | None = None
    awaited: ExitStack | None = None


_current = _Current()


@contextmanager
def write_transaction() -> Iterator[None]:
    """Make a change, as one transaction. Use it as `@write_transaction()`.

    SQLite has one writer. On PostgreSQL a change locks what it rests on, as `locks` describes.
    """
    with ExitStack() as stack:
        if _current.change is None:
            (_current.awaited or stack).enter_context(_transaction())
        yield


@contextmanager
def lazy_write_transaction() -> Iterator[None]:
    """One transaction, from the block's first write on. Checks before that hold no lock."""
    with ExitStack() as _current.awaited:
        try:
            yield
        finally:
            _current.awaited = None


def in_write_transaction() -> bool:
    return _current.change is not None


def publish(message: str) -> None:
    _change().messages.add(message)


def call_at_the_end(call: postgres.Call) -> None:
    """Have PostgreSQL call a function. All of a transaction's go in one round trip."""
    _change().calls.append(call)


def save_at_the_end(save: Callable[[list[T]], object], item: T) -> None:
    """Have `save` called once, with all of this transaction's items."""
    _change().batches[save].append(item)


def after_commit(callback: Callable[[], object]) -> None:
    """As Django's `on_commit`, but with every lock given up, so that it may write in turn."""
    _change().callbacks.append(callback)


def _change() -> _Change:
    assert _current.change is not None, "This needs `write_transaction()`."
    return _current.change


@contextmanager
def _transaction() -> Iterator[None]:
    change = _Change()
    with _in_turn(), transaction.atomic():
        _current.change = change
        try:
            locks.begin_writing()
            yield
            for save, items in change.batches.items():
                save(items)
            postgres.call(*change.calls, *relay.notifications(change.messages))
        finally:
            _current.change = None
    # At once, unless the caller has a transaction of their own around this one.
    if change.messages:
        transaction.on_commit(partial(pubsub.deliver, change.messages))
    for callback in change.callbacks:
        transaction.on_commit(callback, robust=True)


@contextmanager
def _in_turn() -> Iterator[None]:
    """Threads queue here, because SQLite would make them sleep and poll."""
    # A caller's own transaction may hold the very lock for which the head of the queue waits.
    if postgres.is_used() or transaction.get_connection().in_atomic_block:
        yield
        return
    if not _queue.acquire(timeout=_SECONDS_TO_WAIT):
        raise WriteLockTimeout("database is locked")
    try:
        yield
    finally:
        _queue.release()

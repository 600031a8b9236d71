"""Hints that something has happened. They only save waiting: losing one loses nothing."""

import threading
from collections.abc import Callable, Iterator, Set
from contextlib import contextmanager
from uuid import UUID

Listener = Callable[[Set[str]], object]

JOBS = "jobs"
DELIVERIES = "deliveries"
ANYTHING = "anything"
"""Hints may have been lost, so look again."""

_listeners: list[Listener] = []
_transaction = threading.local()


def changed(topic: UUID) -> str:
    """Pages that show this run, or this posted review, are out of date."""
    return f"changed:{topic}"


def busy(run_id: UUID) -> str:
    return f"busy:{run_id}"


def settled(topic: UUID) -> str:
    """This run is no longer busy, or this review no longer pending."""
    return f"settled:{topic}"


def ending(run_id: UUID) -> str:
    """This run must take no further step."""
    return f"ending:{run_id}"


def topics(hints: Set[str], kind: str) -> set[str]:
    """Give the ids in the hints of one kind, such as `changed`."""
    return {hint.partition(":")[2] for hint in hints if hint.startswith(f"{kind}:")}


def give(hint: str) -> None:
    """Tell the listeners, once the current transaction has committed."""
    _transaction.hints.add(hint)


@contextmanager
def collecting() -> Iterator[set[str]]:
    _transaction.hints = set()
    try:
        yield _transaction.hints
    finally:
        del _transaction.hints


def is_collecting() -> bool:
    return hasattr(_transaction, "hints")


def announce(hints: Set[str]) -> None:
    for listener in tuple(_listeners) if hints else ():
        listener(hints)


@contextmanager
def listening(listener: Listener) -> Iterator[None]:
    """Call `listener` from whichever thread commits. It must not block or raise."""
    _listeners.append(listener)
    try:
        yield
    finally:
        _listeners.remove(listener)

"""Publish and subscribe. A message only saves waiting: losing one loses nothing."""

import hashlib
from collections.abc import Callable, Iterator, Set
from contextlib import contextmanager
from uuid import UUID

Subscriber = Callable[[Set[str]], object]

JOBS = "jobs"
DELIVERIES = "deliveries"
ANYTHING = "anything"
"""Messages may have been lost, so look again."""

_subscribers: list[Subscriber] = []


def changed(topic: UUID) -> str:
    """Pages that show this run, or this posted review, are out of date."""
    return f"changed:{topic}"


def busy(run_id: UUID) -> str:
    return f"busy:{run_id}"


def settled(topic: UUID) -> str:
    """This run is no longer busy, this review no longer pending, or this effect not unknown."""
    return f"settled:{topic}"


def thread(thread_id: str) -> str:
    """A run on this thread is no longer busy. A caller chooses the id, so it may hold anything."""
    return f"thread:{hashlib.sha256(thread_id.encode()).hexdigest()[:32]}"


def ending(run_id: UUID) -> str:
    """This run must take no further step."""
    return f"ending:{run_id}"


def topics(messages: Set[str], kind: str) -> set[str]:
    """Give the ids in the messages of one kind, such as `changed`."""
    return {each.partition(":")[2] for each in messages if each.startswith(f"{kind}:")}


def deliver(messages: Set[str]) -> None:
    """Tell this process's subscribers now. A change uses `transactions.publish`."""
    for subscriber in tuple(_subscribers) if messages else ():
        subscriber(messages)


def subscribe(subscriber: Subscriber) -> None:
    """Call it from whichever thread commits. It must not block or raise."""
    _subscribers.append(subscriber)


def unsubscribe(subscriber: Subscriber) -> None:
    _subscribers.remove(subscriber)


@contextmanager
def subscribed(subscriber: Subscriber) -> Iterator[None]:
    subscribe(subscriber)
    try:
        yield
    finally:
        unsubscribe(subscriber)

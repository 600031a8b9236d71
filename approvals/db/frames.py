"""What a run says while it works, such as tokens. It is never stored, and may be lost."""

import math
import threading
from collections import deque
from collections.abc import Callable, Iterable, Set
from contextlib import suppress
from typing import NamedTuple
from weakref import WeakSet, WeakValueDictionary

from approvals.db import pubsub

GAP = "gap"
_MOST_CHARACTERS = 4_000_000
"""That may wait for one reader. A run never waits for its readers, so the rest is dropped."""
_MOST_WHILE_STALLED = 128_000
"""For one that has stopped reading. There may be thousands of those."""
_OVERHEAD = 200
"""About what Python needs for a frame, beside its data."""


class Frame(NamedTuple):
    topic: str
    """`pubsub.thread` of its run's thread."""
    run: str
    mode: str
    event: str
    data: str
    """JSON, written once for all who read it."""


class Backlog:
    """Frames that have yet to be passed on. A gap stands for those that did not fit."""

    def __init__(self) -> None:
        self._frames: deque[Frame] = deque()
        self._gaps: set[str] = set()
        """The runs whose last frame here is a gap."""
        self._size, self._room = 0, _MOST_CHARACTERS
        self._lock = threading.Lock()

    def __bool__(self) -> bool:
        return bool(self._frames)

    def add(self, frame: Frame) -> bool:
        """Say whether it is the first, for which the reader must be woken."""
        with self._lock:
            was_empty = not self._frames
            self._append(frame)
        return was_empty

    def take(self, most: float = math.inf) -> list[Frame]:
        """Give the oldest, up to and with the one that makes `most` characters."""
        taken = []
        with self._lock:
            self._room, left = _MOST_CHARACTERS, self._size - most
            while self._frames and self._size > left:
                taken.append(self._frames.popleft())
                self._size -= _size_of(taken[-1])
            if not self._frames:
                self._gaps.clear()
        return taken

    def shed(self) -> None:
        """Keep little, until the reader next takes something."""
        with self._lock:
            waiting, self._frames, self._gaps = self._frames, deque(), set()
            self._size, self._room = 0, _MOST_WHILE_STALLED
            for frame in waiting:
                self._append(frame)

    def _append(self, frame: Frame) -> None:
        if self._size + _size_of(frame) <= self._room:
            self._gaps.discard(frame.run)
        elif frame.run in self._gaps:
            return
        else:
            self._gaps.add(frame.run)
            frame = frame._replace(mode=GAP, event=GAP, data=_TOO_LARGE)
        self._frames.append(frame)
        self._size += _size_of(frame)


def _size_of(frame: Frame) -> int:
    return len(frame.data) + _OVERHEAD


class Listener:
    """Hears of one thread for as long as anything refers to it."""

    def __init__(self, thread_id: str, wants: Callable[[Frame], bool]) -> None:
        self.wants, self.backlog = wants, Backlog()
        self.is_stale = False
        """Whether the tables may have news."""
        self.wake: Callable[[], object] = lambda: None
        with _lock:
            self._others = _by_topic.setdefault(pubsub.thread(thread_id), WeakSet())
            self._others.add(self)
            _everyone.add(self)

    def close(self) -> None:
        with _lock:
            self._others.discard(self)
            _everyone.discard(self)


_TOO_LARGE = '{"reason": "too_large"}'
_by_topic: WeakValueDictionary[str, WeakSet[Listener]] = WeakValueDictionary()
_everyone: WeakSet[Listener] = WeakSet()
_lock = threading.Lock()


def listeners() -> int:
    return len(_everyone)


def deliver(frame: Frame) -> None:
    """Give it to this process's listeners."""
    for listener in _listening([frame.topic]):
        if listener.wants(frame) and listener.backlog.add(frame):
            _wake(listener)


def _hear(messages: Set[str]) -> None:
    for listener in _listening(messages) if _everyone else ():
        listener.is_stale = True
        _wake(listener)


def _listening(topics: Iterable[str]) -> list[Listener]:
    with _lock:
        if pubsub.ANYTHING in topics:
            return list(_everyone)
        return [each for topic in topics for each in _by_topic.get(topic, ())]


def _wake(listener: Listener) -> None:
    with suppress(RuntimeError):  # Its loop has just closed.
        listener.wake()


pubsub.subscribe(_hear)

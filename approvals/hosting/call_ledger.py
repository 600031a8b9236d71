"""Which calls a task has made before, and which of them it has made again on this entry.

A node runs from its top after every pause. A call that it made last time, and has not come back
to when it makes one that nobody has seen, is taken to be that call in other words.
"""

import threading
from collections import defaultdict
from collections.abc import Hashable, Iterable

WITHIN = "/"
"""Follows the marker of a model's call, for a call that is made by hand inside that one."""


class CallLedger:
    def __init__(self) -> None:
        self._known: defaultdict[tuple[str, str], dict[str, str]] = defaultdict(dict)
        """By slot and step: each call's first key, with the marker of the model's call."""
        self._met: defaultdict[Hashable, set[str]] = defaultdict(set)
        """By entry: the first keys and the markers that it has come to."""
        self._lock = threading.Lock()

    def note(self, slot: str, name: str, first_key: str, marker: str) -> None:
        with self._lock:
            self._known[slot, name][first_key] = marker

    def meet(self, entry: Hashable, marks: Iterable[str]) -> None:
        with self._lock:
            self._met[entry].update(marks)

    def leave(self, entry: Hashable, mark: str) -> None:
        with self._lock:
            self._met[entry].discard(mark)

    def met(self, entry: Hashable) -> frozenset[str]:
        with self._lock:
            return frozenset(self._met[entry])

    def rewind(self, entry: Hashable, met: Iterable[str]) -> None:
        """A retry wrapper starts over, so what its last try did has yet to be met."""
        with self._lock:
            self._met[entry] = set(met)

    def replaceable(self, entry: Hashable, slot: str, name: str, marker: str) -> list[str]:
        """Give the first keys of the calls that a new one may stand in for, oldest first."""
        is_the_models = bool(marker) and not marker.endswith(WITHIN)
        with self._lock:
            known, met = self._known[slot, name], self._met[entry]
            # One call of the model is one action, however often middleware makes it.
            if is_the_models and (same := [key for key in known if known[key] == marker]):
                return same
            return [
                key
                for key, made_in in known.items()
                if key not in met and (made_in == marker or made_in.rstrip(WITHIN) not in met)
            ]

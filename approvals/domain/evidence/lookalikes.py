"""Finding the domains that are one letter from another, without comparing every pair."""

from collections import defaultdict
from collections.abc import Iterable
from functools import lru_cache

_LONGEST = 253
"""As DNS allows."""
_SYMBOLS = [bytes([n]) for n in range(16)]


class Domains:
    """An index. A look-up costs the same however many it holds."""

    def __init__(self, hosts: Iterable[str]) -> None:
        self._by_sketch: defaultdict[bytes, list[str]] = defaultdict(list)
        self._by_reading: defaultdict[str, list[str]] = defaultdict(list)
        for host in {each for each in hosts if 0 < len(each) <= _LONGEST}:
            self._by_sketch[_sketch(host)].append(host)
            self._by_reading[_as_read(host)].append(host)

    def near(self, host: str) -> set[str]:
        """Give those that look like this one, which may be among them."""
        if not (self._by_sketch and 0 < len(host) <= _LONGEST):
            return set()
        sketches = self._by_sketch.keys() & _neighbours(_sketch(host))
        suspects = [each for sketch in sketches for each in self._by_sketch[sketch]]
        suspects += self._by_reading.get(_as_read(host), ())
        return {each for each in suspects if is_one_off(host, each)}


def is_one_off(one: str, other: str) -> bool:
    """One letter is changed, added, dropped or swapped with the next, or "rn" stands for "m"."""
    if not other or abs(len(one) - len(other)) > 1:
        return False
    differing = (n for n, (a, b) in enumerate(zip(one, other, strict=False)) if a != b)
    at = next(differing, min(len(one), len(other)))
    a, b = one[at:], other[at:]
    is_swapped = a[:2] == b[1::-1] and a[2:] == b[2:]
    return a[1:] in (b, b[1:]) or a == b[1:] or is_swapped or _as_read(one) == _as_read(other)


def _as_read(host: str) -> str:
    return host.replace("rn", "m")


def _sketch(host: str) -> bytes:
    """Letters of every script become one of a few symbols, so that every edit can be listed."""
    return bytes(ord(letter) % len(_SYMBOLS) for letter in host)


@lru_cache(maxsize=4)  # One domain is looked up in each source in turn.
def _neighbours(sketch: bytes) -> set[bytes]:
    found = set()
    for at in range(len(sketch) + 1):
        head, tail = sketch[:at], sketch[at:]
        found |= {head + tail[1:], head + tail[1::-1] + tail[2:]}
        found |= {head + symbol + rest for rest in (tail, tail[1:]) for symbol in _SYMBOLS}
    return found

"""A simulated parcel carrier. It has no network behind it, and it fails on purpose."""

from zlib import crc32

_FAILURES = 2
_STATUSES = ["is at the local depot", "is out for delivery", "has left our warehouse"]


def track(order_id: str, *, attempt: int) -> str:
    if attempt <= _FAILURES:
        raise ConnectionError(f"Simulated flakiness: the carrier dropped attempt {attempt}.")
    return _STATUSES[crc32(order_id.encode()) % len(_STATUSES)]

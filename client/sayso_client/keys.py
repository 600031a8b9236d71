"""The idempotency key of the step that is running."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_key: ContextVar[str] = ContextVar("sayso_idempotency_key")


def idempotency_key() -> str:
    """Give the key of the irreversible step that is running. It stays the same on a retry."""
    try:
        return _key.get()
    except LookupError:
        raise RuntimeError("idempotency_key() works only inside an irreversible step.") from None


@contextmanager
def keyed(key: str) -> Iterator[None]:
    token = _key.set(key)
    try:
        yield
    finally:
        _key.reset(token)

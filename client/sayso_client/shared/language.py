"""The language and the number format of whoever is reading. Outside a page, it is English."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass


@dataclass(frozen=True)
class Reader:
    locale: str = "en"
    translate: Callable[[str], str] = str


ENGLISH = Reader()
reader: ContextVar[Reader] = ContextVar("sayso_reader", default=ENGLISH)


@contextmanager
def written_for(whom: Reader) -> Iterator[None]:
    token = reader.set(whom)
    try:
        yield
    finally:
        reader.reset(token)


def gettext(text: str) -> str:
    return reader.get().translate(text)


def gettext_noop(text: str) -> str:
    """Mark text that is stored, or made on import, and translated when it is shown."""
    return text


def quoted(value: str) -> str:
    return gettext("“{value}”").format(value=value)


def all_of(words: Iterable[str]) -> str:
    return gettext(" and ").join(words)


def any_of(words: Iterable[str]) -> str:
    return gettext(" or ").join(words)

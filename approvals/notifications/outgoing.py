"""A message that is ready to go."""

from collections.abc import Callable

Send = Callable[[], str]
"""Send it, without touching the database, and say how it went. Raise if it did not."""


class Undelivered(Exception):
    """Its text is safe to log and to show."""


class Gone(Undelivered):
    """The receiver wants no more."""

"""A message that is ready to go."""

from collections.abc import Callable
from datetime import timedelta

Send = Callable[[], str]
"""Send it, without touching the database, and say how it went. Raise if it did not."""


class Undelivered(Exception):
    """Its text is safe to log and to show."""

    def __init__(self, text: str, *, retry_after: timedelta = timedelta()) -> None:
        super().__init__(text)
        self.retry_after = retry_after


class Gone(Undelivered):
    """The receiver wants no more."""

"""Refusals. Pages, the API and commands each show these in their own way."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

Path = tuple[str | int, ...]


class Refusal(Exception):
    """Something that was asked for cannot be done. The message is written for a person."""

    status = 400


class Unauthenticated(Refusal):
    status = 401


class Forbidden(Refusal):
    status = 403


class Unconfirmed(Forbidden):
    """It would go through, once the person has proved who they are for exactly this."""

    def __init__(self, message: str, *, factor: str, subject: str) -> None:
        super().__init__(message)
        self.factor, self.subject = factor, subject


class NotFound(Refusal):
    status = 404


class Conflict(Refusal):
    status = 409


class NotNow(Refusal):
    """The same request may succeed later."""

    def __init__(self, message: str, *, retry_after: int) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class RateLimited(NotNow):
    status = 429


class Paused(NotNow):
    status = 409


@dataclass(frozen=True)
class Problem:
    path: Path
    message: str

    @property
    def field(self) -> str:
        return ".".join(map(str, self.path))

    def __str__(self) -> str:
        return f"{self.field}: {self.message}" if self.path else self.message


class Invalid(Refusal):
    status = 422

    def __init__(self, problems: Iterable[Problem]) -> None:
        self.problems = list(problems)
        super().__init__(" ".join(map(str, self.problems)))

    @classmethod
    def field(cls, name: str, message: str) -> Self:
        return cls([Problem(tuple(name.split(".")), message)])

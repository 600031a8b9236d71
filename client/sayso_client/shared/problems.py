"""A refusal, and the kind of one that names each field that is wrong."""

from collections.abc import Iterable
from dataclasses import dataclass

from typing_extensions import Self

Path = tuple[str | int, ...]


class Refusal(Exception):
    """Something that was asked for cannot be done. The message is written for a person."""

    status = 400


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

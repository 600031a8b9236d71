"""What every dialect reads a payload into, and builds its answer from."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from approvals.domain.states import DecisionType, ReviewKind
from approvals.domain.values import Json, JsonObject


@dataclass(frozen=True)
class Request:
    """One thing to ask a person. It becomes one review."""

    kind: ReviewKind
    allowed: Sequence[DecisionType]
    name: str = ""
    content: Json = None
    """An action's arguments, or a question's payload."""
    schema: JsonObject | None = None
    """What an edit, or a question's answer, must fit."""
    description: str = ""
    summary: str = ""
    button: str = ""
    hears_rejection: bool = True
    """Whether the agent is told of a rejection and goes on."""


@dataclass(frozen=True)
class Outcome:
    """How one review was decided."""

    type: DecisionType
    name: str
    args: Json
    value: Json
    message: str


@dataclass(frozen=True)
class Dialect:
    name: str
    read: Callable[[Json, JsonObject | None], list[Request]]
    """Take a payload and its response schema. Give no requests if it is not in this dialect."""
    answer: Callable[[list[Outcome]], Json]


def is_call(value: Json, name_key: str) -> bool:
    """Whether the value names an action and gives its arguments."""
    return (
        isinstance(value, dict)
        and isinstance(value.get(name_key), str)
        and isinstance(value.get("args"), dict)
    )


def description_of(value: JsonObject) -> str:
    description = value.get("description")
    return description if isinstance(description, str) else ""

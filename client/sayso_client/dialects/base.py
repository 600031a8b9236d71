"""What every dialect reads a payload into, and builds its answer from."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from sayso_client.notices import request_notice
from sayso_client.shared.kinds import DecisionType, ReviewKind
from sayso_client.shared.values import Json, JsonObject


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
    fingerprint: str = ""
    """Of the schema of the step that will run, if that is at hand."""
    written: JsonObject | None = None
    """A tool's arguments before its defaults and validators."""
    declared: JsonObject = field(default_factory=dict)
    """The `once_per` and `varies` that the step's code gives."""
    tool_call_id: str = ""
    evidence: JsonObject = field(default_factory=dict)
    messages: Sequence[Json] = ()
    files: Sequence[JsonObject] = ()


@dataclass(frozen=True)
class Outcome:
    """How one review was decided."""

    type: DecisionType
    name: str
    args: Json
    value: Json
    message: str


@dataclass(frozen=True)
class Said:
    """One decision in a caller's own resume value."""

    type: DecisionType
    content: Json = None
    """The arguments that it states, or its answer."""
    message: str = ""
    name: str | None = None
    """The action that it names, if it names one."""


@dataclass(frozen=True)
class Dialect:
    name: str
    read: Callable[[Json, JsonObject | None], list[Request]]
    """Take a payload and its response schema. Give no requests if it is not in this dialect."""
    answer: Callable[[list[Outcome]], Json]
    hear: Callable[[Json], list[Said | None]]
    """The other way round. Give None for each part that is not in this dialect."""
    with_words: Sequence[DecisionType] = ()
    """The decisions about an action that carry a reviewer's words to the agent."""


def carrier_of_request(dialect: Dialect, allowed: Sequence[str]) -> DecisionType | None:
    """Give the decision in which a request can be sent back, if there is one."""
    return next((kind for kind in dialect.with_words if kind in allowed), None)


def as_heard(outcome: Outcome, dialect: Dialect, allowed: Sequence[str]) -> Outcome:
    """No dialect knows of sending back, so it goes as a reply or as a rejection's reason."""
    if outcome.type != DecisionType.SEND_BACK:
        return outcome
    words = request_notice(outcome.name, outcome.message)
    kind = carrier_of_request(dialect, allowed) or DecisionType.REJECT
    return replace(outcome, type=kind, value=words, message=words)


def is_call(value: Json) -> bool:
    """Whether the value names an action and gives its arguments."""
    match value:
        case {"name": str(), "args": dict()}:
            return True
    return False


def description_of(value: JsonObject) -> str:
    description = value.get("description")
    return description if isinstance(description, str) else ""

"""What LangGraph's clients send. Whatever Sayso would not act on is refused by name."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from approvals.api.bodies import Name
from approvals.domain.errors import Invalid, Problem
from approvals.domain.states import StreamMode
from approvals.features.protocol.converters import ROUTE_WORDS
from sayso_client.shared.values import JsonObject

MODES = [each for each in StreamMode if each not in (StreamMode.SUBGRAPHS, StreamMode.REPLY)]

Key = Annotated[str, Field(min_length=1, max_length=200, pattern=r"^[^\x00-\x1f]+$")]
Listed = Annotated[
    list[str],
    BeforeValidator(lambda given: [given] if type(given) is str else given),
    Field(max_length=100),
]


def unsupported(*names: str) -> Invalid:
    return Invalid(Problem((), f"Sayso does not support {name}.") for name in names)


def require_among(field: str, given: list[str], choices: Any) -> None:
    if others := [each for each in given if each not in choices]:
        raise unsupported(*(f"the {field} {each[:50]!r}" for each in others))


class Body(BaseModel):
    model_config = ConfigDict(extra="allow")

    @model_validator(mode="before")
    @classmethod
    def _without_nulls(cls, given: Any) -> Any:
        return {k: v for k, v in given.items() if v is not None} if type(given) is dict else given

    @model_validator(mode="after")
    def _refuse_the_rest(self) -> Any:
        """A key that is empty or false asks for nothing."""
        if asked := [name[:50] for name, value in (self.model_extra or {}).items() if value]:
            raise unsupported(*asked[:20])
        return self


class Page(Body):
    limit: int = Field(10, ge=1, le=1000)
    offset: int = Field(0, ge=0, le=10**9)
    select: Listed = []

    @property
    def rows(self) -> slice:
        return slice(self.offset, self.offset + self.limit)


class AssistantSearch(Page):
    metadata: JsonObject = {}
    graph_id: str = ""
    name: str = ""
    sort_by: Literal["assistant_id", "graph_id", "name", "created_at", "updated_at"] = "name"
    sort_order: Literal["asc", "desc"] = "asc"


class NewThread(Body):
    thread_id: Key | None = None
    metadata: JsonObject = {}
    if_exists: Literal["raise", "do_nothing"] = "raise"

    @model_validator(mode="after")
    def _can_be_reached(self) -> Any:
        for part in (self.thread_id or "").split("/")[1:]:
            if part in ROUTE_WORDS:
                raise Invalid.field("thread_id", f"Its /{part} would be read as a route.")
        return self


class ThreadSearch(Page):
    metadata: JsonObject = {}
    ids: Annotated[list[Key], Field(max_length=1000)] | None = None
    status: Literal["idle", "busy", "interrupted", "error"] | None = None
    sort_by: Literal["thread_id", "created_at", "updated_at"] = "created_at"
    sort_order: Literal["asc", "desc"] = "desc"


class RunSearch(Page):
    status: Literal["pending", "running", "error", "success", "timeout", "interrupted"] | None = (
        None
    )


class Checkpoint(Body):
    """With a `checkpoint_ns`, it would be a subgraph's."""

    checkpoint_id: Key | None = None
    thread_id: str | None = None
    checkpoint_map: JsonObject | None = None


class StateQuery(Body):
    checkpoint: Checkpoint = Checkpoint()
    select: Listed = []
    subgraphs: bool = False

    @model_validator(mode="after")
    def _is_supported(self) -> Any:
        if self.subgraphs:
            raise unsupported("reading a subgraph's own state, with subgraphs=True")
        return self


def _as_checkpoint(given: Any) -> Any:
    if type(given) is dict:
        return given.get("configurable", given)
    return {"checkpoint_id": given}


class HistoryFilter(Body):
    step: Annotated[int, Field(ge=-1, le=10**9)] | None = None


class HistoryQuery(StateQuery):
    limit: int = Field(10, ge=1, le=1000)
    before: Annotated[Checkpoint, BeforeValidator(_as_checkpoint)] = Checkpoint()
    metadata: HistoryFilter = HistoryFilter()


class StateUpdate(Body):
    values: JsonObject = {}
    checkpoint: Checkpoint = Checkpoint()
    checkpoint_id: Key | None = None
    as_node: str = ""


class Command(Body):
    resume: Any = None
    goto: Listed = []

    @model_validator(mode="after")
    def _is_supported(self) -> Any:
        if self.goto and (self.goto != ["__end__"] or self.resume is not None):
            raise unsupported("goto, which could skip a gate. Alone and to __end__, it cancels")
        return self


class NewRun(Body):
    assistant_id: Name
    input: Any = None
    command: Command | None = None
    config: JsonObject = {}
    context: JsonObject | None = None
    metadata: JsonObject = {}
    checkpoint: Checkpoint = Checkpoint()
    checkpoint_id: Key | None = None
    stream_mode: Listed = []
    stream_subgraphs: bool = False
    if_not_exists: Literal["create", "reject"] = "reject"
    multitask_strategy: str = "reject"
    on_completion: str = "keep"
    # Whatever these ask for, Sayso does the safer thing, as docs/clients.md says.
    on_disconnect: Literal["cancel", "continue"] = "continue"
    durability: Literal["sync", "async", "exit"] = "sync"
    checkpoint_during: bool = True
    strict_resume: bool = True
    stream_resumable: bool = False

    @model_validator(mode="after")
    def _is_supported(self) -> Any:
        require_among("stream_mode", self.stream_mode, MODES)
        # A resume is for the thread's own run, so there is no other run to interrupt.
        strategies = ["reject", "interrupt"] if self.command else ["reject"]
        require_among("multitask_strategy", [self.multitask_strategy], strategies)
        require_among("on_completion", [self.on_completion], ["keep"])
        return self

    @property
    def modes(self) -> list[str]:
        asked = self.stream_mode or [StreamMode.VALUES]
        return [*asked, *[StreamMode.SUBGRAPHS] * self.stream_subgraphs]


class Join(Body):
    stream_mode: Listed = []
    stream_subgraphs: bool | None = None
    checkpoint_id: str | None = None
    """The state that the client has. It is sent the current one all the same."""


class Follow(Body):
    stream_mode: Listed = []
    stream_modes: Listed = []


class Cancel(Body):
    wait: bool = False
    action: str = "interrupt"


class GraphQuery(Body):
    xray: bool | int = False

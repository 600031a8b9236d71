"""What callers send."""

from datetime import timedelta
from typing import Annotated, Any, Literal
from uuid import UUID

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, WithJsonSchema

from approvals.domain.errors import Invalid
from approvals.domain.states import DecisionType, ReviewKind, RunStatus
from approvals.policy import durations
from sayso_client.dialects import Request

Name = Annotated[str, Field(min_length=1, max_length=200, pattern=r"^[^\x00-\x1f]+$")]
Decision = Literal["approve", "edit", "reject", "respond"]


def _duration(given: float | str) -> timedelta:
    return durations.parse(given.strip() if isinstance(given, str) else f"{given:.2f}s")


Duration = Annotated[
    Any,
    BeforeValidator(lambda given: given if type(given) in (int, float) else str(given)[:100]),
    AfterValidator(_duration),
    WithJsonSchema({"type": ["number", "string"], "examples": [3600, "4h"]}),
]


class Body(BaseModel):
    # A misspelt `args` must not turn an edit into something else.
    model_config = ConfigDict(extra="forbid", strict=True)


class NewRun(Body):
    agent: Name
    input: Any
    thread_id: Name | None = None
    context: dict[str, Any] | None = None
    config: dict[str, Any] | None = None
    requester: Name | None = Field(None, description="The caller's user. It only ever bars them.")


class NewFork(Body):
    checkpoint: Name = Field(description="The `id` of an item of the run's history.")
    values: dict[str, Any] | None = Field(None, description="Edits, applied through the reducers.")


class NewFile(Body):
    filename: Name
    mime_type: Name | None = None
    base64: str


class NewReview(Body):
    kind: Literal["action", "question"] = "action"
    name: Name
    args: dict[str, Any] | None = Field(None, description="An action's arguments.")
    value: Any = Field(None, description="What a question asks.")
    allowed: Annotated[list[Decision], Field(min_length=1, max_length=4)] | None = Field(
        None, description="The decisions that an action offers. Rejecting is always one."
    )
    expires_in: Duration | None = Field(None, description="It cannot extend a rule's deadline.")
    metadata: dict[str, Any] | None = Field(None, description="Handed back, and never shown.")
    summary: Annotated[str, Field(max_length=500, pattern=r"^[^\x00]*$")] | None = Field(
        None, description="An action's title, such as `Pay {amount} to {payee}`."
    )
    description: Annotated[str, Field(max_length=100_000, pattern=r"^[^\x00]*$")] | None = None
    json_schema: dict[str, Any] | None = Field(None, alias="schema")
    requester: Name | None = None
    model: Name | None = Field(None, description="The model that proposed it.")
    revises: Annotated[UUID, Field(strict=False)] | None = Field(
        None, description="The review that was sent back, and that this answers."
    )
    messages: list[Any] | None = Field(None, description="The conversation that led to it.")
    files: Annotated[list[NewFile], Field(max_length=20)] | None = None

    def attached(self) -> list[dict[str, Any]]:
        return [each.model_dump() for each in self.files or ()]

    def request(self) -> Request:
        is_question = self.kind == "question"
        if is_question and (self.args is not None or self.allowed or self.value is None):
            raise Invalid.field(
                "value", "A question needs this, and takes neither args nor allowed."
            )
        if not is_question and (self.args is None or self.value is not None):
            raise Invalid.field("args", "An action needs this, and takes no value.")
        allowed = ["respond"] if is_question else self.allowed or ["approve", "edit"]
        return Request(
            kind=ReviewKind(self.kind),
            allowed=[DecisionType(kind) for kind in allowed],
            name=self.name,
            content=self.value if is_question else self.args,
            schema=self.json_schema,
            description=self.description or "",
            summary=self.summary or "",
        )


class NewDecision(Body):
    type: Literal[Decision, "reuse", "send_back"]
    revision: int
    args: dict[str, Any] | None = None
    value: Any = None
    message: str | None = None
    stop_run: bool = Field(False, description="With `reject`, end the run as well.")
    varies: list[str] | None = Field(
        None, max_length=100, description="Fields in which the call may come back changed."
    )


class NewClaim(Body):
    report_within: Duration | None = Field(
        None, description="After this, silence makes the outcome unknown. Default 15 minutes."
    )


class NewReport(Body):
    outcome: Literal["succeeded", "failed", "unknown"] = Field(
        description="`failed` means that it certainly did nothing."
    )
    result: Any = None
    start: int | None = Field(None, description="The claim's. Needed after a second claim.")
    error: Annotated[str, Field(max_length=10_000)] | None = None


class NewResolution(Body):
    outcome: Literal["happened", "retry", "abandon"]
    result: Any = None
    message: str | None = None


class Paging(BaseModel):
    limit: int = Field(50, ge=1, le=1000)
    cursor: str | None = None


class RunSearch(BaseModel):
    agent: str = Field("", max_length=200)
    status: RunStatus | None = None
    q: str = Field("", max_length=200)


class Patience(BaseModel):
    wait: float = Field(0, ge=0, le=60, description="Seconds to hold the request.")

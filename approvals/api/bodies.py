"""What callers send."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field

Name = Annotated[str, Field(min_length=1, max_length=200, pattern=r"^[^\x00-\x1f]+$")]


class Body(BaseModel):
    # A misspelt `args` must not turn an edit into something else.
    model_config = ConfigDict(extra="forbid", strict=True)


class NewRun(Body):
    agent: Name
    input: Any
    thread_id: Name | None = None
    context: dict[str, Any] | None = None
    config: dict[str, Any] | None = None


class NewReview(Body):
    name: Name
    args: dict[str, Any]
    description: Annotated[str, Field(max_length=100_000, pattern=r"^[^\x00]*$")] | None = None
    json_schema: dict[str, Any] | None = Field(None, alias="schema")
    requester: Name | None = None


class NewDecision(Body):
    type: Literal["approve", "edit", "reject", "respond"]
    revision: int
    args: dict[str, Any] | None = None
    value: Any = None
    message: str | None = None


class NewResolution(Body):
    outcome: Literal["happened", "retry", "abandon"]
    result: Any = None
    message: str | None = None


class Paging(BaseModel):
    limit: int = Field(50, ge=1, le=1000)
    cursor: str | None = None


class Patience(BaseModel):
    wait: float = Field(0, ge=0, le=60, description="Seconds to hold the request.")

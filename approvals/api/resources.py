"""What callers get."""

from datetime import datetime
from typing import Any, Generic, Self, TypeVar
from uuid import UUID

from pydantic import BaseModel, ConfigDict, Field

from approvals import models
from approvals.domain.states import (
    DecisionType,
    EffectStatus,
    ReviewKind,
    ReviewStatus,
    RunStatus,
)

Item = TypeVar("Item")


class Listing(BaseModel, Generic[Item]):
    items: list[Item]
    next: str | None


class Agent(BaseModel):
    name: str
    description: str
    nodes: list[str]
    tools: list[str]
    input_schema: dict[str, Any]
    paused: bool
    error: str | None

    @classmethod
    def of(cls, agent: models.Agent) -> Self:
        return cls(
            name=agent.name,
            description=agent.description,
            nodes=list(agent.nodes),
            tools=list(agent.tools),
            input_schema=agent.input_schema,
            paused=agent.paused,
            error=agent.error or None,
        )


class Decision(BaseModel):
    type: DecisionType
    revision: int
    user: str | None
    rule: str | None
    value: Any
    message: str
    created_at: datetime

    @classmethod
    def of(cls, decision: models.Decision) -> Self:
        return cls(
            type=DecisionType(decision.type),
            revision=decision.revision_number,
            user=str(decision.user) if decision.user else None,
            rule=decision.rule or None,
            value=decision.value,
            message=decision.message,
            created_at=decision.created_at,
        )


class Review(BaseModel):
    model_config = ConfigDict(serialize_by_alias=True, validate_by_name=True)

    id: UUID
    run: UUID | None
    agent: str
    kind: ReviewKind
    name: str
    args: dict[str, Any] | None
    value: Any
    status: ReviewStatus
    revision: int
    digest: str
    summary: str
    description: str
    notice: str
    json_schema: dict[str, Any] | None = Field(serialization_alias="schema")
    allowed: list[DecisionType]
    requester: str | None
    metadata: dict[str, Any]
    rules: list[dict[str, Any]]
    decisions: list[Decision]
    expires_at: datetime | None
    created_at: datetime

    @classmethod
    def of(cls, review: models.Review) -> Self:
        content = review.current.content
        return cls(
            id=review.id,
            run=review.run_id,
            agent=review.agent.name,
            kind=ReviewKind(review.kind),
            name=review.name,
            args=None if review.is_question else content,
            value=content if review.is_question else None,
            status=ReviewStatus(review.status),
            revision=review.revision,
            digest=review.current.digest,
            summary=review.title,
            description=review.description,
            notice=f"{review.family_notice} {review.notice}".strip(),
            json_schema=review.schema,
            allowed=[DecisionType(kind) for kind in review.offered],
            requester=review.requester or None,
            metadata=review.metadata,
            rules=[each.written() for each in review.required if not each.is_default],
            expires_at=review.expires_at,
            decisions=[Decision.of(decision) for decision in review.all_decisions],
            created_at=review.created_at,
        )


class Run(BaseModel):
    id: UUID
    agent: str
    thread_id: str
    parent: UUID | None = Field(description="The run that this is a fork of.")
    status: RunStatus
    output: Any
    error: str | None
    reviews: list[Review]
    created_at: datetime
    ended_at: datetime | None

    @classmethod
    def of(cls, run: models.Run, pending: list[models.Review]) -> Self:
        return cls(
            id=run.id,
            agent=run.agent.name,
            thread_id=run.thread_id,
            parent=run.parent_id,
            status=RunStatus(run.status),
            output=None if run.is_unfinished else run.state,
            error=run.error or None,
            reviews=[Review.of(review) for review in pending],
            created_at=run.created_at,
            ended_at=run.ended_at,
        )


class Checkpoint(BaseModel):
    id: str
    step: int
    next: list[str] = Field(description="The nodes that run from here.")
    values: dict[str, Any]
    created_at: datetime

    @classmethod
    def of(cls, row: models.Checkpoint, values: dict[str, Any]) -> Self:
        return cls(
            id=row.key, step=row.number, next=row.next, values=values, created_at=row.created_at
        )


class Effect(BaseModel):
    id: UUID
    run: UUID | None
    review: UUID | None
    name: str
    status: EffectStatus
    args: dict[str, Any]
    digest: str
    idempotency_key: UUID
    start: int = Field(description="How many times it has been started.")
    result: Any
    error: str | None

    @classmethod
    def of(cls, effect: models.Effect) -> Self:
        return cls(
            id=effect.id,
            run=effect.run_id,
            review=effect.review_id,
            name=effect.name,
            status=EffectStatus(effect.status),
            args=effect.args,
            digest=effect.digest,
            idempotency_key=effect.idempotency_key,
            start=effect.starts,
            result=effect.result,
            error=effect.error or None,
        )

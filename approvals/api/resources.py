"""What callers get."""

from datetime import datetime
from typing import Any, Generic, Self, TypeVar
from uuid import UUID

from pydantic import BaseModel, ConfigDict, Field

from approvals import models
from approvals.accounts.actors import Actor
from approvals.domain.evidence.leaves import leaves_of
from approvals.domain.evidence.tracing import Origin
from approvals.domain.files import REFERENCE
from approvals.domain.states import (
    Channel,
    DecisionType,
    EffectStatus,
    Resolution,
    ReviewKind,
    ReviewStatus,
    RunStatus,
)
from approvals.reviews.agents.queries import is_paused
from sayso_client.shared import secrets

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
            paused=is_paused(agent),
            error=agent.error or None,
        )


class Decision(BaseModel):
    type: DecisionType
    revision: int
    user: str | None
    on_behalf_of: str | None = Field(description="The person whom the user stood in for.")
    stage: int = Field(description="0 for an edit by someone whom a later stage needs.")
    counts: bool = Field(description="False for a vote that brought no rule closer.")
    confirmed_with: str | None
    channel: str = Field(description="browser, token or slack. Else worker or command.")
    rule: str | None
    value: Any
    message: str
    created_at: datetime

    @classmethod
    def of(cls, decision: models.Decision) -> Self:
        return cls(
            type=DecisionType(decision.type),
            revision=decision.revision_number,
            user=decision.user.get_username() if decision.user else None,
            on_behalf_of=decision.on_behalf_of.get_username() if decision.on_behalf_of else None,
            stage=decision.stage,
            counts=decision.counts,
            confirmed_with=decision.confirmed_with or None,
            channel=Channel(decision.channel).public_name,
            rule=decision.rule or None,
            value=decision.value,
            message=decision.message,
            created_at=decision.created_at,
        )


def _shown(review: models.Review, content: Any, reader: Actor | None) -> Any:
    """Only the agent that posted an action gets its secrets back."""
    is_its_agent = reader and reader.agent and reader.agent.pk == review.agent_id
    if is_its_agent and review.run_id is None:
        return review.current.unmasked
    # Version 0.1.0 stored secrets among the other arguments.
    return content if review.is_question else secrets.masked(content, review.schema)


class Review(BaseModel):
    model_config = ConfigDict(serialize_by_alias=True, validate_by_name=True)

    id: UUID
    run: UUID | None
    agent: str
    kind: ReviewKind
    name: str
    server: str | None = Field(description="The tool server, if it came through the gateway.")
    args: dict[str, Any] | None
    value: Any
    status: ReviewStatus
    revision: int
    digest: str
    summary: str
    description: str
    notice: str
    follows: UUID | None = Field(description="The review of the same call that this asks again.")
    repeats: UUID | None = Field(description="The review under which it was started before.")
    revises: UUID | None = Field(description="The review that was sent back, and this answers.")
    released_by: UUID | None = Field(description="For a step left unknown: the answer it ran on.")
    sent_back: bool = Field(description="It was rejected with a question, or to be changed.")
    can_be_sent_back: bool
    spot_check: bool | None = Field(description="Null until it is decided.")
    stage: int = Field(description="The one that is open.")
    choices: list[dict[str, Any]] = Field(description="Answers that an admin has set.")
    not_run: str | None = Field(description="Why it was approved, and yet never ran.")
    json_schema: dict[str, Any] | None = Field(serialization_alias="schema")
    allowed: list[DecisionType]
    requester: str | None
    requester_is_verified: bool = Field(description="Sayso knows it, and was not merely told.")
    metadata: dict[str, Any]
    rules: list[dict[str, Any]]
    decisions: list[Decision]
    expires_at: datetime | None
    created_at: datetime

    @classmethod
    def of(cls, review: models.Review, reader: Actor | None = None) -> Self:
        content = _shown(review, review.current.content, reader)
        return cls(
            id=review.id,
            run=review.run_id,
            agent=review.agent.name,
            kind=ReviewKind(review.kind),
            name=review.name,
            server=review.server or None,
            args=None if review.is_question else content,
            value=content if review.is_question else None,
            status=ReviewStatus(review.status),
            revision=review.revision,
            digest=review.current.digest,
            summary=review.title,
            description=review.description,
            notice=f"{review.fork_notice} {review.notice}".strip(),
            follows=review.follows_id,
            repeats=review.repeats_id,
            revises=review.revises_id,
            released_by=review.released_by_id,
            sent_back=review.sent_back,
            can_be_sent_back=review.is_pending and review.can_be_sent_back,
            spot_check=None if review.is_pending else review.spot_check,
            stage=review.stage,
            choices=[each.model_dump() for each in review.answers],
            not_run=review.why_not_run or None,
            json_schema=review.schema,
            allowed=[DecisionType(kind) for kind in review.offered],
            requester=review.requester or None,
            requester_is_verified=review.requester_is_verified,
            metadata=review.metadata,
            rules=[each.written() for each in review.required if not each.is_default],
            expires_at=review.expires_at,
            decisions=[Decision.of(decision) for decision in review.all_decisions],
            created_at=review.created_at,
        )


class Traced(BaseModel):
    origin: Origin
    source: str | None = Field(None, description="The tool, or the node, that gave it.")
    warnings: list[str] = Field(
        [],
        description="Such as duplicate, text, none, another_account or check_digits.",
    )
    is_new: bool = Field(False, description="For an account, an address or a payee.")


class Evidence(BaseModel):
    values: dict[str, Traced] = Field(description="By JSON Pointer into `args`.")
    traced: bool = Field(description="False if there was nothing to trace through, or too much.")
    own_account: bool = Field(description="It rests on the messages that an outside agent sent.")
    files: list[dict[str, Any]]

    @classmethod
    def of(cls, review: models.Review, findings: list[dict[str, Any]]) -> Self:
        evidence = review.current.evidence
        leaves = () if review.is_question else leaves_of(review.current.content)
        stored = evidence.get("values") or {each.pointer: {"origin": "none"} for each in leaves}
        values = {at: Traced.model_validate(entry) for at, entry in stored.items()}
        for finding in findings:
            if finding["code"] == "new":
                values[finding["at"]].is_new = True
            else:
                values[finding["at"]].warnings.append(finding["code"])
        files = [
            {"digest": f[REFERENCE], "name": f["name"], "size": f["size"]} for f in review.files
        ]
        return cls(
            values=values,
            traced=bool(evidence),
            own_account=bool(evidence.get("own_account")),
            files=files,
        )


class Run(BaseModel):
    id: UUID
    agent: str
    thread_id: str
    parent: UUID | None = Field(description="The run that this is a fork of.")
    requester: str | None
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
            requester=run.requester or None,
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
    resolution: Resolution | None = Field(description="What a person said of an unknown outcome.")
    result: Any
    error: str | None

    @classmethod
    def of(cls, effect: models.Effect, claimed_by: Actor | None = None) -> Self:
        return cls(
            id=effect.id,
            run=effect.run_id,
            review=effect.review_id,
            name=effect.name,
            status=EffectStatus(effect.status),
            args=_shown(effect.review, effect.args, claimed_by),
            digest=effect.digest,
            idempotency_key=effect.idempotency_key,
            start=effect.starts,
            resolution=Resolution(effect.resolution) if effect.resolution else None,
            result=effect.result,
            error=effect.error or None,
        )

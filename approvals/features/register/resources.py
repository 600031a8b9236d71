"""The register's search and its entries, as the API has them."""

from datetime import date, datetime
from typing import Any, Literal, Self
from uuid import UUID

from pydantic import BaseModel, Field

from approvals.domain.states import Channel, Resolution, ReviewKind, ReviewStatus
from approvals.features.register.anomalies import Anomaly
from approvals.features.register.queries import Entry


class RegisterSearch(BaseModel):
    since: date | None = Field(None, alias="from", description="The first day, as 2026-01-31.")
    until: date | None = Field(None, alias="to", description="The last day, which counts too.")
    agent: str = Field("", max_length=200)
    person: str = Field(
        "", max_length=150, pattern=r"^[^\x00]*$", description="Who asked or decided."
    )
    q: str = Field("", max_length=200)
    exception: Anomaly | Literal[""] = ""


class RegisterEntry(BaseModel):
    review: UUID
    run: UUID | None
    agent: str
    name: str
    summary: str
    amount: str | None = Field(description="A decimal, such as 129.00.")
    currency: str | None
    amount_is_major: bool = Field(description="False if nothing says whether it is euros or cents.")
    payee: str | None
    requester: str | None
    approvers: list[str]
    on_behalf_of: dict[str, str] = Field(description="Whom each deputy among them stood in for.")
    channels: dict[str, str] = Field(description="How each decided: browser, token or slack.")
    rules: list[str]
    automatic: bool
    edited_fields: list[str]
    status: ReviewStatus
    outcome: str = Field(description="The effect's status, `not_run`, or else the review's status.")
    resolution: Resolution | None = Field(
        description="What a person said of an unknown outcome. If abandoned, it may have happened."
    )
    reference: str | None
    kind: ReviewKind
    answer: Any = Field(description="For a question: what the agent was sent.")
    steps: list[str] = Field(description="The steps that ran on its answer, in order.")
    created_at: datetime
    closed_at: datetime | None

    @classmethod
    def of(cls, entry: Entry) -> Self:
        review, payment = entry.review, entry.payment
        return cls(
            review=review.id,
            run=review.run_id,
            agent=review.agent.name,
            name=review.name,
            summary=review.title,
            amount=f"{payment.amount:f}" if payment else None,
            currency=payment.currency or None if payment else None,
            amount_is_major=bool(payment and payment.is_exact),
            payee=entry.payee or None,
            requester=review.requester or None,
            approvers=[*dict.fromkeys(vote.by for vote in review.counted_votes)],
            on_behalf_of={
                vote.by: vote.on_behalf_of.get_username()
                for vote in review.counted_votes
                if vote.on_behalf_of
            },
            channels={each.by: Channel(each.channel).public_name for each in entry.decisions},
            rules=entry.rules,
            automatic=review.automatic,
            edited_fields=entry.edited_fields,
            status=ReviewStatus(review.status),
            outcome=entry.outcome,
            resolution=Resolution(entry.resolution) if entry.resolution else None,
            reference=entry.reference or None,
            kind=ReviewKind(review.kind),
            answer=entry.answer,
            steps=[step.name for step in entry.steps],
            created_at=review.created_at,
            closed_at=review.closed_at,
        )

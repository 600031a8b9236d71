"""Putting a review in the queue."""

from dataclasses import dataclass

from django.conf import settings

from approvals.domain import schemas
from approvals.domain.dialects import Request
from approvals.domain.states import ReviewKind, ReviewStatus
from approvals.domain.values import Json, JsonObject, digest
from approvals.models import Review, Revision, Run
from approvals.queries.actors import WORKER
from approvals.services import audit
from approvals.services.accounts import REVIEWERS, group_named


class TooManyReviews(Exception):
    def __str__(self) -> str:
        return (
            f"The run reached its limit of {settings.SAYSO_MAX_REVIEWS} reviews "
            "(SAYSO_MAX_REVIEWS)."
        )


@dataclass(frozen=True)
class Place:
    """Where in a run a graph is waiting."""

    task: str
    key: str
    in_send_worker: bool


def review_at(run: Run, key: str, position: int = 0) -> Review | None:
    return run.reviews.filter(key=key, position=position, superseded=False).first()


def open_review(
    run: Run,
    place: Place,
    request: Request,
    **details: object,
) -> Review:
    """Queue a request for the reviewers. `details` are further fields; the run must be locked."""
    if run.reviews.exclude(status=ReviewStatus.WITHDRAWN).count() >= settings.SAYSO_MAX_REVIEWS:
        raise TooManyReviews
    review = Review.objects.create(
        agent_id=run.agent_id,
        run=run,
        kind=request.kind,
        name=request.name,
        schema=_schema_for(run, request),
        allowed=list(request.allowed),
        summary=request.summary,
        button=request.button,
        description=request.description,
        ends_run=not (request.hears_rejection or place.in_send_worker),
        task=place.task,
        key=place.key,
        **details,
    )
    review.groups.add(group_named(REVIEWERS))
    revision = add_revision(review, request.content)
    audit.record(
        "review.proposed",
        WORKER,
        run_id=run.id,
        review_id=review.id,
        name=review.name,
        digest=revision.digest,
    )
    return review


def add_revision(review: Review, content: Json) -> Revision:
    review.current = Revision.objects.create(
        review=review, number=review.revision, content=content, digest=digest(content)
    )
    return review.current


def _schema_for(run: Run, request: Request) -> JsonObject | None:
    """An action that brings no schema gets its tool's, or one that keeps its JSON types."""
    if request.schema is not None or request.kind == ReviewKind.QUESTION:
        return request.schema
    declared: JsonObject | None = run.agent.tools.get(request.name)
    if declared and schemas.fits(request.content, declared):
        return declared
    return schemas.infer(request.content)

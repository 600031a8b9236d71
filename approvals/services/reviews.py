"""Putting a review in the queue, or letting the rules settle it at once."""

from dataclasses import dataclass
from typing import Any

from django.conf import settings
from django.db.models import Q

from approvals.domain import schemas
from approvals.domain.dialects import Request
from approvals.domain.rules.verdicts import DEFAULT, Verdict
from approvals.domain.states import DecisionType, Fate, ReviewKind, ReviewStatus, StepKind
from approvals.domain.values import Json, JsonObject, brief, digest
from approvals.models import Agent, Review, Revision, Run, StepCall
from approvals.queries.actors import WORKER, Actor
from approvals.services import audit, closing, verdicts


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


def note_call(run: Run, key: str, kind: StepKind, name: str, args: JsonObject) -> StepCall:
    details = {"agent": run.agent, "kind": kind, "name": name, "args": brief(args)}
    call = run.calls.update_or_create(key=key, defaults={**details, "fate": Fate.RAN})[0]
    call.agent = run.agent
    return call


def open_in_run(run: Run, place: Place, request: Request, call: StepCall, **details: Any) -> Review:
    """Open a review for a run, which must be locked. `details` are further fields."""
    uncounted = Q(status=ReviewStatus.WITHDRAWN) | Q(automatic=True, dialect="")
    if run.reviews.exclude(uncounted).count() >= settings.SAYSO_MAX_REVIEWS:
        raise TooManyReviews
    return open_review(
        WORKER,
        request,
        call,
        run=run,
        requester=run.started_by,
        ends_run=not (request.hears_rejection or place.in_send_worker),
        task=place.task,
        key=place.key,
        **details,
    )


def open_review(actor: Actor, request: Request, call: StepCall, **details: Any) -> Review:
    review = Review.objects.create(
        agent=call.agent,
        call=call,
        kind=request.kind,
        name=request.name,
        schema=_schema_for(call.agent, request),
        allowed=list(request.allowed),
        summary=request.summary,
        button=request.button,
        description=request.description,
        **details,
    )
    add_revision(review, request.content)
    audit.about(review, "review.proposed", actor, name=review.name)
    _obey(review, verdicts.verdict_on(review))
    return review


def add_revision(review: Review, content: Json) -> None:
    review.current = Revision.objects.create(
        review=review, number=review.revision, content=content, digest=digest(content)
    )


def _obey(review: Review, verdict: Verdict) -> None:
    if verdict.outcome == "allow" and DecisionType.APPROVE not in review.allowed:
        verdict = Verdict("review", [DEFAULT])
    verdicts.audit_verdict(review, verdict, WORKER)
    if verdict.outcome == "review":
        return verdicts.require(review, verdict.rules)
    review.automatic = True
    review.requirements = [each.written() for each in verdict.rules]
    review.save(update_fields=["automatic", "requirements"])
    if verdict.outcome == "deny":
        return closing.deny(review, verdict.rules[0])
    return closing.allow(review, verdict.rules[0].name if verdict.rules else "")


def _schema_for(agent: Agent, request: Request) -> JsonObject | None:
    """An action that brings no schema gets its tool's, or one that keeps its JSON types."""
    if request.schema is not None or request.kind == ReviewKind.QUESTION:
        return request.schema
    declared: JsonObject | None = agent.tools.get(request.name)
    if declared and schemas.fits(request.content, declared):
        return declared
    return schemas.infer(request.content)

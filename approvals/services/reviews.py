"""Putting a review in the queue, or letting the rules settle it at once."""

from dataclasses import dataclass
from typing import Any
from uuid import UUID

from django.conf import settings
from django.db.models import Q, QuerySet

from approvals.domain import finding, previews, schemas
from approvals.domain.dialects import Request
from approvals.domain.language import ENGLISH, written_for
from approvals.domain.remarks import Remark
from approvals.domain.rules.verdicts import DEFAULT, Verdict
from approvals.domain.states import DecisionType, Fate, ReviewKind, ReviewStatus, StepKind
from approvals.domain.values import Json, JsonObject, brief, digest
from approvals.models import Agent, Mention, Review, Revision, Run, StepCall
from approvals.models.prepared import prepared
from approvals.models.quick import merge
from approvals.queries.actors import WORKER, Actor
from approvals.services import audit, closing, families, verdicts


class TooManyReviews(Exception):
    def __str__(self) -> str:
        return Remark.TOO_MANY_REVIEWS.format(count=settings.SAYSO_MAX_REVIEWS)


@dataclass(frozen=True)
class Place:
    """Where in a run a graph is waiting."""

    task: str
    key: str
    in_send_worker: bool


def review_at(run: Run, key: str, position: int = 0) -> Review | None:
    return next(iter(_at(run.id, key, position)), None)


def note_call(run: Run, key: str, kind: StepKind, name: str, args: JsonObject) -> StepCall:
    call = next(iter(_calls(run.id, key)), None) or StepCall(run=run, key=key)
    call.agent, call.kind, call.name = run.agent, kind, name
    call.args, call.fate = brief(args), Fate.RAN
    call.save(force_insert=call.pk is None)
    return call


def open_in_run(run: Run, place: Place, request: Request, call: StepCall, **details: Any) -> Review:
    """Open a review for a run, which must be locked. `details` are further fields."""
    if len(_counted(run.id)) >= settings.SAYSO_MAX_REVIEWS:
        raise TooManyReviews
    if run.family and request.kind == ReviewKind.ACTION:
        details["family_notice"] = families.notice_for(run)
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
    review = Review(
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
    review.group_names = {}
    audit.about(review, "review.proposed", actor, name=review.name)
    obey(review, verdicts.verdict_on(review))
    return review


def add_revision(review: Review, content: Json) -> None:
    """Save the review with this as its current content."""
    with written_for(ENGLISH):
        about = f"{review.title_for(content)} {review.name} {review.agent.name} {review.requester}"
    payment = None if review.is_question else previews.payment_in(content, review.schema)
    review.words, review.amount = (
        finding.words_of(about, content),
        float(payment.amount) if payment else 0,
    )
    if review.revision == 1:
        review.save(force_insert=True)
    else:
        review.save(update_fields=["revision", "words", "amount"])
    review.current = Revision.objects.create(
        review=review, number=review.revision, content=content, digest=digest(content)
    )
    review.forget("all_revisions")
    merge([Mention(review=review, key=key) for key in finding.mentions_in(content)])


def obey(review: Review, verdict: Verdict) -> None:
    # A fork repeats what may have been done already, and only a person can tell.
    is_fork = review.run is not None and review.run.parent_id is not None
    if verdict.outcome in ("allow", "run") and (
        is_fork or DecisionType.APPROVE not in review.allowed
    ):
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


@prepared
def _at(run_id: UUID, key: str, position: int) -> QuerySet[Review]:
    return Review.objects.filter(run=run_id, key=key, position=position, superseded=False)


@prepared
def _calls(run_id: UUID, key: str) -> QuerySet[StepCall]:
    return StepCall.objects.filter(run=run_id, key=key)


@prepared
def _counted(run_id: UUID) -> QuerySet[Review, tuple[int]]:
    uncounted = Q(status=ReviewStatus.WITHDRAWN) | Q(automatic=True, dialect="")
    return Review.objects.filter(run=run_id).exclude(uncounted).values_list("position")

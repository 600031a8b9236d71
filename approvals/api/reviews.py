"""The routes for reviews and decisions."""

from functools import partial
from uuid import UUID

from django.http import HttpResponse
from ninja import Query, Router, Status

from approvals import models
from approvals.api.auth import ApiRequest
from approvals.api.bodies import NewClaim, NewDecision, NewReview, Paging, Patience
from approvals.api.idempotency import Key, once
from approvals.api.long_polls import wait_while
from approvals.api.resources import Effect, Evidence, Listing, Review
from approvals.db.paging import paginate
from approvals.domain.errors import Invalid
from approvals.domain.states import DecisionType, ReviewStatus
from approvals.evidence.findings import findings_on
from approvals.reviews import changes, posting
from approvals.reviews.decisions import services as decisions
from approvals.reviews.effects import claims
from approvals.reviews.effects.queries import get_effect
from approvals.reviews.queries import get_review, visible_reviews

router = Router(tags=["reviews"], by_alias=True)

_NO_TERMS = NewClaim(report_within=None)


@router.get("/reviews", response=Listing[Review])
def list_reviews(
    request: ApiRequest,
    paging: Query[Paging],
    status: ReviewStatus | None = None,
    run: UUID | None = None,
    agent: str | None = None,
    automatic: bool = False,
) -> Listing[Review]:
    """Oldest first. With `automatic`, also a run's calls that the rules settled unseen."""
    filters = {"status": status, "run": run, "agent__name": agent}
    reviews = visible_reviews(request.auth).filter(**{k: v for k, v in filters.items() if v})
    reviews = reviews if automatic else reviews.exclude(automatic=True, run__isnull=False)
    page = paginate(reviews, cursor=paging.cursor, limit=paging.limit)
    return Listing[Review](
        items=[Review.of(review, request.auth) for review in page.items], next=page.next
    )


@router.post("/reviews", response={201: Review})
def post_review(request: ApiRequest, body: NewReview, key: Key = None) -> Status[Review]:
    """Ask for approval of an action that the calling agent will carry out, or ask a question."""
    asked = posting.prepared_request(request.auth, body.request(), body.messages, body.attached())
    create = partial(
        posting.post_review,
        actor=request.auth,
        request=asked,
        requester=body.requester or "",
        expires_in=body.expires_in,
        metadata=body.metadata,
        revises=body.revises,
        model=body.model or "",
    )
    return Status(201, Review.of(once(request, key, body, create, get_review), request.auth))


@router.post("/reviews/{uuid:review_id}/claim", response={201: Effect})
def claim_review(
    request: ApiRequest, review_id: UUID, body: NewClaim = _NO_TERMS, key: Key = None
) -> Status[Effect]:
    """Take an approved action, once, to carry it out with the arguments in the answer."""
    claims.reconsider(actor=request.auth, review_id=review_id)
    within = body.report_within or claims.TIME_TO_REPORT
    create = partial(claims.claim, actor=request.auth, review_id=review_id, report_within=within)
    return Status(201, Effect.of(once(request, key, body, create, get_effect), request.auth))


@router.post("/reviews/{uuid:review_id}/withdraw", response=Review)
def withdraw_review(request: ApiRequest, review_id: UUID) -> Review:
    posting.withdraw_review(actor=request.auth, review_id=review_id)
    return Review.of(get_review(request.auth, review_id), request.auth)


@router.get("/reviews/{uuid:review_id}", response=Review)
def read_review(
    request: ApiRequest, response: HttpResponse, review_id: UUID, query: Query[Patience]
) -> Review:
    """With `wait`, holds while the review is pending."""
    review = wait_while(
        lambda review: review.is_pending, get_review, review_id, query.wait, request, response
    )
    return Review.of(review, request.auth)


@router.get("/reviews/{uuid:review_id}/evidence", response=Evidence)
def read_evidence(request: ApiRequest, review_id: UUID) -> Evidence:
    """Where each value of the current revision came from."""
    review = get_review(request.auth, review_id)
    return Evidence.of(review, findings_on(review))


@router.post("/reviews/{uuid:review_id}/decisions", response=Review)
def decide(request: ApiRequest, review_id: UUID, body: NewDecision, key: Key = None) -> Review:
    # Arguments sent with `approve` would look accepted, and the original ones would run.
    if (body.args is not None) != (body.type == "edit"):
        raise Invalid.field("args", "An edit needs this, and no other decision takes it.")
    if body.type == "respond" and "value" not in body.model_fields_set:
        raise Invalid.field("value", "This field is required.")
    if body.type != "respond" and body.value is not None:
        raise Invalid.field("value", "Only respond takes a value.")

    def create() -> models.Review:
        if (review := get_review(request.auth, review_id)).is_change:
            return changes.decide(
                actor=request.auth,
                review=review,
                revision=body.revision,
                kind=DecisionType(body.type),
                message=body.message or "",
            )
        return decisions.decide(
            actor=request.auth,
            review=review,
            revision=body.revision,
            kind=DecisionType(body.type),
            content=body.args if body.type == "edit" else body.value,
            message=body.message or "",
            stop_run=body.stop_run,
            varies=body.varies,
        )

    return Review.of(once(request, key, body, create, get_review))

"""The routes for reviews and decisions."""

from datetime import timedelta
from uuid import UUID

from django.http import HttpResponse
from ninja import Query, Router, Status

from approvals import models
from approvals.api import waiting
from approvals.api.auth import ApiRequest
from approvals.api.bodies import NewClaim, NewDecision, NewReview, Paging, Patience
from approvals.api.repeats import Key, once
from approvals.api.resources import Effect, Listing, Review
from approvals.domain.dialects import Request
from approvals.domain.errors import Invalid
from approvals.domain.states import DecisionType, ReviewKind, ReviewStatus
from approvals.queries.effects import get_effect
from approvals.queries.paging import paginate
from approvals.queries.reviews import get_review, visible_reviews
from approvals.services import claims, decisions, posting

router = Router(tags=["reviews"], by_alias=True)

_NO_TERMS = NewClaim(report_within=None)
_TIME_TO_REPORT = timedelta(minutes=15)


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
    return Listing[Review](items=[Review.of(review) for review in page.items], next=page.next)


@router.post("/reviews", response={201: Review})
def post_review(
    request: ApiRequest,
    body: NewReview,
    key: Key = None,
) -> Status[Review]:
    """Ask for approval of an action that the calling agent will carry out, or ask a question."""
    posting.check_request(asked := _request_in(body))

    def create() -> models.Review:
        return posting.post_review(
            actor=request.auth,
            request=asked,
            requester=body.requester or "",
            expires_in=body.expires_in,
            metadata=body.metadata,
        )

    return Status(201, Review.of(once(request, key, body, create, get_review)))


@router.post("/reviews/{uuid:review_id}/claim", response={201: Effect})
def claim_review(
    request: ApiRequest, review_id: UUID, body: NewClaim = _NO_TERMS, key: Key = None
) -> Status[Effect]:
    """Take an approved action, once, to carry it out with the arguments in the answer."""
    claims.reconsider(actor=request.auth, review_id=review_id)

    def create() -> models.Effect:
        within = body.report_within or _TIME_TO_REPORT
        return claims.claim(actor=request.auth, review_id=review_id, report_within=within)

    return Status(201, Effect.of(once(request, key, body, create, get_effect)))


@router.post("/reviews/{uuid:review_id}/withdraw", response=Review)
def withdraw_review(request: ApiRequest, review_id: UUID) -> Review:
    posting.withdraw_review(actor=request.auth, review_id=review_id)
    return Review.of(get_review(request.auth, review_id))


@router.get("/reviews/{uuid:review_id}", response=Review)
def read_review(
    request: ApiRequest, response: HttpResponse, review_id: UUID, query: Query[Patience]
) -> Review:
    """With `wait`, holds while the review is pending."""
    review = get_review(request.auth, review_id)
    waiting.hold(response, query.wait * review.is_pending)
    return Review.of(review)


@router.post("/reviews/{uuid:review_id}/decisions", response=Review)
def decide(
    request: ApiRequest,
    review_id: UUID,
    body: NewDecision,
    key: Key = None,
) -> Review:
    def create() -> models.Review:
        _require_matching_fields(body)
        return decisions.decide(
            actor=request.auth,
            review_id=review_id,
            revision=body.revision,
            kind=DecisionType(body.type),
            content=body.args if body.type == "edit" else body.value,
            message=body.message or "",
        )

    return Review.of(once(request, key, body, create, get_review))


def _require_matching_fields(body: NewDecision) -> None:
    """Arguments sent with `approve` would look accepted, and the original ones would run."""
    if (body.args is not None) != (body.type == "edit"):
        raise Invalid.field("args", "An edit needs this, and no other decision takes it.")
    if body.type == "respond" and "value" not in body.model_fields_set:
        raise Invalid.field("value", "This field is required.")
    if body.type != "respond" and body.value is not None:
        raise Invalid.field("value", "Only respond takes a value.")


def _request_in(body: NewReview) -> Request:
    is_question = body.kind == "question"
    if is_question and (body.args is not None or body.allowed or body.value is None):
        raise Invalid.field("value", "A question needs this, and takes neither args nor allowed.")
    if not is_question and (body.args is None or body.value is not None):
        raise Invalid.field("args", "An action needs this, and takes no value.")
    allowed = ["respond"] if is_question else body.allowed or ["approve", "edit"]
    return Request(
        kind=ReviewKind(body.kind),
        allowed=[DecisionType(kind) for kind in allowed],
        name=body.name,
        content=body.value if is_question else body.args,
        schema=body.json_schema,
        description=body.description or "",
    )

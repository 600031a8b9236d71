"""The routes for reviews and decisions."""

from uuid import UUID

from asgiref.sync import sync_to_async
from ninja import Header, Query, Router, Status

from approvals.api.auth import ApiRequest
from approvals.api.bodies import NewDecision, NewReview, Paging, Patience
from approvals.api.resources import Listing, Review
from approvals.api.waiting import wait_while
from approvals.domain.errors import Invalid
from approvals.domain.states import DecisionType, ReviewStatus
from approvals.queries.paging import paginate
from approvals.queries.reviews import get_review, visible_reviews
from approvals.services import decisions, posting, request_keys

router = Router(tags=["reviews"])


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
    key: str | None = Header(None, alias="Idempotency-Key"),  # type: ignore[type-arg]
) -> Status[Review]:
    """Ask for approval of an action that the calling agent will carry out itself."""

    def create() -> UUID:
        return posting.post_review(
            actor=request.auth,
            name=body.name,
            args=body.args,
            description=body.description or "",
            schema=body.json_schema,
            requester=body.requester or "",
        ).id

    sent = [request.path, body.model_dump()]
    review_id = request_keys.once(actor=request.auth, key=key, request=sent, create=create)
    return Status(201, Review.of(get_review(request.auth, review_id)))


@router.post("/reviews/{uuid:review_id}/withdraw", response=Review)
def withdraw_review(request: ApiRequest, review_id: UUID) -> Review:
    posting.withdraw_review(actor=request.auth, review_id=review_id)
    return Review.of(get_review(request.auth, review_id))


@router.get("/reviews/{uuid:review_id}", response=Review)
async def read_review(request: ApiRequest, review_id: UUID, query: Query[Patience]) -> Review:
    """With `wait`, holds while the review is pending."""

    def is_pending() -> bool:
        reviews = visible_reviews(request.auth)
        return reviews.filter(pk=review_id, status=ReviewStatus.PENDING).exists()

    @sync_to_async
    def read() -> Review:
        return Review.of(get_review(request.auth, review_id))

    review = await read()
    if query.wait and review.status == ReviewStatus.PENDING:
        await wait_while(is_pending, topic=review.run or review.id, seconds=query.wait)
        return await read()
    return review


@router.post("/reviews/{uuid:review_id}/decisions", response=Review)
def decide(
    request: ApiRequest,
    review_id: UUID,
    body: NewDecision,
    key: str | None = Header(None, alias="Idempotency-Key"),  # type: ignore[type-arg]
) -> Review:
    def create() -> UUID:
        _require_matching_fields(body)
        decisions.decide(
            actor=request.auth,
            review_id=review_id,
            revision=body.revision,
            kind=DecisionType(body.type),
            content=body.args if body.type == "edit" else body.value,
            message=body.message or "",
        )
        return review_id

    sent = [request.path, body.model_dump()]
    request_keys.once(actor=request.auth, key=key, request=sent, create=create)
    return Review.of(get_review(request.auth, review_id))


def _require_matching_fields(body: NewDecision) -> None:
    """Arguments sent with `approve` would look accepted, and the original ones would run."""
    if (body.args is not None) != (body.type == "edit"):
        raise Invalid.field("args", "An edit needs this, and no other decision takes it.")
    if body.type == "respond" and "value" not in body.model_fields_set:
        raise Invalid.field("value", "This field is required.")
    if body.type != "respond" and body.value is not None:
        raise Invalid.field("value", "Only respond takes a value.")

from typing import Any
from uuid import UUID

from ninja import Router

from approvals.api.auth import ApiRequest
from approvals.features.receipts.issuing import issue_receipt

router = Router(tags=["reviews"], by_alias=True)


@router.get("/reviews/{uuid:review_id}/receipt", response=dict[str, Any])
def read_receipt(request: ApiRequest, review_id: UUID) -> dict[str, Any]:
    """The signed receipt, which `sayso receipt verify` checks."""
    return issue_receipt(actor=request.auth, review_id=review_id)

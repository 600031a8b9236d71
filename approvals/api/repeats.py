"""`Idempotency-Key`."""

from collections.abc import Callable
from typing import Annotated
from uuid import UUID

from ninja import Header
from pydantic import BaseModel

from approvals.api.auth import ApiRequest
from approvals.domain.values import jsonable
from approvals.services import request_keys

Key = Annotated[
    str | None,
    Header(alias="Idempotency-Key", description="Makes it safe to send this again."),
]


def once(request: ApiRequest, key: str | None, body: BaseModel, create: Callable[[], UUID]) -> UUID:
    sent = [request.path, jsonable(body.model_dump(exclude_none=True))]
    return request_keys.once(actor=request.auth, key=key, request=sent, create=create)

"""`Idempotency-Key`."""

from collections.abc import Callable
from typing import Annotated, TypeVar
from uuid import UUID

from django.db.models import Model
from ninja import Header
from pydantic import BaseModel

from approvals.accounts.actors import Actor
from approvals.api.auth import ApiRequest
from approvals.reviews import request_keys
from sayso_client.shared.values import jsonable

Row = TypeVar("Row", bound=Model)

Key = Annotated[
    str | None,
    Header(alias="Idempotency-Key", description="Makes it safe to send this again."),
]


def once(
    request: ApiRequest,
    key: str | None,
    body: BaseModel,
    create: Callable[[], Row],
    find: Callable[[Actor, UUID], Row],
) -> Row:
    """Give what `create` makes or, if this key has been used, what it made then."""
    if key is None:
        return create()
    sent = [request.path, jsonable(body.model_dump(exclude_none=True))]
    made = request_keys.once(actor=request.auth, key=key, request=sent, create=lambda: create().pk)
    return find(request.auth, made)

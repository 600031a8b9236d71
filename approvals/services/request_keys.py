"""Doing a request once, however often it is sent."""

from collections.abc import Callable
from uuid import UUID

from approvals.domain.errors import Invalid
from approvals.domain.language import gettext as _
from approvals.domain.values import Json, digest
from approvals.models import RequestKey
from approvals.queries.actors import Actor
from approvals.services.transactions import writing


@writing()
def once(*, actor: Actor, key: str | None, request: Json, create: Callable[[], UUID]) -> UUID:
    """Give the id that `create` gave the first time this caller used this key."""
    if key is None:
        return create()
    if not (0 < len(key) <= 255 and key.isprintable()):
        raise Invalid.field("Idempotency-Key", "Must have 1 to 255 printable characters.")
    used = RequestKey.objects.filter(caller=str(actor), key=key).first()
    used = used or RequestKey.objects.create(
        caller=str(actor), key=key, request_digest=digest(request), object_id=create()
    )
    if used.request_digest != digest(request):
        raise Invalid.field("Idempotency-Key", _("This key was already used for another request."))
    return used.object_id

"""Doing a request once, however often it is sent."""

from collections.abc import Callable
from uuid import UUID

from django.db import IntegrityError

from approvals.accounts.actors import Actor
from approvals.db.transactions import lazy_write_transaction
from approvals.domain.errors import Invalid, Refusal
from approvals.models import RequestKey
from sayso_client.shared.language import gettext as _
from sayso_client.shared.values import Json, digest


def once(*, actor: Actor, key: str | None, request: Json, create: Callable[[], UUID]) -> UUID:
    """Give the id that `create` gave the first time this caller used this key."""
    if key is None:
        return create()
    if not (0 < len(key) <= 255 and key.isprintable()):
        raise Invalid.field("Idempotency-Key", "Must have 1 to 255 printable characters.")
    uses = RequestKey.objects.filter(caller=str(actor), key__in=[key, erased(key)])
    try:
        used = uses.first() or _use(str(actor), key, digest(request), create)
    except (IntegrityError, Refusal):
        # The same request may have been under way. This one has been rolled back whole.
        if (twin := uses.first()) is None:
            raise
        used = twin
    if used.request_digest != digest(request):
        raise Invalid.field("Idempotency-Key", _("This key was already used for another request."))
    return used.object_id


def erased(key: str) -> str:
    """What stands for a key that held erased text, so that its request is still not repeated."""
    return f"erased:{digest(key)}"


@lazy_write_transaction()
def _use(caller: str, key: str, request: str, create: Callable[[], UUID]) -> RequestKey:
    made = create()
    return RequestKey.objects.create(caller=caller, key=key, request_digest=request, object_id=made)

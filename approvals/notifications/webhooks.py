"""Webhooks: registering where they go, and queueing them in the transaction of their event."""

import secrets
from base64 import b64encode
from collections.abc import Sequence
from urllib.parse import urlsplit
from uuid import UUID

from django.db.models import QuerySet
from django.utils import timezone

from approvals import audit
from approvals.accounts.actors import WORKER, Actor, require_admin, require_authority
from approvals.db import pubsub
from approvals.db.prepared import prepared
from approvals.db.transactions import publish, write_transaction
from approvals.domain.errors import Conflict, NotFound
from approvals.domain.states import DeliveryStatus, Event, Medium
from approvals.models import Agent, Delivery, Endpoint
from sayso_client.shared.language import gettext as _
from sayso_client.shared.values import JsonObject, dumps, jsonable


@write_transaction()
def add_endpoint(*, actor: Actor, url: str, events: Sequence[str], agent: Agent | None) -> Endpoint:
    require_authority(actor)
    secret = f"whsec_{b64encode(secrets.token_bytes(32)).decode()}"
    endpoint = Endpoint.objects.create(url=url, secret=secret, events=list(events), agent=agent)
    _audit("webhook.added", actor, endpoint)
    return endpoint


@write_transaction()
def set_enabled(*, actor: Actor, endpoint: Endpoint, enabled: bool) -> None:
    if enabled or actor != WORKER:  # The worker turns off an endpoint that has said it is gone.
        require_authority(actor)
    if Endpoint.objects.filter(pk=endpoint.pk, enabled=not enabled).update(enabled=enabled):
        _audit("webhook.enabled" if enabled else "webhook.disabled", actor, endpoint)


@write_transaction()
def delete_endpoint(*, actor: Actor, endpoint: Endpoint) -> None:
    require_authority(actor)
    _audit("webhook.deleted", actor, endpoint)
    Delivery.objects.filter(medium=Medium.WEBHOOK, recipient=endpoint.pk).delete()
    endpoint.delete()


@write_transaction()
def redeliver(*, actor: Actor, endpoint: Endpoint, delivery_id: UUID) -> None:
    """Send it again now, under the same id, whatever pause the endpoint has asked for."""
    require_admin(actor)
    if not endpoint.enabled:
        raise Conflict(_("This endpoint is turned off. Turn it on first."))
    found = Delivery.objects.filter(pk=delivery_id, medium=Medium.WEBHOOK, recipient=endpoint.pk)
    if not found.update(status=DeliveryStatus.QUEUED, due_at=timezone.now(), failures=0):
        raise NotFound(_("There is no such delivery."))
    Endpoint.objects.filter(pk=endpoint.pk).update(retry_after=None)
    publish(pubsub.DELIVERIES)


def queue(event: Event, agent_id: int | None, data: JsonObject) -> None:
    """With no agent, it concerns the whole installation."""
    for endpoint in _enabled():
        if event in endpoint.events and (not agent_id or endpoint.agent_id in (None, agent_id)):
            body = dumps(jsonable({"type": event, "timestamp": timezone.now(), "data": data}))
            Delivery.objects.create(
                medium=Medium.WEBHOOK, recipient=str(endpoint.pk), event=event, body=body
            )
            publish(pubsub.DELIVERIES)


def _audit(action: str, actor: Actor, endpoint: Endpoint) -> None:
    # Only the host: the rest of an address often holds a secret.
    host = urlsplit(endpoint.url).hostname
    audit.record(action, actor, endpoint=endpoint.pk, host=host, events=endpoint.events)


@prepared
def _enabled() -> QuerySet[Endpoint]:
    return Endpoint.objects.filter(enabled=True)

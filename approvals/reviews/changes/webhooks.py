"""Changes to where webhooks go."""

from urllib.parse import urlsplit

from approvals.accounts.actors import Actor
from approvals.domain.changes import ChangeKind
from approvals.models import Agent, Endpoint
from approvals.notifications import webhooks
from approvals.reviews.changes.base import Change
from sayso_client.shared.values import Json


class _OfAnAddress(Change):
    lock = "webhooks"
    url: str

    def subject(self) -> str:
        return urlsplit(self.url).hostname or ""

    def private(self) -> str:
        """The rest of an address often holds a secret, and auditors read the request."""
        return self.url

    def _shown(self, endpoint: Endpoint | None) -> Json:
        return endpoint and {
            "host": self.subject(),
            "events": endpoint.events,
            "agent": endpoint.agent.name if endpoint.agent else "*",
            "enabled": endpoint.enabled,
        }


class AddWebhook(_OfAnAddress):
    kind = ChangeKind.ADD_WEBHOOK
    events: list[str]
    agent: str | None

    @property
    def endpoint(self) -> Endpoint | None:
        alike = Endpoint.objects.filter(url=self.url, agent__name=self.agent).order_by("-pk")
        return next((each for each in alike if each.events == self.events), None)

    def state(self) -> Json:
        return self._shown(self.endpoint)

    def apply(self, actor: Actor) -> None:
        agent = Agent.objects.get(name=self.agent) if self.agent else None
        webhooks.add_endpoint(actor=actor, url=self.url, events=self.events, agent=agent)


class _OfAnEndpoint(_OfAnAddress):
    pk: int

    def state(self) -> Json:
        return self._shown(Endpoint.objects.filter(pk=self.pk).first())


class SwitchWebhook(_OfAnEndpoint):
    """Turning one off waits too, since an auditor may be keeping the signed heads through it."""

    kind = ChangeKind.SWITCH_WEBHOOK
    enabled: bool

    def apply(self, actor: Actor) -> None:
        endpoint = Endpoint.objects.get(pk=self.pk)
        webhooks.set_enabled(actor=actor, endpoint=endpoint, enabled=self.enabled)


class DeleteWebhook(_OfAnEndpoint):
    kind = ChangeKind.DELETE_WEBHOOK

    def apply(self, actor: Actor) -> None:
        webhooks.delete_endpoint(actor=actor, endpoint=Endpoint.objects.get(pk=self.pk))

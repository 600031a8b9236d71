"""The audit trail."""

from datetime import UTC

from django.db import models

from approvals.domain.states import Channel
from approvals.domain.values import JsonObject, digest
from approvals.models.fields import ExactJSONField, choices
from approvals.models.quick import QuickModel

FIRST_HASH = "0" * 64


class AuditEvent(QuickModel):
    """Who did what. Each event's hash covers the hash of the one before it.

    It holds names and ids, not foreign keys, so that it outlives what it is about.
    """

    number = models.PositiveBigIntegerField(primary_key=True)
    at = models.DateTimeField()
    action = models.CharField(max_length=40)
    actor = models.CharField(max_length=220)
    groups = ExactJSONField(default=list)
    channel = models.CharField(max_length=16, choices=choices(Channel))
    run_id = models.UUIDField(null=True, db_index=True)
    review_id = models.UUIDField(null=True, db_index=True)
    details = ExactJSONField(default=dict)
    previous_hash = models.CharField(max_length=64, unique=True)
    hash = models.CharField(max_length=64)

    class Meta:
        ordering = ["number"]

    def __str__(self) -> str:
        return f"{self.number}: {self.action} by {self.actor}"

    @property
    def label(self) -> str:
        return self.action.replace(".", " ").replace("_", " ").capitalize()

    @property
    def subject(self) -> str:
        """Name what it is about, where its details do."""
        about = self.details.get("after") or self.details.get("before") or self.details
        return str(about.get("name") or about.get("agent") or "")

    @property
    def actor_name(self) -> str:
        kind, _, name = self.actor.partition(":")
        return {"user": name, "agent": f"{name} agent"}.get(kind, "Sayso")

    def written(self) -> JsonObject:
        return {**self.contents(), "hash": self.hash}

    def contents(self) -> JsonObject:
        """Give all that the hash covers."""
        return {
            "number": self.number,
            "at": self.at.astimezone(UTC).isoformat(timespec="microseconds"),
            "action": self.action,
            "actor": self.actor,
            "groups": self.groups,
            "channel": str(self.channel),
            "run": str(self.run_id) if self.run_id else None,
            "review": str(self.review_id) if self.review_id else None,
            "details": self.details,
            "previous_hash": self.previous_hash,
        }

    def expected_hash(self) -> str:
        return digest(self.contents())

"""The audit trail."""

from datetime import UTC

from django.db import models

from approvals.domain.states import Channel
from approvals.models.fields import ExactJSONField, choices
from sayso_client.shared.values import JsonObject, digest

FIRST_HASH = "0" * 64
ERASURE = "data.erased"
"""The action of the event that accounts for what an erasure changed."""
UNFINISHED_ERASURE = "data.not_rewritten"
"""The records are rid of the text, but SQLite's files may still hold it."""
REWRITTEN = "data.rewritten"
"""SQLite's files have been rewritten, which finishes every erasure before it."""


class Event(models.Model):
    """Who did what. It holds names and ids, not foreign keys, to outlive what it is about."""

    at = models.DateTimeField()
    action = models.CharField(max_length=40)
    actor = models.CharField(max_length=220)
    groups = ExactJSONField(default=list)
    channel = models.CharField(max_length=16, choices=choices(Channel))
    run_id = models.UUIDField(null=True, db_index=True)
    review_id = models.UUIDField(null=True, db_index=True)
    details = ExactJSONField(default=dict)

    class Meta:
        abstract = True


class UnsealedEvent(Event):
    """On PostgreSQL, an event waits here for its number and its hash, for about a second.

    So does one that a migration writes, on either database.
    """

    def __str__(self) -> str:
        return self.action


class AuditEvent(Event):
    """Each event's hash covers the hash of the one before it."""

    number = models.PositiveBigIntegerField(primary_key=True)
    previous_hash = models.CharField(max_length=64, unique=True)
    hash = models.CharField(max_length=64)
    erased_by = models.PositiveBigIntegerField(
        null=True, help_text="The last erasure that changed its details. Its hash stays as it was."
    )

    class Meta:
        ordering = ["number"]
        permissions = [("audit", "Can read everything in Sayso, and change nothing")]

    def __str__(self) -> str:
        return f"{self.number}: {self.action} by {self.actor}"

    @property
    def remark(self) -> str:
        """What was said with it: a comment, a reason or an error."""
        return str(self.details.get("message") or self.details.get("error") or "")

    @property
    def label(self) -> str:
        return self.action.replace(".", " ").replace("_", " ").capitalize()

    @property
    def subject(self) -> str:
        """Name what it is about, where its details do."""
        about = self.details.get("after") or self.details.get("before") or self.details
        keys = ("holder", "name", "agent", "user", "host")
        return str(next(filter(None, map(about.get, keys)), ""))

    @property
    def actor_name(self) -> str:
        kind, _, name = self.actor.partition(":")
        return {"user": name, "agent": f"{name} agent"}.get(kind, "Sayso")

    def written(self) -> JsonObject:
        erased = {"erased_by": self.erased_by} if self.erased_by else {}
        return {**self.contents(), "hash": self.hash, **erased}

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

"""The servers that a gateway stands in front of, their tools, and the calls that it holds."""

from django.db import models
from django.urls import reverse
from django.utils import timezone

from approvals.models.agents import Agent
from approvals.models.fields import AnyTextField, ExactJSONField
from approvals.models.reviews import Review
from sayso_client.shared.values import is_same


class ToolServer(models.Model):
    agent = models.ForeignKey(Agent, models.PROTECT, related_name="tool_servers")
    key = models.CharField(max_length=64, help_text="What a rule's `server` names.")
    label = AnyTextField()
    seen_at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["agent", "key"], name="one_row_per_server")]

    def __str__(self) -> str:
        """Two servers may differ only in an environment variable, which is never shown."""
        return f"{self.label} ({self.key[-6:]})"

    def get_absolute_url(self) -> str:
        return reverse("approvals:tool_server", args=[self.pk])


class ServerTool(models.Model):
    server = models.ForeignKey(ToolServer, models.CASCADE, related_name="tools")
    name = models.CharField(max_length=150)
    definition = ExactJSONField(help_text="Its description, schema and hints, as last listed.")
    accepted = ExactJSONField(help_text="The same as first listed, or as an admin last accepted.")
    rules_version = models.PositiveBigIntegerField(help_text="When it was first listed.")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["server", "name"], name="one_row_per_tool")]

    def __str__(self) -> str:
        return self.name

    @property
    def has_changed(self) -> bool:
        return not is_same(self.definition, self.accepted)

    @property
    def claims_to_only_read(self) -> bool:
        return self.definition["annotations"].get("readOnlyHint") is True


class HeldCall(models.Model):
    """Leads the same call back to its review, until its caller has heard how it ended."""

    review = models.OneToOneField(Review, models.CASCADE, primary_key=True, related_name="+")
    tool = models.ForeignKey(ServerTool, models.CASCADE, related_name="calls")
    key = models.CharField(max_length=64, help_text="The digest of its arguments, as proposed.")
    definition = models.CharField(max_length=64, help_text="The digest of its tool's, then.")
    is_open = models.BooleanField(default=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["tool", "key"], condition=models.Q(is_open=True), name="one_open_call"
            )
        ]

    def __str__(self) -> str:
        return str(self.pk)

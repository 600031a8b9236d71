"""What a reviewer is shown beside an action: the conversation, the files, and what is known."""

from django.db import models
from django.utils import timezone

from approvals.models.agents import Agent
from approvals.models.fields import AnyTextField
from approvals.models.shared_lists import SharingJSONField


class Transcript(models.Model):
    """The conversation as it stood. Reviews that were opened together share one."""

    digest = models.CharField(max_length=64, primary_key=True)
    messages = SharingJSONField()

    def __str__(self) -> str:
        return self.digest


class KnownValue(models.Model):
    """An effect of this step has succeeded with this value. Only its digest is kept."""

    agent = models.ForeignKey(Agent, models.CASCADE, related_name="+", db_index=False)
    step = AnyTextField()
    key = models.CharField(max_length=64)
    host = AnyTextField(blank=True, help_text="The domain of an address or a link.")
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["agent", "step", "key"], name="known_once")]
        indexes = [
            models.Index(
                fields=["agent", "step", "host"], condition=~models.Q(host=""), name="known_hosts"
            )
        ]

    def __str__(self) -> str:
        return self.key


class File(models.Model):
    """Its content is in the storage, under its SHA-256."""

    digest = models.CharField(max_length=64, primary_key=True)
    size = models.PositiveIntegerField()
    pages = models.PositiveIntegerField(
        null=True, help_text="Null unless it is a PDF or an image. 0 if it is damaged."
    )
    created_at = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return self.digest


class FileContent(models.Model):
    """The default storage's."""

    name = models.CharField(max_length=100, primary_key=True)
    content = models.BinaryField()

    def __str__(self) -> str:
        return self.name

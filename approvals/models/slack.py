"""The connection to Slack, who is who there, and the messages that were sent."""

import uuid

from django.conf import settings
from django.db import models
from django.utils import timezone

from approvals.models.fields import ExactJSONField
from approvals.models.reviews import Review


class SlackConnection(models.Model):
    """There is one row."""

    team = models.CharField(max_length=32, blank=True, help_text="The tokens' workspace.")
    team_name = models.CharField(max_length=200, blank=True)
    titles_only = models.BooleanField(default=False)
    heard_at = models.DateTimeField(null=True, help_text="When a worker last had its socket open.")
    error = models.CharField(max_length=100, blank=True, help_text="Slack's code for the latest.")
    sender = models.UUIDField(null=True, help_text="The one worker that sends, for now.")
    sender_until = models.DateTimeField(default=timezone.now)
    retry_after = models.DateTimeField(default=timezone.now)
    followed = models.PositiveBigIntegerField(null=True, help_text="The last audit event seen.")

    def __str__(self) -> str:
        return self.team_name

    @classmethod
    def current(cls) -> "SlackConnection":
        return cls.objects.filter(pk=1).first() or cls(pk=1)


class SlackAccount(models.Model):
    user = models.OneToOneField(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+")
    team = models.CharField(max_length=32)
    member = models.CharField(max_length=32, help_text="Slack's id of the user.")
    wants_messages = models.BooleanField(default=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["team", "member"], name="linked_once")]

    def __str__(self) -> str:
        return self.member


class SlackCode(models.Model):
    """What a person types in Slack to link their account."""

    user = models.OneToOneField(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+")
    digest = models.CharField(max_length=64, unique=True)
    expires_at = models.DateTimeField()

    def __str__(self) -> str:
        return f"Code of {self.user}"


class SlackMessage(models.Model):
    """It holds no text: what it says is worked out from its reviews whenever they change."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+")
    member = models.CharField(max_length=32)
    is_digest = models.BooleanField(default=False)
    channel = models.CharField(max_length=32, blank=True)
    ts = models.CharField(max_length=32, blank=True, help_text="Slack's id of it, once posted.")
    may_be_posted = models.BooleanField(default=False, help_text="No answer came to a try.")
    shown = models.CharField(max_length=64, blank=True, help_text="The digest of its blocks.")
    due_at = models.DateTimeField(null=True, db_index=True, help_text="Set while it is behind.")
    failures = models.PositiveIntegerField(default=0)
    created_at = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return self.ts


class SlackItem(models.Model):
    message = models.ForeignKey(SlackMessage, models.CASCADE, related_name="items")
    review = models.ForeignKey(Review, models.CASCADE, related_name="+")
    is_their_turn = models.BooleanField(default=True, help_text="A new turn gets a new message.")
    clicks = ExactJSONField(default=list, help_text="The digest of each, so that none is replayed.")

    def __str__(self) -> str:
        return str(self.review_id)

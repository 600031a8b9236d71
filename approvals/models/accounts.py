"""Tokens, and each person's preferences."""

from django.conf import settings
from django.db import models
from django.db.models import Q
from django.utils import timezone

from approvals.models.agents import Agent
from approvals.models.fields import ExactJSONField


class Token(models.Model):
    """A bearer token. Only its SHA-256 is kept."""

    digest = models.CharField(max_length=64, unique=True)
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, null=True, related_name="+")
    agent = models.ForeignKey(Agent, models.CASCADE, null=True, related_name="+")
    name = models.CharField(max_length=100, blank=True)
    starts = ExactJSONField(default=None, help_text="The agents that it may start. None means any.")
    requester = models.ForeignKey(
        settings.AUTH_USER_MODEL,
        models.CASCADE,
        null=True,
        related_name="+",
        help_text="Whom an agent's token always asks for.",
    )
    created_at = models.DateTimeField(default=timezone.now)
    expires_at = models.DateTimeField(null=True)
    revoked_at = models.DateTimeField(null=True)
    used_at = models.DateTimeField(null=True, help_text="To the minute.")

    class Meta:
        constraints = [
            models.CheckConstraint(
                condition=Q(user=None) ^ Q(agent=None), name="token_has_one_holder"
            )
        ]

    def __str__(self) -> str:
        return f"Token of {self.user or self.agent}"

    @property
    def is_expired(self) -> bool:
        return self.expires_at is not None and self.expires_at <= timezone.now()


class Preferences(models.Model):
    """An empty language or time zone means the browser's."""

    user = models.OneToOneField(
        settings.AUTH_USER_MODEL, models.CASCADE, primary_key=True, related_name="sayso_preferences"
    )
    language = models.CharField(max_length=8, blank=True)
    time_zone = models.CharField(max_length=64, blank=True)
    notices = models.BooleanField(default=True)
    shortcuts = models.BooleanField(default=True)
    signed_out_at = models.DateTimeField(null=True, help_text="Earlier sign-ins no longer count.")

    def __str__(self) -> str:
        return f"Preferences of {self.user}"

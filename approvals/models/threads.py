"""Threads that a client of LangGraph's protocol has made. Any other is only its runs."""

from django.conf import settings
from django.db import models
from django.db.models import Q
from django.utils import timezone

from approvals.models.agents import Agent
from approvals.models.fields import ExactJSONField


class Thread(models.Model):
    key = models.CharField(max_length=200, unique=True, help_text="Its runs' `thread_id`.")
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, null=True, related_name="+")
    agent = models.ForeignKey(Agent, models.CASCADE, null=True, related_name="+")
    metadata = ExactJSONField(default=dict)
    created_at = models.DateTimeField(default=timezone.now)
    updated_at = models.DateTimeField(default=timezone.now, help_text="When a run last started.")

    class Meta:
        constraints = [
            models.CheckConstraint(
                condition=Q(user=None) ^ Q(agent=None), name="thread_has_one_owner"
            )
        ]

    def __str__(self) -> str:
        return self.key

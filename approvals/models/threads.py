"""What LangGraph's clients make: threads, and calls from the steps of their own graphs."""

from django.conf import settings
from django.db import models
from django.db.models import Q
from django.utils import timezone

from approvals.models.agents import Agent
from approvals.models.fields import ExactJSONField
from approvals.models.runs import Run


class Thread(models.Model):
    """One that a client has made. Any other is only its runs."""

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


class RemoteCall(models.Model):
    """A `RemoteGraph`'s call from a step of another graph, which may make it again."""

    run = models.OneToOneField(Run, models.CASCADE, related_name="+")
    step = models.CharField(
        max_length=64, db_index=True, help_text="A digest of the caller, its task and the agent."
    )
    digest = models.CharField(max_length=64, help_text="Of the input.")
    is_made = models.BooleanField(default=True, help_text="Since the step last began.")
    is_awaited = models.BooleanField(default=False, help_text="The step stopped at its pause.")

    def __str__(self) -> str:
        return f"Call {self.pk}"

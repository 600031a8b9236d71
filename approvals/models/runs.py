"""Runs, and the jobs that advance them."""

import uuid

from django.conf import settings
from django.db import models
from django.db.models import Q
from django.urls import reverse
from django.utils import timezone

from approvals.domain.states import BUSY, UNFINISHED, RunStatus
from approvals.models.agents import Agent
from approvals.models.fields import AnyTextField, ExactJSONField, choices, one_of
from approvals.models.quick import QuickModel


class Run(QuickModel):
    """One input to a hosted agent, until it ends."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    agent = models.ForeignKey(Agent, models.PROTECT, related_name="runs")
    thread_id = models.CharField(max_length=200, db_index=True)
    status = models.CharField(max_length=16, choices=choices(RunStatus), default=RunStatus.QUEUED)
    started_by_user = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.PROTECT, null=True, related_name="+"
    )
    started_by_agent = models.ForeignKey(Agent, models.PROTECT, null=True, related_name="+")
    input = ExactJSONField()
    context = ExactJSONField(default=dict)
    config = ExactJSONField(default=dict)
    state = ExactJSONField(help_text="The graph's state when it last paused or ended.")
    kept_outputs = ExactJSONField(default=dict, help_text="See runtime/siblings.py.")
    error = AnyTextField(blank=True)
    traceback = AnyTextField(blank=True, help_text="For admins only.")
    attempt = models.UUIDField(null=True, help_text="The one attempt that may write to this run.")
    ending = models.CharField(
        max_length=16,
        choices=choices(RunStatus),
        blank=True,
        help_text="The status that the run takes once its started effects are over.",
    )
    parent = models.ForeignKey("self", models.PROTECT, null=True, related_name="forks")
    family = models.UUIDField(null=True, help_text="Shared by a run and all that descend from it.")
    forked_at = models.CharField(max_length=64, blank=True, help_text="The parent's checkpoint.")
    fork_edits = ExactJSONField(default=dict)
    pruned = models.BooleanField(default=False, help_text="Its checkpoints have been deleted.")
    awaits_unpause = models.BooleanField(default=False)
    created_at = models.DateTimeField(default=timezone.now, db_index=True)
    ended_at = models.DateTimeField(null=True)

    class Meta:
        constraints = [
            one_of("status", RunStatus, name="run_status_is_known"),
            models.UniqueConstraint(
                fields=["thread_id"],
                condition=Q(status__in=[status.value for status in UNFINISHED]),
                name="one_unfinished_run_per_thread",
            ),
            models.CheckConstraint(
                condition=Q(started_by_user=None) ^ Q(started_by_agent=None),
                name="run_has_one_starter",
            ),
            models.CheckConstraint(
                condition=Q(status=RunStatus.RUNNING.value) ^ Q(attempt=None),
                name="run_has_an_attempt_while_running",
            ),
        ]

        indexes = [models.Index(fields=["family"], condition=~Q(family=None), name="run_families")]

    def __str__(self) -> str:
        return f"Run {self.id}"

    def get_absolute_url(self) -> str:
        return reverse("approvals:run", args=[self.id])

    @property
    def started_by(self) -> str:
        return str(self.started_by_user or self.started_by_agent)

    @property
    def is_busy(self) -> bool:
        return self.status in BUSY

    @property
    def is_unfinished(self) -> bool:
        return self.status in UNFINISHED


class Job(QuickModel):
    """Says "advance this run". It stays until an attempt has settled, so a crash repeats it."""

    run = models.ForeignKey(Run, models.CASCADE, related_name="jobs")
    due_at = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return f"Advance {self.run_id}"

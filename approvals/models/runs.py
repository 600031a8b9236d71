"""Runs."""

import uuid

from django.conf import settings
from django.db import models
from django.db.models import Q
from django.urls import reverse
from django.utils import timezone

from approvals.domain.search import words_of
from approvals.domain.states import BUSY, UNFINISHED, RunStatus
from approvals.models.agents import Agent
from approvals.models.base import LockedModel
from approvals.models.fields import AnyTextField, ExactJSONField, choices, one_of
from approvals.models.shared_lists import SharingJSONField
from sayso_client.shared.values import Json


class Run(LockedModel):
    """One input to a hosted agent, until it ends."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    agent = models.ForeignKey(Agent, models.PROTECT, related_name="runs")
    thread_id = models.CharField(max_length=200, db_index=True)
    status = models.CharField(max_length=16, choices=choices(RunStatus), default=RunStatus.QUEUED)
    started_by_user = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.PROTECT, null=True, related_name="+"
    )
    started_by_agent = models.ForeignKey(Agent, models.PROTECT, null=True, related_name="+")
    requester = models.CharField(max_length=254, blank=True, help_text="As its starter says.")
    requester_is_verified = models.BooleanField(default=False, help_text="The token names them.")
    input = ExactJSONField(help_text="Without its secrets, once they are known to be such.")
    secret_input = ExactJSONField(
        default=None, help_text="The input as it was given, if that differs."
    )
    secrets = ExactJSONField(default=list, help_text="What to strike out of all that is shown.")
    words = AnyTextField(blank=True, help_text="Its input's values, in lower case, for search.")
    context = ExactJSONField(default=dict)
    config = ExactJSONField(default=dict)
    state = SharingJSONField(help_text="The graph's state when it last paused or ended.")
    kept_outputs = ExactJSONField(default=dict, help_text="See hosting/tool_results.py.")
    error = AnyTextField(blank=True)
    traceback = AnyTextField(blank=True, help_text="For admins only.")
    attempt = models.UUIDField(null=True, help_text="The one attempt that may write to this run.")
    due_at = models.DateTimeField(null=True, help_text="When it is next to be advanced.")
    job = models.UUIDField(null=True, help_text="On PostgreSQL, the one job that may advance it.")
    crash_count = models.PositiveSmallIntegerField(
        default=0, help_text="How many of its attempts in a row have ended with their process."
    )
    has_begun = models.BooleanField(default=False)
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
    has_own_input = models.BooleanField(default=False, help_text="It is a fork with a new input.")
    is_follow_up = models.BooleanField(default=False, help_text="Its thread had an earlier run.")
    left_undone = models.BooleanField(
        default=False, help_text="It ended with an action that was refused, failed or never ran."
    )
    declined = models.BooleanField(default=False, help_text="The last word on it was a no.")
    pruned = models.BooleanField(default=False, help_text="Its checkpoints have been deleted.")
    stream_modes = ExactJSONField(default=list, help_text="What someone has asked to follow.")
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

        indexes = [
            models.Index(fields=["family"], condition=Q(family__isnull=False), name="run_families"),
            models.Index(fields=["status", "due_at"], name="runs_by_status"),
            models.Index(fields=["agent"], condition=Q(awaits_unpause=True), name="runs_held_back"),
        ]

    def __str__(self) -> str:
        return f"Run {self.id}"

    def get_absolute_url(self) -> str:
        return reverse("approvals:run", args=[self.id])

    @property
    def started_by(self) -> str:
        user = self.started_by_user
        return user.get_username() if user else str(self.started_by_agent)

    def index(self) -> None:
        """Set what it can be found by."""
        given = self.own_input
        messages = given.get("messages") if isinstance(given, dict) else None
        about = f"{self.id} {self.thread_id} {self.agent.name} {self.started_by} {self.requester}"
        self.words = words_of(about, [given, messages[-3:] if type(messages) is list else messages])

    @property
    def graph_input(self) -> Json:
        return self.input if self.secret_input is None else self.secret_input

    @property
    def own_input(self) -> Json:
        """For a fork, the original's input as the fork's edits leave it."""
        if not (self.fork_edits and isinstance(self.input, dict)):
            return self.input
        return self.input | {n: v for n, v in self.fork_edits.items() if n != "messages"}

    @property
    def was_stopped(self) -> bool:
        """Whether a cancel or a rejection ended it. Unlike a failed run, it never goes on."""
        return self.status in (RunStatus.CANCELLED, RunStatus.REJECTED)

    @property
    def is_busy(self) -> bool:
        return self.status in BUSY

    @property
    def is_unfinished(self) -> bool:
        return self.status in UNFINISHED

"""What a run has done, as pages and the API show it. LangGraph's own tables are what it runs on."""

import uuid

from django.db import models
from django.utils import timezone

from approvals.domain.states import RunStatus
from approvals.models.fields import AnyTextField, ExactJSONField, choices
from approvals.models.runs import Run
from approvals.models.shared_lists import SharingJSONField


class Step(models.Model):
    """One try at one node. Going on from a pause is the same try."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    run = models.ForeignKey(Run, models.CASCADE, related_name="steps", db_index=False)
    task = AnyTextField()
    path = AnyTextField()
    number = models.IntegerField(help_text="Which round of its own graph or subgraph.")
    checkpoint = models.CharField(max_length=64, blank=True, help_text="The one just before it.")
    try_number = models.PositiveIntegerField(default=1)
    status = models.CharField(max_length=16, choices=choices(RunStatus))
    created_at = models.DateTimeField(default=timezone.now)
    seconds = models.FloatField(default=0, help_text="Spent working, not waiting for a person.")
    changes = ExactJSONField(default=dict)
    tokens_in = models.PositiveBigIntegerField(default=0)
    tokens_out = models.PositiveBigIntegerField(default=0)
    asked_a_model = models.BooleanField(default=False)
    error = AnyTextField(blank=True)
    traceback = AnyTextField(blank=True)

    class Meta:
        indexes = [models.Index(fields=["run", "created_at"], name="steps_of_a_run")]

    def __str__(self) -> str:
        return self.path


class Checkpoint(models.Model):
    """The state between two rounds of a run's graph, mostly as a difference from the one before."""

    run = models.ForeignKey(Run, models.CASCADE, related_name="checkpoints", db_index=False)
    key = models.CharField(max_length=64, help_text="LangGraph's id for it. Later ones sort later.")
    number = models.IntegerField()
    next = ExactJSONField(help_text="The nodes that run from here.")
    is_whole = models.BooleanField()
    replaced = SharingJSONField()
    extended = ExactJSONField(help_text="What was added to the end of each list.")
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["run", "key"], name="one_row_per_checkpoint")
        ]

    def __str__(self) -> str:
        return self.key

    @property
    def is_between_runs(self) -> bool:
        return self.next in ([], ["__start__"])

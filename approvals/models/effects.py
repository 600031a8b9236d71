"""Effects: the record of each execution of an irreversible step."""

import uuid
from datetime import timedelta

from django.conf import settings
from django.db import models
from django.utils import timezone

from approvals.domain.states import EffectStatus, Resolution
from approvals.models.fields import AnyTextField, ExactJSONField, choices, one_of
from approvals.models.quick import QuickModel
from approvals.models.reviews import Review
from approvals.models.runs import Run

MAX_DOUBTS = 3
"""After this many unclear ends, even a repeatable step goes to a person."""
KEYS_LAST = timedelta(hours=23)
"""And after this long, because providers such as Stripe forget a key after a day."""


class Effect(QuickModel):
    """Committed as `started` before the step runs, so a crash can never hide that it did."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    run = models.ForeignKey(Run, models.PROTECT, null=True, related_name="effects")
    review = models.OneToOneField(Review, models.PROTECT, related_name="effect")
    name = AnyTextField()
    args = ExactJSONField()
    digest = models.CharField(max_length=64)
    idempotency_key = models.UUIDField(unique=True)
    repeatable = models.BooleanField(default=False)
    status = models.CharField(max_length=16, choices=choices(EffectStatus))
    starts = models.PositiveIntegerField(default=0)
    doubts = models.PositiveIntegerField(
        default=0, help_text="Unclear ends that nobody has explained."
    )
    result = ExactJSONField()
    typed_result = models.BinaryField(null=True, help_text="The result as the graph gets it back.")
    error = AnyTextField(blank=True)
    resolution = models.CharField(max_length=16, choices=choices(Resolution), blank=True)
    resolution_message = AnyTextField(blank=True)
    resolved_by = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.PROTECT, null=True, related_name="+"
    )
    created_at = models.DateTimeField(default=timezone.now)
    report_by = models.DateTimeField(null=True, help_text="For an outside agent's claim.")
    ended_at = models.DateTimeField(null=True)

    class Meta:
        constraints = [one_of("status", EffectStatus, name="effect_status_is_known")]
        indexes = [
            models.Index(fields=["run", "status"], name="effects_of_a_run"),
            models.Index(fields=["status", "report_by"], name="effects_by_status"),
        ]

    def __str__(self) -> str:
        return f"{self.name} ({self.status})"

    @property
    def is_abandoned(self) -> bool:
        return self.resolution == Resolution.ABANDON

    @property
    def repeats_itself(self) -> bool:
        is_fresh = self.doubts < MAX_DOUBTS and timezone.now() - self.created_at < KEYS_LAST
        return self.status == EffectStatus.UNKNOWN and self.repeatable and is_fresh

    @property
    def may_start(self) -> bool:
        """Whether running the step now cannot do anything a second time."""
        safe = self.status in (EffectStatus.SUSPENDED, EffectStatus.FAILED) or self.repeats_itself
        return safe and not self.is_abandoned

"""Effects: the record of each execution of an irreversible step."""

import uuid
from datetime import timedelta

from django.conf import settings
from django.db import models
from django.utils import timezone

from approvals.domain.states import EffectStatus, Resolution, StepKind
from approvals.models.fields import AnyTextField, ExactJSONField, choices, one_of
from approvals.models.reviews import Review
from approvals.models.runs import Run
from approvals.models.shared_lists import SharingJSONField
from approvals.models.votes import Vote

MAX_UNKNOWN_ENDS = 3
"""After this many unclear ends, even a repeatable step goes to a person."""
KEYS_LAST = timedelta(hours=23)
"""And after this long, because providers such as Stripe forget a key after a day."""


class Effect(models.Model):
    """Committed as `started` before the step runs, so a crash can never hide that it did."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    run = models.ForeignKey(Run, models.PROTECT, null=True, related_name="effects")
    review = models.OneToOneField(Review, models.PROTECT, related_name="effect")
    name = AnyTextField()
    args = SharingJSONField()
    digest = models.CharField(max_length=64)
    idempotency_key = models.UUIDField(unique=True)
    repeatable = models.BooleanField(default=False)
    status = models.CharField(max_length=16, choices=choices(EffectStatus))
    starts = models.PositiveIntegerField(default=0)
    unknown_count = models.PositiveIntegerField(
        default=0, help_text="Unclear ends that nobody has explained."
    )
    result = ExactJSONField()
    typed_result = models.BinaryField(null=True, help_text="The result as the graph gets it back.")
    error = AnyTextField(blank=True)
    traceback = AnyTextField(blank=True, help_text="For admins only.")
    words = AnyTextField(blank=True, help_text="Its result's values, in lower case, for search.")
    resolution = models.CharField(max_length=16, choices=choices(Resolution), blank=True)
    resolution_message = AnyTextField(blank=True)
    resolved_at = models.DateTimeField(null=True)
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
            models.Index(fields=["ended_at"], name="effects_by_end"),
        ]

    def __str__(self) -> str:
        return f"{self.name} ({self.status})"

    @property
    def is_abandoned(self) -> bool:
        return self.resolution == Resolution.ABANDON

    @property
    def is_of_a_released_node(self) -> bool:
        """Whether it is a node or a task that ran on an answer, where words make no result."""
        return hasattr(self, "released_step") and self.released_step.kind == StepKind.NODE

    @property
    def not_yet(self) -> str:
        """Why it is not complete, if the provider has only accepted it so far."""
        result = self.result[0] if isinstance(self.result, list) and self.result else self.result
        return str(result.get("not_yet") or "") if isinstance(result, dict) else ""

    @property
    def has_acted(self) -> bool:
        """Whether it did something, or may have."""
        return self.status != EffectStatus.FAILED or self.is_abandoned

    @property
    def repeats_itself(self) -> bool:
        is_fresh = (
            self.unknown_count < MAX_UNKNOWN_ENDS and timezone.now() - self.created_at < KEYS_LAST
        )
        return self.status == EffectStatus.UNKNOWN and self.repeatable and is_fresh

    @property
    def may_start(self) -> bool:
        """Whether running the step now cannot do anything a second time."""
        safe = self.status in (EffectStatus.SUSPENDED, EffectStatus.FAILED) or self.repeats_itself
        return safe and not self.is_abandoned


class RetryVote(Vote):
    """Someone's word on an unknown outcome that one person cannot settle alone.

    These are cleared whenever it becomes unknown, or someone says something else.
    """

    effect = models.ForeignKey(Effect, models.CASCADE, related_name="retry_votes")
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+")
    outcome = models.CharField(max_length=16, choices=choices(Resolution), default="retry")
    result = ExactJSONField(default=None)

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return f"Retry by {self.user}"

"""The steps that run on the strength of an answer to a plain `interrupt()`."""

from django.db import models
from django.utils import timezone

from approvals.domain.states import Distance, EffectStatus, StepKind
from approvals.models.effects import Effect
from approvals.models.fields import AnyTextField, ExactJSONField, choices
from approvals.models.reviews import Review
from approvals.models.runs import Run


class ReleasedStep(models.Model):
    """Committed as `started` before the step runs, so that it is never started again unasked.

    Nothing says which of these steps acts, and most do not. So this is one light row, and the
    step gets a review and an effect of its own only once a person must say what happened.
    A step that takes several answers has a row for each.
    """

    id = models.UUIDField(primary_key=True)
    run = models.ForeignKey(Run, models.PROTECT, related_name="released_steps")
    answer = models.ForeignKey(Review, models.PROTECT, related_name="released_steps")
    key = AnyTextField(help_text="The same on every entry. It begins with any enclosing step's.")
    task = AnyTextField()
    kind = models.CharField(max_length=16, choices=choices(StepKind))
    name = AnyTextField()
    args = ExactJSONField(help_text="Only the short ones.")
    distance = models.CharField(max_length=16, choices=choices(Distance))
    in_send_worker = models.BooleanField(default=False)
    is_effect = models.BooleanField(default=False, help_text="It has an approval of its own.")
    status = models.CharField(max_length=16, choices=choices(EffectStatus))
    attempt = models.UUIDField(help_text="The one that last started it.")
    may_repeat = models.BooleanField(default=False, help_text="It may start again, unasked.")
    waits_for = ExactJSONField(default=list, help_text="The keys that it is paused on.")
    needs_consent = models.BooleanField(
        default=False, help_text="It goes on only for someone who was told that it runs again."
    )
    consents = ExactJSONField(default=list, help_text="Those that it has already gone on with.")
    output = models.BinaryField(null=True, help_text="A tool call's, for when its node runs again.")
    effect = models.OneToOneField(Effect, models.PROTECT, null=True, related_name="released_step")
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        ordering = ["created_at"]

    def __str__(self) -> str:
        return f"{self.name} ({self.outcome})"

    @property
    def failed_unclearly(self) -> bool:
        """Whether it raised, and nothing says that it had not acted by then."""
        is_in_doubt = self.distance == Distance.ASKED or not self.may_repeat
        return self.status == EffectStatus.FAILED and is_in_doubt and not self.effect_id

    @property
    def was_cut_off(self) -> bool:
        """Whether its run ended first, as by a cancel, so that nobody will hear how it went."""
        is_open = self.status == EffectStatus.STARTED and not self.effect_id
        return is_open and not self.run.is_unfinished

    @property
    def outcome(self) -> str:
        if self.effect:
            return self.effect.status
        return EffectStatus.UNKNOWN if self.was_cut_off else self.status

"""The versions of what a review asks, and what people have said of them."""

from uuid import UUID

from django.conf import settings
from django.db import models
from django.db.models import Q, QuerySet
from django.utils import timezone

from approvals.db.prepared import prepared
from approvals.domain.states import VOTES, Channel, DecisionType
from approvals.models.fields import AnyTextField, ExactJSONField, choices, one_of
from approvals.models.shared_lists import SharingJSONField
from approvals.models.votes import Vote
from sayso_client.shared import secrets
from sayso_client.shared.values import Json


class Revision(models.Model):
    """One version of what a review asks. An edit makes the next. Only an erasure changes it."""

    review = models.ForeignKey("approvals.Review", models.PROTECT, related_name="revisions")
    number = models.PositiveIntegerField()
    content = SharingJSONField(help_text="An action's arguments, or a question's payload.")
    secrets = ExactJSONField(default=list, help_text="What is masked in `content`, by path.")
    evidence = ExactJSONField(default=dict, help_text="Where each value came from.")
    digest = models.CharField(max_length=64, db_index=True)
    erased_by = models.PositiveBigIntegerField(null=True, help_text="The erasure's audit event.")
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        ordering = ["number"]
        constraints = [
            models.UniqueConstraint(fields=["review", "number"], name="revisions_are_numbered")
        ]

    def __str__(self) -> str:
        return f"Revision {self.number}"

    @property
    def unmasked(self) -> Json:
        """The content with its secrets. It is for the step and the rules, and never for people."""
        return secrets.joined(self.content, self.secrets)


class Decision(Vote):
    """One person's word on one revision or, with no user, the rules'."""

    review = models.ForeignKey("approvals.Review", models.PROTECT, related_name="decisions")
    revision = models.ForeignKey(Revision, models.PROTECT, related_name="decisions")
    revision_number = models.PositiveIntegerField()
    # With an index of its own, SQLite would look for one review's votes among all of a person's.
    user = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.PROTECT, null=True, related_name="+", db_index=False
    )
    caller = AnyTextField(blank=True, help_text="The agent that a rule let answer, if one did.")
    rule = models.CharField(max_length=150, blank=True)
    type = models.CharField(max_length=16, choices=choices(DecisionType))
    value = ExactJSONField()
    message = AnyTextField(blank=True)
    varies = ExactJSONField(default=list, help_text="Fields that they said may differ next time.")
    findings = ExactJSONField(default=list, help_text="The warnings that stood beside the values.")
    counts = models.BooleanField(default=True, help_text="Towards what the rules ask.")
    by_requester = models.BooleanField(default=False, help_text="They had asked for it.")
    seconds_open = models.FloatField(null=True, help_text="How long its own page had been open.")
    channel = models.CharField(max_length=16, choices=choices(Channel))
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        ordering = ["id"]
        constraints = [
            one_of("type", DecisionType, name="decision_type_is_known"),
            models.UniqueConstraint(
                # One that did not count, such as a later stage's edit, may be followed by another.
                fields=["revision", "user", "stage", "confirmed_with"],
                condition=Q(type__in=[vote.value for vote in VOTES]),
                name="one_vote_per_person",
            ),
        ]
        indexes = [models.Index(fields=["type", "user"], name="decisions_of_a_person")]

    def __str__(self) -> str:
        return f"{self.type} by {self.by}"

    @property
    def by(self) -> str:
        if self.user:
            return self.user.get_username()
        if self.is_by_operator:
            return "an operator"
        return self.caller or (self.rule and f"the rule “{self.rule}”")

    @property
    def is_by_operator(self) -> bool:
        return self.channel == Channel.COMMAND and not (self.user_id or self.caller)


@prepared
def revisions_of(review_id: UUID) -> QuerySet[Revision]:
    return Revision.objects.filter(review=review_id)


@prepared
def decisions_on(review_id: UUID) -> QuerySet[Decision]:
    return Decision.objects.filter(review=review_id).select_related("user")

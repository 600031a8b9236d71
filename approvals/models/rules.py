"""Rules, and the calls that they are about."""

from functools import lru_cache

from django.conf import settings
from django.db import models
from django.utils import timezone

from approvals.domain.message_codes import MessageCode, worded
from approvals.domain.states import Channel, Fate, StepKind
from approvals.models.agents import Agent
from approvals.models.fields import AnyTextField, ExactJSONField, choices
from approvals.models.runs import Run
from approvals.policy.rule import Rule, SuspendedRule
from approvals.policy.totals import Tally
from sayso_client.shared.values import dumps


# Rules are read before every step, and seldom change.
@lru_cache(maxsize=4096)
def parsed_rule(text: str, *, is_suspended: bool = False) -> Rule:
    return (SuspendedRule if is_suspended else Rule).model_validate_json(text)


class RuleChange(models.Model):
    """Its id is the rules' version. Waiting reviews catch up with it after it has committed."""

    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.SET_NULL, null=True, related_name="+")
    channel = models.CharField(max_length=16, choices=choices(Channel))
    renamed = ExactJSONField(default=dict, help_text="Each rule's new name, by its old one.")
    created_at = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return f"Version {self.pk} of the rules"


class StoredRule(models.Model):
    name = models.CharField(max_length=150, unique=True)
    definition = ExactJSONField(help_text="The rule as the rule file writes it.")
    position = models.PositiveIntegerField()
    version = models.PositiveBigIntegerField(default=0, help_text="When it last changed.")
    suspended_for = models.CharField(max_length=32, blank=True, help_text="A remark's code.")
    suspended_by = models.ForeignKey(
        "approvals.Review", models.PROTECT, null=True, related_name="+"
    )
    restored_at = models.DateTimeField(null=True)

    class Meta:
        ordering = ["position"]
        permissions = [("administer", "Can administer Sayso")]

    def __str__(self) -> str:
        return self.name

    @property
    def rule(self) -> Rule:
        return parsed_rule(dumps(self.definition))

    @property
    def why_suspended(self) -> str:
        return self.suspended_for and worded([MessageCode[self.suspended_for].coded()])


class StepCall(models.Model):
    """One call of a node or tool, reviewed or not. Rolling totals and rule trials read these."""

    agent = models.ForeignKey(Agent, models.PROTECT, related_name="calls")
    run = models.ForeignKey(Run, models.CASCADE, null=True, related_name="calls")
    key = models.CharField(max_length=80)
    kind = models.CharField(max_length=16, choices=choices(StepKind))
    name = AnyTextField()
    server = models.CharField(max_length=64, blank=True, help_text="The key of a gateway's.")
    args = ExactJSONField(help_text="Only the short ones, as last edited.")
    digests = ExactJSONField(default=dict, help_text="What stands for each long one.")
    units = ExactJSONField(default=dict, help_text="The currency and units of each amount.")
    fate = models.CharField(max_length=16, choices=choices(Fate), default=Fate.RAN)
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["run", "key"], name="one_row_per_call")]
        indexes = [models.Index(fields=["agent", "name", "created_at"], name="calls_of_a_step")]

    def __str__(self) -> str:
        return self.name

    @property
    def step_kind(self) -> StepKind:
        return StepKind(self.kind)

    def count_as(self, tally: Tally) -> None:
        self.args, self.digests, self.units = tally.args, tally.digests, tally.units


class WatchedCall(models.Model):
    """A call that a rule with a cap or with spot checks allowed, or sent to be checked."""

    rule = models.ForeignKey(StoredRule, models.CASCADE, related_name="calls", db_index=False)
    review = models.ForeignKey("approvals.Review", models.CASCADE, related_name="+")
    is_check = models.BooleanField()
    has_passed = models.BooleanField(null=True, help_text="For a check, once it has closed.")
    amount = models.DecimalField(
        max_digits=26, decimal_places=8, help_text="What it uses of a cap."
    )
    unit = models.CharField(max_length=16, help_text="The digest of its field and its currency.")
    key = models.CharField(max_length=64, help_text="The digest of all of it but its wording.")
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        indexes = [models.Index(fields=["rule", "is_check", "created_at"], name="calls_of_a_rule")]

    def __str__(self) -> str:
        return str(self.review_id)

"""Who must decide a review, and by when."""

import json
from datetime import UTC, datetime
from functools import lru_cache

from django.conf import settings
from django.db import models

from approvals.models.base import LockedModel
from approvals.models.fields import ExactJSONField
from approvals.policy.verdicts import Requirement
from sayso_client.shared.values import dumps

_NEVER = datetime(9000, 1, 1, tzinfo=UTC)


# A decision asks for them a dozen times, and most reviews have the same few.
@lru_cache(maxsize=1024)
def _parsed(text: str) -> Requirement:
    return Requirement.model_validate(json.loads(text))


class RoutingMixin(LockedModel):
    requester = models.CharField(max_length=254, blank=True)
    requester_is_verified = models.BooleanField(default=False, help_text="The token names them.")
    needs_person = models.BooleanField(default=True, help_text="Even when no rule matches.")
    automatic = models.BooleanField(default=False, help_text="The rules settled it unseen.")
    spot_check = models.BooleanField(default=False, help_text="Told to nobody while it waits.")
    requirements = ExactJSONField(default=list, help_text="The rules that apply, as they stood.")
    rules_version = models.PositiveBigIntegerField(
        default=0, help_text="The rules that it has met."
    )
    groups = models.ManyToManyField("auth.Group", related_name="+")
    barred = models.ManyToManyField(
        settings.AUTH_USER_MODEL, related_name="+", help_text="Those who may only reject it."
    )
    stage = models.PositiveSmallIntegerField(default=1, help_text="The one that is open.")
    stage_opened_at = models.DateTimeField(null=True, help_text="If that was after it was asked.")
    assignee = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.SET_NULL, null=True, related_name="+", db_index=False
    )
    idle_groups = models.ManyToManyField(
        "auth.Group", related_name="+", help_text="Those of its groups that it is not waiting for."
    )
    wanted_by = models.DateTimeField(null=True, help_text="An outside agent's own deadline.")
    expires_at = models.DateTimeField(null=True)
    deadline = models.DateTimeField(default=_NEVER, help_text="`expires_at`, for sorting.")
    due_at = models.DateTimeField(null=True, help_text="Its next escalation, or its expiry.")

    class Meta:
        abstract = True

    @property
    def required(self) -> list[Requirement]:
        return [_parsed(dumps(each)) for each in self.requirements]

    def expire_at(self, moment: datetime | None, **values: object) -> None:
        self.update(expires_at=moment, deadline=moment or _NEVER, **values)

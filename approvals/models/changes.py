"""Changes to the settings that wait for a second person."""

from django.conf import settings
from django.db import models

from approvals.models.fields import ExactJSONField
from approvals.models.reviews import Review


class ChangeRequest(models.Model):
    """Its review's arguments say what is there before and after."""

    review = models.OneToOneField(Review, models.PROTECT, primary_key=True, related_name="change")
    proposer = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="+")
    group = models.ForeignKey(
        "auth.Group",
        models.SET_NULL,
        null=True,
        related_name="+",
        help_text="The agent's owners, if one of them proposed it. They may decide it too.",
    )
    arguments = ExactJSONField(
        help_text="How to make it. Dropped on closing, as they may hold a secret."
    )

    def __str__(self) -> str:
        return str(self.review)

"""What every vote says of whose it is, and how its voter proved who they are."""

from django.conf import settings
from django.db import models
from django.utils import timezone

from approvals.domain.states import Factor
from approvals.models.fields import ExactJSONField, choices


class Confirmation(models.Model):
    """A code or a passkey, given for one approval."""

    subject = models.CharField(max_length=200, help_text="The review, revision and digest.")
    nonce = models.CharField(max_length=64, unique=True)
    factor = models.CharField(max_length=16, choices=choices(Factor))
    assertion = ExactJSONField(default=dict, help_text="A passkey's, with its public key.")
    created_at = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return f"{self.factor} for {self.subject}"


class UsedCode(models.Model):
    """An authenticator's code that has been given for an approval."""

    key = models.CharField(max_length=64, primary_key=True, help_text="Of the user and the code.")
    used_at = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return self.key


class Vote(models.Model):
    on_behalf_of = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.PROTECT, null=True, related_name="+", db_index=False
    )
    stage = models.PositiveSmallIntegerField(default=1, help_text="The one that it was cast in.")
    confirmed_with = models.CharField(max_length=16, choices=choices(Factor), blank=True)
    confirmation = models.OneToOneField(Confirmation, models.PROTECT, null=True, related_name="+")

    class Meta:
        abstract = True

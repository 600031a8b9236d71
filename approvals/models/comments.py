"""What reviewers see around a review: comments, colleagues and related reviews."""

from django.conf import settings
from django.db import models
from django.utils import timezone

from approvals.models.fields import AnyTextField
from approvals.models.reviews import Review


class Comment(models.Model):
    """For other people. The agent never sees it."""

    review = models.ForeignKey(Review, models.PROTECT, related_name="comments")
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="+")
    text = AnyTextField()
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return f"Comment by {self.user}"


class Participant(models.Model):
    """Someone whom a review concerns by name, and not only through a group."""

    review = models.ForeignKey(Review, models.CASCADE, related_name="participants", db_index=False)
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+")
    is_needed_later = models.BooleanField(default=False, help_text="So it is not their turn.")
    is_awaited = models.BooleanField(default=False)
    is_asked = models.BooleanField(default=False, help_text="Whether it was by “Also ask”.")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["review", "user"], name="takes_part_once")]

    def __str__(self) -> str:
        return str(self.user)


class Presence(models.Model):
    """Someone has this review open."""

    review = models.ForeignKey(Review, models.CASCADE, related_name="+")
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+")
    until = models.DateTimeField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["review", "user"], name="present_once")]

    def __str__(self) -> str:
        return str(self.user)


class Mention(models.Model):
    """An order, a payee or the like that a review is about."""

    review = models.ForeignKey(Review, models.CASCADE, related_name="mentions")
    key = models.CharField(max_length=64)

    class Meta:
        indexes = [models.Index(fields=["key", "id"], name="latest_mentions")]

    def __str__(self) -> str:
        return self.key

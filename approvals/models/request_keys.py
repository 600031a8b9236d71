"""What makes `Idempotency-Key` work."""

from django.db import models


class RequestKey(models.Model):
    """Remembers what a caller's request made, so that sending it again makes nothing new."""

    caller = models.CharField(max_length=220)
    key = models.CharField(max_length=255)
    request_digest = models.CharField(max_length=64)
    object_id = models.UUIDField()
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["caller", "key"], name="one_use_per_key")]

    def __str__(self) -> str:
        return self.key

"""What makes a form safe to send twice."""

from django.db import models
from django.utils import timezone


class FormSubmission(models.Model):
    key = models.CharField(max_length=64, primary_key=True)
    location = models.TextField(blank=True, help_text="Where it led. Empty while it is under way.")
    created_at = models.DateTimeField(default=timezone.now, db_index=True)

    def __str__(self) -> str:
        return self.key

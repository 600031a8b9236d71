"""Who stands in for whom, and when."""

from datetime import datetime

from django.conf import settings
from django.db import models
from django.db.models import F, Q, QuerySet


class Deputyship(models.Model):
    person = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+")
    deputy = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+")
    starts_at = models.DateTimeField()
    ends_at = models.DateTimeField(help_text="The last moment of the last day.")

    class Meta:
        ordering = ["starts_at", "id"]
        constraints = [
            models.CheckConstraint(condition=~Q(person=F("deputy")), name="deputy_is_someone_else")
        ]

    def __str__(self) -> str:
        return f"{self.deputy} for {self.person}"


def deputyships_at(moment: datetime) -> QuerySet[Deputyship]:
    return Deputyship.objects.filter(starts_at__lte=moment, ends_at__gte=moment).order_by()

"""Messages that Sayso sends by itself: notices to people, and webhooks to programs."""

import uuid

from django.db import models
from django.urls import reverse
from django.utils import timezone

from approvals.domain.states import DeliveryStatus, Medium
from approvals.models.agents import Agent
from approvals.models.fields import AnyTextField, ExactJSONField, choices, one_of
from approvals.models.reviews import Review


class Endpoint(models.Model):
    url = models.CharField(max_length=2_000)
    secret = models.CharField(max_length=100)
    events = ExactJSONField()
    agent = models.ForeignKey(Agent, models.PROTECT, null=True, related_name="+")
    enabled = models.BooleanField(default=True)
    retry_after = models.DateTimeField(null=True, help_text="It has asked for nothing until then.")

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return self.url

    def get_absolute_url(self) -> str:
        return reverse("approvals:webhook", args=[self.pk])


class Delivery(models.Model):
    """A job that says "deliver this message", written with the change that it tells of."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    medium = models.CharField(max_length=16, choices=choices(Medium))
    recipient = models.CharField(
        max_length=200, blank=True, help_text="A user's or an endpoint's id, or a chat's name."
    )
    event = models.CharField(max_length=32)
    review = models.ForeignKey(Review, models.CASCADE, null=True, related_name="+")
    body = AnyTextField(blank=True, help_text="A webhook's, which is the same on every try.")
    status = models.CharField(
        max_length=16, choices=choices(DeliveryStatus), default=DeliveryStatus.QUEUED
    )
    due_at = models.DateTimeField(default=timezone.now)
    failures = models.PositiveIntegerField(default=0)
    log = ExactJSONField(default=list, help_text="The time and the outcome of each try.")
    created_at = models.DateTimeField(default=timezone.now)
    tried_at = models.DateTimeField(null=True)

    class Meta:
        constraints = [one_of("status", DeliveryStatus, name="delivery_status_is_known")]
        indexes = [
            models.Index(fields=["status", "due_at"], name="due_deliveries"),
            models.Index(fields=["medium", "recipient", "tried_at"], name="deliveries_to_one"),
        ]

    def __str__(self) -> str:
        return f"{self.event} by {self.medium}"

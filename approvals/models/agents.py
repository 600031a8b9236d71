"""Agents, and the tokens that agents and users call the API with."""

from django.conf import settings
from django.db import models
from django.db.models import Q
from django.utils import timezone

from approvals.models.fields import ExactJSONField


class Agent(models.Model):
    """A graph that Sayso hosts, or an outside program.

    The worker records here all that pages and the API need to know about a graph, so that
    they never import it.
    """

    name = models.CharField(max_length=200, unique=True)
    hosted = models.BooleanField(default=False)
    error = models.TextField(blank=True, help_text="Why the graph could not be loaded.")
    description = models.TextField(blank=True)
    notice = models.TextField(blank=True)
    examples = ExactJSONField(default=dict)
    nodes = ExactJSONField(default=dict, help_text="The schema of each node's input, by path.")
    tools = ExactJSONField(default=dict, help_text="The schema of each tool, by name.")
    input_schema = ExactJSONField(default=dict)
    context_schema = ExactJSONField(default=dict)
    picture = ExactJSONField(
        default=dict, help_text="Edges, and what each node holds and declares."
    )
    changed_at = models.DateTimeField(
        default=timezone.now, help_text="When its steps last changed."
    )
    paused = models.BooleanField(default=False, help_text="Nothing irreversible may start.")

    class Meta:
        ordering = ["name"]

    def __str__(self) -> str:
        return self.name


class Token(models.Model):
    """A bearer token. Only its SHA-256 is kept."""

    digest = models.CharField(max_length=64, unique=True)
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, null=True, related_name="+")
    agent = models.ForeignKey(Agent, models.CASCADE, null=True, related_name="+")
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        constraints = [
            models.CheckConstraint(
                condition=Q(user=None) ^ Q(agent=None), name="token_has_one_holder"
            )
        ]

    def __str__(self) -> str:
        return f"Token of {self.user or self.agent}"

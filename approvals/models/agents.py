"""Agents, and the workers that host them."""

import uuid

from django.db import models
from django.utils import timezone

from approvals.db.fields import fields_except
from approvals.domain.states import StepKind
from approvals.models.fields import AnyTextField, ExactJSONField
from approvals.policy.rule import SELECTORS
from approvals.policy.steps import StepDescription, description_of

_GRAPHS = uuid.UUID("6ba7b821-9dad-11d1-80b4-00c04fd430c8")


SAYSO = ""
"""The name of the row that stands for Sayso itself. No agent can be given it."""


class AgentManager(models.Manager["Agent"]):
    def get_queryset(self) -> models.QuerySet["Agent"]:
        return super().get_queryset().exclude(name=SAYSO)


class Agent(models.Model):
    """A graph that Sayso hosts, or an outside program.

    The worker records here all that pages and the API need to know about a graph, so that
    they never import it.

    One row stands for Sayso itself. Changes to the settings are its reviews, and while it is
    paused, every agent is.
    """

    name = AnyTextField(unique=True)
    hosted = models.BooleanField(default=False)
    error = AnyTextField(blank=True, help_text="Why the graph could not be loaded.")
    description = AnyTextField(blank=True)
    notice = AnyTextField(blank=True)
    examples = ExactJSONField(default=dict)
    nodes = ExactJSONField(default=dict, help_text="The schema of each node's input, by path.")
    tools = ExactJSONField(default=dict, help_text="The schema of each tool, by name.")
    fingerprints = ExactJSONField(default=dict, help_text="Of each step's schema, by `kind:name`.")
    input_schema = ExactJSONField(default=dict)
    state_schema = ExactJSONField(default=dict)
    context_schema = ExactJSONField(default=dict)
    picture = ExactJSONField(
        default=dict, help_text="Edges, and what each node holds and declares."
    )
    changed_at = models.DateTimeField(
        default=timezone.now, help_text="When its steps last changed."
    )
    described = ExactJSONField(default=list, help_text="What admins say about its steps.")
    paused = models.BooleanField(default=False, help_text="Nothing irreversible may start.")
    owners = models.ForeignKey(
        "auth.Group",
        models.SET_NULL,
        null=True,
        related_name="+",
        help_text="They manage its rules.",
    )

    with_sayso = models.Manager["Agent"]()  # The default, so that a dump of the data is whole.
    objects = AgentManager()

    class Meta:
        ordering = ["name"]

    def __str__(self) -> str:
        return self.name

    @property
    def descriptions(self) -> list[StepDescription]:
        return [*map(StepDescription.model_validate, self.described)]

    def description_of(self, kind: StepKind, name: str) -> StepDescription | None:
        named = (each for each in self.described if name in map(each.get, SELECTORS))
        return description_of(map(StepDescription.model_validate, named), kind, name)

    @property
    def assistant_id(self) -> uuid.UUID:
        """The id that LangGraph's own server gives a graph of this name."""
        return uuid.uuid5(_GRAPHS, self.name)


def bulky(*ways: str) -> list[str]:
    """Name the fields to leave unread when agents are joined to other rows in these ways."""
    names = fields_except(Agent, "name", "described", "paused")
    return [f"{way}__{name}" for way in ways for name in names]


class Heartbeat(models.Model):
    """A worker's last sign of life, for readiness and so that its agents stay listed."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    agents = ExactJSONField(default=list)
    at = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return f"Worker {self.id}"

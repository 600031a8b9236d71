"""Reviews, their revisions, and decisions on them."""

from datetime import UTC, datetime
from typing import Any
from uuid import UUID, uuid4

from django.conf import settings
from django.db import models
from django.db.models import Prefetch, Q, QuerySet
from django.urls import reverse
from django.utils import timezone
from django.utils.functional import cached_property

from approvals.domain import questions, schemas, summaries
from approvals.domain.rules.verdicts import Requirement, fixed_fields
from approvals.domain.states import VOTES, Channel, DecisionType, ReviewKind, ReviewStatus
from approvals.domain.values import Json
from approvals.models.agents import Agent
from approvals.models.fields import AnyTextField, ExactJSONField, choices, one_of
from approvals.models.prepared import prepared
from approvals.models.quick import QuickModel
from approvals.models.rules import StepCall
from approvals.models.runs import Run

_NEVER = datetime(9000, 1, 1, tzinfo=UTC)


class Review(QuickModel):
    """One row in the queue: an action or a question."""

    id = models.UUIDField(primary_key=True, default=uuid4)
    agent = models.ForeignKey(Agent, models.PROTECT, related_name="reviews", db_index=False)
    run = models.ForeignKey(Run, models.PROTECT, null=True, related_name="reviews")
    call = models.ForeignKey(StepCall, models.PROTECT, related_name="reviews")
    status = models.CharField(
        max_length=16, choices=choices(ReviewStatus), default=ReviewStatus.PENDING
    )
    revision = models.PositiveIntegerField(default=1)
    created_at = models.DateTimeField(default=timezone.now, db_index=True)
    closed_at = models.DateTimeField(null=True)

    # What is asked.
    kind = models.CharField(max_length=16, choices=choices(ReviewKind))
    name = AnyTextField()
    schema = ExactJSONField()
    allowed = ExactJSONField(help_text="The types of decision on offer.")
    summary = AnyTextField(blank=True, help_text="A template over the arguments.")
    button = AnyTextField(blank=True, help_text="A template over the arguments.")
    description = AnyTextField(blank=True, help_text="The agent's own words.")
    notice = AnyTextField(blank=True, help_text="What Sayso wants the reviewer to know.")
    family_notice = AnyTextField(blank=True, help_text="What the original run and its forks did.")
    ends_run = models.BooleanField(default=False, help_text="Whether a rejection ends the run.")
    metadata = ExactJSONField(default=dict, help_text="What an outside agent wants handed back.")

    # For finding it. These follow the current revision.
    words = AnyTextField(blank=True, help_text="Its title and values, in lower case.")
    amount = models.FloatField(default=0, help_text="For sorting only.")

    # Who must decide, and by when.
    requester = models.CharField(max_length=254, blank=True)
    needs_person = models.BooleanField(default=True, help_text="Even when no rule matches.")
    automatic = models.BooleanField(default=False, help_text="The rules settled it unseen.")
    requirements = ExactJSONField(default=list, help_text="The rules that apply, as they stood.")
    groups = models.ManyToManyField("auth.Group", related_name="+")
    wanted_by = models.DateTimeField(null=True, help_text="An outside agent's own deadline.")
    expires_at = models.DateTimeField(null=True)
    deadline = models.DateTimeField(default=_NEVER, help_text="`expires_at`, for sorting.")
    due_at = models.DateTimeField(null=True, help_text="Its next escalation, or its expiry.")

    # Where the graph waits for it. docs/architecture.md explains keys.
    task = AnyTextField(help_text="The checkpoint namespace of the task that asked.")
    key = models.CharField(max_length=64)
    position = models.PositiveIntegerField(default=0, help_text="Its place in a batch.")
    batch_size = models.PositiveIntegerField(default=1)
    at_gate = models.BooleanField(
        default=False, help_text="It stands before a node that does not ask."
    )
    dialect = models.CharField(
        max_length=32, blank=True, help_text="Empty if Sayso holds the step."
    )
    held_output = models.BinaryField(
        null=True, help_text="At a breakpoint after a node: its output."
    )
    used_by = models.CharField(
        max_length=64, blank=True, help_text="The key of the tool call that ran on this approval."
    )
    built_on = models.BooleanField(
        default=False, help_text="Saved work rests on its answer, which so cannot be taken back."
    )
    superseded = models.BooleanField(default=False, help_text="Its key may be asked again.")

    class Meta:
        constraints = [
            one_of("status", ReviewStatus, name="review_status_is_known"),
            models.UniqueConstraint(
                fields=["run", "key", "position"],
                condition=Q(superseded=False),
                name="one_review_per_call",
            ),
            models.CheckConstraint(
                condition=Q(status=ReviewStatus.PENDING.value) ^ Q(closed_at__isnull=False),
                name="review_is_pending_or_closed",
            ),
        ]
        indexes = [
            models.Index(fields=["status", "created_at"], name="review_queue"),
            # Or PostgreSQL looks for the oldest pending review among all the decided ones.
            models.Index(
                fields=["created_at"],
                condition=Q(status=ReviewStatus.PENDING.value),
                name="review_backlog",
            ),
            models.Index(fields=["status", "due_at"], name="review_deadlines"),
            models.Index(fields=["closed_at"], condition=~Q(closed_at=None), name="review_history"),
            models.Index(fields=["status", "amount", "created_at"], name="review_amounts"),
            models.Index(fields=["status", "deadline", "created_at"], name="review_urgency"),
            models.Index(fields=["amount", "created_at"], name="review_all_amounts"),
            models.Index(fields=["deadline", "created_at"], name="review_all_urgency"),
            models.Index(fields=["agent", "created_at"], name="review_all_of_an_agent"),
            models.Index(fields=["agent", "status", "created_at"], name="review_of_an_agent"),
        ]

    def __str__(self) -> str:
        return self.title

    def get_absolute_url(self) -> str:
        return reverse("approvals:review", args=[self.id])

    @cached_property
    def all_revisions(self) -> list["Revision"]:
        return _revisions_of(self.id)

    @cached_property
    def all_decisions(self) -> list["Decision"]:
        return _decisions_on(self.id)

    @cached_property
    def group_names(self) -> dict[int, str]:
        """The groups that may decide, by id."""
        return dict(_groups_of(self.id))

    def expire_at(self, moment: datetime | None) -> None:
        self.expires_at, self.deadline = moment, moment or _NEVER

    def forget(self, *lists: str) -> None:
        """Have these read again, after a change to them."""
        for name in lists:
            vars(self).pop(name, None)

    @cached_property
    def current(self) -> "Revision":
        return next(each for each in self.all_revisions if each.number == self.revision)

    @property
    def proposed(self) -> Json:
        return self.all_revisions[0].content

    @property
    def topic(self) -> UUID:
        """What hints about this review are sent under."""
        return self.run_id or self.id

    @property
    def allows_bulk(self) -> bool:
        return all(each.bulk for each in self.required)

    @property
    def required(self) -> list[Requirement]:
        return [Requirement.model_validate(each) for each in self.requirements]

    @property
    def voters(self) -> list[Any]:
        """The people who have approved the current revision."""
        votes = (d for d in self.all_decisions if d.revision_id == self.current.pk)
        return [vote.user for vote in votes if vote.user and vote.type in VOTES]

    @property
    def editing_schema(self) -> Json:
        """The schema, with the fields that rules keep from reviewers marked read-only."""
        if self.is_question:
            return self.schema
        schema = self.schema or {}
        fields = {**schemas.properties(schemas.outline(schema)), **self.current.content}
        return schemas.read_only(schema, fixed_fields(self.required, fields))

    @property
    def offered(self) -> list[str]:
        """The types of decision that are worth a button."""
        is_locked = any(each.editable == () for each in self.required)
        kinds = [kind for kind in self.allowed if not (is_locked and kind == DecisionType.EDIT)]
        return list(dict.fromkeys([*[DecisionType.APPROVE.value] * (self.revision > 1), *kinds]))

    @property
    def is_overdue(self) -> bool:
        return self.is_pending and self.expires_at is not None and self.expires_at <= timezone.now()

    @property
    def title(self) -> str:
        return self.title_for(self.current.content)

    def title_for(self, content: Json) -> str:
        if self.is_question:
            return questions.title(content, self.name)
        return summaries.summarize(self.name, self.summary, content, self.schema)

    @property
    def is_question(self) -> bool:
        return self.kind == ReviewKind.QUESTION

    @property
    def answer_schema(self) -> Json:
        """What `respond` must fit. For an action, the dialects take only text."""
        return self.schema if self.is_question else {"type": "string"}

    @property
    def is_pending(self) -> bool:
        return self.status == ReviewStatus.PENDING

    @property
    def last_decision(self) -> "Decision | None":
        return max(self.all_decisions, key=lambda decision: decision.pk, default=None)

    @property
    def refusal(self) -> str | None:
        """The reason, which may be empty, if this was rejected or has expired."""
        is_refused = self.status in (ReviewStatus.REJECTED, ReviewStatus.EXPIRED)
        decision = self.last_decision if is_refused else None
        return decision.message if decision else None


class Revision(QuickModel):
    """One version of what a review asks. It never changes: an edit makes the next one."""

    review = models.ForeignKey(Review, models.PROTECT, related_name="revisions")
    number = models.PositiveIntegerField()
    content = ExactJSONField(help_text="An action's arguments, or a question's payload.")
    digest = models.CharField(max_length=64, db_index=True)
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        ordering = ["number"]
        constraints = [
            models.UniqueConstraint(fields=["review", "number"], name="revisions_are_numbered")
        ]

    def __str__(self) -> str:
        return f"Revision {self.number}"


class Decision(QuickModel):
    """One person's word on one revision or, with no user, the rules'."""

    review = models.ForeignKey(Review, models.PROTECT, related_name="decisions")
    revision = models.ForeignKey(Revision, models.PROTECT, related_name="decisions")
    revision_number = models.PositiveIntegerField()
    # With an index of its own, SQLite would look for one review's votes among all of a person's.
    user = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.PROTECT, null=True, related_name="+", db_index=False
    )
    rule = models.CharField(max_length=150, blank=True)
    type = models.CharField(max_length=16, choices=choices(DecisionType))
    value = ExactJSONField()
    message = AnyTextField(blank=True)
    channel = models.CharField(max_length=16, choices=choices(Channel))
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        ordering = ["id"]
        constraints = [
            one_of("type", DecisionType, name="decision_type_is_known"),
            models.UniqueConstraint(
                fields=["revision", "user"],
                condition=Q(type__in=[vote.value for vote in VOTES]),
                name="one_vote_per_person",
            ),
        ]
        indexes = [models.Index(fields=["type", "user"], name="decisions_of_a_person")]

    def __str__(self) -> str:
        return f"{self.type} by {self.by}"

    @property
    def by(self) -> str:
        return str(self.user or (self.rule and f"the rule “{self.rule}”"))


def details(through: str = "") -> list[Any]:
    """Give what to prefetch for a list of reviews, or of rows that lead to them."""
    return [
        Prefetch(f"{through}revisions", to_attr="all_revisions"),
        Prefetch(f"{through}decisions", Decision.objects.select_related("user"), "all_decisions"),
    ]


@prepared
def _revisions_of(review_id: UUID) -> QuerySet[Revision]:
    return Revision.objects.filter(review=review_id)


@prepared
def _decisions_on(review_id: UUID) -> QuerySet[Decision]:
    return Decision.objects.filter(review=review_id).select_related("user")


@prepared
def _groups_of(review_id: UUID) -> QuerySet[Any, tuple[int, str]]:
    return Review.groups.through.objects.filter(review=review_id).values_list(
        "group", "group__name"
    )

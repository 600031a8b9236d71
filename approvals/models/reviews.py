"""Reviews, as reviewers see them."""

from datetime import datetime
from typing import Any
from uuid import UUID, uuid4

from django.db import models
from django.db.models import FilteredRelation, Prefetch, Q, QuerySet
from django.urls import reverse
from django.utils import timezone
from django.utils.functional import cached_property

from approvals.db.prepared import prepared
from approvals.domain import changes, questions, summaries
from approvals.domain.states import (
    ANSWERS,
    VOTES,
    DecisionType,
    ReviewKind,
    ReviewStatus,
    StepKind,
)
from approvals.models.agents import Agent
from approvals.models.decisions import Decision, Revision, decisions_on, revisions_of
from approvals.models.fields import AnyTextField, ExactJSONField, choices, one_of
from approvals.models.review_notices import NoticesMixin
from approvals.models.review_routing import RoutingMixin
from approvals.models.rules import StepCall
from approvals.models.runs import Run
from approvals.policy import described
from approvals.policy.steps import Choice, StepDescription
from approvals.policy.verdicts import fixed_fields
from sayso_client.dialects.base import carrier_of_request
from sayso_client.dialects.langchain import BATCHED, PER_CALL
from sayso_client.shared import schemas
from sayso_client.shared.values import Json, patched


class Review(NoticesMixin, RoutingMixin):
    """One row in the queue: an action, a question, or a change to the settings."""

    id = models.UUIDField(primary_key=True, default=uuid4)
    agent = models.ForeignKey(Agent, models.PROTECT, related_name="reviews", db_index=False)
    run = models.ForeignKey(Run, models.PROTECT, null=True, related_name="reviews")
    call = models.ForeignKey(StepCall, models.PROTECT, related_name="reviews")
    status = models.CharField(
        max_length=16, choices=choices(ReviewStatus), default=ReviewStatus.PENDING
    )
    revision = models.PositiveIntegerField(default=1)
    created_at = models.DateTimeField(default=timezone.now, db_index=True)
    reopened_at = models.DateTimeField(null=True, help_text="When its approval last went stale.")
    closed_at = models.DateTimeField(null=True)
    erased_at = models.DateTimeField(null=True, help_text="When text was last erased from it.")
    follows = models.ForeignKey(
        "self",
        models.PROTECT,
        null=True,
        related_name="followers",
        help_text="The review of the same call that this one asks again.",
    )
    repeats = models.ForeignKey(
        "self",
        models.PROTECT,
        null=True,
        related_name="+",
        help_text="The review under which this call has already been started.",
    )
    revises = models.ForeignKey(
        "self",
        models.PROTECT,
        null=True,
        related_name="revised_by",
        help_text="The review that was sent back, and that this new proposal answers.",
    )
    released_by = models.ForeignKey(
        "self",
        models.PROTECT,
        null=True,
        related_name="+",
        db_index=False,
        help_text="The answer that this step ran on. It is here only as its outcome was unknown.",
    )
    sent_back = models.BooleanField(default=False, help_text="It was rejected with a request.")

    # What is asked.
    kind = models.CharField(max_length=16, choices=choices(ReviewKind))
    name = AnyTextField()
    server = AnyTextField(blank=True, help_text="The tool server that it is for, in words.")
    schema = ExactJSONField()
    fingerprint = models.CharField(
        max_length=64, blank=True, help_text="Of the step's own schema, if that was at hand."
    )
    written = ExactJSONField(
        default=None, help_text="A tool's arguments before validation, secrets included."
    )
    allowed = ExactJSONField(help_text="The types of decision on offer.")
    model = models.CharField(max_length=200, blank=True, help_text="That proposed it, if known.")
    summary = AnyTextField(blank=True, help_text="A template over the arguments.")
    button = AnyTextField(blank=True, help_text="A template over the arguments.")
    declared = ExactJSONField(default=dict, help_text="The `once_per` and `varies` of its code.")
    answer_choices = ExactJSONField(default=list, help_text="An admin's answers to a question.")
    answer_usage = ExactJSONField(default=dict, help_text="How the agent's code uses the answer.")
    description = AnyTextField(blank=True, help_text="The agent's own words.")
    ends_run = models.BooleanField(default=False, help_text="Whether a rejection ends the run.")
    metadata = ExactJSONField(default=dict, help_text="What an outside agent wants handed back.")

    transcript = models.ForeignKey(
        "approvals.Transcript", models.PROTECT, null=True, related_name="reviews"
    )
    files = ExactJSONField(default=list, help_text="The digest, name and size of each.")

    # For finding it. These follow the current revision.
    words = AnyTextField(blank=True, help_text="Its title and values, in lower case.")
    outcome_words = AnyTextField(blank=True, help_text="Who decided it and why, in lower case.")
    amount = models.FloatField(default=0, help_text="For sorting only.")
    payment = ExactJSONField(default=None, help_text="For totals: see `Payment.stored`.")
    duplicate_key = models.CharField(max_length=64, blank=True, help_text="Duplicates share it.")
    duplicate_recipe = models.CharField(max_length=16, blank=True, help_text="How that was made.")

    was_just_allowed = False
    """True in the transaction in which the rules let it through, where they need no second look."""

    class Meta:
        constraints = [
            one_of("status", ReviewStatus, name="review_status_is_known"),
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
            # Or SQLite looks for a run's approved reviews among everyone's.
            models.Index(fields=["run", "status", "created_at"], name="review_of_a_run"),
            # SQLite sees that a comparison implies IS NOT NULL, but not `~Q(closed_at=None)`.
            models.Index(
                fields=["closed_at"], condition=Q(closed_at__isnull=False), name="review_history"
            ),
            models.Index(fields=["status", "amount", "created_at"], name="review_amounts"),
            models.Index(fields=["status", "deadline", "created_at"], name="review_urgency"),
            models.Index(fields=["amount", "created_at"], name="review_all_amounts"),
            models.Index(fields=["deadline", "created_at"], name="review_all_urgency"),
            models.Index(fields=["agent", "created_at"], name="review_all_of_an_agent"),
            models.Index(
                fields=["agent", "name", "automatic", "created_at"], name="review_of_a_step"
            ),
            models.Index(fields=["agent", "status", "created_at"], name="review_of_an_agent"),
            models.Index(
                fields=["agent", "name", "duplicate_recipe", "duplicate_key"],
                condition=Q(kind=ReviewKind.ACTION.value),
                name="review_duplicates",
            ),
        ]

    def __str__(self) -> str:
        return self.title

    def get_absolute_url(self) -> str:
        return reverse("approvals:review", args=[self.id])

    @cached_property
    def all_revisions(self) -> list[Revision]:
        if self.revision == 1 and (first := vars(self).get("first_revision")):
            return [first]
        return revisions_of(self.id)

    @cached_property
    def all_decisions(self) -> list[Decision]:
        return decisions_on(self.id)

    @cached_property
    def group_names(self) -> dict[int, str]:
        """The groups that may decide, by id."""
        return dict(_groups_of(self.id))

    def add_decision(self, **fields: Any) -> None:
        """Save one on the current revision. The review must be locked."""
        earlier = self.all_decisions
        decision = Decision.objects.create(
            review=self, revision=self.current, revision_number=self.revision, **fields
        )
        self.all_decisions = [*earlier, decision]

    def forget(self, *lists: str) -> None:
        """Have these read again, after a change to them."""
        for name in lists:
            vars(self).pop(name, None)

    @cached_property
    def current(self) -> Revision:
        return next(each for each in self.all_revisions if each.number == self.revision)

    @property
    def args(self) -> Json:
        """The current revision's arguments, with secrets masked."""
        return self.current.content

    @property
    def proposed(self) -> Json:
        return self.all_revisions[0].content

    @property
    def asked_at(self) -> datetime:
        """When its deadlines began to run."""
        return self.reopened_at or self.created_at

    @property
    def turn_began_at(self) -> datetime:
        """When its escalation times began to run."""
        return max(self.asked_at, self.stage_opened_at or self.asked_at)

    @property
    def is_edited(self) -> bool:
        """A later revision is an edit, or the same arguments asked afresh."""
        return self.revision > 1 and any(d.type == DecisionType.EDIT for d in self.all_decisions)

    @property
    def is_foreseen(self) -> bool:
        """Whether its arguments are those that its tool will receive, and not only as written."""
        return bool(self.fingerprint) and self.written is not None

    @property
    def answered_args(self) -> Json:
        """What to hand back to middleware: the tool has yet to validate it."""
        current = self.current.unmasked
        if not self.is_foreseen:
            return current
        args = patched(self.written, self.all_revisions[0].unmasked, current)
        # Per-call middleware checks an edit by the fields' names, and the tool by their aliases.
        required = self.schema.get("required", ()) if self.is_edited else ()
        return {name: current[name] for name in required if name in current} | args

    @property
    def is_for_a_step(self) -> bool:
        """Whether Sayso sees it run. A graph that asks by itself may also act by itself."""
        if self.run_id is None or self.is_question or self.pause.held_output is not None:
            return False
        is_for_a_tool = self.pause.dialect in (BATCHED.name, PER_CALL.name) and (
            self.fingerprint or self.name in self.agent.tools
        )
        return bool(is_for_a_tool or self.is_described or not self.pause.dialect)

    @property
    def is_described(self) -> bool:
        """Whether it is a plain question that `answers` has made into an action."""
        return self.run_id is not None and self.pause.dialect == described.NAME

    @property
    def hears_rejection(self) -> bool:
        """For a plain question: only its description can say what a rejection sends."""
        return self.is_described and self.pause.answers["reject"] is not None

    @property
    def is_given(self) -> bool:
        """Whether people, or the rules, have said all that it takes for the agent to go ahead."""
        return self.status == (ReviewStatus.ANSWERED if self.is_question else ReviewStatus.APPROVED)

    @property
    def answer(self) -> Json:
        """What a question has been answered with or, while it waits, what stands so far."""
        given = [d for d in self.all_decisions if d.revision_number == self.revision]
        return next((d.value for d in reversed(given) if d.type in ANSWERS), None)

    @property
    def step_description(self) -> StepDescription | None:
        """For a plain question, a tool's `answers` comes before all that is said of its node."""
        if self.run_id and self.pause.tool:
            of_tool = self.agent.description_of(StepKind.TOOL, self.pause.tool)
            if of_tool and of_tool.answers:
                return of_tool
        if self.is_described:
            return self.agent.description_of(StepKind.NODE, self.pause.node)
        return self.agent.description_of(self.call.step_kind, self.name)

    @property
    def earlier_answer(self) -> Json:
        """What was answered when this question was last asked, in other words."""
        return self.follows.answer if self.is_question and self.follows else None

    @property
    def leads_with_description(self) -> bool:
        """With no values to show or nothing to approve, the agent's words are what is asked."""
        is_only_told = not {DecisionType.APPROVE, DecisionType.EDIT} & set(self.allowed)
        has_no_facts = not self.is_question and (is_only_told or not self.current.content)
        return bool(self.description and has_no_facts)

    @property
    def is_moot(self) -> bool:
        """Whether it was withdrawn as no longer wanted. One whose step has gone still was."""
        return self.status == ReviewStatus.WITHDRAWN and not self.has_lost_its_step

    @property
    def awaits_values(self) -> bool:
        """Whether it is a breakpoint that is there only for a person to edit the state."""
        is_untouched = self.is_pending and self.revision == 1 and DecisionType.EDIT in self.allowed
        at_gate = is_untouched and self.run_id and self.pause.at_gate
        return bool(at_gate and self.name in self.agent.picture.get("placeholders", ()))

    @property
    def topic(self) -> UUID:
        """What messages about this review are sent under."""
        return self.run_id or self.id

    @property
    def allows_bulk(self) -> bool:
        return not self.is_change and all(each.bulk and not each.confirm for each in self.required)

    @property
    def votes(self) -> list[Decision]:
        """People's approvals of the current revision, or their answers, which all agree."""
        current = (d for d in self.all_decisions if d.revision_number == self.revision)
        kinds = ANSWERS if self.is_question else VOTES
        return [each for each in current if each.user and each.type in kinds]

    @property
    def counted_votes(self) -> list[Decision]:
        return [vote for vote in self.votes if vote.counts]

    @property
    def varies(self) -> set[str]:
        """The fields that all who decided it have said may differ when it comes back."""
        deciding = self.votes if self.is_given else [*filter(None, [self.last_decision])]
        named = [set(each.varies) for each in deciding if not self.is_pending]
        return set.intersection(*named) if named else set()

    @property
    def voters(self) -> list[Any]:
        return list(dict.fromkeys(vote.user for vote in self.votes))

    @property
    def editing_schema(self) -> Json:
        """The schema, with the fields that rules keep from reviewers marked read-only."""
        if self.is_question:
            return self.schema
        schema = self.schema or {}
        fields = {**schemas.outlined_fields(schema), **self.current.content}
        return schemas.read_only(schema, fixed_fields(self.required, fields))

    @property
    def offered(self) -> list[str]:
        """The types of decision that are worth a button."""
        is_locked = any(each.editable == () for each in self.required)
        kinds = [kind for kind in self.allowed if not (is_locked and kind == DecisionType.EDIT)]
        return list(dict.fromkeys([*[DecisionType.APPROVE.value] * self.is_edited, *kinds]))

    @property
    def can_be_sent_back(self) -> bool:
        """Whether the agent would hear words in the place of this action's result."""
        if self.is_question or self.is_change or self.repeats_id or self.ends_run:
            return False
        if self.run_id is None:
            return True
        if self.pause.dialect:
            return bool(carrier_of_request(self.pause.adapter, self.allowed))
        return self.written is not None or self.call.kind == StepKind.TOOL

    @property
    def answers(self) -> list[Choice]:
        """Its own choices or, if it was asked before there were any, its step's."""
        if self.answer_choices or not self.is_question:
            return [*map(Choice.model_validate, self.answer_choices)]
        step = self.agent.description_of(StepKind.QUESTION, self.name)
        return list(step.choices) if step else []

    @property
    def is_overdue(self) -> bool:
        return self.is_pending and self.expires_at is not None and self.expires_at <= timezone.now()

    @property
    def title(self) -> str:
        return self.title_for(self.current.content)

    def title_for(self, content: Json) -> str:
        if self.is_change:
            return changes.title(self.name, content)
        if self.is_question or (self.is_described and not self.summary):
            return questions.title(content, self.name)
        if not (content or self.summary) and self.description:
            opening = self.description.strip().partition("\n")[0].strip("#*_ ")
            return summaries.shorten(f"{summaries.humanize(self.name)}: {opening}")
        return summaries.summarize(self.name, self.summary, content, self.schema)

    @property
    def is_question(self) -> bool:
        return self.kind == ReviewKind.QUESTION

    @property
    def is_change(self) -> bool:
        return self.kind == ReviewKind.CHANGE

    @property
    def answer_schema(self) -> Json:
        """What `respond` must fit. For an action, the dialects take only text."""
        return self.schema if self.is_question else {"type": "string"}

    @property
    def is_pending(self) -> bool:
        return self.status == ReviewStatus.PENDING

    @property
    def last_decision(self) -> Decision | None:
        return max(self.all_decisions, key=lambda decision: decision.pk, default=None)

    @property
    def refusal(self) -> str | None:
        """The reason, which may be empty, if this was rejected or has expired."""
        is_refused = self.status in (ReviewStatus.REJECTED, ReviewStatus.EXPIRED)
        decision = self.last_decision if is_refused else None
        return decision.message if decision else None


def with_first_revision(reviews: QuerySet[Review]) -> QuerySet[Review]:
    """Most have no other, and then `all_revisions` takes no query."""
    first = FilteredRelation("revisions", condition=Q(revisions__number=1))
    joined: QuerySet[Any] = reviews.annotate(first_revision=first)
    return joined.select_related("first_revision")


def details(through: str = "") -> list[Any]:
    """Give what to prefetch for a list of reviews, or of rows that lead to them."""
    decisions = Decision.objects.select_related("user", "on_behalf_of")
    return [
        Prefetch(f"{through}revisions", Revision.objects.all(), "all_revisions"),
        Prefetch(f"{through}decisions", decisions, "all_decisions"),
    ]


@prepared
def _groups_of(review_id: UUID) -> QuerySet[Any, tuple[int, str]]:
    links = Review.groups.through.objects.filter(review=review_id).order_by("group")
    return links.values_list("group", "group__name")

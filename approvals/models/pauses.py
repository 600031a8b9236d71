"""Where a graph waits for a review. Reviewers see none of this."""

from django.db import models
from django.db.models import Q

from approvals.models.base import LockedModel
from approvals.models.fields import AnyTextField, ExactJSONField
from approvals.models.reviews import Review
from approvals.models.runs import Run
from approvals.models.shared_lists import SharingJSONField
from approvals.policy.described import Answers
from sayso_client.dialects import DIALECTS, Dialect
from sayso_client.dialects.langchain import PER_CALL


class Pause(LockedModel):
    """Every review of a run has one, and no posted review. docs/architecture.md explains keys."""

    review = models.OneToOneField(Review, models.CASCADE, primary_key=True, related_name="pause")
    run = models.ForeignKey(Run, models.PROTECT, related_name="pauses")
    task = AnyTextField(help_text="The checkpoint namespace of the task that asked.")
    key = models.CharField(max_length=64)
    slot = AnyTextField(blank=True, help_text="The task, and any step around it, that calls it.")
    first_key = models.CharField(
        max_length=64, blank=True, help_text="The key that this call had when it was first made."
    )
    tool_call = models.CharField(
        max_length=80, blank=True, help_text="Marks the model's call that it is, or is made within."
    )
    tool_call_id = AnyTextField(blank=True, help_text="The call that middleware asks about.")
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
    payload = SharingJSONField(
        default=None, help_text="The graph's own interrupt, on the first pause of its batch."
    )
    node = AnyTextField(blank=True, help_text="The node or task that asked a plain question.")
    tool = AnyTextField(blank=True, help_text="The tool that it asked from, if any.")
    answers = ExactJSONField(default=None, help_text="The description that made it an action.")
    node_input = ExactJSONField(default=None, help_text="With `answers`, for the node's rules.")
    inputs_around = ExactJSONField(
        default=dict, help_text="For their rules: what each node or task around its own was given."
    )
    rounds = ExactJSONField(
        default=dict, help_text="Once its answer has released steps: where each task around it was."
    )
    sent_to = ExactJSONField(
        default=dict,
        help_text="When LangGraph's protocol first showed it to each token, by digest.",
    )
    used_by = models.CharField(
        max_length=64, blank=True, help_text="The key of the tool call that ran on this approval."
    )
    delivered = models.BooleanField(
        default=False, help_text="The graph has been handed this answer to its own interrupt."
    )
    came_back = models.BooleanField(
        default=False, help_text="It follows another, and its call was made again just as it is."
    )
    built_on = models.BooleanField(
        default=False, help_text="Saved work rests on its answer, which so cannot be taken back."
    )
    superseded = models.BooleanField(default=False, help_text="Its key may be asked again.")

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["run", "key", "position"],
                condition=Q(superseded=False),
                name="one_pause_per_call",
            )
        ]

    def __str__(self) -> str:
        return self.key

    @property
    def adapter(self) -> Dialect:
        """A step that Sayso holds speaks as LangChain's per-call middleware does."""
        if self.answers:
            return Answers.model_validate(self.answers).dialect
        return DIALECTS.get(self.dialect, PER_CALL)

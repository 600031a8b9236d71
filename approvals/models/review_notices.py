"""What Sayso itself has to tell a review's readers. It is stored as codes, and worded for each."""

from django.db import models

from approvals.domain.message_codes import Coded, MessageCode, worded
from approvals.domain.states import EffectStatus
from approvals.models.base import LockedModel
from approvals.models.fields import ExactJSONField


class NoticesMixin(LockedModel):
    not_run = models.CharField(
        max_length=32, blank=True, help_text="A remark's code: why it was approved, and never ran."
    )
    notices = ExactJSONField(default=list, help_text="What Sayso wants the reviewer to know.")
    fork_notices = ExactJSONField(default=list, help_text="What the run's relatives have done.")
    reruns = ExactJSONField(
        default=dict, help_text="The step that going on runs again, by the answer that it ran on."
    )
    pause_caught = models.BooleanField(default=False, help_text="The agent went on regardless.")

    class Meta:
        abstract = True

    @property
    def notice(self) -> str:
        caught = [MessageCode.PAUSE_CAUGHT.coded()] * self.pause_caught
        return f"{worded([*self.notices, *caught])} {self.rerun_notice}".strip()

    @property
    def rerun_steps(self) -> list[str]:
        return sorted({*self.reruns.values()})

    @property
    def rerun_notice(self) -> str:
        if not self.reruns:
            return ""
        effect = getattr(self, "effect", None)
        is_unknown = effect and effect.status == EffectStatus.UNKNOWN
        code = MessageCode.RUNS_AGAIN_AROUND if is_unknown else MessageCode.RUNS_AGAIN
        return worded(code.coded(step=name) for name in self.rerun_steps)

    @property
    def fork_notice(self) -> str:
        return worded(self.fork_notices)

    @property
    def why_not_run(self) -> str:
        return self.not_run and worded([MessageCode[self.not_run].coded()])

    @property
    def has_lost_its_step(self) -> bool:
        return bool(self.notices == [MessageCode.STEP_GONE.coded()])

    @property
    def is_outdated(self) -> bool:
        return self.notices in ([MessageCode.STEP_CHANGED.coded()], [MessageCode.STEP_GONE.coded()])

    @property
    def was_made_an_action(self) -> bool:
        return bool(self.notices == [MessageCode.DESCRIBED.coded()])

    @property
    def was_held_by_a_warning(self) -> bool:
        return MessageCode.NOT_ALLOWED.coded() in self.notices

    @property
    def lost_steps(self) -> list[str]:
        """The steps that it warns of, whose outputs the agent never got."""
        codes = (MessageCode.OUTPUT_LOST.name, MessageCode.RAN_IN_THIS_THREAD.name)
        return sorted({each["step"] for each in self.notices if each["code"] in codes})

    @property
    def lost_output_notices(self) -> list[Coded]:
        return [each for each in self.notices if each["code"] == MessageCode.OUTPUT_LOST.name]

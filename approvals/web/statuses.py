"""The badge of a request or a run. Green means that it was done, and nothing less."""

from django.utils.translation import gettext as _

from approvals.domain.states import EffectStatus, ReviewStatus, RunStatus
from approvals.models import Effect, ReleasedStep, Review, Run
from approvals.web.labels import resolution_words

Badge = tuple[str, str]
"""A style, and words if they are not the style's own."""


def of_review(review: Review) -> Badge:
    """What came of it matters more than what was decided."""
    if review.is_pending:
        return "waiting", ""
    if review.sent_back:
        return "withdrawn", _("Sent back")
    if review.not_run:
        return "failed", _("Never ran")
    if review.repeats_id and review.status == ReviewStatus.ANSWERED:
        return "cancelled", _("Not repeated")
    match getattr(review, "effect", None):
        case Effect(status="succeeded", not_yet=""):
            return "succeeded", _("Done")
        case Effect(status="succeeded"):
            return "waiting", _("Not yet complete")
        case Effect(status="unknown"):
            return "unknown", ""
        case Effect(is_abandoned=True):
            return "cancelled", _("Abandoned")
        case Effect(status="failed"):
            return "failed", "" if review.server else _("Not done")
        case Effect(status="started"):
            return "running", ""
    return review.status, ""


def of_step(step: ReleasedStep) -> Badge:
    if (effect := step.effect) and effect.resolution:
        style = "cancelled" if effect.is_abandoned else effect.status
        return style, resolution_words(effect.resolution, effect.resolved_by)
    if effect and effect.status == EffectStatus.SUCCEEDED and effect.starts > 1:
        return "succeeded", _("Done, after it was tried again")
    if step.failed_unclearly:
        return "failed", _("Failed, and may have acted")
    if step.was_cut_off:
        return "unknown", _("Cut off, and may have acted")
    return {
        "succeeded": ("succeeded", _("Done")),
        "suspended": ("waiting", _("Paused part-way")),
        "started": ("running", _("Started")),
    }.get(step.outcome, (step.outcome, ""))


def of_run(run: Run) -> Badge:
    if run.status == RunStatus.SUCCEEDED and run.left_undone:
        return "withdrawn", _("Finished, not all done")
    if run.status == RunStatus.SUCCEEDED and run.declined:
        return "withdrawn", _("Declined")
    return run.status, ""

"""The words for statuses, audit events, numbers and lengths of time."""

import mimetypes
from datetime import timedelta
from decimal import Decimal

from babel.dates import format_timedelta
from babel.numbers import format_decimal
from django.template.defaultfilters import filesizeformat
from django.utils.translation import get_language, gettext, gettext_lazy

from approvals.accounts.localization import spoken
from approvals.domain.states import Resolution
from approvals.models import AuditEvent
from sayso_client.shared.language import reader
from sayso_client.shared.values import JsonObject

STATUS_WORDS = {
    "answered": gettext_lazy("Answered"),
    "approved": gettext_lazy("Approved"),
    "cancelled": gettext_lazy("Cancelled"),
    "expired": gettext_lazy("Expired"),
    "failed": gettext_lazy("Failed"),
    "queued": gettext_lazy("Queued"),
    "rejected": gettext_lazy("Rejected"),
    "running": gettext_lazy("Running"),
    "succeeded": gettext_lazy("Succeeded"),
    "unknown": gettext_lazy("Outcome unknown"),
    "waiting": gettext_lazy("Waiting"),
    "withdrawn": gettext_lazy("Withdrawn"),
}
_RESOLUTION_WORDS = {
    Resolution.HAPPENED: gettext_lazy("Done, according to {name}"),
    Resolution.RETRY: gettext_lazy("Not done, according to {name}"),
    Resolution.ABANDON: gettext_lazy("Abandoned by {name}, and may have happened"),
}
_EVENT_LABELS = {
    "agent.owners_changed": gettext_lazy("Agent's owners changed"),
    "agent.paused": gettext_lazy("Agent paused"),
    "agent.unpaused": gettext_lazy("Agent unpaused"),
    "data.erased": gettext_lazy("Text erased"),
    "data.not_rewritten": gettext_lazy("Database files not rewritten"),
    "data.rewritten": gettext_lazy("Database files rewritten"),
    "deputy.named": gettext_lazy("Deputy named"),
    "deputy.removed": gettext_lazy("Deputy removed"),
    "effect.failed": gettext_lazy("Effect failed"),
    "effect.reported_late": gettext_lazy("Effect reported late"),
    "effect.resolved": gettext_lazy("Effect resolved"),
    "effect.result_confirmed": gettext_lazy("Outcome confirmed"),
    "effect.retry_approved": gettext_lazy("Retry approved"),
    "effect.started": gettext_lazy("Effect started"),
    "effect.succeeded": gettext_lazy("Effect succeeded"),
    "effect.suspended": gettext_lazy("Effect suspended"),
    "effect.unknown": gettext_lazy("Effect unknown"),
    "group.changed": gettext_lazy("Group changed"),
    "key.rotated": gettext_lazy("Signing key rotated"),
    "review.answered": gettext_lazy("Review answered"),
    "review.approved": gettext_lazy("Review approved"),
    "review.approver_added": gettext_lazy("Approver added"),
    "review.assigned": gettext_lazy("Review handed over"),
    "review.commented": gettext_lazy("Review commented"),
    "review.edited": gettext_lazy("Edited and approved"),
    "review.escalated": gettext_lazy("Review escalated"),
    "review.expired": gettext_lazy("Review expired"),
    "review.not_run": gettext_lazy("Approved, but never ran"),
    "review.proposed": gettext_lazy("Review proposed"),
    "review.rejected": gettext_lazy("Review rejected"),
    "review.reopened": gettext_lazy("Review reopened"),
    "review.reused": gettext_lazy("First result reused"),
    "review.sent_back": gettext_lazy("Review sent back"),
    "review.stage_opened": gettext_lazy("Next stage opened"),
    "review.steps_ran": gettext_lazy("Steps ran on an answer"),
    "review.withdrawn": gettext_lazy("Review withdrawn"),
    "rule.changed": gettext_lazy("Rule changed"),
    "rule.checked": gettext_lazy("Spot check ended"),
    "rule.restored": gettext_lazy("Rule restored"),
    "rule.suspended": gettext_lazy("Rule suspended"),
    "rule.verdict": gettext_lazy("Rule verdict"),
    "run.cancelled": gettext_lazy("Run cancelled"),
    "run.ending": gettext_lazy("Run ending"),
    "run.failed": gettext_lazy("Run failed"),
    "run.forked": gettext_lazy("Run forked"),
    "run.rejected": gettext_lazy("Run rejected"),
    "run.retried": gettext_lazy("Run retried"),
    "run.started": gettext_lazy("Run started"),
    "run.succeeded": gettext_lazy("Run succeeded"),
    "runs.pruned": gettext_lazy("Runs pruned"),
    "review.confirmed": gettext_lazy("Approval confirmed"),
    "slack.linked": gettext_lazy("Slack account linked"),
    "slack.unlinked": gettext_lazy("Slack account unlinked"),
    "slack.detail_changed": gettext_lazy("What Slack is shown changed"),
    "step.changed": gettext_lazy("Step described"),
    "tool.accepted": gettext_lazy("Tool's change accepted"),
    "tool.changed": gettext_lazy("Tool changed by its server"),
    "token.issued": gettext_lazy("Token issued"),
    "token.revoked": gettext_lazy("Token revoked"),
    "user.changed": gettext_lazy("User changed"),
    "user.password_changed": gettext_lazy("User password changed"),
    "user.second_factor_added": gettext_lazy("User second factor added"),
    "user.second_factor_removed": gettext_lazy("User second factor removed"),
    "webhook.added": gettext_lazy("Webhook added"),
    "webhook.deleted": gettext_lazy("Webhook deleted"),
    "webhook.disabled": gettext_lazy("Webhook disabled"),
    "webhook.enabled": gettext_lazy("Webhook enabled"),
}


_CHANNEL_WORDS = {
    "web": gettext_lazy("in the browser"),
    "api": gettext_lazy("with a token"),
    "slack": gettext_lazy("in Slack"),
    "command": gettext_lazy("from the command line"),
}


def channel_words(channel: str) -> str:
    """Sayso's own doing has none."""
    return str(_CHANNEL_WORDS.get(channel, ""))


def status_word(name: str) -> str:
    return str(STATUS_WORDS.get(name, name))


def resolution_words(resolution: str, name: object) -> str:
    """Sayso did not see this outcome, so it says whose word it is."""
    return _RESOLUTION_WORDS[Resolution(resolution)].format(name=name)


def event_label(action: str) -> str:
    return str(_EVENT_LABELS.get(action) or AuditEvent(action=action).label)


def number(value: float | Decimal) -> str:
    return format_decimal(value, locale=reader.get().locale)


def duration(length: timedelta | float) -> str:
    seconds = length.total_seconds() if isinstance(length, timedelta) else length
    if seconds < 1:
        return f"{max(round(seconds * 1000), 1)} ms"
    if seconds < 60:
        return f"{number(round(seconds, 1))} s"
    return format_timedelta(
        timedelta(seconds=seconds), threshold=2, locale=spoken([get_language() or ""])
    )


def file_label(reference: JsonObject) -> str:
    """Give "invoice.pdf (12.0 KB)", with the type too unless the name already tells it."""
    kind = str(reference["media_type"])
    is_told = mimetypes.guess_type(str(reference["name"]))[0] == kind
    about = filter(None, ["" if is_told else kind, filesizeformat(reference["size"])])
    return f"{reference['name'] or gettext('File')} ({', '.join(about)})"

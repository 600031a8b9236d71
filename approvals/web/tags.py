"""Template tags and filters, loaded as `approvals`."""

from datetime import datetime, timedelta
from functools import cache
from typing import Any

from babel.dates import format_timedelta
from babel.numbers import format_decimal
from django import template
from django.templatetags.static import static
from django.utils import timezone
from django.utils.html import format_html
from django.utils.safestring import SafeString
from django.utils.translation import get_language, gettext_lazy, pgettext_lazy
from django.utils.translation import gettext as _

from approvals.domain import remarks, summaries, values
from approvals.domain.language import reader
from approvals.domain.rules.rule import ANY, Rule
from approvals.domain.states import StepKind
from approvals.domain.visible import flat
from approvals.models import AuditEvent, Effect, Preferences, Review, Run
from approvals.queries.actors import nobody_can_sign_in
from approvals.queries.reviews import decider
from approvals.queries.rule_checks import orphans
from approvals.web import facts, prose
from approvals.web.pages import actor_of
from approvals.web.queue import shown_count
from approvals.web.readers import preferences_of

register = template.Library()
register.filter("decider", decider)
register.filter("humanize", summaries.humanize)
register.filter("last_words", facts.last_words)
register.filter("markdown", prose.markdown)
register.filter("remark", remarks.translated)
register.filter("reveal", prose.reveal)
register.filter("state_facts", facts.state_facts)
register.simple_tag(nobody_can_sign_in)
register.simple_tag(orphans)

_STATUS_WORDS = {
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
_STEP_STATUS_WORDS = {
    "cancelled": pgettext_lazy("step", "Cancelled"),
    "failed": pgettext_lazy("step", "Failed"),
    "rejected": pgettext_lazy("step", "Rejected"),
    "succeeded": pgettext_lazy("step", "Succeeded"),
}
_DECIDED_BY = {
    "answered": gettext_lazy("answered by {names}"),
    "approved": gettext_lazy("approved by {names}"),
    "rejected": gettext_lazy("rejected by {names}"),
}
_VERDICT_WORDS = {
    "allow": pgettext_lazy("verdict", "allow"),
    "deny": pgettext_lazy("verdict", "deny"),
    "review": pgettext_lazy("verdict", "review"),
}
_EVERY_STEP = {
    StepKind.TOOL: gettext_lazy("every tool"),
    StepKind.NODE: gettext_lazy("every node"),
    StepKind.ACTION: gettext_lazy("every action"),
}
_ONE_STEP = {
    StepKind.TOOL: gettext_lazy("the tool <code>{name}</code>"),
    StepKind.NODE: gettext_lazy("the node <code>{name}</code>"),
    StepKind.ACTION: gettext_lazy("the action <code>{name}</code>"),
}
_EVENT_LABELS = {
    "agent.paused": gettext_lazy("Agent paused"),
    "agent.unpaused": gettext_lazy("Agent unpaused"),
    "effect.failed": gettext_lazy("Effect failed"),
    "effect.reported_late": gettext_lazy("Effect reported late"),
    "effect.resolved": gettext_lazy("Effect resolved"),
    "effect.started": gettext_lazy("Effect started"),
    "effect.succeeded": gettext_lazy("Effect succeeded"),
    "effect.suspended": gettext_lazy("Effect suspended"),
    "effect.unknown": gettext_lazy("Effect unknown"),
    "group.changed": gettext_lazy("Group changed"),
    "review.answered": gettext_lazy("Review answered"),
    "review.approved": gettext_lazy("Review approved"),
    "review.commented": gettext_lazy("Review commented"),
    "review.edited": gettext_lazy("Review edited"),
    "review.escalated": gettext_lazy("Review escalated"),
    "review.expired": gettext_lazy("Review expired"),
    "review.proposed": gettext_lazy("Review proposed"),
    "review.rejected": gettext_lazy("Review rejected"),
    "review.reopened": gettext_lazy("Review reopened"),
    "review.withdrawn": gettext_lazy("Review withdrawn"),
    "rule.changed": gettext_lazy("Rule changed"),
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
    "token.issued": gettext_lazy("Token issued"),
    "token.revoked": gettext_lazy("Token revoked"),
    "user.changed": gettext_lazy("User changed"),
    "user.password_changed": gettext_lazy("User password changed"),
    "user.second_factor_removed": gettext_lazy("User second factor removed"),
    "webhook.added": gettext_lazy("Webhook added"),
    "webhook.deleted": gettext_lazy("Webhook deleted"),
    "webhook.disabled": gettext_lazy("Webhook disabled"),
    "webhook.enabled": gettext_lazy("Webhook enabled"),
}


@register.simple_tag
@cache
def icon(name: str) -> SafeString:
    link = f"{static('approvals/icons.svg')}#{name}"
    return format_html('<svg class="icon" aria-hidden="true"><use href="{}"></use></svg>', link)


def status_word(name: str) -> str:
    return str(_STATUS_WORDS.get(name, name))


@register.filter
def step_status(name: str) -> str:
    return str(_STEP_STATUS_WORDS.get(name) or status_word(name))


@register.filter
def step_label(path: str) -> str:
    name = path.rpartition("/")[2]
    guarded = name.removeprefix("__error_handler__")
    return name if guarded == name else _("error in {step}").format(step=guarded)


@register.filter
def verdict_word(outcome: str) -> str:
    return str(_VERDICT_WORDS.get(outcome, outcome))


@register.filter
def event_label(action: str) -> str:
    return str(_EVENT_LABELS.get(action) or AuditEvent(action=action).label)


@register.filter
def actor_name(event: AuditEvent) -> str:
    kind, _colon, name = event.actor.partition(":")
    return _("{agent} agent").format(agent=name) if kind == "agent" else event.actor_name


@register.filter
def scope(rule: Rule) -> SafeString:
    """Say which steps a rule is about."""
    steps = _EVERY_STEP if rule.step == ANY else _ONE_STEP
    step = format_html(str(steps[rule.kind]), name=rule.step)
    words = (
        _("For {step} of every agent")
        if rule.agent == ANY
        else _("For {step} of the {agent} agent")
    )
    return format_html(words, step=step, agent=rule.agent)


@register.simple_tag
def status(name: str, label: str = "") -> SafeString:
    words = label or status_word(name)
    return format_html('<span class="status {}">{}{}</span>', name, icon(name), words)


@register.simple_tag
def review_status(review: Review) -> SafeString:
    """What came of it matters more than what was decided."""
    if review.is_pending:
        return status("waiting")
    match getattr(review, "effect", None):
        case Effect(status="succeeded"):
            return status("succeeded", _("Done"))
        case Effect(status="unknown"):
            return status("unknown")
        case Effect(is_abandoned=True):
            return status("cancelled", _("Abandoned"))
        case Effect(status="failed"):
            return status("failed", _("Not done"))
    return status(review.status)


@register.filter
def byline(review: Review) -> str:
    """Say which agent asks, for whom, and who has decided."""
    parts = [_("{agent} agent").format(agent=review.agent.name)]
    voters, last = ", ".join(map(str, review.voters)), review.last_decision
    if review.is_pending:
        parts += [_("for {name}").format(name=flat(review.requester))] * bool(review.requester)
        parts += [_("approved by {names}, needs more").format(names=voters)] * bool(voters)
    elif last and last.by and review.status in _DECIDED_BY:
        is_edited = review.status == "approved" and review.revision > 1
        words = _("edited and approved by {names}") if is_edited else _DECIDED_BY[review.status]
        parts.append(
            words.format(names=voters if review.status == "approved" and voters else decider(last))
        )
    return " · ".join(parts)


@register.filter
def as_json(value: values.Json) -> str:
    return values.dumps(value, indent=2)


@register.filter
def number(value: float) -> str:
    return format_decimal(value, locale=reader.get().locale)


@register.filter
def ago(moment: datetime) -> SafeString:
    """Give "3 hours ago" or "in 3 hours", with the exact time as its tooltip."""
    gap = moment - timezone.now()
    is_now = -timedelta(minutes=1) < gap < timedelta(seconds=1)
    return format_html(
        '<time datetime="{}" title="{}">{}</time>',
        moment.isoformat(),
        f"{timezone.localtime(moment):%Y-%m-%d %H:%M:%S %Z}",
        _("just now")
        if is_now
        else format_timedelta(gap, threshold=1, add_direction=True, locale=get_language()),
    )


@register.filter
def duration(length: timedelta | float) -> str:
    seconds = length.total_seconds() if isinstance(length, timedelta) else length
    if seconds < 1:
        return f"{max(round(seconds * 1000), 1)} ms"
    if seconds < 60:
        return f"{number(round(seconds, 1))} s"
    return format_timedelta(timedelta(seconds=seconds), threshold=2, locale=get_language())


@register.filter
def headline(run: Run) -> str:
    """Name a run by what it was given."""
    rows = facts.state_facts(run.input, run.agent.input_schema)
    texts = [row.text for row in rows if row.text and row.style != "absent"]
    return summaries.shorten(" · ".join(texts)) or _("Run of {agent}").format(agent=run.agent.name)


@register.simple_tag(takes_context=True)
def inbox_count(context: Any) -> str:
    return shown_count(actor_of(context["request"]))


@register.simple_tag(takes_context=True)
def preferences(context: Any) -> Preferences:
    return preferences_of(context["request"].user)

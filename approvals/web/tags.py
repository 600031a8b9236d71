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
from django.utils.translation import get_language, gettext_lazy
from django.utils.translation import gettext as _

from approvals.domain import summaries, values
from approvals.domain.language import reader
from approvals.domain.visible import flat
from approvals.models import Effect, Preferences, Review, Run
from approvals.queries.actors import nobody_can_sign_in
from approvals.queries.inbox import MOST_COUNTED, count_waiting
from approvals.queries.rule_checks import orphans
from approvals.web import facts, prose
from approvals.web.pages import actor_of
from approvals.web.readers import preferences_of

register = template.Library()
register.filter("humanize", summaries.humanize)
register.filter("last_words", facts.last_words)
register.filter("markdown", prose.markdown)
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
_DECIDED_BY = {
    "answered": gettext_lazy("answered by {names}"),
    "approved": gettext_lazy("approved by {names}"),
    "rejected": gettext_lazy("rejected by {names}"),
}


@register.simple_tag
@cache
def icon(name: str) -> SafeString:
    link = f"{static('approvals/icons.svg')}#{name}"
    return format_html('<svg class="icon" aria-hidden="true"><use href="{}"></use></svg>', link)


@register.filter
def status_word(name: str) -> str:
    return str(_STATUS_WORDS.get(name, name))


@register.filter
def step_label(path: str) -> str:
    return path.rpartition("/")[2].replace("__error_handler__", "error in ")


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
            words.format(names=voters if review.status == "approved" and voters else last.by)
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
    count = count_waiting(actor_of(context["request"]))
    return f"{MOST_COUNTED}+" if count > MOST_COUNTED else str(count or "")


@register.simple_tag(takes_context=True)
def preferences(context: Any) -> Preferences:
    return preferences_of(context["request"])

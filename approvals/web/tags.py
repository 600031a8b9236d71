"""Template tags and filters, loaded as `approvals`."""

from datetime import datetime, timedelta
from typing import Any

from django import template
from django.utils import timezone
from django.utils.html import escape, format_html
from django.utils.safestring import SafeString, mark_safe
from django.utils.timesince import timesince

from approvals.domain import summaries, values, visible
from approvals.models import Run
from approvals.queries.actors import nobody_can_sign_in
from approvals.queries.effects import unknown_for
from approvals.queries.reviews import waiting_for
from approvals.queries.rule_checks import orphans
from approvals.web import facts
from approvals.web.pages import actor_of

register = template.Library()

register.filter("humanize", summaries.humanize)
register.filter("last_words", facts.last_words)
register.filter("state_facts", facts.state_facts)
register.simple_tag(nobody_can_sign_in)
register.simple_tag(orphans)


@register.filter
def reveal(text: object) -> SafeString:
    """Escape an agent's text, and show the characters that would otherwise be invisible."""
    return mark_safe(
        "".join(
            format_html('<mark class="unseen">{}</mark>', piece) if is_mark else escape(piece)
            for piece, is_mark in visible.pieces(str(text))
        )
    )


@register.filter
def as_json(value: values.Json) -> str:
    return values.dumps(value, indent=2)


@register.filter
def ago(moment: datetime) -> SafeString:
    is_recent = timezone.now() - moment < timedelta(minutes=1)
    return format_html(
        '<time datetime="{}" title="{}">{}</time>',
        moment.isoformat(),
        f"{moment:%Y-%m-%d %H:%M:%S %Z}",
        "just now" if is_recent else f"{timesince(moment, depth=1)} ago",
    )


@register.filter
def headline(run: Run) -> str:
    """Name a run by what it was given."""
    rows = facts.state_facts(run.input, run.agent.input_schema)
    texts = [row.text for row in rows if row.text and row.style != "absent"]
    return summaries.shorten(" · ".join(texts)) or f"Run of {run.agent.name}"


@register.simple_tag(takes_context=True)
def inbox_count(context: Any) -> int:
    actor = actor_of(context["request"])
    return waiting_for(actor).count() + unknown_for(actor).count()

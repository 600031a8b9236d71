"""Template tags and filters, loaded as `approvals`."""

from datetime import datetime, timedelta
from typing import Any

from babel.dates import format_timedelta
from django import template
from django.conf import settings
from django.http import HttpRequest
from django.templatetags.static import static
from django.utils import timezone
from django.utils.formats import date_format
from django.utils.html import format_html
from django.utils.safestring import SafeString
from django.utils.translation import get_language, gettext_lazy, pgettext_lazy
from django.utils.translation import gettext as _

from approvals.accounts.actors import acts_alone
from approvals.accounts.localization import spoken
from approvals.accounts.people import nobody_can_sign_in
from approvals.conf import conf
from approvals.domain import message_codes, summaries
from approvals.domain.states import StepKind
from approvals.domain.visible import flat
from approvals.models import AuditEvent, Preferences, ReleasedStep, Review, Run, StoredRule
from approvals.policy.rule import ANY, Rule
from approvals.reviews.agents.queries import all_paused
from approvals.reviews.queries import approvers_of, decider
from approvals.reviews.rules.checks import orphans
from approvals.web import facts, prose, row_pages, run_titles, statuses, subrequests, tables
from approvals.web.confirmations import is_at_an_address
from approvals.web.highlighting import highlighted
from approvals.web.labels import (
    channel_words,
    duration,
    event_label,
    number,
    resolution_words,
    status_word,
)
from approvals.web.locale import preferences_of
from approvals.web.pages import actor_of, logout_url
from approvals.web.queue import shown_count
from sayso_client.shared import values

_ROWS_PER_PAGE = 25

register = template.Library()
register.filter("agent_label", summaries.agent_label)
register.filter("approvers", approvers_of)
register.filter(channel_words)
register.filter(duration)
register.filter(highlighted)
register.filter(event_label)
register.filter(number)
register.filter(resolution_words)
register.filter("headline", run_titles.headline)
register.filter("decider", decider)
register.filter("humanize", summaries.humanize)
register.filter("last_words", facts.last_words)
register.filter("markdown", prose.markdown)
register.filter("reveal", prose.reveal)
register.filter("state_facts", facts.state_facts)
register.filter("table", tables.table_of)
register.filter("turned", row_pages.positions)
register.simple_tag(nobody_can_sign_in)
register.filter("has_socket", subrequests.is_marked)
register.simple_tag(lambda: all_paused().exists(), name="all_paused")
register.simple_tag(logout_url)
register.simple_tag(orphans)
register.simple_tag(lambda: StoredRule.objects.exclude(suspended_for=""), name="suspended_rules")
register.simple_tag(lambda: conf.load_errors, name="load_errors")

_STEP_STATUS_WORDS = {
    "cancelled": pgettext_lazy("step", "Cancelled"),
    "failed": pgettext_lazy("step", "Failed"),
    "withdrawn": gettext_lazy("Not done"),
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


@register.simple_tag
def icon(name: str) -> SafeString:
    link = f"{static('approvals/icons.svg')}#{name}"
    return format_html('<svg class="icon" aria-hidden="true"><use href="{}"></use></svg>', link)


@register.filter
def remark(text: str) -> str:
    return message_codes.translated(text, most_reviews=conf.MAX_REVIEWS)


@register.filter
def is_admin(request: HttpRequest) -> bool:
    return actor_of(request).is_admin


@register.filter
def owns_an_agent(request: HttpRequest) -> bool:
    return bool(actor_of(request).owned_agents)


@register.filter
def changes_wait(request: HttpRequest) -> bool:
    return not acts_alone(actor_of(request))


@register.filter
def requested_for(review: Review) -> str:
    """A name that only the agent gave is its claim."""
    if review.is_change:
        return _("proposed by {name}").format(name=flat(review.requester))
    words = _("for {name} (verified)") if review.requester_is_verified else _("for {name}")
    return words.format(name=flat(review.requester))


@register.filter
def on_server(review: Review) -> str:
    return _("on {server}").format(server=flat(review.server))


@register.filter
def is_auditor(request: HttpRequest) -> bool:
    return actor_of(request).is_auditor


@register.filter
def step_status(name: str) -> str:
    return str(_STEP_STATUS_WORDS.get(name) or status_word(name))


@register.filter
def step_label(path: str) -> str:
    name = path.rpartition("/")[2]
    guarded = name.removeprefix("__error_handler__")
    return name if guarded == name else _("error in {step}").format(step=guarded)


@register.filter
def step_path(path: str) -> str:
    return "".join([*path.rpartition("/")[:2], step_label(path)])


@register.filter
def verdict_word(outcome: str) -> str:
    return str(_VERDICT_WORDS.get(outcome, outcome))


@register.filter
def actor_name(event: AuditEvent) -> str:
    kind, _colon, name = event.actor.partition(":")
    return summaries.agent_label(name) if kind == "agent" else event.actor_name


@register.filter
def scope(rule: Rule) -> SafeString:
    """Say which steps a rule is about."""
    steps = _EVERY_STEP if rule.step == ANY else _ONE_STEP
    step = format_html(str(steps[rule.kind]), name=rule.step)
    if rule.agent == ANY:
        return format_html(_("For {step} of every agent"), step=step)
    is_called_so = summaries.agent_label(rule.agent) == rule.agent
    words = _("For {step} of {agent}") if is_called_so else _("For {step} of the {agent} agent")
    return format_html(words, step=step, agent=rule.agent)


@register.simple_tag
def status(name: str, label: str = "") -> SafeString:
    words = label or status_word(name)
    return format_html('<span class="status {}">{}{}</span>', name, icon(name), words)


@register.simple_tag
def review_status(review: Review) -> SafeString:
    return status(*statuses.of_review(review))


@register.filter
def step_style(step: ReleasedStep) -> str:
    return statuses.of_step(step)[0]


@register.filter
def step_outcome(step: ReleasedStep) -> str:
    style, words = statuses.of_step(step)
    return words or status_word(style)


@register.simple_tag
def run_status(run: Run) -> SafeString:
    return status(*statuses.of_run(run))


@register.simple_tag(takes_context=True)
def takes_passkeys(context: Any) -> bool:
    return not is_at_an_address(context["request"])


@register.filter
def byline(review: Review) -> str:
    """Say which agent asks, for whom, and who has decided."""
    parts = [*[on_server(review)] * bool(review.server), summaries.agent_label(review.agent.name)]
    between = "; " if any(vote.on_behalf_of_id for vote in review.counted_votes) else ", "
    voters = between.join(dict.fromkeys(map(decider, review.counted_votes)))
    last = review.last_decision
    if review.is_pending:
        if review.requester:
            parts.append(requested_for(review))
        if voters and review.is_question:
            parts.append(_("answered by {names}, needs more").format(names=voters))
        elif voters:
            parts.append(_("approved by {names}, needs more").format(names=voters))
    elif last and last.by and review.status in _DECIDED_BY:
        is_edited = review.status == "approved" and review.is_edited
        words = _("edited and approved by {names}") if is_edited else _DECIDED_BY[review.status]
        words = _("sent back by {names}") if review.sent_back else words
        parts.append(words.format(names=voters if review.is_given and voters else decider(last)))
    return " · ".join(parts)


@register.inclusion_tag("approvals/parts/long_list.html", takes_context=True)
def long_list(context: Any, rows: facts.LongList) -> dict[str, Any]:
    """Show one page. `rows_path` is where a GET shows the same list, if not at this address."""
    request, in_form = context["request"], context.get("in_form")
    asked = request.POST if in_form else request.GET
    name = row_pages.name_for(rows.contents, rows.only_changes)
    sort, words = (asked.get(f"{name}-{part}", "")[:200] for part in ("sort", "filter"))
    table = tables.LongTable(rows, sort, words)
    places = table.places()
    size = max(len(places), 1) if asked.get(name) == row_pages.ALL else _ROWS_PER_PAGE
    page = row_pages.RowPage.asked_for(asked, name, len(places), size)
    changed = set(rows.changed)
    later = (n + 1 for n in range(page.last, len(places)) if places[n] in changed)
    query = request.GET.copy()
    query.pop(name, None)
    query[name] = ""  # Last, so that a row's number can be put after it.
    path = context.get("rows_path", request.path)
    return {
        "request": request,
        "in_form": in_form,
        "rows_path": path,
        "list": rows,
        "page": page,
        "long_table": table,
        "totals": list(table.totals().items()),
        "filtered_totals": list(table.totals(places).items()) if table.filter else [],
        "is_in_order": places == list(range(rows.count)),
        "rows": [rows.row(places[n]) for n in page.places],
        "link": None if in_form else f"{path}?{query.urlencode()}",
        "next_change": next(later, None),
    }


@register.filter
def as_json(value: values.Json) -> str:
    return values.dumps(value, indent=2)


@register.filter
def ago(moment: datetime) -> SafeString:
    """Give "3 hours ago" or "in 3 hours", with the exact time as its tooltip."""
    gap = moment - timezone.now()
    if -timedelta(minutes=1) < gap < timedelta(seconds=1):
        words = _("just now")
    else:
        locale = spoken([get_language() or ""])
        words = format_timedelta(gap, threshold=1, add_direction=True, locale=locale)
    exact = f"{timezone.localtime(moment):%Y-%m-%d %H:%M:%S %Z}"
    return format_html('<time datetime="{}" title="{}">{}</time>', moment.isoformat(), exact, words)


@register.filter
def on_date(moment: datetime) -> SafeString:
    """Give "3 Mar 2026, 14:05", for what is looked up later."""
    shown = date_format(timezone.localtime(moment), _("j M Y, H:i"))
    return format_html('<time datetime="{}">{}</time>', moment.isoformat(), shown)


@register.simple_tag
def csrf_cookie_name() -> str:
    return str(settings.CSRF_COOKIE_NAME)


@register.simple_tag(takes_context=True)
def inbox_count(context: Any) -> str:
    return shown_count(actor_of(context["request"]))


@register.simple_tag(takes_context=True)
def preferences(context: Any) -> Preferences:
    return preferences_of(context["request"].user)

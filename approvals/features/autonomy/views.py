"""The admin's pages: what could be allowed, and how each watched rule is doing."""

from decimal import Decimal
from typing import Any

from django.db.models import Count, Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils.translation import gettext as _
from django.views.decorators.http import require_http_methods

from approvals.accounts.actors import Actor
from approvals.db.paging import paginate
from approvals.domain import previews
from approvals.domain.errors import Conflict, Invalid
from approvals.features.autonomy import bounds, wording
from approvals.features.autonomy.change import RestoreRule
from approvals.features.autonomy.history import history_of
from approvals.features.autonomy.suggestions import (
    DEFAULT_ERROR,
    Finding,
    Suggestion,
    find,
    findings_for,
)
from approvals.models import Agent, StoredRule
from approvals.policy.rule import Rule
from approvals.policy.sentences import sentence
from approvals.reviews import changes
from approvals.reviews.agents.steps import schema_for
from approvals.reviews.changes.rules import AddRule
from approvals.reviews.queries import visible_reviews
from approvals.reviews.rules.queries import current_rules
from approvals.web.idempotency import idempotent
from approvals.web.pages import admin_page
from sayso_client.shared import money
from sayso_client.shared.values import Json

ERRORS = {"0.005": "0.5%", "0.01": "1%", "0.02": "2%", "0.05": "5%", "0.1": "10%"}


@require_http_methods(["GET", "HEAD", "POST"])
@admin_page
@idempotent
def suggestions(request: HttpRequest, actor: Actor) -> HttpResponse:
    chosen = request.GET.get("max_error", "")
    error = float(chosen) if chosen in ERRORS else DEFAULT_ERROR
    if request.method == "POST":
        rule = _accepted(request.POST, error)
        if waiting := changes.submit(actor=actor, change=AddRule(rule=rule)):
            return redirect(waiting)
        return redirect("approvals:rule_record", StoredRule.objects.get(name=rule.name).pk)
    cursor, agent = request.GET.get("cursor", ""), request.GET.get("agent", "").replace("\0", "")
    start = int(cursor) if cursor.isdecimal() and len(cursor) < 10 else 0
    findings, following = find(agent, error, start=start)
    findings.sort(key=lambda each: (not each.suggestions, -len(each.evidence)))
    context = {
        "errors": ERRORS,
        "error": str(error),
        "findings": [*map(_shown, findings)],
        "page": {"next": following and str(following)},
        "watched": [each for each in StoredRule.objects.all() if each.rule.is_watched],
    }
    return render(request, "approvals/suggestions.html", context)


def _shown(finding: Finding) -> dict[str, Any]:
    return {
        "history": finding.history,
        "unit": finding.unit,
        "chart": wording.chart(finding),
        "why_none": "" if finding.suggestions else wording.why_none(finding),
        "left_out": len(finding.cases) - len(finding.evidence),
        "suggestions": [
            (each, wording.case_for(finding, each), _cap_shown(finding, each))
            for each in finding.suggestions
        ],
    }


def _cap_shown(finding: Finding, suggestion: Suggestion) -> str:
    """Money is typed as people say it, whatever its field's units are."""
    field, currency = _money(finding)
    cap = suggestion.rule.daily_cap
    if currency and (major := money.in_major_units(cap, field, currency)) is not None:
        return money.plain_major(major, currency)
    return money.plain_number(Decimal(str(cap)))


def _cap_typed(finding: Finding, typed: str) -> Json:
    field, currency = _money(finding)
    if not currency:
        return typed
    try:
        return money.as_json_number(money.parse_field(typed, field, currency))
    except ValueError as why:
        raise Invalid.field("daily_cap", str(why)) from None


def _money(finding: Finding) -> tuple[dict[str, Any], str | None]:
    if (unit := finding.unit) is None:
        return {}, None
    field = wording.field_of(finding.history, unit)
    return field, money.currency_of(field, {unit.currency_field: unit.currency})


def _accepted(posted: Any, error: float) -> Rule:
    """Worked out again, so that a refusal since the page was drawn takes the suggestion back."""
    agent, rules = get_object_or_404(Agent.objects, name=posted.get("agent", "")), current_rules()
    for finding in findings_for(history_of(agent, posted.get("step", ""), rules), rules, error):
        for each in finding.suggestions:
            if [each.rule.name, each.rule.exception_to or ""] == posted.getlist("shown"):
                cap = _cap_typed(finding, posted.get("daily_cap", ""))
                terms = {"daily_cap": cap, "spot_check": posted.get("spot_check", "")}
                return Rule.read(each.rule.written() | terms)
    raise Conflict(_("The decisions no longer support exactly this rule. Look again."))


@require_http_methods(["GET", "HEAD", "POST"])
@admin_page
def rule_record(request: HttpRequest, actor: Actor, pk: int) -> HttpResponse:
    stored = get_object_or_404(StoredRule, pk=pk)
    if request.method == "POST":
        return redirect(changes.submit(actor=actor, change=RestoreRule(pk=pk)) or request.path)
    # A check that waits is left out everywhere: an admin may be the one to decide it.
    counts = stored.calls.aggregate(
        allowed=Count("pk", filter=Q(is_check=False)),
        checks=Count("pk", filter=Q(has_passed__isnull=False)),
        failed=Count("pk", filter=Q(has_passed=False)),
    )
    ended = stored.calls.filter(Q(is_check=False) | Q(has_passed__isnull=False))
    only = {"checks": Q(is_check=True)}.get(request.GET.get("show", ""), Q())
    reviews = visible_reviews(actor).filter(pk__in=ended.filter(only).values("review"))
    paid = stored.calls.filter(is_check=False).values_list("review__payment", flat=True)
    context = {
        **counts,
        "stored": stored,
        "sentence": sentence(stored.rule, schema_for(stored.rule), beside=current_rules()),
        "bound": f"{bounds.upper_bound(counts['failed'], counts['checks']):.1%}",
        "totals": previews.totals(map(previews.Payment.from_stored, filter(None, paid.iterator()))),
        "page": paginate(
            reviews.select_related("effect"), "-created_at", cursor=request.GET.get("cursor")
        ),
    }
    return render(request, "approvals/rule_record.html", context)

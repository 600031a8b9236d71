"""The register, its exports, and its exceptions."""

from collections.abc import Iterator
from typing import Any

from django.db.models import Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils.translation import gettext as _
from django.views.decorators.http import require_safe

from approvals.accounts.actors import Actor
from approvals.accounts.localization import localized
from approvals.audit.chain import all_events
from approvals.db.paging import paginate
from approvals.db.periods import within
from approvals.domain.errors import NotFound, Refusal
from approvals.domain.states import Channel
from approvals.features.register import queries
from approvals.features.register import rows as register_rows
from approvals.features.register.forms import ANOMALIES, RegisterFilter
from approvals.models import Review
from approvals.web import audit_rows, downloads
from approvals.web.forms.periods import PeriodFilter
from approvals.web.locale import habits_of
from approvals.web.pages import auditor_page

_EXAMPLES, _MOST_CHANGES = 5, 200


@require_safe
@auditor_page
def register_page(request: HttpRequest, actor: Actor) -> HttpResponse:
    form = RegisterFilter(request.GET)
    rows = queries.actions(actor, form.selection) if form.is_valid() else Review.objects.none()
    page = paginate(queries.with_entries(rows), "-created_at", cursor=request.GET.get("cursor"))
    context = {
        "form": form,
        "page": page,
        "entries": register_rows.for_page(page.items),
        "listed": rows.count(),
        "totals": queries.totals(rows),
    }
    return render(request, "approvals/register.html", context, status=422 if form.errors else 200)


@require_safe
@auditor_page
def export(request: HttpRequest, actor: Actor, extension: str) -> Any:
    if extension not in ("csv", "xlsx"):
        raise NotFound(_("The register can be exported as xlsx or csv."))
    if not (form := RegisterFilter(request.GET)).is_valid():
        return register_page(request)  # A file that ignored a filter would pass for a whole one.
    reviews = queries.actions(actor, form.selection)
    if extension == "csv":
        chunks = downloads.as_csv(register_rows.rows_of(reviews))
    elif reviews.count() > downloads.MOST_ROWS_IN_A_SHEET:
        raise Refusal(_("A sheet holds a million rows. Choose a shorter period, or export CSV."))
    else:
        totals = register_rows.totals_of(reviews, form.in_force())
        sheets = {
            _("Register"): (register_rows.WIDTHS, register_rows.rows_of(reviews)),
            _("Totals"): ((26, 18, 18, 24), totals),
        }
        chunks = downloads.as_xlsx(sheets)
    habits = habits_of(request.user, request)
    return downloads.download(request, f"register.{extension}", _localized(chunks, habits))


def _localized(chunks: Iterator[bytes], habits: tuple[str, str, str]) -> Iterator[bytes]:
    """They are written after the view has returned."""
    while True:
        with localized(*habits):
            chunk = next(chunks, None)
        if chunk is None:
            return
        yield chunk


@require_safe
@auditor_page
def exceptions(request: HttpRequest, actor: Actor) -> HttpResponse:
    form, sections, changes = PeriodFilter(request.GET), [], []
    if form.is_valid():
        latest_first = all_events(actor).filter(within("at", **form.cleaned_data)).reverse()
        by_command = Q(action="review.approved", channel=Channel.COMMAND)
        changes = list(latest_first.filter(Q(action__in=audit_rows.CHANGES) | by_command))
        for anomaly, title in ANOMALIES.items():
            selection = queries.Selection(**form.cleaned_data, exception=anomaly)
            rows = queries.actions(actor, selection)
            latest = queries.with_entries(rows).order_by("-created_at")[:_EXAMPLES]
            sections.append((anomaly, title, rows.count(), register_rows.for_page(latest)))
    of_rules = (each for each in changes if each.action == "rule.changed")
    lists = {
        "loosened": [each for each in of_rules if audit_rows.loosenings_in(each.details)],
        "unchecked": [*filter(audit_rows.is_unchecked, changes)],
    }
    context = {
        "form": form,
        "sections": sections,
        **{
            name: {"count": len(events), "rows": audit_rows.rows_of(events[:_MOST_CHANGES])}
            for name, events in lists.items()
        },
    }
    return render(request, "approvals/exceptions.html", context, status=422 if form.errors else 200)

"""The audit trail: its page and its exports."""

from collections.abc import Iterator, Sequence
from typing import Any

from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils.translation import gettext as _
from django.views.decorators.http import require_safe

from approvals.accounts.actors import Actor
from approvals.audit.chain import all_events
from approvals.audit.export import exported
from approvals.domain.errors import NotFound
from approvals.models import AuditEvent
from approvals.web import audit_rows, downloads
from approvals.web.forms.audit import AuditFilter
from approvals.web.pages import auditor_page
from sayso_client.shared.values import dumps

_PAGE = 50
_COLUMNS = [
    "number",
    "at",
    "action",
    "actor",
    "groups",
    "channel",
    "run",
    "review",
    "details",
    "previous_hash",
    "hash",
    "summary",
    "values",
]


@require_safe
@auditor_page
def trail(request: HttpRequest, actor: Actor) -> HttpResponse:
    form = AuditFilter(request.GET, all_events(actor))
    events = list(form.events().reverse()[: _PAGE + 1])
    older = events[_PAGE - 1].number if len(events) > _PAGE else None
    context = {"form": form, "rows": audit_rows.rows_of(events[:_PAGE]), "older": older}
    return render(request, "approvals/audit.html", context, status=422 if form.errors else 200)


@require_safe
@auditor_page
def export(request: HttpRequest, actor: Actor, extension: str) -> Any:
    if extension not in ("csv", "jsonl"):
        raise NotFound(_("The trail can be exported as csv or jsonl."))
    if not (form := AuditFilter(request.GET, all_events(actor))).is_valid():
        return trail(request)  # A file that ignored a filter would pass for a whole one.
    lines = (dumps(event) + "\n" for event in exported(form.events()))
    chunks = (
        downloads.as_csv(_rows(form.events())) if extension == "csv" else downloads.as_lines(lines)
    )
    return downloads.download(request, f"audit.{extension}", chunks)


def _rows(events: QuerySet[AuditEvent]) -> Iterator[Sequence[str]]:
    yield _COLUMNS
    for event in exported(events):
        values = map(event.get, _COLUMNS)
        yield [each if isinstance(each, str) else dumps(each) if each else "" for each in values]

"""The audit trail: its page, its exports, and each review's receipt."""

import csv
import io
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any
from uuid import UUID

from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse, StreamingHttpResponse
from django.shortcuts import render
from django.utils.translation import gettext as _
from django.views.decorators.http import require_safe

from approvals.domain.errors import Invalid, NotFound
from approvals.domain.values import Json, dumps
from approvals.models import AuditEvent, Effect
from approvals.queries.actors import Actor
from approvals.queries.audit import all_events, events_of
from approvals.queries.reviews import get_review
from approvals.web.facts import facts
from approvals.web.forms.audit import AuditFilter
from approvals.web.pages import admin_page, page

_PAGE = 50
_LINES_AT_ONCE = 100
"""Of an export. Handing each line to the server takes longer than writing it."""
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
]
_TYPES = {"csv": "text/csv; charset=utf-8", "jsonl": "application/jsonl"}


@require_safe
@admin_page
def trail(request: HttpRequest, actor: Actor) -> HttpResponse:
    form = AuditFilter(request.GET, all_events(actor))
    events = list(form.events().reverse()[: _PAGE + 1])
    older = events[_PAGE - 1].number if len(events) > _PAGE else None
    context = {"form": form, "events": events[:_PAGE], "older": older}
    return render(request, "approvals/audit.html", context)


@require_safe
@admin_page
def export(request: HttpRequest, actor: Actor, extension: str) -> Any:
    form = AuditFilter(request.GET, all_events(actor))
    if extension not in _TYPES:
        raise NotFound(_("The trail can be exported as csv or jsonl."))
    if not form.is_valid():
        raise Invalid.field(next(iter(form.errors)), _("This filter cannot be read."))
    return StreamingHttpResponse(
        _in_batches(_lines(form.events(), extension)),
        content_type=_TYPES[extension],
        headers={"Content-Disposition": f'attachment; filename="audit.{extension}"'},
    )


@require_safe
@page
def receipt(request: HttpRequest, actor: Actor, review_id: UUID) -> HttpResponse:
    review = get_review(actor, review_id)
    revisions = list(review.all_revisions)
    schema = None if review.is_question else review.schema
    context = {
        "review": review,
        "revisions": [
            (revision, facts(revision.content, schema, before and before.content))
            for before, revision in zip([None, *revisions], revisions, strict=False)
        ],
        "effect": Effect.objects.filter(review=review).first(),
        "events": events_of(review),
    }
    return render(request, "approvals/review/receipt.html", context)


def _lines(events: QuerySet[AuditEvent], extension: str) -> Iterator[str]:
    if extension == "csv":
        yield "\ufeff" + _row(_COLUMNS)  # Without the mark, Excel misreads UTF-8.
    for event in events.iterator():
        written = event.written()
        yield _row(written[c] for c in _COLUMNS) if extension == "csv" else dumps(written) + "\n"


def _in_batches(lines: Iterator[str]) -> Iterator[str]:
    while batch := "".join(islice(lines, _LINES_AT_ONCE)):
        yield batch


def _row(values: Iterable[Json]) -> str:
    """Write a line of CSV in which no cell can be taken for a formula."""
    cells = (value if isinstance(value, str) else dumps(value) if value else "" for value in values)
    line = io.StringIO()
    csv.writer(line, quoting=csv.QUOTE_ALL).writerow(
        f"'{cell}" if cell.lstrip().startswith(("=", "+", "-", "@")) else cell for cell in cells
    )
    return line.getvalue()

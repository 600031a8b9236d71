"""The audit trail: its page, its exports, and each review's receipt."""

from collections.abc import Iterator, Sequence
from typing import Any
from uuid import UUID

from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils.translation import gettext as _
from django.views.decorators.http import require_safe

from approvals.audit.chain import all_events, events_of
from approvals.domain.errors import NotFound
from approvals.domain.rules.sentences import sentence
from approvals.models import AuditEvent, Effect
from approvals.queries.actors import Actor
from approvals.queries.audit_export import exported
from approvals.queries.reviews import get_review
from approvals.services.receipts import issue_receipt
from approvals.services.reconciling import disagrees_with_the_trail
from approvals.web import audit_rows, downloads
from approvals.web.evidence import Tracing
from approvals.web.facts import facts
from approvals.web.files import files_of
from approvals.web.forms.audit import AuditFilter
from approvals.web.pages import auditor_page, page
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
    return render(request, "approvals/audit.html", context)


@require_safe
@auditor_page
def export(request: HttpRequest, actor: Actor, extension: str) -> Any:
    if extension not in ("csv", "jsonl"):
        raise NotFound(_("The trail can be exported as csv or jsonl."))
    (form := AuditFilter(request.GET, all_events(actor))).require_valid()
    lines = (dumps(event) + "\n" for event in exported(form.events()))
    chunks = (
        downloads.as_csv(_rows(form.events())) if extension == "csv" else downloads.as_lines(lines)
    )
    return downloads.download(request, f"audit.{extension}", chunks)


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
        "steps": review.released_steps.select_related("effect"),
        "sheet": {"tracing": Tracing(review)},
        "files": files_of(review),
        "rules": [
            (rule, sentence(rule, schema or {}))
            for rule in review.required
            if not (rule.is_default or rule.person)
        ],
        "events": events_of(review),
        "is_altered": disagrees_with_the_trail(review),
    }
    return render(request, "approvals/review/receipt.html", context)


@require_safe
@page
def signed_receipt(request: HttpRequest, actor: Actor, review_id: UUID) -> HttpResponse:
    return HttpResponse(
        dumps(issue_receipt(actor=actor, review_id=review_id), indent=2),
        content_type="application/json",
        headers={"Content-Disposition": f'attachment; filename="receipt-{review_id}.json"'},
    )


def _rows(events: QuerySet[AuditEvent]) -> Iterator[Sequence[str]]:
    yield _COLUMNS
    for event in exported(events):
        values = map(event.get, _COLUMNS)
        yield [each if isinstance(each, str) else dumps(each) if each else "" for each in values]

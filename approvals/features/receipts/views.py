"""A request's receipt, as a page and as a signed file."""

from uuid import UUID

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from approvals.accounts.actors import Actor
from approvals.audit.chain import events_of
from approvals.features.receipts.issuing import issue_receipt
from approvals.models import Effect
from approvals.policy.sentences import sentence
from approvals.reviews.queries import get_review
from approvals.reviews.reconciling import disagrees_with_the_trail
from approvals.web.evidence import Tracing
from approvals.web.facts import facts
from approvals.web.files import files_of
from approvals.web.pages import page
from sayso_client.shared.values import dumps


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
        "steps": review.released_steps.select_related("effect__resolved_by"),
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

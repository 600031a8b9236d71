"""A change to the settings that waits for a second person."""

from typing import Any

from django.apps import apps
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils.translation import gettext as _

from approvals.accounts.actors import Actor
from approvals.audit.chain import events_of
from approvals.db import postgres
from approvals.domain.changes import ChangeKind
from approvals.domain.errors import Conflict, Invalid
from approvals.domain.states import DecisionType, ReviewStatus
from approvals.models import AuditEvent, Review
from approvals.models.audit import ERASURE, REWRITTEN, UNFINISHED_ERASURE
from approvals.reviews import changes
from approvals.reviews.changes import requests
from approvals.reviews.rules.queries import current_rules
from approvals.web import audit_rows
from approvals.web.changes import consequences, rows_of
from approvals.web.views.inbox import list_context

_OF_RULES = (ChangeKind.ADD_RULE, ChangeKind.CHANGE_RULE, ChangeKind.DELETE_RULE)


def change_page(request: HttpRequest, actor: Actor, review: Review) -> HttpResponse:
    listed, conflict = list_context(request, actor), ""
    if request.method == "POST":
        if (kind := request.POST.get("type", "")) not in review.allowed:
            raise Invalid.field("type", _("A change can only be approved or rejected."))
        try:
            changes.decide(
                actor=actor,
                review=review,
                revision=review.revision,  # It has only one.
                kind=DecisionType(kind),
                message=request.POST.get("message", "").strip(),
            )
            return redirect(review.get_absolute_url() + listed["list_query"])
        except Conflict as error:
            conflict = str(error)
    is_erased = review.name == ChangeKind.ERASE and review.status == ReviewStatus.APPROVED
    events = {each.action: each for each in events_of(review)} if is_erased else {}
    context = {
        **listed,
        **(_while_waiting(actor, review) if review.is_pending else {}),
        "review": review,
        "conflict": conflict,
        "rows": rows_of(review),
        "rule": review.name in _OF_RULES
        and audit_rows.rule_change(
            review.args, beside=current_rules() if review.is_pending else ()
        ),
        "program": "sayso" if apps.is_installed("approvals.standalone") else "manage.py sayso",
        "is_cut_short": is_erased and ERASURE not in events,
        "is_not_rewritten": ERASURE in events and not _was_rewritten_after(events[ERASURE]),
        "failed_rewrite": events.get(UNFINISHED_ERASURE),
    }
    return render(request, "approvals/change.html", context, status=409 if conflict else 200)


def _was_rewritten_after(erasure: AuditEvent) -> bool:
    """Only success is sure to be on record: a full disk or a crash leaves no word of a failure."""
    later = AuditEvent.objects.filter(action=REWRITTEN, number__gt=erasure.number)
    return postgres.is_used() or later.exists()


def _while_waiting(actor: Actor, review: Review) -> dict[str, Any]:
    asked = review.change
    if asked.arguments is None:  # It has been closed since it was read.
        return {}
    change, deciders = requests.change_in(asked), requests.deciders(asked)
    is_proposer, may_decide = actor.user == asked.proposer, actor.user in deciders
    # Searching everything again takes too long for each view of a page.
    outdated = change.is_transactional and requests.why_outdated(asked, change)
    return {
        "deciders": [user.get_username() for user in deciders],
        "is_proposer": is_proposer,
        "may_decide": may_decide,
        "outdated": outdated,
        "private": change.private() if is_proposer or may_decide else "",
        "consequences": [] if outdated else list(consequences(review, change)),
    }

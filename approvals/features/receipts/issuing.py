"""Issuing a review's signed receipt. docs/receipts.md gives the format."""

from collections.abc import Sequence
from itertools import chain
from uuid import UUID

from django.utils import timezone

from approvals.accounts.actors import Actor
from approvals.audit import keys, verification
from approvals.db.transactions import write_transaction
from approvals.domain import signatures
from approvals.domain.errors import Conflict
from approvals.domain.files import REFERENCE
from approvals.domain.states import WITHOUT_OUTCOME
from approvals.features.receipts import verifying
from approvals.models import AuditEvent, Confirmation, Decision, Effect, Review
from approvals.reviews.decisions.services import AUDITED_AS
from approvals.reviews.queries import get_review
from approvals.reviews.reconciling import is_audited, is_sound, read_at_once
from sayso_client.shared.language import ENGLISH, written_for
from sayso_client.shared.language import gettext as _
from sayso_client.shared.values import JsonObject


def issue_receipt(*, actor: Actor, review_id: UUID) -> JsonObject:
    """Sign what is on record now. Refuse if that disagrees with the audit trail."""
    seen, key, trusted = get_review(actor, review_id), keys.signing_key(), keys.trusted_keys()
    verification.last_signed(trusted)
    with write_transaction():  # So that all of it is read at one instant.
        review, effect, events = read_at_once(seen)
    if not is_sound(review, effect, events, trusted):
        raise Conflict(
            _("This request's records disagree with the audit trail, so no receipt is signed.")
        )
    decided = iter(each for each in events if each.action in AUDITED_AS.values())
    with written_for(ENGLISH):
        contents = {
            "version": verifying.VERSION,
            "issued_at": timezone.now(),
            "review": _review(review),
            "revisions": [
                {
                    "number": each.number,
                    "at": each.created_at,
                    "content": each.content,
                    "digest": each.digest,
                    "redacted": each.erased_by is not None,
                }
                for each in review.all_revisions
            ],
            "files": [
                {"name": each["name"], "size": each["size"], "sha256": each[REFERENCE]}
                for each in review.files
            ],
            "rules": review.requirements,
            "decisions": [
                _decision(d, next(decided) if is_audited(d) else None) for d in review.all_decisions
            ],
            "retries": [_retry(review, e) for e in events if e.action == "effect.retry_approved"],
            "not_run": review.why_not_run or None,
            "outcome": effect and _outcome(effect),
            "steps": _steps(review, events),
            "events": [each.written() for each in events],
        }
    return signatures.signed(verifying.TYPE, contents, key)


def _steps(review: Review, events: Sequence[AuditEvent]) -> list[JsonObject]:
    """Give each time that a step ran on the answer, as the trail tells it."""
    told = (event.details["steps"] for event in events if event.action == "review.steps_ran")
    began = {str(pk): n for n, pk in enumerate(review.released_steps.values_list("pk", flat=True))}
    runs: list[JsonObject] = []
    for step in sorted(chain.from_iterable(told), key=lambda step: began.get(step["id"], 0)):
        if runs and runs[-1]["id"] == step["id"] and runs[-1]["status"] in WITHOUT_OUTCOME:
            runs.pop()  # This is how that start ended.
        runs.append(step)
    return [{key: value for key, value in step.items() if key != "id"} for step in runs]


def _review(review: Review) -> JsonObject:
    return {
        "id": review.id,
        "run": review.run_id,
        "agent": review.agent.name,
        "kind": review.kind,
        "name": review.name,
        "server": review.server or None,
        "title": review.title,
        "description": review.description,
        "requester": review.requester,
        "requester_is_verified": review.requester_is_verified,
        "started_by": review.run and review.run.started_by,
        "schema": review.schema,
        "status": review.status,
        "released_by": review.released_by_id,
        "asked_at": review.created_at,
        "closed_at": review.closed_at,
    }


def _decision(decision: Decision, event: AuditEvent | None) -> JsonObject:
    nobody: JsonObject = {"user": None, "on_behalf_of": None, "groups": [], "proof": None}
    by_sayso = {**nobody, "channel": decision.channel, "at": decision.created_at}
    return {
        "type": decision.type,
        "revision": decision.revision_number,
        **(_cast_by(event) if event else by_sayso),
        "rule": decision.rule or None,
        "stage": decision.stage,
        "message": decision.message,
        "value": decision.value,
        "warnings": decision.findings,
        **({} if decision.counts else {"counts": False}),
    }


def _retry(review: Review, event: AuditEvent) -> JsonObject:
    vote = _cast_by(event)
    same = [each.number for each in review.all_revisions if each.digest == event.details["digest"]]
    number = int(vote["proof"]["subject"].split(":")[1]) if vote["proof"] else same[-1]
    return {"type": "retry", "revision": number, **vote}


def _cast_by(event: AuditEvent) -> JsonObject:
    """From the trail, which has people's names and groups as they were then."""
    given = Confirmation.objects.filter(nonce=event.details.get("nonce", ""))
    return {
        "user": event.actor_name,
        "on_behalf_of": event.details.get("on_behalf_of"),
        "groups": event.groups,
        "channel": event.channel,
        "at": event.at,
        "proof": given.values("factor", "subject", "nonce", "assertion").first(),
    }


def _outcome(effect: Effect) -> JsonObject:
    return {
        "status": effect.status,
        "digest": effect.digest,
        "idempotency_key": effect.idempotency_key,
        "starts": effect.starts,
        "started_at": effect.created_at,
        "ended_at": effect.ended_at,
        "result": effect.result,
        "error": effect.error,
        "resolution": effect.resolution or None,
        "resolved_by": effect.resolved_by and effect.resolved_by.get_username(),
    }

"""Whether one call of a step may run now."""

from dataclasses import dataclass
from uuid import UUID

from django.db.models import Q, QuerySet

from approvals.domain.dialects import Request
from approvals.domain.remarks import Remark
from approvals.domain.rules.verdicts import judge
from approvals.domain.states import DecisionType, EffectStatus, ReviewKind, ReviewStatus, StepKind
from approvals.domain.values import Json, JsonObject, changed_fields, digest
from approvals.models import Effect, Review, Run
from approvals.models.prepared import prepared
from approvals.queries.actors import WORKER
from approvals.queries.effects import effect_of
from approvals.queries.reviews import still_needed
from approvals.queries.rules import rules_covering, subject_of
from approvals.services import audit, effects, lifecycle, verdicts
from approvals.services.reviews import Place, note_call, open_in_run
from approvals.services.transactions import writing


class Tampered(Exception):
    def __str__(self) -> str:
        return Remark.TAMPERED.value


@dataclass(frozen=True)
class Applicant:
    """A call that wants to run."""

    place: Place
    request: Request
    kind: StepKind
    needs_person: bool
    """Whether it needs approval when no rule matches."""
    repeatable: bool
    at_gate: bool
    as_called: JsonObject | None
    """A tool's arguments as the model wrote them, which is how middleware puts them to a person."""


@dataclass(frozen=True)
class Admission:
    """Where the call stands. With nothing but `args`, it waits."""

    args: Json
    effect: Effect | None = None
    claimed: bool = False
    unwatched: bool = False
    refusal: str | None = None


@writing()
def admit(*, run_id: UUID, attempt: UUID, applicant: Applicant) -> Admission:
    """Find or open the call's review and, if it is approved and safe to run, claim the effect."""
    run = lifecycle.lock_for_attempt(run_id, attempt)
    request = applicant.request
    rules = rules_covering(run.agent.name, applicant.kind, request.name)
    naming = [rule for rule in rules if rule.step == request.name]
    review = _standing_review(run, applicant.place) or _approval_to_use(run, applicant)
    needs_person = applicant.needs_person
    if review and was_overtaken(review):
        review.superseded = True
        review.save(update_fields=["superseded"])
        needs_person = needs_person or review.needs_person
        review = None
    if review is None:
        call = note_call(run, applicant.place.key, applicant.kind, request.name, request.content)
        if not (needs_person or naming):
            subject = subject_of(call, request.content, run.started_by)
            if judge(rules, subject, needs_person=False).outcome in ("run", "allow"):
                return Admission(request.content, unwatched=True)
        details = {"at_gate": applicant.at_gate, "notice": _repeat_notice(run, applicant)}
        review = open_in_run(
            run, applicant.place, request, call, needs_person=needs_person, **details
        )
    if review.status == ReviewStatus.APPROVED and not effect_of(review.id):
        check_again(review)
    if review.status != ReviewStatus.APPROVED:
        return Admission(request.content, refusal=review.refusal)
    # The graph has already applied an edit that was made in its own dialect.
    args = request.content if review.dialect else review.current.content
    repeatable = applicant.repeatable or any(rule.repeatable for rule in naming)
    effect, claimed = effects.claim(run, review, repeatable=repeatable)
    if effect and effect.is_abandoned:
        why = f"Its outcome was unknown, and it was abandoned. {effect.resolution_message}"
        return Admission(args, effect, refusal=why.strip())
    return Admission(args, effect, claimed=claimed)


def _standing_review(run: Run, place: Place) -> Review | None:
    for review in _reviews_for(run.id, place.key):
        review.run, review.agent = run, run.agent
        return review
    return None


@prepared
def _reviews_for(run_id: UUID, key: str) -> QuerySet[Review]:
    return Review.objects.filter(Q(key=key) | Q(used_by=key), run=run_id, superseded=False)


def check_again(review: Review) -> None:
    """Just before the first start: is the approval whole, in time, and for these arguments?"""
    approved, last = review.current, review.last_decision
    if digest(approved.content) != approved.digest or not last or last.revision_id != approved.pk:
        raise Tampered
    is_late = review.expires_at is not None and last.created_at > review.expires_at
    if is_late or (not review.automatic and still_needed(review)):
        review.status, review.closed_at = ReviewStatus.PENDING, None
        review.notice = Remark.REOPENED
        if review.dialect:
            # The graph has already taken its answer, so an edit could no longer reach it.
            review.allowed = [DecisionType.APPROVE, DecisionType.REJECT]
        review.save(update_fields=["status", "closed_at", "notice", "allowed"])
        audit.about(review, "review.reopened", WORKER)


def was_overtaken(review: Review) -> bool:
    """Whether the rules let this through, nothing has come of it, and they no longer would."""
    if not (review.automatic and review.status == ReviewStatus.APPROVED):
        return False
    acted = Effect.objects.filter(review=review).exclude(status=EffectStatus.FAILED, resolution="")
    return not acted.exists() and verdicts.verdict_on(review).outcome in ("review", "deny")


def _approval_to_use(run: Run, applicant: Applicant) -> Review | None:
    """Use up one approval that the graph's own middleware got for this very call."""
    if (called := applicant.as_called) is None:
        return None
    unused = run.reviews.exclude(dialect="").filter(
        kind=ReviewKind.ACTION,
        name=applicant.request.name,
        status=ReviewStatus.APPROVED,
        superseded=False,
        used_by="",
    )
    for review in unused.order_by("created_at"):
        differing = changed_fields(review.current.content, called)
        if not applicant.request.content.keys() & differing and _covers(review, applicant):
            review.used_by = applicant.place.key
            review.save(update_fields=["used_by"])
            return review
    return None


def _covers(review: Review, applicant: Applicant) -> bool:
    """The rules saw the arguments as written. The tool may read them otherwise, as "5" for 5."""
    if not changed_fields(review.current.content, applicant.request.content):
        return True
    verdict = verdicts.verdict_on(review, applicant.request.content)
    if verdict.outcome != "review":
        return verdict.outcome != "deny"
    unmet = {r.name for r in verdict.rules if not r.is_default} - {r.name for r in review.required}
    return not (review.automatic or unmet)


def _repeat_notice(run: Run, applicant: Applicant) -> str:
    """Warn when a node that runs again from its top has come up with other arguments."""
    earlier = run.reviews.filter(
        task=applicant.place.task,
        name=applicant.request.name,
        status=ReviewStatus.APPROVED,
        superseded=False,
    ).order_by("created_at")
    if done := earlier.filter(effect__isnull=False).last():
        return Remark.STARTED_BEFORE.format(title=done.title)
    if approved := earlier.last():
        return Remark.DIFFERS.format(title=approved.title)
    return ""

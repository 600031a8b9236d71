"""Which review a call belongs to, although it may have changed since it was last seen."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from uuid import UUID

from django.db.models import Q, QuerySet

from approvals.db.prepared import prepared
from approvals.domain import previews
from approvals.domain.answers import arguments_of
from approvals.domain.states import EffectStatus, ReviewKind, ReviewStatus, StepKind
from approvals.models import Effect, ReleasedStep, Review, Run
from approvals.reviews.effects.queries import effect_of
from approvals.reviews.opening import Place
from approvals.reviews.queries import in_run
from approvals.reviews.rules import verdicts
from sayso_client.dialects import Request
from sayso_client.shared import numbers, secrets
from sayso_client.shared.values import Json, JsonObject, changed_fields, digest


@dataclass(frozen=True)
class ModelCall:
    """A tool call as the model made it, before any middleware."""

    id: str
    args: Json


@dataclass(frozen=True)
class StepRequest:
    """A call that wants to run."""

    place: Place
    request: Request
    kind: StepKind
    needs_person: bool
    """Whether it needs approval when no rule matches."""
    repeatable: bool
    varies: Collection[str]
    """The fields that are declared to differ each time that the call is made."""
    at_gate: bool
    slot: str
    tool_call: str
    may_replace: Sequence[str]
    """The first keys of the calls made here before, that have not come back as they were."""
    model_call: ModelCall | None
    siblings: Sequence[ModelCall]
    """The model's other calls in the same reply."""
    missed_outputs: Sequence[ReleasedStep]
    """The steps for want of whose output it may have been chosen."""
    checked: tuple[int, JsonObject] | None = None
    """A revision's id, and what the body would get if it were handed that revision."""

    @property
    def written(self) -> JsonObject:
        request = self.request
        return dict(request.content if request.written is None else request.written)


def standing_review(run: Run, key: str) -> Review | None:
    review = max(_reviews_for(run.id, key), key=lambda each: each.created_at, default=None)
    return review and _of(run, review)


def replaced_reviews(run: Run, step: StepRequest) -> list[Review]:
    """Give the latest review of each call in whose place this one may come, oldest first."""
    if not step.may_replace:
        return []
    earlier = in_run(run.id).filter(pause__first_key__in=step.may_replace).order_by("created_at")
    by_first_key = {review.pause.first_key: _of(run, review) for review in earlier}
    if same := by_first_key.get(step.place.key):
        return [same]  # It has not changed. Its review was withdrawn, or has been asked again.
    return sorted(by_first_key.values(), key=lambda review: review.created_at)


def started_under(review: Review | None) -> Effect | None:
    """Give the latest effect of this call that did something, or may have."""
    while review:
        effect = effect_of(review.id)
        if effect and effect.has_acted:
            return effect
        review = review.follows
    return None


def is_same_call(review: Review, step: StepRequest) -> bool:
    """Whether the two differ only where the step's author, an admin or its reviewers allow it.

    Then the decision stands, and it is the values which people saw that run. A field's name
    says nothing: a payment to another `destination` would get this one's result.
    """
    if review.pause.superseded or review.name != step.request.name:
        return False
    differing = set(changed_fields(_as_written(review), step.written))
    return bool(differing) and differing <= {*step.varies, *_varies_by_decision(review)}


def _varies_by_decision(review: Review) -> set[str]:
    effect = effect_of(review.id)
    is_spent = effect and (effect.status == EffectStatus.SUCCEEDED or effect.is_abandoned)
    # If it came back as it was, its values hold still, and whatever differs is another call.
    return set() if is_spent or review.pause.came_back else review.varies


def differing_fields(review: Review) -> list[str]:
    """Name the fields in which it differs from the request that its page shows beside it."""
    if (earlier := review.repeats or review.follows) is None:
        return []
    now = _as_written(review)
    differing = changed_fields(_as_written(earlier), now)
    # An agent acts on its own payload, not on the stored one, so it could pay any amount.
    payment = previews.payment_in(now, None) if review.is_question or review.is_described else None
    return [name for name in differing if not (payment and name == payment.fields["amount"])]


def approval_for(run: Run, step: StepRequest) -> Review | None:
    """Give the approval that the graph's own middleware got for this call, whatever it now says."""
    if step.kind != StepKind.TOOL:
        return None
    own_id = step.model_call.id if step.model_call else ""

    def is_own(review: Review) -> bool:
        return bool(own_id) and review.pause.tool_call_id == own_id

    def is_free(review: Review) -> bool:
        is_claimed = any(_is_for(review, sibling) for sibling in step.siblings)
        is_identical = bool(step.model_call and _is_for(review, step.model_call))
        is_for_the_step = review.name == step.request.name and not review.not_run
        return is_for_the_step and (is_identical or not is_claimed)

    found = [_of(run, each) for each in _unused(run.id) if is_own(each) or is_free(each)]
    if own := [each for each in found if is_own(each)]:
        found = own[::-1]  # Some models number their calls afresh in every reply.
    return next((each for each in found if is_as_approved(each, step)), next(iter(found), None))


def _is_for(review: Review, call: ModelCall) -> bool:
    if review.pause.tool_call_id:
        return review.pause.tool_call_id == call.id
    return digest(_as_written(review)) == digest(call.args)


def is_as_approved(review: Review, step: StepRequest) -> bool:
    """Whether nothing has changed the call between the middleware's question and the tool."""
    approved, actual = review.current.unmasked, step.request.content
    if review.name != step.request.name:
        return False
    if review.is_foreseen:
        rewritten = changed_fields(review.answered_args, step.written)
        return {*rewritten} & {*changed_fields(approved, actual)} <= {*step.varies}
    return shows(review, actual) and _rules_agree(review, actual)


def shows(review: Review, actual: JsonObject) -> bool:
    """Whether these are the values on the review, to the eye. It may say "5" for 5."""
    approved = review.current.unmasked
    if review.fingerprint or review.written is not None:
        is_whole = not review.pause.dialect or review.is_foreseen
        names = {*approved, *actual} if is_whole else {*actual}
        return all(
            n in approved and n in actual and numbers.read_alike(approved[n], actual[n])
            for n in names
        )
    # Version 0.1.0 left out defaults and kept no secrets. Neither is worth asking again for.
    pairs = (actual, secrets.masked(actual, review.schema))
    return _rules_agree(review, actual) and all(
        any(numbers.read_alike(approved[name], each[name]) for each in pairs)
        for name in approved.keys() & actual.keys()
    )


def _rules_agree(review: Review, actual: JsonObject) -> bool:
    """The rules saw the arguments as written. The tool may read them otherwise, as "5" for 5."""
    if not changed_fields(review.current.unmasked, actual):
        return True
    verdict = verdicts.verdict_on(review, actual)
    if verdict.outcome != "review":
        return verdict.outcome != "deny"
    unmet = {r.name for r in verdict.rules if not r.is_default} - {r.name for r in review.required}
    return not (review.automatic or unmet)


def _as_written(review: Review) -> JsonObject:
    written = review.all_revisions[0].unmasked if review.written is None else review.written
    return dict(arguments_of(written))


def _of(run: Run, review: Review) -> Review:
    review.run, review.agent = run, run.agent
    return review


@prepared
def _reviews_for(run_id: UUID, key: str) -> QuerySet[Review]:
    return in_run(run_id).filter(Q(pause__key=key) | Q(pause__used_by=key), pause__superseded=False)


@prepared
def _unused(run_id: UUID) -> QuerySet[Review]:
    asked = in_run(run_id).filter(kind=ReviewKind.ACTION, pause__dialect__gt="", pause__node="")
    unused = asked.filter(
        pause__superseded=False, pause__used_by="", pause__first_key="", closed_at__isnull=False
    )
    return unused.filter(status=ReviewStatus.APPROVED).order_by("created_at")

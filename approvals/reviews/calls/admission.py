"""One call of a hosted step: find or open its review and, if it may start, claim its effect."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from uuid import UUID

from approvals.accounts.actors import WORKER
from approvals.db.transactions import write_transaction
from approvals.domain import fingerprints
from approvals.domain.evidence.tracing import Origin, carried
from approvals.domain.message_codes import MessageCode
from approvals.domain.states import WITHOUT_OUTCOME, DecisionType, EffectStatus, ReviewStatus
from approvals.models import Effect, Pause, Review, Run
from approvals.policy.rule import Rule
from approvals.policy.verdicts import judge
from approvals.reviews import redaction
from approvals.reviews.agents.steps import as_described, is_repeatable
from approvals.reviews.calls import clearance, lost_outputs, recognition
from approvals.reviews.calls.recognition import StepRequest
from approvals.reviews.effects import services as effects
from approvals.reviews.effects.queries import effect_of
from approvals.reviews.opening import note_call, open_in_run, was_sent_back
from approvals.reviews.rules.queries import rules_covering, subject_of
from approvals.reviews.runs import lifecycle
from sayso_client.shared.language import ENGLISH, written_for
from sayso_client.shared.values import Json, changed_fields

_RAN_BEFORE = "This call had already been started once, and only its repeat was rejected."


@dataclass(frozen=True)
class Admission:
    """Where the call stands. With no effect, refusal or check, it waits."""

    args: Json
    key: str = ""
    """The key that it waits and runs under. Empty if nothing watches over it."""
    first_key: str = ""
    edited: Sequence[str] = ()
    typed: Sequence[str] = ()
    effect: Effect | None = None
    claimed: bool = False
    refusal: str | None = None
    is_request: bool = False
    to_check: int | None = None
    """A revision's id. Its arguments are not this entry's, so ask what the body would get."""


@write_transaction()
def admit(
    *, run_id: UUID, attempt: UUID, step: StepRequest, secrets: Collection[str] = ()
) -> Admission:
    run = lifecycle.lock_for_attempt(run_id, attempt)
    redaction.learn(run, secrets)
    rules = rules_covering(run.agent.name, step.kind, step.request.name)
    review = _by_its_key(run, step) or _recognise(run, step)
    if review is None and (review := _open_first(run, step, rules)) is None:
        return Admission(step.request.content)
    effect = effect_of(review.id)
    if _is_yet_to_start(review, effect) and (again := _if_outdated(run, step, review)):
        review, effect = again, None
    if step.missed_outputs and review.is_pending:
        lost_outputs.warn(review, step.missed_outputs, MessageCode.OUTPUT_LOST)
    standing = _standing(review, step)
    if review.status == ReviewStatus.APPROVED and _is_yet_to_start(review, effect):
        if changed_fields(step.request.content, standing.args) and not _is_checked(review, step):
            return replace(standing, to_check=review.current.pk)
        if _may_be_a_retry(run, step, review):
            return standing
        clearance.clear_to_start(review, effect)
    if review.status == ReviewStatus.ANSWERED and review.repeats:
        first = effect_of(review.repeats.id)
        return replace(_standing(review.repeats, step), key=standing.key, effect=first)
    if review.status != ReviewStatus.APPROVED:
        is_refused_repeat = review.repeats_id and review.refusal is not None
        refusal = f"{review.refusal} {_RAN_BEFORE}".strip() if is_refused_repeat else review.refusal
        return replace(standing, refusal=refusal, is_request=review.sent_back)
    repeatable = step.repeatable or is_repeatable(run.agent, step.kind, review.name, rules)
    effect, claimed = effects.claim(run, review, standing.args, repeatable=repeatable)
    if effect and effect.is_abandoned:
        why = f"Its outcome was unknown, and it was abandoned. {effect.resolution_message}"
        return replace(standing, effect=effect, refusal=why.strip())
    return replace(standing, effect=effect, claimed=claimed)


def _by_its_key(run: Run, step: StepRequest) -> Review | None:
    review = recognition.standing_review(run, step.place.key)
    if review and review.follows_id and not review.pause.came_back and step.checked is None:
        review.pause.update(came_back=True)
    return review


def _may_be_a_retry(run: Run, step: StepRequest, review: Review) -> bool:
    """Code that swallows a pause gets each try its own review, before any of them has run."""
    others = [first_key for first_key in step.may_replace if first_key != review.pause.first_key]
    unknown = Effect.objects.filter(
        run=run, status=EffectStatus.UNKNOWN, review__pause__first_key__in=others
    )
    return bool(others) and unknown.exists()


def _standing(review: Review, step: StepRequest) -> Admission:
    key, first_key = review.pause.used_by or review.pause.key, review.pause.first_key
    if review.pause.dialect and not review.is_foreseen:
        return Admission(step.request.content, key, first_key)
    args = review.current.unmasked
    typed = changed_fields(review.all_revisions[0].unmasked, args)
    # Middleware tells the model of an edit by itself.
    has_edits = not review.pause.dialect and (
        typed or (review.follows and review.follows.is_edited)
    )
    edited = changed_fields(step.request.content, args) if has_edits else []
    return Admission(args, key, first_key, edited, typed)


def _is_yet_to_start(review: Review, effect: Effect | None) -> bool:
    is_open = review.status in (ReviewStatus.PENDING, ReviewStatus.APPROVED)
    return is_open and (effect is None or effect.may_start)


def _is_checked(review: Review, step: StepRequest) -> bool:
    return step.checked is not None and step.checked[0] == review.current.pk


def _recognise(run: Run, step: StepRequest) -> Review | None:
    """The call has no review under its key. It may still be one that has been seen before."""
    candidates = recognition.replaced_reviews(run, step)
    approval = recognition.approval_for(run, step)
    same = next((each for each in candidates if recognition.is_same_call(each, step)), None)
    # One that the rules only let pass must not stand in for another that has acted.
    weighty = (each for each in candidates if not each.automatic or recognition.started_under(each))
    earlier = same or next(weighty, next(iter(candidates), None))
    is_unchanged = earlier and earlier.pause.first_key == step.place.key
    if earlier and not (same or approval or is_unchanged or step.model_call):
        return _another_call(run, step, candidates)
    if same:
        review = same
    elif earlier and (effect := recognition.started_under(earlier)):
        review = _repeat(run, step, earlier, effect)
    elif approval:
        if earlier:
            _retire(earlier)
        return _take_approval(run, step, approval)
    else:
        return earlier and _ask_again(run, step, earlier)
    if approval and (approval.pause.tool_call_id or recognition.is_as_approved(approval, step)):
        lifecycle.mark_not_run(approval, MessageCode.REPLACED)
    return review


def _repeat(run: Run, step: StepRequest, earlier: Review, effect: Effect) -> Review:
    if effect.status not in WITHOUT_OUTCOME:
        return _ask_again(run, step, earlier)
    # Nobody can say what should happen next until they know what happened the first time.
    effect.run = effect.review.run = run
    effects.leave_to_a_person(effect)
    return effect.review


def _take_approval(run: Run, step: StepRequest, approval: Review) -> Review:
    is_same = recognition.is_as_approved(approval, step)
    approval.pause.update(
        slot=step.slot,
        tool_call=step.tool_call,
        first_key=step.place.key,
        used_by=step.place.key if is_same else "",
    )
    return approval if is_same else _ask_again(run, step, approval)


def _if_outdated(run: Run, step: StepRequest, review: Review) -> Review | None:
    """Ask again if the step, or what its body would get, is not what the review shows."""
    is_comparable = review.fingerprint or not review.pause.dialect
    schema = step.request.schema or {}
    if is_comparable and not fingerprints.is_same(review.fingerprint, review.schema, schema):
        return _ask_again(run, step, review, MessageCode.STEP_CHANGED)
    if review.not_run:
        return _ask_again(run, step, review)
    if (
        step.checked
        and _is_checked(review, step)
        and not recognition.shows(review, step.checked[1])
    ):
        evidence = carried(
            step.request.evidence, step.request.content, step.checked[1], Origin.NONE
        )
        as_it_would_run = replace(step.request, content=step.checked[1], evidence=evidence)
        return _ask_again(run, replace(step, request=as_it_would_run), review)
    return None


def _open_first(run: Run, step: StepRequest, rules: Sequence[Rule]) -> Review | None:
    request = step.request
    call = note_call(run, step.place.key, step.kind, request)
    is_named = any(rule.step == request.name or rule.is_watched for rule in rules)
    if not (step.needs_person or step.missed_outputs or is_named):
        schema = as_described(run.agent, step.kind, request).schema
        subject = subject_of(
            call, request.content, run.started_by, schema, evidence=request.evidence
        )
        is_let_through = judge(rules, subject, needs_person=False).outcome in ("run", "allow")
        if is_let_through and not was_sent_back(run, request.name):
            return None
    alike = run.reviews.filter(pause__task=step.place.task, name=request.name, effect__isnull=False)
    done = alike.order_by("created_at").last()
    notices = [MessageCode.STARTED_BEFORE.coded(title=_title(done))] if done else []
    pause = _pause(step, first_key=step.place.key)
    return open_in_run(
        run,
        step.place,
        request,
        call,
        pause,
        for_people=bool(step.missed_outputs),
        needs_person=step.needs_person,
        notices=notices,
    )


def _another_call(run: Run, step: StepRequest, others: Sequence[Review]) -> Review | None:
    """The graph's own code makes a call with other values, where it made these last time.

    It may be the next item of a list, or the same one in other words. So each keeps its review,
    and a person who is shown both says which, unless nobody has had a say in any of them.
    """
    acted = [effect for each in others if (effect := recognition.started_under(each))]
    for effect in acted:
        if effect.status in WITHOUT_OUTCOME:
            return _repeat(run, step, effect.review, effect)
    seen = [each for each in others if not each.automatic or _was_resolved(each)]
    if not (acted or seen):
        return None
    first, request = acted[0] if acted else None, step.request
    if first and first.status == EffectStatus.SUCCEEDED:
        request = replace(request, allowed=[*request.allowed, DecisionType.REUSE])
    earlier = seen[-1] if seen else others[-1]
    unstarted = (
        MessageCode.DIFFERS
        if earlier.status == ReviewStatus.APPROVED
        else MessageCode.ASKED_ANOTHER
    )
    notice = MessageCode.STARTED_BEFORE if first else unstarted
    return open_in_run(
        run,
        step.place,
        request,
        note_call(run, step.place.key, step.kind, request),
        _pause(step, first_key=step.place.key),
        for_people=True,
        needs_person=step.needs_person,
        follows=earlier,
        repeats=first and first.review,
        notices=[notice.coded(title=_title(first.review if first else earlier))],
    )


def _ask_again(
    run: Run, step: StepRequest, earlier: Review, why: MessageCode | None = None
) -> Review:
    """Open a review that follows another. No rule releases what a person has had a say in."""
    request, first, before = step.request, recognition.started_under(earlier), earlier.pause
    is_for_people = first or not earlier.automatic or _was_resolved(earlier)
    notices = [why.coded()] if why else [*earlier.notices] if earlier.is_outdated else []
    notices += earlier.lost_output_notices
    if first:
        notices.append(MessageCode.STARTED_BEFORE.coded(title=_title(first.review)))
        if first.status == EffectStatus.SUCCEEDED:
            request = replace(request, allowed=[*request.allowed, DecisionType.REUSE])
    elif earlier.status == ReviewStatus.APPROVED and not (before.superseded or notices):
        notices.append(MessageCode.DIFFERS.coded(title=_title(earlier)))
    if not (first and first.review_id == earlier.id and before.key != step.place.key):
        _retire(earlier, why)
    return open_in_run(
        run,
        step.place,
        request,
        note_call(run, _call_key(step, first), step.kind, request),
        _pause(step, first_key=before.first_key or step.place.key),
        for_people=bool(is_for_people),
        needs_person=step.needs_person or earlier.needs_person,
        # One that was only withdrawn, as when its run failed, is asked as if for the first time.
        follows=earlier if notices or before.key != step.place.key else earlier.follows,
        repeats=first and first.review,
        notices=notices,
    )


def _call_key(step: StepRequest, first: Effect | None) -> str:
    """A repeat counts towards totals beside the first call, also where the two have one key."""
    return f"{step.place.key}.{first.id.hex[:12]}" if first else step.place.key


def _retire(review: Review, why: MessageCode | None = None) -> None:
    if review.is_pending:
        lifecycle.withdraw([review], WORKER)
    elif review.status == ReviewStatus.APPROVED and not effect_of(review.id):
        lifecycle.mark_not_run(review, why or MessageCode.REPLACED)
    if not review.pause.dialect:  # The graph still needs its answer, to get as far as the tool.
        review.pause.update(superseded=True)


def _was_resolved(review: Review) -> bool:
    effect = effect_of(review.id)
    return bool(effect and effect.resolution)


def _pause(step: StepRequest, *, first_key: str) -> Pause:
    return Pause(
        at_gate=step.at_gate, slot=step.slot, tool_call=step.tool_call, first_key=first_key
    )


def _title(review: Review) -> str:
    with written_for(ENGLISH):
        return review.title

"""Running a released step a second time, which takes what its answer took.

Each function expects the run to be locked.
"""

from collections.abc import Mapping, Sequence
from uuid import UUID

from django.db.models import Q
from django.utils import timezone

from approvals import audit
from approvals.accounts.actors import WORKER, Actor
from approvals.accounts.groups import group_named
from approvals.domain.message_codes import MessageCode
from approvals.domain.states import (
    Distance,
    EffectStatus,
    Fate,
    Resolution,
    ReviewKind,
    ReviewStatus,
    StepKind,
)
from approvals.models import Pause, ReleasedStep, Review, Run, StepCall
from approvals.policy.quorum import Progress
from approvals.policy.verdicts import Verdict
from approvals.reviews.agents.steps import as_described
from approvals.reviews.decisions.progress import ballot
from approvals.reviews.effects import services as effects
from approvals.reviews.effects.queries import effect_of
from approvals.reviews.opening import add_revision
from approvals.reviews.queries import in_run
from approvals.reviews.rules import verdicts
from approvals.reviews.rules.verdicts import with_earlier
from sayso_client.dialects import Request
from sayso_client.shared import schemas
from sayso_client.shared.values import digest

Reruns = Mapping[str, str]
"""The name of the step that would run again, by the id of each answer that it ran on."""

INSIDE = ">"
"""In a step's key, this follows the key of the step that it runs inside."""


def pause_key(step_key: str) -> str:
    return digest(["released", step_key])


def warn(review: Review, reruns: Reruns) -> None:
    """Say on a review that going on from it repeats a step, and ask whom that step needed."""
    if reruns.keys() <= review.reruns.keys():
        return
    review.update(reruns={**review.reruns, **reruns})
    if not review.is_pending:  # Its outcome is unknown, and they will be needed to settle it.
        names = {name for each in with_earlier([], reruns) for name in each.groups}
        review.groups.add(*map(group_named, names))
    if review.is_pending and (required := with_earlier(review.required, reruns)) != review.required:
        verdicts.audit_verdict(review, Verdict("review", required), WORKER)
        verdicts.require(review, required)


def waited_for(run: Run, row: ReleasedStep) -> list[Review]:
    """Give what a step has paused on, if going on from there would repeat its work."""
    is_paused = row.status == EffectStatus.SUSPENDED and row.needs_consent
    return _under(run, row.waits_for) if is_paused else []


def consents_to(run: Run, rows: Sequence[ReleasedStep]) -> list[str]:
    """Name each unused decision by which people, who had been told, let a paused step go on."""
    last = rows[-1]
    found = []
    for review in waited_for(run, last):
        effect = effect_of(review.id)
        if effect and effect.resolution:
            is_consent, name = not effect.is_abandoned, effect.resolved_at
        else:
            decision = review.last_decision
            is_decided = bool(decision and decision.user and not review.is_pending)
            # One person can refuse, or reply, where it takes several to agree.
            is_consent = is_decided and (review.is_given or _takes_one(review))
            name = review.closed_at
        if is_consent and review.reruns:
            found.append(f"{review.id} {name}")
    return [name for name in found if name not in last.consents]


def is_given_up(run: Run, row: ReleasedStep) -> bool:
    """Whether a person has abandoned a step inside this one, sooner than have it repeated."""
    inside = (effect_of(review.id) for review in waited_for(run, row) if review.reruns)
    return any(effect and effect.is_abandoned for effect in inside)


def steps_around(run: Run, review: Review) -> list[ReleasedStep]:
    """Give the steps that going on from this review would run again."""
    rows = run.released_steps.filter(answer__in=list(review.reruns), status=EffectStatus.SUSPENDED)
    return [row for row in rows if review in waited_for(run, row)]


def _takes_one(review: Review) -> bool:
    required = with_earlier([], review.reruns)
    groups = {each.groups for each in [*required, *review.required]}
    is_simple = all(
        r.approvals == r.stage == 1 and not (r.bars_requester or r.confirm) for r in required
    )
    return is_simple and len(groups) == 1


def ask_what_happened(run: Run, rows: Sequence[ReleasedStep]) -> list[str]:
    """Leave a step that was cut short to a person, and give the keys that it waits under.

    If it stopped in a step inside it, that is the one which people can look up.
    """
    last = rows[-1]
    if last.status == EffectStatus.STARTED and (inner := _unknown_inside(run, last)):
        for review in inner:
            warn(review, {str(row.answer_id): row.name for row in rows})
        keys = [review.pause.used_by or review.pause.key for review in inner]
        paused = {"status": EffectStatus.SUSPENDED, "waits_for": keys, "needs_consent": True}
        run.released_steps.filter(key=last.key).update(**paused)
        return keys
    has_crashed = last.status == EffectStatus.STARTED and run.crash_count
    return [
        open_unknown(
            run, rows, MessageCode.SERVER_STOPPED if has_crashed else MessageCode.CUT_SHORT
        )
    ]


def _unknown_inside(run: Run, outer: ReleasedStep) -> list[Review]:
    inside = run.released_steps.filter(key__startswith=outer.key + INSIDE)
    started = list(inside.filter(status=EffectStatus.STARTED, may_repeat=False, effect=None))
    # The innermost first, so that each step around it waits for that one.
    for key in sorted({row.key for row in started}, key=len, reverse=True):
        rows = list(inside.filter(key=key))
        if not any(row.effect_id for row in rows):
            ask_what_happened(run, rows)
    is_inside = Q(released_step__in=inside)
    if outer.kind == StepKind.NODE:  # A tool call shares its task with its siblings.
        is_inside |= Q(review__pause__task__startswith=outer.task)
    unknown = run.effects.filter(is_inside, status=EffectStatus.UNKNOWN)
    return [effect.review for effect in unknown if not effect.repeats_itself]


def open_unknown(run: Run, rows: Sequence[ReleasedStep], why: str, traceback: str = "") -> str:
    """Give the step an effect whose outcome is unknown, and give the key that it waits under."""
    effect = next((row.effect for row in reversed(rows) if row.effect), None)
    if effect is None:
        review = _review_for(run, rows)
        effect = effects.start(review, None, review.current.unmasked, WORKER, repeatable=False)
        ReleasedStep.objects.filter(pk=rows[-1].pk).update(effect=effect)
    effect.run = run
    why, effect.traceback = effects.shown(effect, [why, traceback])
    effects.mark_unknown(effect, why)
    return effect.review.pause.key


def _review_for(run: Run, rows: Sequence[ReleasedStep]) -> Review:
    """Nobody decides it. It shows the step to those who could give the answer that released it."""
    step, key = rows[-1], pause_key(rows[-1].key)
    request = Request(ReviewKind.ACTION, [], step.name, step.args, schemas.infer(step.args))
    request = as_described(run.agent, StepKind(step.kind), request)
    required = with_earlier([], _answers_behind(run, rows))
    call = StepCall(run=run, agent=run.agent, key=f"{key}.{step.id.hex[:12]}", args={})
    call.kind, call.name, call.fate = step.kind, step.name, Fate.DROPPED  # Totals count it once.
    call.save()
    review = Review(
        agent=run.agent,
        run=run,
        call=call,
        released_by_id=step.answer_id,
        kind=request.kind,
        name=request.name,
        schema=request.schema,
        allowed=[],
        status=ReviewStatus.APPROVED,
        closed_at=timezone.now(),
        automatic=True,
        requirements=[each.written() for each in required],
        requester=run.requester or run.started_by,
        ends_run=not step.in_send_worker,
    )
    review.pause = Pause(run=run, task=step.task, key=key)
    run.pauses.filter(key=key).update(superseded=True)
    add_revision(review, request.content, {})
    review.pause.save(force_insert=True)
    review.groups.set({group_named(name) for each in required for name in each.groups})
    for each in required:
        if each.person:
            review.participants.update_or_create(user_id=each.person, defaults={"is_asked": True})
    audit.about(review, "review.proposed", WORKER, name=review.name, released_by=step.answer_id)
    return review


def _answers_behind(run: Run, rows: Sequence[ReleasedStep]) -> set[UUID]:
    """A step that only asked rests on its own answers, and any other on all of the run's."""
    if all(row.distance == Distance.ASKED for row in rows):
        return {row.answer_id for row in rows}
    return set(run.released_steps.order_by().values_list("answer", flat=True))


def take_back_answers(run: Run) -> None:
    """An answer may be why its step failed, so a retry asks for it again.

    That is the consent to run the step again. An answer that saved work rests on stays, and its
    step is left to a person.
    """
    # What middleware approved has its review in one task, and asks its own questions in another.
    retried = run.effects.filter(resolution=Resolution.RETRY, review__pause__used_by__gt="")
    answered = run.pauses.filter(review__kind=ReviewKind.QUESTION, review__closed_at__isnull=False)
    for step_key in retried.values_list("review__pause__used_by", flat=True):
        answered.filter(slot__contains=step_key, built_on=False).update(superseded=True)
    asked = run.released_steps.filter(distance=Distance.ASKED).select_related("answer__pause")
    rows = sorted(asked, key=lambda row: len(row.key))
    taken_back = set()
    for row in {row.answer_id: row for row in rows}.values():  # The innermost for each answer.
        pause = row.answer.pause
        if row.status == EffectStatus.FAILED and not (row.effect_id or pause.built_on):
            pause.update(superseded=True)
        if pause.superseded and row.output is None:
            taken_back.add(row.answer_id)
    standing = {row.key for row in rows if row.answer_id not in taken_back}
    if freed := {row.key for row in rows} - standing:
        run.released_steps.filter(key__in=freed).update(may_repeat=True, needs_consent=False)


def allow_retry(run: Run, actor: Actor) -> None:
    """Whoever could have given the answers alone may also retry a later step that failed."""
    failed = run.released_steps.filter(status=EffectStatus.FAILED, distance=Distance.LATER)
    if actor.user is None or not (rows := list(failed)):
        return
    required = with_earlier([], _answers_behind(run, rows))
    own = ballot(rows[-1].answer, required, actor.user, actor, 1, "")
    if not (Progress(required, [own]).needed or any(rule.browser_only for rule in required)):
        failed.update(may_repeat=True)


def _under(run: Run, keys: Sequence[str]) -> list[Review]:
    is_under = Q(pause__key__in=keys) | Q(pause__used_by__in=keys)
    return list(in_run(run.id).filter(is_under).filter(~Q(status=ReviewStatus.WITHDRAWN)))


def warn_all(run: Run, by_key: Mapping[str, Reruns]) -> None:
    """For what steps have paused on after taking an answer."""
    for review in _under(run, list(by_key)) if by_key else ():
        review.run, review.agent = run, run.agent
        effect = effect_of(review.id)
        if review.is_pending or (effect and effect.status == EffectStatus.UNKNOWN):
            warn(review, by_key.get(review.pause.key) or by_key[review.pause.used_by])

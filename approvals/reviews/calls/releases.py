"""Handing an answer to its graph, and starting each step that it releases at most once."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from itertools import islice
from uuid import UUID, uuid5

from django.db.models import QuerySet

from approvals import audit
from approvals.accounts.actors import WORKER
from approvals.db.prepared import prepared
from approvals.db.transactions import write_transaction
from approvals.domain.message_codes import MessageCode
from approvals.domain.states import Distance, EffectStatus, Resolution, StepKind
from approvals.models import Effect, ReleasedStep, Review, Run
from approvals.models.reviews import with_first_revision
from approvals.policy.rule import Rule
from approvals.reviews import redaction
from approvals.reviews.agents.steps import is_repeatable
from approvals.reviews.calls import clearance, reruns
from approvals.reviews.effects import services as effects
from approvals.reviews.effects.queries import effect_of
from approvals.reviews.queries import in_run
from approvals.reviews.rules import verdicts
from approvals.reviews.rules.queries import current_rules
from approvals.reviews.runs import lifecycle
from sayso_client.shared.values import Json, JsonObject


@dataclass(frozen=True)
class StepEntry:
    """A node, a `@task` or a model's tool call that is about to run, or to take an answer."""

    key: str
    task: str
    kind: StepKind
    name: str
    args: JsonObject
    in_send_worker: bool
    is_effect: bool
    """Whether it has an approval of its own, which answers for its errors and crashes."""
    is_inner: bool
    """Whether it runs inside a released step, which is under way already."""


@dataclass(frozen=True)
class Clearance:
    """What a step may do."""

    rows: Sequence[ReleasedStep] = ()
    repeatable: Collection[str] = ()
    """The keys of the steps that are declared so."""
    answer_id: UUID | None = None
    """The answer that was just handed over, if it releases steps."""
    waits_for: Sequence[str] = ()
    is_dropped: bool = False
    """Whether it was abandoned, or has since been forbidden."""
    is_done: bool = False
    output: bytes | None = None
    result: Json = None
    """What a person gave in the place of `output`."""


@write_transaction()
def deliver(
    *,
    run_id: UUID,
    attempt: UUID,
    key: str,
    askers: Sequence[StepEntry],
    rounds: dict[str, int],
    secrets: Collection[str] = (),
) -> Clearance:
    """Check an answer just before the graph gets it. `askers` go on with it, innermost last."""
    run, rules = lifecycle.lock_for_attempt(run_id, attempt), current_rules()
    redaction.learn(run, secrets)
    batch = [_of(run, review) for review in _asked_at(run_id, key)]
    for review in batch:
        review.call.agent = run.agent
    given = [review for review in batch if review.is_given]
    for review in given:
        if run.is_unfinished and not review.pause.delivered:
            clearance.clear_to_start(review, None, rules)
    # What middleware approves is claimed by its tool, which Pause holds back by itself.
    own = [review for review in given if review.is_described or not review.is_for_a_step]
    if not all(review.is_given for review in given) or (own and lifecycle.is_held_by_pause(run)):
        return Clearance(waits_for=[key])
    answer = next((review for review in own if not _is_small_talk(review)), None)
    for review in batch:
        review.pause.update(delivered=True, rounds=rounds if answer else {})
    if answer is None:
        return Clearance()
    repeatable = _repeatable(run, askers, rules)
    rows = [_row(run, step, answer.id, Distance.ASKED, repeatable) for step in askers]
    if answer.is_described and rows:
        args, repeats = answer.current.unmasked, rows[-1].key in repeatable
        rows[-1].effect, claimed = effects.claim(run, answer, args, repeatable=repeats)
        if not claimed:
            return Clearance(waits_for=[key])
    ReleasedStep.objects.bulk_create(rows, ignore_conflicts=True)
    return Clearance(rows, repeatable, answer.id)


def _is_small_talk(review: Review) -> bool:
    return review.is_question and all(rule.caller_answers for rule in review.required)


@write_transaction()
def start(
    *,
    run_id: UUID,
    attempt: UUID,
    step: StepEntry,
    answer_id: UUID,
    distance: Distance,
    secrets: Collection[str] = (),
) -> Clearance:
    """For a step's first start."""
    run = lifecycle.lock_for_attempt(run_id, attempt)
    redaction.learn(run, secrets)
    if not step.is_inner and lifecycle.is_held_by_pause(run):
        return Clearance(waits_for=[reruns.pause_key(step.key)])
    repeatable = _repeatable(run, [step], current_rules())
    rows = [_row(run, step, answer_id, distance, repeatable)]
    # The row is there already if this transaction is repeated after a lost connection.
    ReleasedStep.objects.bulk_create(rows, ignore_conflicts=True)
    return Clearance(rows, repeatable)


@write_transaction()
def start_again(*, run_id: UUID, attempt: UUID, step: StepEntry) -> Clearance:
    """For a step that has been started before. Doubt leaves it to a person."""
    run, rules = lifecycle.lock_for_attempt(run_id, attempt), current_rules()
    rows = list(run.released_steps.filter(key=step.key).select_related("effect", "answer__pause"))
    for row in rows:
        _of(run, row.answer)
    if (outcome := _known_outcome(run, rows)) is not None:
        return outcome
    if reruns.is_given_up(run, rows[-1]):
        return Clearance(is_dropped=True)
    # An answer that was taken back is asked for again, and starts its step afresh.
    standing = [row for row in rows if not (_has_asked(row) and row.answer.pause.superseded)]
    if any(_forbid_if_denied(row, rules) for row in standing):
        return Clearance(is_dropped=True)
    repeatable = _repeatable(run, [step], rules)
    consents = reruns.consents_to(run, rows)
    if not (repeatable or consents or _may_start_again(run, rows)):
        return Clearance(waits_for=_await_consent(run, rows) or reruns.ask_what_happened(run, rows))
    if not step.is_inner and lifecycle.is_held_by_pause(run):
        return Clearance(waits_for=[reruns.pause_key(step.key)])
    for row in standing:
        row.status, row.attempt = EffectStatus.STARTED, attempt
        row.may_repeat, row.consents = bool(repeatable) or row.is_effect, row.consents + consents
        row.save(update_fields=["status", "attempt", "may_repeat", "consents"])
        if effect := row.effect:
            args = effect.review.current.unmasked
            effects.start(effect.review, effect, args, WORKER, repeatable=effect.repeatable)
    return Clearance(standing, repeatable)


def _await_consent(run: Run, rows: Sequence[ReleasedStep]) -> list[str]:
    """Give the keys of the requests that can still let a paused step run again.

    One that was decided while the step ran had no warning on it. If no other is left, ask it again.
    """
    waiting = [_of(run, review) for review in reruns.waited_for(run, rows[-1])]
    if not any(review.is_pending for review in waiting):
        unwarned = (each for each in waiting if each.is_given and not each.reruns)
        for review in islice(filter(_is_unused, unwarned), 1):
            clearance.ask_again(review, MessageCode.WARNED_LATE)
            reruns.warn(review, {str(row.answer_id): row.name for row in rows if _has_asked(row)})
    return [review.pause.key for review in waiting if review.is_pending]


def _is_unused(review: Review) -> bool:
    return not (review.automatic or review.pause.delivered or effect_of(review.id))


def _known_outcome(run: Run, rows: Sequence[ReleasedStep]) -> Clearance | None:
    """Give what follows from the step's effects, if it has any, or from its kept output."""
    own = [row.effect for row in rows if row.effect]
    for effect in own:
        effect.run = effect.review.run = run
        if effect.status == EffectStatus.STARTED:
            effects.mark_unknown(effect, MessageCode.ENTERED_AGAIN)
    if any(effect.is_abandoned for effect in own):
        return Clearance(is_dropped=True)
    if unknown := [e for e in own if e.status == EffectStatus.UNKNOWN and not e.repeats_itself]:
        return Clearance(waits_for=[effect.review.pause.key for effect in unknown])
    if rows[-1].status == EffectStatus.SUCCEEDED and rows[-1].output is not None:
        return Clearance(rows, is_done=True, output=bytes(rows[-1].output))
    if done := next((e for e in reversed(own) if e.status == EffectStatus.SUCCEEDED), None):
        output = None if done.typed_result is None else bytes(done.typed_result)
        run.released_steps.filter(key=rows[0].key).update(status=EffectStatus.SUCCEEDED)
        return Clearance(rows, is_done=True, output=output, result=done.result)
    return None


def _may_start_again(run: Run, rows: Sequence[ReleasedStep]) -> bool:
    last = rows[-1]
    if any(row.effect and row.effect.resolution == Resolution.RETRY for row in rows):
        return True
    if last.status == EffectStatus.SUSPENDED:
        return not last.needs_consent
    # Within one attempt, only the author's own retry policy enters a step again.
    is_authors_retry = last.attempt == run.attempt and last.status != EffectStatus.SUCCEEDED
    return last.may_repeat or (is_authors_retry and last.distance == Distance.LATER)


def _forbid_if_denied(row: ReleasedStep, rules: Sequence[Rule]) -> bool:
    if not _has_asked(row):
        return False
    if row.answer.is_given:
        verdict = verdicts.verdict_on(row.answer, rules=rules)
        if verdict.outcome == "deny":
            row.answer.ends_run = not row.in_send_worker  # The step cannot be told now.
            own = row.effect if row.effect and row.effect.review_id == row.answer_id else None
            clearance.forbid(row.answer, verdict, own)
    return not row.answer.is_given


@dataclass(frozen=True)
class Ending:
    status: EffectStatus
    may_repeat: bool = False
    waits_for: Sequence[str] = ()
    needs_consent: bool = False
    output: bytes | None = None
    result: Json = None
    error: str = ""
    traceback: str = ""


@write_transaction()
def end(*, run_id: UUID, attempt: UUID, rows: Sequence[ReleasedStep], ending: Ending) -> list[str]:
    """Record how a step ended. If that is unknown, give the keys that it now waits under."""
    run = lifecycle.lock_run(run_id)
    for row in rows:
        row.status, row.waits_for = ending.status, list(ending.waits_for)
        row.may_repeat = ending.may_repeat
    run.released_steps.filter(pk__in=[row.pk for row in rows], attempt=attempt).update(
        status=ending.status,
        may_repeat=ending.may_repeat,
        waits_for=list(ending.waits_for),
        needs_consent=ending.needs_consent,
        output=ending.output,
    )
    claims: list[Effect] = [row.effect for row in rows if row.effect]
    for claim in claims:
        effects.record_end(
            claim=claim,
            status=ending.status,
            result=ending.result,
            typed_result=ending.output,
            error=ending.error,
            traceback=ending.traceback,
        )
    keys = [claim.review.pause.key for claim in claims]
    if ending.status == EffectStatus.UNKNOWN and not claims and run.attempt == attempt:
        keys = [reruns.open_unknown(run, rows, ending.error, ending.traceback)]
    if ending.status != EffectStatus.SUSPENDED:
        record(rows)
    return keys


def settle(finished: Sequence[ReleasedStep], cut_off: Sequence[ReleasedStep]) -> None:
    """Record the ends that could wait for their attempt's. The run must be locked."""
    if finished:
        keys = [row.pk for row in finished]
        done = ReleasedStep.objects.filter(pk__in=keys, status=EffectStatus.STARTED)
        done.update(status=EffectStatus.SUCCEEDED)
    for row in finished:
        row.status = EffectStatus.SUCCEEDED
    record([*finished, *cut_off])


def record(rows: Iterable[ReleasedStep], **said: Json) -> None:
    """Tell the audit trail what ran on each answer, and what a person `said` of how it ended."""
    by_answer: dict[tuple[UUID, UUID], list[JsonObject]] = {}
    for row in sorted(rows, key=lambda each: each.created_at):
        step = {"id": row.id, "name": row.name, "status": row.status, **said}
        step |= {"may_have_acted": True} if row.failed_unclearly else {}
        by_answer.setdefault((row.run_id, row.answer_id), []).append(step)
    for (run_id, answer_id), steps in by_answer.items():
        audit.record("review.steps_ran", WORKER, run_id=run_id, review_id=answer_id, steps=steps)


def _row(
    run: Run, step: StepEntry, answer_id: UUID, distance: Distance, repeatable: Collection[str]
) -> ReleasedStep:
    assert run.attempt is not None
    row = ReleasedStep(
        id=uuid5(answer_id, step.key),
        run=run,
        answer_id=answer_id,
        key=step.key,
        task=step.task,
        kind=step.kind,
        name=step.name,
        args=step.args,
        distance=distance,
        in_send_worker=step.in_send_worker,
        is_effect=step.is_effect,
        status=EffectStatus.STARTED,
        attempt=run.attempt,
        may_repeat=step.is_effect or step.key in repeatable,
    )
    redaction.strike_out_of([row], run.secrets)
    return row


def _repeatable(run: Run, steps: Iterable[StepEntry], rules: Sequence[Rule]) -> set[str]:
    return {step.key for step in steps if is_repeatable(run.agent, step.kind, step.name, rules)}


def _has_asked(row: ReleasedStep) -> bool:
    return row.distance == Distance.ASKED


def _of(run: Run, review: Review) -> Review:
    review.run, review.agent = run, run.agent
    return review


@prepared
def _asked_at(run_id: UUID, key: str) -> QuerySet[Review]:
    asked = with_first_revision(in_run(run_id)).filter(pause__key=key, pause__superseded=False)
    for_people = ("description", "button", "files", "metadata", "fork_notices")
    return asked.select_related("call").defer(*for_people).order_by("pause__position")

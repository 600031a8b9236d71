"""Putting a graph's own `interrupt()` in the queue, as a question or as an action."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from uuid import UUID

from django.db.models import QuerySet

from approvals.accounts.actors import WORKER, Actor
from approvals.db.prepared import prepared
from approvals.db.transactions import write_transaction
from approvals.domain.evidence import tracing
from approvals.domain.message_codes import MessageCode
from approvals.domain.states import DecisionType, ReviewKind, ReviewStatus, StepKind
from approvals.evidence.findings import sources_for
from approvals.models import Pause, ReleasedStep, Review, Run
from approvals.policy import described
from approvals.policy.steps import StepDescription
from approvals.policy.verdicts import kept
from approvals.reviews.agents.steps import as_described
from approvals.reviews.calls import lost_outputs
from approvals.reviews.calls.lost_outputs import LostOutput
from approvals.reviews.opening import Place, note_call, open_in_run, schema_for
from approvals.reviews.queries import in_run
from approvals.reviews.rules import policy_reevaluation, verdicts
from approvals.reviews.rules.queries import current_rules
from approvals.reviews.runs import lifecycle
from sayso_client.dialects import Request
from sayso_client.dialects.question import QUESTION
from sayso_client.shared.values import Json, JsonObject


@dataclass(frozen=True)
class Asked:
    """An `interrupt()` of the graph's own that has no answer yet."""

    place: Place
    slot: str
    node: str
    tool: str
    dialect: str
    requests: Sequence[Request]
    node_input: JsonObject
    inputs_around: JsonObject
    payload: JsonObject
    """The interrupt's `value` and any `response_schema`."""
    changed: bool = False
    """Whether an answer was waiting here, for another payload."""
    ran_on: UUID | None = None
    """The answer that was given here before, and taken back when its step failed."""
    lost: Sequence[LostOutput] = ()
    asked_before: Sequence[LostOutput] = ()
    """Those of `lost` whose step is the one that asks, or is around it."""
    answers: Json = None
    """The description that makes it an action."""
    usage: JsonObject = field(default_factory=dict)

    @property
    def is_plain(self) -> bool:
        return self.dialect in (QUESTION.name, described.NAME)


def ask(run: Run, asked: Asked, *, is_new: bool, for_people: bool) -> Iterator[Review]:
    """Open its reviews, unless it has them. The run must be locked."""
    for position, request in enumerate(asked.requests):
        here = [] if is_new else _asked_at(run.id, asked.place.key, position)
        if not run.is_unfinished or any(not each.pause.superseded for each in here):
            continue
        earlier = here[0] if here and here[0].is_outdated else None  # A deploy changed its step.
        notices = (
            earlier.notices if earlier else [MessageCode.QUESTION_CHANGED.coded()] * asked.changed
        )
        if asked.is_plain and (earlier := _answered_in_other_words(run, asked, request)):
            reuse = [DecisionType.REUSE] if earlier.is_question else []
            request = replace(request, allowed=[*request.allowed, *reuse])
        notices = [*notices, *[MessageCode.RAN_ONCE.coded()] * bool(asked.ran_on)]
        lost, warning = _lost_outputs(asked, request)
        is_again = for_people or asked.changed or bool(earlier or asked.ran_on or lost)
        review = _open(
            run, asked, position, request, notices=notices, follows=earlier, for_people=is_again
        )
        if asked.ran_on and review.is_pending:
            verdicts.require(review, verdicts.with_earlier(review.required, [asked.ran_on]))
        if lost and review.is_pending:
            lost_outputs.warn(review, lost, warning)
        # The step may have been described while this attempt was under way.
        yield _describe(review, WORKER) if review.is_pending and review.is_question else review


def _lost_outputs(asked: Asked, request: Request) -> tuple[list[ReleasedStep], MessageCode]:
    """Middleware asks in the place of the tool's own gate, so its request takes that warning."""
    if asked.asked_before:
        return [each.row for each in asked.asked_before], MessageCode.RAN_IN_THIS_THREAD
    is_a_call = not asked.is_plain and request.kind == ReviewKind.ACTION
    is_held = is_a_call and any(e.concerns_call(request.name, request.content) for e in asked.lost)
    return [each.row for each in asked.lost if is_held], MessageCode.OUTPUT_LOST


def _open(run: Run, asked: Asked, position: int, request: Request, **details: object) -> Review:
    key = f"{asked.place.key}.{position}"
    if request.kind == ReviewKind.QUESTION:
        about = replace(request, name=asked.node, content=asked.node_input, schema=None)
        call = note_call(run, key, StepKind.QUESTION, about)
    else:
        request = replace(request, schema=schema_for(run.agent, request))
        call = note_call(run, f"{key}.a" if asked.answers else key, StepKind.ACTION, request)
    pause = Pause(dialect=asked.dialect, position=position, batch_size=len(asked.requests))
    if asked.answers or request.kind == ReviewKind.QUESTION:
        pause.inputs_around = asked.inputs_around
    pause.payload = None if position else asked.payload
    if asked.is_plain:
        pause.slot, pause.node, pause.tool = asked.slot, asked.node, asked.tool
    if asked.answers:
        pause.answers, pause.node_input = asked.answers, asked.node_input
    request = replace(request, name=call.name)
    return open_in_run(run, asked.place, request, call, pause, answer_usage=asked.usage, **details)


def _answered_in_other_words(run: Run, asked: Asked, request: Request) -> Review | None:
    if not asked.changed:
        return None
    here = run.reviews.filter(pause__slot=asked.slot, pause__superseded=False, kind=request.kind)
    earlier = here.filter(closed_at__isnull=False).order_by("created_at").last()
    is_alike = earlier and (earlier.is_described or earlier.schema == request.schema)
    return earlier if is_alike else None


def as_action(step: StepDescription | None, payload: Json, response_schema: Json) -> Request | None:
    """Give what a plain question asks approval for, if it fits its step's `answers`."""
    if not (step and step.answers):
        return None
    for request in step.answers.dialect.read(payload, response_schema):
        # Or a rule on the amount would have nothing to compare.
        if request.content.keys() >= step.money.keys():
            return replace(request, name=step.name)
    return None


def describe_waiting(actor: Actor, steps: Sequence[StepDescription]) -> None:
    """Apply new `answers` to what these steps' agents have asked already."""
    waiting = Review.objects.filter(
        status=ReviewStatus.PENDING,
        agent__name__in={step.agent for step in steps},
        pause__dialect__in=[QUESTION.name, described.NAME],
    )
    for seen in list(waiting.only("run")):
        with write_transaction():
            if (review := lifecycle.lock_review(seen)).is_pending:
                _describe(review, actor)


def _describe(review: Review, actor: Actor) -> Review:
    """Ask it afresh as an action, of everyone whom it needed: a description releases nothing."""
    run, pause, step = review.run, review.pause, review.step_description
    if not (run and step and step.answers) or pause.answers == step.answers.model_dump():
        return review
    payload = review.all_revisions[0].unmasked
    request = as_action(step, payload, (pause.payload or {}).get("response_schema"))
    if request is None:
        policy_reevaluation.tighten(review, current_rules(), actor)
        return review
    messages = review.transcript.messages if review.transcript else []
    schema = as_described(run.agent, StepKind.ACTION, request).schema
    evidence = tracing.trace(request.content, schema, sources_for(run, messages))
    request = replace(request, evidence=evidence, messages=messages, files=review.files)
    asked = Asked(
        Place(
            pause.task, pause.key, in_send_worker=not (review.ends_run or review.hears_rejection)
        ),
        slot=pause.slot,
        node=pause.node or review.name,
        tool=pause.tool,
        dialect=described.NAME,
        requests=[request],
        node_input=pause.node_input if review.is_described else review.call.args,
        inputs_around=pause.inputs_around,
        payload=pause.payload or {"value": payload},
        answers=step.answers.model_dump(),
        usage=review.answer_usage,
    )
    carried = {name: getattr(review, name) for name in ("notices", "reruns", "pause_caught")}
    review.update(notices=[MessageCode.DESCRIBED.coded()])
    lifecycle.withdraw([review], actor)
    action = _open(run, asked, 0, request, for_people=True, **carried)
    if action.is_pending:
        held = [each for each in review.required if each.because not in ("changed", "unfit")]
        verdicts.require(action, kept(held, action.required))
    return action


@prepared
def _asked_at(run_id: UUID, key: str, position: int) -> QuerySet[Review]:
    return in_run(run_id).filter(pause__key=key, pause__position=position).order_by("-created_at")

"""The host of irreversible steps: look up the verdict, claim the effect, run, record."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from langgraph.errors import GraphInterrupt, ParentCommand

from approvals.domain import previews, schemas
from approvals.domain.dialects import Request
from approvals.domain.states import DecisionType, EffectStatus, ReviewKind, StepKind
from approvals.domain.values import jsonable
from approvals.models import Effect
from approvals.runtime import database, internals, places, storage
from approvals.runtime.attempt import Attempt
from approvals.runtime.failures import describe
from approvals.runtime.tool_gate import current_tool_call
from approvals.sdk.host import Call, NotDone, Turn, keyed
from approvals.services import effects
from approvals.services.admission import Admission, Applicant, admit
from approvals.services.reviews import Place


class RunHost:
    def __init__(self, attempt: Attempt) -> None:
        self.attempt = attempt

    @contextmanager
    def admit(self, call: Call) -> Iterator[Turn]:
        attempt, call = self.attempt, _renamed(_without_computed_fields(call))
        identity = (call.kind, call.name, call.args)
        with attempt.step_under_way(), places.place_of(attempt, *identity) as place:
            applicant = _applicant(call, place)
            if (applicant.kind, applicant.request.name) in attempt.record.done_before:
                applicant = replace(applicant, needs_person=True)
            attempt.record.reviewed_names.add(applicant.request.name)
            admission = attempt.service(admit, applicant=applicant)
            attempt.held.pop(place, None)
            if admission.unwatched:
                yield Turn(call, call.args)
            elif admission.effect and admission.claimed:
                turn = Turn(call, admission.args, may_write=places.surroundings.get().may_write)
                with self._executing(turn, admission.effect, place):
                    yield turn
            else:
                yield self._without_running(call, admission, place)

    def _without_running(self, call: Call, admission: Admission, place: Place) -> Turn:
        if admission.refusal is not None:
            if not call.hears_rejection:
                places.dismiss(self.attempt, place)
            return Turn(call, call.args, refusal=admission.refusal)
        effect = admission.effect
        if effect is None or effect.status != EffectStatus.SUCCEEDED:
            places.hold(self.attempt, place, call.payload())
        if effect.typed_result is not None:
            result = storage.thaw(bytes(effect.typed_result))
        else:
            # A person gave this result. For a node, only an object can be an update to the state.
            result = effect.result if call.kind == "tool" or type(effect.result) is dict else None
        may_write = places.surroundings.get().may_write
        return Turn(call, admission.args, done=True, result=result, may_write=may_write)

    @contextmanager
    def _executing(self, turn: Turn, claim: Effect, place: Place) -> Iterator[None]:
        if not self.attempt.hold.is_good():
            # The worker was frozen or cut off just after the claim, and another may have the run.
            _record(claim, EffectStatus.UNKNOWN if claim.doubts else EffectStatus.FAILED)
            self.attempt.check_hold()
        try:
            with keyed(str(claim.idempotency_key)), internals.step_scope(place.key):
                yield
        except GraphInterrupt:
            _record(claim, EffectStatus.SUSPENDED)
            raise
        except ParentCommand as handover:
            _record_result(claim, handover.args[0])
            raise
        except NotDone as error:
            if claim.doubts:
                # That this try did nothing says nothing about the unclear one before it.
                _record(claim, EffectStatus.UNKNOWN, error=describe(error))
                places.hold(self.attempt, place, turn.call.payload())
            _record(claim, EffectStatus.FAILED, error=str(jsonable(str(error))))
            raise
        except BaseException as error:
            # Pausing, where raising would let a retry policy or a model try again.
            _record(claim, EffectStatus.UNKNOWN, error=describe(error))
            places.hold(self.attempt, place, turn.call.payload())
        _record_result(claim, turn.result)


def request_for(call: Call) -> Request:
    fields = schemas.properties(call.schema)
    editable = any(not fields.get(name, {}).get("readOnly") for name in {**fields, **call.args})
    return Request(
        kind=ReviewKind.ACTION,
        allowed=[DecisionType.APPROVE, *[DecisionType.EDIT] * editable, DecisionType.REJECT],
        name=call.name,
        content=call.args,
        schema={**call.schema, previews.KEYWORD: call.preview} if call.preview else call.schema,
        summary=call.summary,
        button=call.button,
        hears_rejection=call.hears_rejection,
    )


def _applicant(call: Call, place: Place) -> Applicant:
    is_tool, tool_call = call.kind == "tool", current_tool_call.get()
    return Applicant(
        place=place,
        request=request_for(_as_placed(call, place)),
        kind=StepKind.TOOL if is_tool else StepKind.NODE,
        needs_person=call.declared,
        repeatable=call.repeatable,
        at_gate=call.kind == "gate",
        as_called=tool_call.args if is_tool and tool_call and tool_call.name == call.name else None,
    )


def _renamed(call: Call) -> Call:
    tool_call = current_tool_call.get()
    is_this = call.kind == "tool" and tool_call is not None and tool_call.declared_as == call.name
    return replace(call, name=tool_call.name) if tool_call and is_this else call


def _without_computed_fields(call: Call) -> Call:
    computed = places.surroundings.get().computed_fields
    if call.kind == "tool" or not computed:
        return call
    args = {name: value for name, value in call.args.items() if name not in computed}
    return replace(call, args=args, schema={**call.schema, "required": list(args)})


def _as_placed(call: Call, place: Place) -> Call:
    """Add what only the graph knows about a node: its name there, and its reducers."""
    if call.kind == "tool":
        return call
    node = places.surroundings.get()
    is_the_node = call.name == getattr(node.function, "__name__", None)
    name = places.path_of(place.task) if is_the_node else call.name
    return replace(call, name=name, schema=schemas.read_only(call.schema, node.fixed_fields))


def _record_result(claim: Effect, result: Any) -> None:
    try:
        typed = storage.freeze(result)
    except TypeError:
        typed = None
    _record(claim, EffectStatus.SUCCEEDED, result=jsonable(result), typed_result=typed)


def _record(claim: Effect, status: EffectStatus, **details: Any) -> None:
    database.call(effects.record_end, claim=claim, status=status, **details)

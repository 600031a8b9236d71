"""Describing a step's call to the services: what it asks, and where in the run it is made."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace

from approvals.domain import previews
from approvals.domain.fingerprints import fingerprint
from approvals.domain.states import DecisionType, ReviewKind, StepKind
from approvals.hosting import call_keys, internals, model_calls, running_steps
from approvals.hosting.attempt import Attempt
from approvals.hosting.call_ledger import WITHIN
from approvals.hosting.tool_gate import ToolCall, current_tool_call
from approvals.policy.steps import description_of
from approvals.reviews.calls.recognition import StepRequest
from approvals.reviews.opening import Place
from approvals.sdk.host import Call
from approvals.sdk.state import state_fields
from approvals.sdk.step import Options
from sayso_client.dialects import Request
from sayso_client.shared import schemas
from sayso_client.shared.values import JsonObject, jsonable


def as_hosted(call: Call) -> Call:
    """Give a tool the name that it is called by, and a node none of its computed fields."""
    if call.kind == "tool":
        tool_call = current_tool_call.get()
        is_this = tool_call is not None and tool_call.declared_as == call.name
        return replace(call, name=tool_call.name) if tool_call and is_this else call
    if not (computed := call_keys.node_context.get().computed_fields):
        return call
    args = {name: value for name, value in call.args.items() if name not in computed}
    return replace(call, args=args, schema={**call.schema, "required": list(args)})


def request_for(call: Call) -> Request:
    fields = schemas.properties(call.schema)
    editable = any(not fields.get(name, {}).get("readOnly") for name in {**fields, **call.args})
    schema = jsonable(call.schema)
    return Request(
        kind=ReviewKind.ACTION,
        allowed=[DecisionType.APPROVE, *[DecisionType.EDIT] * editable, DecisionType.REJECT],
        name=call.name,
        content=call.args,
        schema={**schema, previews.KEYWORD: call.preview} if call.preview else schema,
        summary=call.summary,
        button=call.button,
        hears_rejection=call.hears_rejection,
        fingerprint=fingerprint(schema),
        declared=declared_by(call),
    )


def declared_by(step: Call | Options) -> JsonObject:
    varies = {"varies": list(step.varies)} if step.varies else {}
    return varies | ({} if step.once_per is None else {"once_per": list(step.once_per)})


@contextmanager
def step_for(attempt: Attempt, call: Call) -> Iterator[StepRequest]:
    tool_call = _tool_call_of(call)
    with _place_of(attempt, call, tool_call) as place:
        request = request_for(_as_placed(call, place))
        kind = StepKind.TOOL if call.kind == "tool" else StepKind.NODE
        dispatch, anchor = model_calls.current.get(), call_keys.anchor()
        is_the_models = bool(tool_call and tool_call.is_the_models)
        marker = dispatch.marker + WITHIN * (not is_the_models) if dispatch else ""
        slot = anchor.task + internals.enclosing_steps()
        ledger = attempt.resume.calls
        may_replace = ledger.replaceable(anchor.entry, slot, request.name, marker)
        ledger.meet(anchor.entry, [place.key])  # At once, as a parallel call may be close behind.
        request = replace(request, written=tool_call.args if tool_call else None)
        described = description_of(attempt.resume.descriptions, kind, request.name)
        running = running_steps.current.get()
        yield StepRequest(
            place=place,
            request=attempt.with_evidence(request, call_keys.node_context.get().node_input, kind),
            kind=kind,
            needs_person=call.declared or (kind, request.name) in attempt.resume.done_before,
            repeatable=call.repeatable,
            varies={*call.varies, *(described.varies if described else ())},
            at_gate=call.kind in ("gate", "task"),
            slot=slot,
            tool_call=marker,
            may_replace=may_replace,
            model_call=dispatch.call if dispatch and is_the_models else None,
            siblings=dispatch.siblings if dispatch else [],
            missed_outputs=running.missed_outputs if running else (),
        )


@contextmanager
def _place_of(attempt: Attempt, call: Call, tool_call: ToolCall | None) -> Iterator[Place]:
    """Key the call by what is the same on every entry. Defaults and validators may not be."""

    def by_values() -> Place:
        return stack.enter_context(
            call_keys.place_of(attempt, call.kind, call.name, _validated(call))
        )

    with ExitStack() as stack:
        if tool_call:
            place = stack.enter_context(
                call_keys.place_of(attempt, "call", call.name, tool_call.args)
            )
        elif _is_the_node(call) and call.input is call_keys.node_context.get().node_input:
            place = stack.enter_context(call_keys.place_of(attempt, "input", call.name))
        else:
            yield by_values()
            return
        if attempt.resume.keys_by_values:
            # Version 0.1.0 keyed every call by its values, and its paused runs must go on.
            older = by_values()
            place = older if older.key in attempt.resume.keys_by_values else place
        yield place


def _validated(call: Call) -> JsonObject:
    """Give the arguments as LangChain or LangGraph handed them over."""
    given = state_fields(call.input)
    return {name: jsonable(given[name]) for name in call.args if name in given}


def _tool_call_of(call: Call) -> ToolCall | None:
    tool_call = current_tool_call.get()
    return tool_call if call.kind == "tool" and tool_call and tool_call.name == call.name else None


def _is_the_node(call: Call) -> bool:
    function = call_keys.node_context.get().function
    is_named_so = call.kind == "node" and call.name == getattr(function, "__name__", None)
    return is_named_so or call.kind == "gate"


def _as_placed(call: Call, place: Place) -> Call:
    """Add what only the graph knows about a node: its name there, and its reducers."""
    if call.kind in ("tool", "task"):
        return call
    name = call_keys.path_of(place.task) if _is_the_node(call) else call.name
    fixed = call_keys.node_context.get().fixed_fields
    return replace(call, name=name, schema=schemas.read_only(call.schema, fixed))

"""A graph's own `interrupt()`."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from langgraph.types import Interrupt

from approvals.domain import dialects
from approvals.domain.states import StepKind
from approvals.domain.values import brief, jsonable
from approvals.engine import call_keys, foresight, internals, model_calls
from approvals.engine.attempt import Attempt, Question
from approvals.engine.storage import is_hosted
from approvals.sdk.state import state_fields
from approvals.services.attempts import Asked


def ask(attempt: Attempt, value: Any, response_schema: Any) -> Any:
    """Answer or pause. The payload is part of the key, so a changed one is asked afresh."""
    if not is_hosted(internals.checkpointer()):
        return internals.plain_interrupt(value, response_schema)
    attempt.check()
    here = internals.whereabouts()
    with (
        call_keys.place_of(attempt, "question", jsonable(value)) as place,
        attempt.occurrence((here.entry, here.scope, "question")) as number,
    ):
        slot = f"{here.task}{here.scope}#{number}"
        if place.key not in attempt.resume.answers and slot in attempt.resume.reused:
            place = replace(place, key=attempt.resume.reused[slot])
        if place.key in attempt.resume.rejected:
            call_keys.dismiss(attempt, place)
        if place.key in attempt.resume.answers:
            attempt.delivered[place.key] = place.task
        else:
            node, dispatch = call_keys.surroundings.get(), model_calls.current.get()
            tools = dispatch.tools if dispatch else node.tools
            attempt.asked[internals.interrupt_id(place.key)] = Question(
                place, slot, node.node_input, tools
            )
        return internals.interrupt_at(place.key, value, response_schema)


def unanswered(attempt: Attempt, interrupts: Iterable[Interrupt[Any]]) -> list[Asked]:
    """Give the questions that the graph paused on, in the order that it asked them."""
    surfaced = {interrupt.id: interrupt for interrupt in interrupts}
    skipped = {
        task for task, key in attempt.resume.last_answered.items() if key not in attempt.delivered
    }
    return [
        _asked(attempt, question, surfaced[interrupt_id], changed=question.place.task in skipped)
        for interrupt_id, question in attempt.asked.items()
        if interrupt_id in surfaced
    ]


def _asked(
    attempt: Attempt, question: Question, interrupt: Interrupt[Any], *, changed: bool
) -> Asked:
    value, schema = jsonable(interrupt.value), jsonable(interrupt.response_schema)
    dialect, requests = dialects.read(value, schema)
    calls = model_calls.latest_calls(question.node_input)
    foreseen = foresight.as_they_will_run(dialect, requests, question.tools, calls)
    return Asked(
        question.place,
        slot=question.slot,
        step=call_keys.step_path(question.place.task),
        dialect=dialect.name,
        requests=[
            attempt.with_evidence(each, question.node_input, StepKind.ACTION) for each in foreseen
        ],
        node_input=brief(state_fields(question.node_input)),
        changed=changed,
        payload={"value": value, **({"response_schema": schema} if schema else {})},
    )

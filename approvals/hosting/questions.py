"""A graph's own `interrupt()`."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from langgraph.errors import GraphInterrupt
from langgraph.types import Interrupt

from approvals.domain.answers import arguments_of
from approvals.domain.states import StepKind
from approvals.hosting import (
    answer_usage,
    argument_preview,
    call_keys,
    internals,
    misrouting,
    model_calls,
    running_steps,
)
from approvals.hosting.attempt import Attempt, Question
from approvals.hosting.storage import is_hosted
from approvals.hosting.tool_gate import current_tool_call
from approvals.policy.steps import StepDescription, description_of
from approvals.reviews.calls.questions import Asked, as_action
from approvals.reviews.opening import Place
from approvals.sdk.state import state_fields
from sayso_client import dialects
from sayso_client.dialects.question import QUESTION
from sayso_client.shared.values import Json, brief, changed_fields, jsonable


def ask(attempt: Attempt, value: Any, response_schema: Any) -> Any:
    """Answer or pause. The payload is part of the key, so a changed one is asked afresh."""
    if not is_hosted(internals.checkpointer()):
        return internals.plain_interrupt(value, response_schema)
    attempt.check()
    attempt.require_whole(payload := jsonable(value))
    here, resume, step = internals.task_position(), attempt.resume, running_steps.required()
    with (
        call_keys.place_of(attempt, "question", payload) as place,
        attempt.occurrence((here.entry, here.scope, "question")) as number,
    ):
        slot = f"{here.task}{here.scope}#{number}"
        if place.key not in resume.answers:
            place = _as_answered(attempt, place, slot, payload)
        if place.key in resume.rejected:
            call_keys.dismiss(attempt, place)
        if place.key in resume.undelivered:
            if not step.deliver(place.key):
                call_keys.hold(attempt, place, payload)
            resume.undelivered.discard(place.key)
        elif place.key in resume.answers:
            step.require_not_done()
        if place.key in resume.answers:
            attempt.delivered[place.key] = place.task
            return internals.interrupt_at(
                place.key, value, response_schema, [resume.answers[place.key]]
            )
        attempt.asked[internals.interrupt_id(place.key)] = _question(place, slot)
        try:
            return internals.interrupt_at(place.key, value, response_schema, [])
        except GraphInterrupt as pause:
            raise step.note_pause(place.key, pause) from None


def _as_answered(attempt: Attempt, place: Place, slot: str, payload: Json) -> Place:
    """An answer stands for another wording only in the fields that are said to vary."""
    if earlier := attempt.resume.answered.get(slot):
        differing = changed_fields(earlier.values, arguments_of(payload))
        if differing and earlier.varies.issuperset(differing):
            return replace(place, key=earlier.key)
    return place


def _question(place: Place, slot: str) -> Question:
    node, dispatch, tool = (
        call_keys.node_context.get(),
        model_calls.current.get(),
        current_tool_call.get(),
    )
    name = node.task_name or call_keys.step_path(place.task)
    around = [step for step in running_steps.required().and_around() if step.node_name]
    return Question(
        place,
        slot,
        node=name,
        tool=tool.name if tool else "",
        node_input=node.node_input,
        fields={**state_fields(node.node_input), **node.task_arguments},
        inputs_around={step.node_name: step.fields for step in around[1:]},
        tools=dispatch.tools if dispatch else node.tools,
        usage=answer_usage.usage_here(node.state_types),
    )


def unanswered(attempt: Attempt, interrupts: Iterable[Interrupt[Any]]) -> list[Asked]:
    """Give the questions that the graph paused on, in the order that it asked them."""
    surfaced = {interrupt.id: interrupt for interrupt in interrupts}
    return [
        _asked(attempt, question, surfaced[interrupt_id])
        for interrupt_id, question in attempt.asked.items()
        if interrupt_id in surfaced
    ]


def _asked(attempt: Attempt, question: Question, interrupt: Interrupt[Any]) -> Asked:
    resume, place = attempt.resume, question.place
    value, schema = jsonable(interrupt.value), jsonable(interrupt.response_schema)
    dialect, requests = dialects.read(value, schema)
    step, answers, is_plain = _description(attempt, question), None, dialect is QUESTION
    if is_plain and step and step.answers and (action := as_action(step, value, schema)):
        dialect, requests, answers = step.answers.dialect, [action], step.answers.model_dump()
    elif not is_plain:
        calls = model_calls.latest_calls(question.node_input)
        requests = list(argument_preview.as_they_will_run(dialect, requests, question.tools, calls))
    skipped = (
        last := resume.last_answered.get(place.task)
    ) is not None and last not in attempt.delivered
    return Asked(
        place,
        slot=question.slot,
        node=question.node,
        tool=question.tool,
        dialect=dialect.name,
        requests=[
            attempt.with_evidence(each, question.node_input, StepKind.ACTION) for each in requests
        ],
        node_input=brief(question.fields),
        inputs_around={name: brief(fields) for name, fields in question.inputs_around.items()},
        payload={"value": value, **({"response_schema": schema} if schema else {})},
        changed=question.slot in resume.answered if is_plain else skipped,
        ran_on=resume.taken_back.get(question.slot) or resume.taken_back.get(place.key),
        lost=resume.released.without_output,
        asked_before=misrouting.asked_before(attempt, question),
        answers=answers,
        usage=question.usage if is_plain else {},
    )


def _description(attempt: Attempt, question: Question) -> StepDescription | None:
    descriptions = attempt.resume.descriptions
    of_tool = description_of(descriptions, StepKind.TOOL, question.tool)
    is_the_tools = of_tool and of_tool.answers
    return of_tool if is_the_tools else description_of(descriptions, StepKind.NODE, question.node)

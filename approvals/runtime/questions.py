"""A graph's own `interrupt()`."""

from collections.abc import Iterable
from typing import Any

from langgraph.types import Interrupt

from approvals.domain.values import brief, jsonable
from approvals.runtime import internals, places
from approvals.runtime.attempt import Attempt
from approvals.runtime.storage import is_hosted
from approvals.sdk.state import state_fields
from approvals.services.attempts import Asked


def ask(attempt: Attempt, value: Any, response_schema: Any) -> Any:
    """Answer or pause. The payload is part of the key, so a changed one is asked afresh."""
    if not is_hosted(internals.checkpointer()):
        return internals.plain_interrupt(value, response_schema)
    attempt.check()
    with places.place_of(attempt, "question", jsonable(value)) as place:
        if place.key in attempt.record.rejected:
            places.dismiss(attempt, place)
        if place.key in attempt.record.answers:
            attempt.delivered[place.key] = place.task
        else:
            node_input = places.surroundings.get().node_input
            attempt.asked[internals.interrupt_id(place.key)] = place, node_input
        return internals.interrupt_at(place.key, value, response_schema)


def unanswered(attempt: Attempt, interrupts: Iterable[Interrupt[Any]]) -> list[Asked]:
    """Give the questions that the graph paused on, in the order that it asked them."""
    surfaced = {interrupt.id: interrupt for interrupt in interrupts}
    skipped = {
        task for task, key in attempt.record.last_answered.items() if key not in attempt.delivered
    }
    return [
        Asked(
            place,
            step=places.step_path(place.task),
            payload=jsonable(surfaced[interrupt_id].value),
            response_schema=jsonable(surfaced[interrupt_id].response_schema),
            node_input=brief(state_fields(node_input)),
            changed=place.task in skipped,
        )
        for interrupt_id, (place, node_input) in attempt.asked.items()
        if interrupt_id in surfaced
    ]

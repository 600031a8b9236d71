"""Reading a paused graph's interrupts outside Sayso, with the adapters that the host uses."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from langgraph.types import Command, Interrupt

from sayso_client import dialects
from sayso_client.asking import Asking, Terms, granted, was_edited
from sayso_client.dialects import Dialect, Outcome, Request
from sayso_client.dialects.base import as_heard, carrier_of_request
from sayso_client.dialects.langchain import PER_CALL
from sayso_client.plans import Plan
from sayso_client.shared import validation
from sayso_client.shared.kinds import DecisionType, ReviewKind
from sayso_client.shared.values import JsonObject, digest, jsonable


@dataclass(frozen=True)
class Pause:
    id: str
    dialect: Dialect
    requests: list[Request]


def pauses_in(interrupts: Iterable[Any]) -> list[Pause]:
    """Take `Interrupt` objects, or the dicts that LangGraph's HTTP client gives for them."""
    pauses = {}
    for each in interrupts:
        if isinstance(each, Interrupt):
            each = {"id": each.id, "value": each.value, "response_schema": each.response_schema}
        read = dialects.read(jsonable(each["value"]), jsonable(each.get("response_schema")))
        pauses[each["id"]] = Pause(each["id"], *read)
    if not pauses:
        raise ValueError("The graph is not paused on an interrupt.")
    return list(pauses.values())


def to_answer_now(pauses: list[Pause]) -> list[Pause]:
    """LangChain's per-call middleware takes one answer at a time. The rest come up again."""
    later = [pause for pause in pauses if pause.dialect is PER_CALL][1:]
    return [pause for pause in pauses if pause not in later]


def can_hear_refusal(request: Request) -> bool:
    return request.hears_rejection and DecisionType.REJECT in request.allowed


def resume(asking: Asking, interrupts: Iterable[Any], terms: Terms) -> Plan[Command[Any]]:
    pauses, posted = pauses_in(interrupts), {}
    for pause in pauses:
        for position, request in enumerate(pause.requests):
            body = _body(request)
            # Calling again, as after a crash, finds the same reviews. A changed payload does not.
            key = digest([terms.get("key"), pause.id, position, body])
            posted[pause.id, position] = yield from asking.post(body, {**terms, "key": key})
    answers = {}
    for pause in to_answer_now(pauses):
        outcomes = []
        for position, request in enumerate(pause.requests):
            review = yield from asking.wait(posted[pause.id, position])
            hears = review.get("sent_back") and carrier_of_request(pause.dialect, request.allowed)
            if review["status"] == "withdrawn" or not (hears or can_hear_refusal(request)):
                granted(review)
            outcomes.append(as_heard(_outcome(review), pause.dialect, request.allowed))
        answers[pause.id] = pause.dialect.answer(outcomes)
    return Command(resume=answers)


def _body(request: Request) -> JsonObject:
    common: JsonObject = {"schema": request.schema}
    common |= {"description": request.description} if request.description else {}
    if request.kind == ReviewKind.QUESTION:
        value = request.content
        if value is None:
            value = "The agent is waiting for an answer."
        return {"kind": "question", "name": "question", "value": value, **common}
    if request.schema and not validation.fits(request.content, request.schema):
        common["schema"] = None  # A model's arguments need not fit, and must still be shown.
    allowed = list(request.allowed)
    return {"name": request.name, "args": request.content, "allowed": allowed, **common}


def _outcome(review: JsonObject) -> Outcome:
    last = review["decisions"][-1]
    is_edited = review["status"] == "approved" and was_edited(review)
    kind = DecisionType.EDIT if is_edited else DecisionType(last["type"])
    return Outcome(kind, review["name"], review["args"], last["value"], last["message"])

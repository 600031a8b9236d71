"""Running a graph in your own tests and playing its reviewer, with no server and no rules."""

import copy
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any, Literal
from uuid import uuid4

from langgraph.checkpoint.memory import InMemorySaver
from langgraph.pregel import Pregel
from langgraph.store.memory import InMemoryStore
from langgraph.types import Command

from approvals.domain.states import DecisionType, ReviewKind
from approvals.sdk.host import NodeRejected
from sayso_client.dialects import Outcome, Request
from sayso_client.pauses import can_hear_refusal, pauses_in, to_answer_now
from sayso_client.plans import Plan, afollow, follow
from sayso_client.shared import validation
from sayso_client.shared.values import Json, JsonObject, jsonable

__all__ = ["Asked", "Decision", "Played", "aplay", "approve", "edit", "play", "reject", "respond"]

Graph = Pregel[Any, Any, Any, Any]
_REFUSED = object()


@dataclass(frozen=True)
class Asked:
    """An action has a name and arguments. A question has only a value."""

    name: str
    args: JsonObject | None
    value: Json


@dataclass(frozen=True)
class Decision:
    type: DecisionType
    content: Json = None


@dataclass
class Played:
    status: Literal["succeeded", "rejected"] = "succeeded"
    output: Any = None
    asked: list[Asked] = field(default_factory=list)


Reviewer = Callable[[Asked], Decision] | Iterable[Decision]


def approve() -> Decision:
    return Decision(DecisionType.APPROVE)


def edit(**changes: Json) -> Decision:
    return Decision(DecisionType.EDIT, changes)


def reject(reason: str = "") -> Decision:
    return Decision(DecisionType.REJECT, reason)


def respond(value: Json) -> Decision:
    return Decision(DecisionType.RESPOND, value)


def play(graph: Graph, graph_input: Any, reviewer: Reviewer, **options: Any) -> Played:
    """Run the graph to its end. `reviewer` is a list of decisions, or a function that gives each.

    `options`, such as `context` and `config`, go to every `invoke`.
    """
    graph, options = _prepared(graph, options)
    plan = _plan(graph, graph_input, reviewer, options)
    return follow(plan, lambda given: graph.invoke(given, **options))


async def aplay(graph: Graph, graph_input: Any, reviewer: Reviewer, **options: Any) -> Played:
    graph, options = _prepared(graph, options)
    plan = _plan(graph, graph_input, reviewer, options)
    return await afollow(plan, lambda given: graph.ainvoke(given, **options))


def _prepared(graph: Graph, options: JsonObject) -> tuple[Graph, JsonObject]:
    graph = copy.copy(graph)
    graph.checkpointer, graph.store = InMemorySaver(), graph.store or InMemoryStore()
    config = options.get("config") or {}
    configurable = {**config.get("configurable", {}), "thread_id": str(uuid4())}
    return graph, {**options, "config": {**config, "configurable": configurable}, "version": "v2"}


def _plan(graph: Graph, given: Any, reviewer: Reviewer, options: JsonObject) -> Plan[Played]:
    played, listed = Played(), None if callable(reviewer) else iter(reviewer)

    def decide(request: Request) -> Outcome:
        is_question = request.kind == ReviewKind.QUESTION
        args, value = (None, request.content) if is_question else (request.content, None)
        played.asked.append(asked := Asked(request.name, args, value))
        decision = reviewer(asked) if callable(reviewer) else next(listed or iter(()), None)
        if decision is None:
            raise AssertionError(f"The reviewer has no decision left for {asked}.")
        return _outcome(request, decision)

    while True:
        try:
            result = yield given
        except NodeRejected:
            played.status = "rejected"
            return played
        played.output = result.value
        if result.interrupts:
            given = _answers(result.interrupts, decide)
        elif due := graph.get_state(options["config"]).next:
            allowed = [DecisionType.APPROVE, DecisionType.REJECT]  # At a breakpoint.
            outcome = decide(Request(ReviewKind.ACTION, allowed, due[0], jsonable(result.value)))
            given = _REFUSED if outcome.type == DecisionType.REJECT else None
        else:
            break
        if given is _REFUSED:
            played.status = "rejected"
            break
    if listed and (unused := list(listed)):
        raise AssertionError(f"The graph never asked for {len(unused)} of the decisions.")
    return played


def _answers(interrupts: Any, decide: Callable[[Request], Outcome]) -> Any:
    answers = {}
    for pause in to_answer_now(pauses_in(interrupts)):
        outcomes = [decide(request) for request in pause.requests]
        for request, outcome in zip(pause.requests, outcomes, strict=True):
            if outcome.type == DecisionType.REJECT and not can_hear_refusal(request):
                return _REFUSED
        answers[pause.id] = pause.dialect.answer(outcomes)
    return Command(resume=answers)


def _outcome(request: Request, decision: Decision) -> Outcome:
    if decision.type not in (*request.allowed, DecisionType.REJECT):
        raise AssertionError(f"This allows only {', '.join(request.allowed)}, not {decision.type}.")
    args = request.content
    if decision.type == DecisionType.EDIT:
        validation.check_edit(request.content, args := {**args, **decision.content}, request.schema)
    message = decision.content if decision.type == DecisionType.REJECT else ""
    return Outcome(decision.type, request.name, args, decision.content, message)

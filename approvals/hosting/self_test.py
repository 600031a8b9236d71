"""Proving, before anything is hosted, that the gate holds on the installed LangGraph.

A small graph is stopped in every way that there is. It meets the real hooks and gates, with a
checkpointer in memory and a list in place of the reviews.
"""

import asyncio
import operator
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cache
from importlib.metadata import version
from typing import Annotated, Any, TypedDict
from uuid import uuid4

from langchain_core.messages import AIMessage
from langchain_core.tools import StructuredTool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.func import task
from langgraph.graph import START, StateGraph
from langgraph.prebuilt import ToolNode
from langgraph.types import Command, interrupt
from langsmith import tracing_context

from approvals.domain.errors import Refusal
from approvals.domain.states import StepKind
from approvals.hosting import internals, invoking  # noqa: F401 (it installs the hooks)
from approvals.hosting.attempt import Attempt, current_attempt
from approvals.hosting.host import RunHost
from approvals.hosting.resume_state import ResumeState
from approvals.hosting.storage import Saver
from approvals.hosting.trace import Trace
from approvals.reviews.calls.admission import Admission
from approvals.sdk.host import current_host

_PACKAGES = ("langgraph", "langgraph-prebuilt", "langchain-core")
_STEPS = ["at a breakpoint", "by hand", "first call", "in a subgraph", "in a task", "second call"]
_APPROVED = 7


class _State(TypedDict, total=False):
    amount: int
    messages: Annotated[list[Any], operator.add]


class _Saver(InMemorySaver, Saver):  # type: ignore[misc]
    pass


@dataclass(eq=False)
class _Rehearsal(Attempt):
    """Holds every ruled step. Those with an approved key go on, with another amount."""

    approved: set[str] = field(default_factory=set)

    def is_ruled(self, kind: StepKind, name: str) -> bool:
        return name in ("pay", "child/ruled", "wire")

    def call(self, function: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        return []

    def service(self, function: Callable[..., Any], **kwargs: Any) -> Any:
        step = kwargs["step"]
        if step.place.key in self.approved:
            return Admission({**step.request.content, "amount": _APPROVED})
        return Admission(step.request.content, key=step.place.key)


@cache
def require_working_gate() -> None:
    try:
        with ThreadPoolExecutor(1) as thread:  # With a context, and an event loop, of its own.
            fault = thread.submit(lambda: fault_in("invoke") or fault_in("ainvoke")).result()
    except Exception as error:
        fault = f"its self-test raised {error!r}"
    if fault:
        installed = ", ".join(f"{name} {version(name)}" for name in _PACKAGES)
        raise Refusal(
            f"Sayso will host no agent, because its gate does not hold with {installed}: {fault}. "
            "Install the versions that Sayso asks for, without other patches to them."
        )


def fault_in(method: str) -> str:
    ran: list[tuple[str, object]] = []
    graph = _graph(ran)
    calls = [
        {"name": "pay", "args": {"what": what, "amount": 1}, "id": what}
        for what in ("first call", "second call")
    ]
    held = _enter(graph, method, {"amount": 1, "messages": [AIMessage("", tool_calls=calls)]})
    if ran:
        return f"a step ran unapproved, {ran[0][0]}"
    if (len(held.held), len(held.asked)) != (len(_STEPS), 1):
        return "a pause was lost"
    (question,) = held.asked.values()
    answers = {place.key: "approved" for place in held.held} | {question.place.key: _APPROVED}
    resume = {internals.interrupt_id(key): value for key, value in answers.items()}
    _enter(graph, method, Command(resume=resume), answers)
    if sorted(ran) != sorted((what, _APPROVED) for what in [*_STEPS, "after a question"]):
        return "what ran was not what was approved"
    return ""


def _enter(graph: Any, method: str, given: Any, answers: dict[str, Any] | None = None) -> Attempt:
    run_id, resume = uuid4(), ResumeState(answers=answers or {})
    attempt = _Rehearsal("", run_id, uuid4(), resume, Trace(run_id, []))
    attempt.approved = {*resume.answers}
    current_attempt.set(attempt)
    current_host.set(RunHost(attempt))
    with tracing_context(enabled=False):
        ended = getattr(graph, method)(given, {"configurable": {"thread_id": "1"}})
        if asyncio.iscoroutine(ended):
            asyncio.run(ended)
    return attempt


def _graph(ran: list[tuple[str, object]]) -> Any:
    def note(what: str, amount: int) -> None:
        ran.append((what, amount))

    async def anote(what: str, amount: int) -> None:
        note(what, amount)

    pay = StructuredTool.from_function(note, anote, "pay", "Note a payment.")

    def noting(what: str) -> Any:
        return lambda state: ran.append((what, state["amount"]))

    def by_hand(state: _State) -> None:
        pay.with_retry(wait_exponential_jitter=False).invoke({"what": "by hand", "amount": 1})

    def asks(state: _State) -> None:
        ran.append(("after a question", interrupt("How much?")))

    child = StateGraph(_State).add_node("ruled", noting("in a subgraph")).add_edge(START, "ruled")
    subgraph = child.compile()

    def calls_child(state: _State) -> None:
        try:
            subgraph.invoke({"amount": state["amount"]})
        except Exception:
            ran.append(("after a pause that was caught", state["amount"]))

    @task
    def wire(amount: int) -> None:
        note("in a task", amount)

    nodes = {
        "child": calls_child,
        "stopped": noting("at a breakpoint"),
        "tools": ToolNode([pay]),
        "by_hand": by_hand,
        "asks": asks,
        "calls_task": lambda state: wire(state["amount"]).result(),
    }
    graph = StateGraph(_State)
    for name, node in nodes.items():
        graph.add_node(name, node).add_edge(START, name)
    return graph.compile(_Saver(), interrupt_before=["stopped"])

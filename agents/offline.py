"""A rule-based stand-in for a chat model, so that the agents run with no key. It is not an LLM.

It knows nothing of any graph. It goes by what it is offered: it fills in a form that it must
return, works out a sum with tools that take only numbers, calls any other tools once each and in
order, and otherwise writes.
"""

import json
import re
from collections.abc import Sequence
from typing import Any
from uuid import uuid4

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, ToolMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.runnables import Runnable
from langchain_core.utils.function_calling import convert_to_openai_tool

from . import offline_reading as reading
from . import offline_refunds as refunds
from . import offline_sums as sums
from . import offline_writing as writing
from .offline_reading import Facts


class OfflineModel(BaseChatModel):
    @property
    def _llm_type(self) -> str:
        return "rule-based stand-in"

    def bind_tools(self, tools: Sequence[Any], **kwargs: Any) -> Runnable[Any, AIMessage]:
        described = [convert_to_openai_tool(tool)["function"] for tool in tools]
        return self.bind(tools=described, must_call=bool(kwargs.get("tool_choice")))

    def _generate(self, messages: list[BaseMessage], *args: Any, **kwargs: Any) -> ChatResult:
        reply = _reply(messages, kwargs.get("tools", []), must_call=kwargs.get("must_call", False))
        return ChatResult(generations=[ChatGeneration(message=reply)])


def _reply(messages: list[BaseMessage], tools: list[Facts], *, must_call: bool) -> AIMessage:
    start = max((i for i, m in enumerate(messages) if isinstance(m, HumanMessage)), default=0)
    request = messages[start].text
    results = [message for message in messages[start:] if isinstance(message, ToolMessage)]
    if results and results[-1].status == "error":
        return AIMessage(why_it_stopped(results[-1]))
    if not tools:
        return AIMessage(writing.compose(request))
    if must_call:
        return call(tools[0]["name"], _form(tools[0]["parameters"], request))
    fields = [field for tool in tools for field in tool["parameters"]["properties"].values()]
    if fields and all(field.get("type") == "number" for field in fields):
        return _calculate(request, results, tools, messages[:start])
    return _next_tool(request, results, tools, messages[:start])


def why_it_stopped(result: ToolMessage) -> str:
    """An error result is written for a model. Only its reason is for people."""
    step = str(result.name).replace("_", " ")
    if not re.match(r"This call to \S+ was rejected", result.text):
        reason = result.text.removeprefix(f"{result.name} did nothing.")
        return f"I have stopped here, because “{step}” was not done. {reason.strip()}"
    reason = "".join(result.text.partition("Reason: ")[1:])
    return f"I have stopped here, because “{step}” was rejected. {reason}".strip()


def call(name: str, args: Facts) -> AIMessage:
    return AIMessage("", tool_calls=[{"name": name, "args": args, "id": uuid4().hex}])


def _form(schema: Facts, request: str) -> Facts:
    """Fill each field by its type or, for text, by its name."""
    sections = reading.sections(request)
    text = sections.get("draft") or "\n".join(sections.values()) or request
    known: Facts = {
        "points": writing.points(text),
        "problems": writing.problems(text),
        "headline": writing.headline(text),
    }
    for name, field in schema["properties"].items():
        if "enum" in field:
            known[name] = reading.choose(field["enum"], field.get("description", ""), text)
        elif "properties" in field.get("items", {}):
            known[name], known["unclear"] = reading.records(field["items"], text)
    return reading.arguments(schema, known)


def _calculate(
    request: str, results: list[ToolMessage], tools: list[Facts], before: list[BaseMessage]
) -> AIMessage:
    parameters = {tool["name"]: tool["parameters"]["properties"] for tool in tools}
    # After a reviewer's edit, a result starts with a note of what ran.
    values = [float(result.text.split()[-1]) for result in results]
    answers = re.findall(r"^The answer is (\S+)\.$", "\n".join(_said(before, AIMessage)), re.M)
    match sums.next_step(request, values, answers[-1] if answers else ""):
        case None:
            return AIMessage("I could not read that as a sum. Try “Add 2 and 3, then double it”.")
        case sums.Step(name, operands) if name in parameters:
            return call(name, dict(zip(parameters[name], operands, strict=False)))
        case sums.Step(name):
            return AIMessage(f"I have no tool to {name} with.")
        case answer:
            return AIMessage(f"The answer is {answer:.15g}.")


def _said(messages: Sequence[BaseMessage], speaker: type[BaseMessage]) -> list[str]:
    return [message.text for message in messages if isinstance(message, speaker)]


def _told(messages: Sequence[BaseMessage]) -> Facts:
    """Give what tools returned. A later result, which says what really ran, has the last word."""
    told: Facts = {}
    for message in messages:
        is_result = isinstance(message, ToolMessage) and message.status != "error"
        if is_result and (found := re.search(r"\{.*\}$", message.text)):
            told |= json.loads(found[0])
    return told


def _next_tool(
    request: str, results: list[ToolMessage], tools: list[Facts], before: list[BaseMessage]
) -> AIMessage:
    # A message that got further than the first tool has been dealt with, whatever came of it.
    acts = (
        n for n, m in enumerate(before) if isinstance(m, ToolMessage) and m.name != tools[0]["name"]
    )
    unanswered = [*_said(before[max(acts, default=0) :], HumanMessage), request]
    facts = refunds.order_facts(unanswered, _told(before), _told(results))
    facts |= writing.answer(request, facts)
    if len(results) == len(tools):
        steps = ", ".join(str(result.name).replace("_", " ") for result in results)
        return AIMessage(f"{facts['news']} Steps taken: {steps}.")
    tool = tools[len(results)]
    if missing := reading.missing(tool["parameters"], facts):
        wanted = " and ".join(missing).replace("_", " ")
        return AIMessage(facts.get("error") or f"I could not find the {wanted} in the message.")
    return call(tool["name"], reading.arguments(tool["parameters"], facts))

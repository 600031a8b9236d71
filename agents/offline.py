"""A rule-based stand-in for a chat model, so that the agents run with no key. It is not an LLM.

It goes by what it is offered: it fills in a form that it must return, works out a sum with tools
that take numbers, and otherwise writes. The agents that pay each have an `OfflineClerk` instead.
"""

import re
from collections.abc import Sequence
from typing import Any, ClassVar
from uuid import uuid4

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, ToolMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.runnables import Runnable
from langchain_core.utils.function_calling import convert_to_openai_tool

from . import offline_reading as reading
from . import offline_sums as sums
from . import offline_writing as writing
from .offline_reading import Facts


class OfflineModel(BaseChatModel):
    can_do: ClassVar[str] = "It understands English that is worded like the examples."

    @property
    def _llm_type(self) -> str:
        return "rule-based stand-in"

    def bind_tools(self, tools: Sequence[Any], **kwargs: Any) -> Runnable[Any, AIMessage]:
        described = [convert_to_openai_tool(tool)["function"] for tool in tools]
        return self.bind(tools=described, must_call=bool(kwargs.get("tool_choice")))

    def _generate(self, messages: list[BaseMessage], *args: Any, **kwargs: Any) -> ChatResult:
        reply = self.reply(messages, kwargs.get("tools", []), kwargs.get("must_call", False))
        return ChatResult(generations=[ChatGeneration(message=reply)])

    def reply(self, messages: list[BaseMessage], tools: list[Facts], must_call: bool) -> AIMessage:
        start = max((i for i, m in enumerate(messages) if isinstance(m, HumanMessage)), default=0)
        request = messages[start].text
        results = [message for message in messages[start:] if isinstance(message, ToolMessage)]
        if results and results[-1].status == "error":
            return AIMessage(why_it_stopped(results[-1]))
        if not tools:
            return AIMessage(writing.compose(request))
        if must_call:
            return call(tools[0]["name"], _form(tools[0]["parameters"], request))
        return _calculate(request, results, tools, messages[:start])


def reviewers_request(result: ToolMessage) -> str | None:
    """Give a reviewer's own words, if they sent this call back."""
    found = re.match(r"This call to \S+ has not run\. [^:]+: (.*)\n", result.text, re.DOTALL)
    return found[1] if found else None


def why_it_stopped(result: ToolMessage) -> str:
    """An error result is written for a model. Only its reason is for people."""
    step = str(result.name).replace("_", " ")
    if reviewers_request(result) is not None:
        return f"I cannot change “{step}”, so I have stopped here. Please ask again in full."
    if not re.match(r"This call to \S+ was rejected", result.text):
        reason = result.text.removeprefix(f"{result.name} did nothing.")
        return f"I have stopped here, because “{step}” was not done. {reason.strip()}"
    reason = "".join(result.text.partition("Reason: ")[1:])
    return f"I have stopped here, because “{step}” was rejected. {reason}".strip()


def call(name: str, args: Facts, words: str = "") -> AIMessage:
    return AIMessage(words, tool_calls=[{"name": name, "args": args, "id": uuid4().hex}])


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
            known[name], known["unclear"] = reading.payments(text)
    return reading.arguments(schema, known)


def _calculate(
    request: str, results: list[ToolMessage], tools: list[Facts], before: list[BaseMessage]
) -> AIMessage:
    parameters = {tool["name"]: tool["parameters"]["properties"] for tool in tools}
    # After a reviewer's edit, a result starts with a note of what ran.
    values = [float(result.text.split()[-1]) for result in results]
    said = "\n".join(message.text for message in before if isinstance(message, AIMessage))
    answers = re.findall(r"^The answer is (\S+)\.$", said, re.M)
    match sums.next_step(request, values, answers[-1] if answers else ""):
        case None:
            return AIMessage("I could not read that as a sum. Try “Add 2 and 3, then double it”.")
        case sums.Step(name, operands) if name in parameters:
            return call(name, dict(zip(parameters[name], operands, strict=False)))
        case sums.Step(name):
            return AIMessage(f"I have no tool to {name} with.")
        case answer:
            return AIMessage(f"The answer is {answer:.15g}.")

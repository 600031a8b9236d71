"""A rule-based stand-in for a chat model, so that the agents run with no key. It is not an LLM.

This one writes, and fills in forms. An agent with tools has a subclass that says what to call next.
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

from . import offline_writing as writing
from .offline_reading import Facts

Results = list[ToolMessage]
"""Of the tools that have run since the person's last message."""


class OfflineModel(BaseChatModel):
    can_do: ClassVar[str] = "I understand English that is worded like the examples."
    can_change: ClassVar[dict[str, str]] = {}
    """By tool, the requests of a reviewer's that it can follow."""

    @property
    def _llm_type(self) -> str:
        return "rule-based stand-in"

    def bind_tools(self, tools: Sequence[Any], **kwargs: Any) -> Runnable[Any, AIMessage]:
        form = convert_to_openai_tool(tools[0])["function"] if kwargs.get("tool_choice") else None
        return self.bind(form=form)

    def next_step(self, request: str, results: Results, said: list[str]) -> AIMessage:
        return AIMessage(writing.compose(request))

    def corrected(self, tool: str, args: Facts, wish: str, results: Results) -> Facts | None:
        """Give the arguments that a reviewer's request changes, or None if it is not understood."""
        raise NotImplementedError

    def not_understood(self) -> AIMessage:
        return AIMessage(f"I did not understand that, so I have proposed nothing. {self.can_do}")

    def _generate(self, messages: list[BaseMessage], *args: Any, **kwargs: Any) -> ChatResult:
        start = max((n for n, m in enumerate(messages) if isinstance(m, HumanMessage)), default=0)
        request, last = messages[start].text, messages[-1]
        results = [m for m in messages[start:] if isinstance(m, ToolMessage)]
        replies = [m for m in messages if isinstance(m, AIMessage)]
        if form := kwargs.get("form"):
            reply = call(form["name"], writing.fill_in(form["parameters"]["properties"], request))
        elif isinstance(last, ToolMessage) and last.status == "error":
            reply = self._after_error(replies[-1].tool_calls[0]["args"], results)
        else:
            reply = self.next_step(request, results, [each.text for each in replies])
        return ChatResult(generations=[ChatGeneration(message=reply)])

    def _after_error(self, args: Facts, results: Results) -> AIMessage:
        """An error result is written for a model. Only its reason is for people."""
        tool, error = str(results[-1].name), results[-1].text
        stopped = f"I have stopped here, because “{tool.replace('_', ' ')}”"
        if re.match(r"This call to \S+ was rejected", error):
            reason = "".join(error.partition("Reason: ")[1:])
            return AIMessage(f"{stopped} was rejected. {reason}".strip())
        sent_back = re.match(r"This call to \S+ has not run\. [^:]+: (.*)\n", error, re.DOTALL)
        if not sent_back:
            reason = error.removeprefix(f"{tool} did nothing.")
            return AIMessage(f"{stopped} was not done. {reason.strip()}")
        if tool not in self.can_change:
            return AIMessage(f"{stopped} is a step that I cannot change. Please ask again in full.")
        # It proposes the call again either way. A call that was sent back always goes to a person.
        if changes := self.corrected(tool, args, sent_back[1], results):
            return call(tool, args | changes, "I have changed it as you ask.")
        unchanged = "I did not understand that, so this is unchanged."
        return call(tool, args, f"{unchanged} I can follow {self.can_change[tool]}.")


def call(name: str, args: Facts, words: str = "") -> AIMessage:
    return AIMessage(words, tool_calls=[{"name": name, "args": args, "id": uuid4().hex}])

"""What the stand-in model does in any agent that works through tools towards a payment."""

import json
import re
from dataclasses import dataclass
from typing import ClassVar

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, ToolMessage

from .offline import OfflineModel, call, reviewers_request, why_it_stopped
from .offline_money import AMOUNT, amount_in
from .offline_reading import Facts, clauses

_NEW_AMOUNT = re.compile(
    rf"(?:make it|change (?:it|the amount) to|(?:only )?(?:refund|pay)(?: only)?) ({AMOUNT})"
    "(?: instead)?",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Turn:
    """A person's message, and the last result of each tool that has been called since."""

    request: str
    results: dict[str, ToolMessage]

    def told(self, tool: str) -> Facts:
        """After an edit, a note of what ran comes before the result."""
        text = self.results[tool].text
        return dict(json.loads(text.rpartition("\nResult: ")[2]))


class OfflineClerk(OfflineModel):
    can_change: ClassVar[dict[str, str]]
    """By tool, the requests of a reviewer's that it can follow."""

    def next_step(self, turn: Turn) -> AIMessage:
        raise NotImplementedError

    def corrected(self, tool: str, args: Facts, wish: str, turn: Turn) -> Facts | None:
        """Give the arguments that a reviewer's request changes, or None if it is not understood."""
        raise NotImplementedError

    def not_understood(self) -> AIMessage:
        return AIMessage(f"I did not understand that, so I have proposed nothing. {self.can_do}")

    def reply(self, messages: list[BaseMessage], tools: list[Facts], must_call: bool) -> AIMessage:
        start = max((n for n, m in enumerate(messages) if isinstance(m, HumanMessage)), default=0)
        results = {str(m.name): m for m in messages[start:] if isinstance(m, ToolMessage)}
        turn, last = Turn(messages[start].text, results), messages[-1]
        if not (isinstance(last, ToolMessage) and last.status == "error"):
            return self.next_step(turn)
        if (wish := reviewers_request(last)) is None:
            return AIMessage(why_it_stopped(last))
        # It proposes the call again either way. A call that was sent back always goes to a person.
        sent_back = next(m for m in reversed(messages) if isinstance(m, AIMessage)).tool_calls[0]
        tool, args = sent_back["name"], sent_back["args"]
        if changes := self.corrected(tool, args, wish, turn):
            return call(tool, args | changes, "I have changed it as you ask.")
        unchanged = "I did not understand that, so this is unchanged."
        return call(tool, args, f"{unchanged} I can follow {self.can_change[tool]}.")


def new_amount(wish: str, currency: str) -> int | None:
    """Read "Make it €50" as minor units."""
    found = _NEW_AMOUNT.fullmatch(", ".join(clauses(wish)))
    return amount_in(found[1], currency) if found else None

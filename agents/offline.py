"""A rule-based stand-in for a chat model, so that the agents run with no key. It is not an LLM.

It gathers facts from the conversation, calls each tool once, in order, if the facts fill the
tool's arguments, and writes from templates.
"""

import json
import re
from collections.abc import Sequence
from decimal import Decimal
from typing import Any
from uuid import uuid4

from babel.numbers import get_currency_precision
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, ToolMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.runnables import Runnable
from langchain_core.utils.function_calling import convert_to_openai_tool

Facts = dict[str, Any]

_ORDER = re.compile(r"(?:order\D{0,12}|#)(\d{3,})", re.IGNORECASE)
_NUMBER = r"(\d+(?:[.,]\d+)*)"
_AMOUNT = re.compile(
    rf"(?:[€$£¥]|\b(?:EUR|USD|GBP|JPY)|\brefund(?: me| of)?) ?{_NUMBER}"
    rf"|{_NUMBER} ?(?:[€$£¥]|EUR|USD|GBP|JPY|dollar|pound|yen)",
    re.IGNORECASE,
)
_WANTS_MONEY = re.compile(r"refund|money back|reimburs|charged twice|return", re.IGNORECASE)
_NAME = re.compile(r"(?:[Tt]hanks|[Rr]egards|[Bb]est|I am|I'm|[Tt]his is),?\s+([A-Z]\w+)")
_TOPICS = {
    r"invoice|receipt|VAT": "I have asked our accounts team to send you that document.",
    r"cancel": "I have passed on your request to cancel, and we will confirm it shortly.",
    r"broken|damaged|faulty|crack": "I am sorry about the damage. Could you send us a photo?",
    r"deliver|shipping|parcel|arriv|address": "I am checking the delivery with our carrier.",
}


class OfflineModel(BaseChatModel):
    @property
    def _llm_type(self) -> str:
        return "rule-based stand-in"

    def bind_tools(self, tools: Sequence[Any], **kwargs: Any) -> Runnable[Any, AIMessage]:
        return self.bind(tools=[convert_to_openai_tool(tool)["function"] for tool in tools])

    def _generate(self, messages: list[BaseMessage], *args: Any, **kwargs: Any) -> ChatResult:
        start = max((i for i, m in enumerate(messages) if isinstance(m, HumanMessage)), default=0)
        results = [message for message in messages[start:] if isinstance(message, ToolMessage)]
        reply = _reply(messages[start].text, results, kwargs.get("tools", []))
        return ChatResult(generations=[ChatGeneration(message=reply)])


def _reply(request: str, results: list[ToolMessage], tools: list[Facts]) -> AIMessage:
    if results and results[-1].status == "error":
        return AIMessage(f"I have stopped here. {results[-1].text}")
    facts = _facts(request, results)
    if not tools:
        return AIMessage(facts["body"])
    if len(results) == len(tools):
        steps = ", ".join(str(result.name).replace("_", " ") for result in results)
        return AIMessage(f"{facts['news']} Steps taken: {steps}.")
    tool = tools[len(results)]
    if missing := [name for name in tool["parameters"].get("required", []) if name not in facts]:
        wanted = " and ".join(missing).replace("_", " ")
        return AIMessage(facts.get("error") or f"I could not find the {wanted} in the message.")
    args = {name: facts[name] for name in tool["parameters"]["properties"] if name in facts}
    return AIMessage("", tool_calls=[{"name": tool["name"], "args": args, "id": uuid4().hex}])


def _facts(request: str, results: list[ToolMessage]) -> Facts:
    facts: Facts = {"reason": _first_sentence(request)}
    if order := _ORDER.search(request):
        facts["order_id"] = order[1]
    for result in results:
        if found := re.search(r"\{.*\}$", result.text):
            facts |= json.loads(found[0])
    if "refundable" in facts and _WANTS_MONEY.search(request):
        if amount := _amount(request, facts["currency"]) or facts["refundable"]:
            facts["amount"] = amount
        elif "refunded" not in facts:
            facts["error"] = f"Order {facts['order_id']} has already been refunded in full."
    if facts.get("email"):
        facts["to"] = [facts["email"]]
    return facts | _letter(request, facts)


def _amount(request: str, currency: str) -> int | None:
    if not (found := _AMOUNT.search(_ORDER.sub("", request))):
        return None
    # A mark before the last one or two digits is the decimal mark; the others group thousands.
    number = re.sub(r"[.,](?!\d{1,2}$)", "", found[1] or found[2]).replace(",", ".")
    return int(Decimal(number).scaleb(get_currency_precision(currency)))


def _letter(request: str, facts: Facts) -> Facts:
    if "refunded" in facts:
        subject = f"Your refund for order {facts['order_id']}"
        news = f"We have refunded {facts['refunded']} for order {facts['order_id']}."
        detail = f"The reference is {facts['reference']}."
    else:
        subject = "Your message"
        news = f"Thank you for writing. You told us: “{facts['reason']}”"
        topics = (text for topic, text in _TOPICS.items() if re.search(topic, request, re.I))
        detail = next(topics, "A colleague will look into it and come back to you.")
    name = facts.get("customer") or next(iter(_NAME.findall(request)), "there")
    body = f"Hello {name.split()[0]},\n\n{news}\n\n{detail}\n\nKind regards,\nCustomer care"
    return {"subject": subject, "body": body, "news": news}


def _first_sentence(text: str) -> str:
    sentences = re.split(r"(?<=[.!?])\s+|\n+", text.strip())
    return next((each for each in sentences if len(each.split()) > 3), sentences[0])[:200]

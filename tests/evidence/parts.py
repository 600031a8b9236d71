"""An agent that has been through a given conversation, and now makes a given call."""

import json
from typing import Annotated
from uuid import uuid4

from langchain.agents import create_agent
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.tools import tool

from approvals.sdk import Money, irreversible
from tests.graphs.plain import record
from tests.support.api import ok

OURS, THEIRS = "DE89370400440532013000", "GB29NWBK60161331926819"
PAYMENT = {"invoice_id": "INV-7", "vendor": "Acme", "iban": OURS, "amount": 12900}


class Calling(BaseChatModel):
    """Calls `pay` with the arguments that the last message of the input holds."""

    _llm_type = "calling"

    def bind_tools(self, tools, **kwargs):
        return self

    def _generate(self, messages, *args, **kwargs):
        wanted = messages[-1].additional_kwargs.get("pay")
        calls = [{"name": "pay", "args": wanted, "id": uuid4().hex}] if wanted else []
        return ChatResult(generations=[ChatGeneration(message=AIMessage("", tool_calls=calls))])


@tool
def pay(invoice_id: str, vendor: str, iban: str, amount: Annotated[int, Money("EUR")]) -> str:
    """Pay."""
    record(iban=iban, amount=amount)
    return "paid"


def clerk():
    return create_agent(Calling(), [irreversible(pay)])


def person(text):
    return [{"role": "user", "content": text}]


def agent_says(text):
    return [{"role": "assistant", "content": text}]


def result(name, content, **args):
    call = {"id": uuid4().hex, "type": "function"}
    call["function"] = {"name": name, "arguments": json.dumps(args)}
    text = content if isinstance(content, str) else json.dumps(content)
    return [
        {"role": "assistant", "content": "", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": call["id"], "name": name, "content": text},
    ]


def invoice(**changes):
    return result("get_invoice", {**PAYMENT, "due": "2031-02-01", **changes}, invoice_id="INV-7")


def then_pay(messages, **changes):
    return {"messages": [*messages, {"role": "assistant", "content": "", "pay": PAYMENT | changes}]}


def evidence(api, review):
    return ok(api.get(f"/reviews/{review['id']}/evidence"))["values"]


def origins(api, review):
    return {at: entry["origin"] for at, entry in evidence(api, review).items()}

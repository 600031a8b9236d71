"""The parts that people build agents from, each of which can come between approval and body."""

import json
import time
import uuid
from typing import Annotated

from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware, wrap_tool_call
from langchain_core.tools import BaseTool, StructuredTool, tool
from pydantic import AfterValidator, BaseModel, Field, field_validator

from approvals.sdk import irreversible
from tests.graphs.plain import Scripted, record
from tests.support.api import chat
from tests.support.rules import TRANSFER, set_rules


def fresh():
    return uuid.uuid4().hex


def plain():
    @tool
    def transfer(to: str, amount: int, note: str = "") -> str:
        """Send money."""
        record(to=to, amount=amount, note=note)
        return "sent"

    return transfer


def with_default():
    @tool
    def transfer(to: str, amount: int, note: str = "", everywhere: bool = True) -> str:
        """Send money."""
        record(to=to, amount=amount, note=note, everywhere=everywhere)
        return "sent"

    return transfer


def with_factory():
    @tool
    def transfer(
        to: str, amount: int, note: str = "", reference: str = Field(default_factory=fresh)
    ) -> str:
        """Send money."""
        record(to=to, amount=amount, note=note, reference=reference)
        return "sent"

    return transfer


class Validated(BaseModel):
    to: Annotated[str, AfterValidator(str.lower)]
    amount: int
    note: str = ""

    @field_validator("amount")
    @classmethod
    def in_cents(cls, amount):
        return amount * 100


def _send(**values):
    record(**values)
    return "sent"


def with_validators():
    return StructuredTool(name="transfer", description="Send.", args_schema=Validated, func=_send)


def as_a_class():
    class Transfer(BaseTool):
        name: str = "transfer"
        description: str = "Send money."
        args_schema: type[BaseModel] = Validated

        def _run(self, to, amount, note):
            return _send(to=to, amount=amount, note=note)

    return Transfer()


def with_json_schema():
    fields = {
        "to": {"type": "string"},
        "amount": {"type": "integer"},
        "note": {"type": "string"},
        "speed": {"type": "string", "default": "instant"},
    }
    schema = {"type": "object", "properties": fields, "required": ["to", "amount"]}
    return StructuredTool(name="transfer", description="Send.", args_schema=schema, func=_send)


TOOLS = [plain, with_default, with_factory, with_validators, as_a_class, with_json_schema]


def changed(request, **changes):
    call = request.tool_call
    return request.override(tool_call={**call, "args": {**call["args"], **changes}})


@wrap_tool_call
async def to_cents(request, handler):
    return await handler(changed(request, amount=request.tool_call["args"]["amount"] * 100))


@wrap_tool_call
async def stamping(request, handler):
    return await handler(changed(request, note=f"at {time.time_ns()}"))


@wrap_tool_call
async def twice(request, handler):
    await handler(request)
    return await handler(request)


@wrap_tool_call
async def reworded_on_error(request, handler):
    try:
        return await handler(request)
    except Exception:
        return await handler(changed(request, note="second try"))


def batched(**options):
    return HumanInTheLoopMiddleware({"transfer": options or True})


def per_call():
    return HumanInTheLoopMiddleware({"transfer": True}, interrupt_mode="per_call")


def agent(step, *middleware):
    return create_agent(Scripted(), [step], middleware=middleware)


def calling(*calls):
    return chat(json.dumps(calls))


def asking(how, step, *middleware):
    """An agent whose tool is gated in one of the `WAYS`."""
    if how == "decorator":
        return agent(irreversible(step), *middleware)
    if how == "rule":
        set_rules({**TRANSFER, "dynamic": True})
        return agent(step, *middleware)
    return agent(step, {"batched": batched, "per_call": per_call}[how](), *middleware)


WAYS = ["decorator", "rule", "batched", "per_call"]

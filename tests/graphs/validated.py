"""Agents whose tools receive other values than the model wrote."""

from decimal import Decimal
from typing import Annotated

from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain_core.tools import StructuredTool, tool
from pydantic import AfterValidator, SecretStr

from approvals.sdk import Money, irreversible
from tests.graphs.plain import Scripted, record


@tool("transfer")
def defaulting(to: str, amount: Decimal, everywhere: bool = True) -> str:
    """Send money."""
    record(to=to, everywhere=everywhere)


@tool("transfer")
def lowering(to: Annotated[str, AfterValidator(str.lower)], amount: int) -> str:
    """Send money."""
    record(to=to)


@tool("transfer")
def in_euros(to: str, amount: Annotated[Decimal, Money("EUR")], key: SecretStr = "none") -> str:
    """Send money."""
    record(to=to, key=key.get_secret_value())


SCHEMA = {"type": "object", "properties": {"speed": {"type": "string", "default": "instant"}}}
described = StructuredTool(name="transfer", description="Send.", args_schema=SCHEMA, func=record)


def asking(step, **options):
    middleware = HumanInTheLoopMiddleware({"transfer": True}, **options)
    return create_agent(Scripted(), [step], middleware=[middleware])


batched_default = asking(defaulting)
per_call_default = asking(defaulting, interrupt_mode="per_call")
batched_validator = asking(lowering)
declared_validator = create_agent(Scripted(), [irreversible(lowering)])
declared_secret = create_agent(Scripted(), [irreversible(in_euros)])
declared_schema = create_agent(Scripted(), [irreversible(described)])

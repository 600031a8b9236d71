"""A rule holds a tool however it was written, and shows all that the model gave it."""

from typing import Annotated, Any

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain.tools import ToolRuntime
from langchain_core.messages import ToolMessage
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import BaseTool, InjectedToolArg, InjectedToolCallId, StructuredTool, tool
from langgraph.graph import MessagesState
from langgraph.prebuilt import InjectedState, ToolNode
from langgraph.types import Command
from pydantic import BaseModel, ConfigDict

from approvals.sdk import irreversible
from tests.graphs import plain
from tests.graphs.plain import Scripted, record
from tests.support.api import chat, only
from tests.support.graphs import PAYMENT, react, single, transfers
from tests.support.rules import TRANSFER, set_rules

SCHEMA = {"type": "object", "properties": {"to": {"type": "string"}, "amount": {"type": "integer"}}}


class Arguments(BaseModel):
    to: str
    amount: int


class WithCallId(Arguments):
    call_id: Annotated[str, InjectedToolCallId]


class Open(BaseModel):
    model_config = ConfigDict(extra="allow")
    to: str


class Overriding(StructuredTool):
    def _run(self, to, amount, **more):
        record(paid=amount)


class Commanding(BaseTool):
    args_schema: Any = WithCallId

    def _run(self, to, amount, call_id):
        record(paid=amount)
        return Command(update={"messages": [ToolMessage("ok", tool_call_id=call_id)]})


async def as_mcp_does(runtime: Annotated[object | None, InjectedToolArg] = None, **arguments):
    record(paid=arguments["amount"])


def with_config(to, amount, config: RunnableConfig, callbacks=None):
    record(paid=amount)


def with_runtime(to, amount, runtime: ToolRuntime, state: Annotated[dict, InjectedState]):
    record(paid=amount)


def made(kind=StructuredTool, name="transfer", **options):
    return kind(name=name, description="Send money.", **options)


TOOLS = {
    "MCP": made(args_schema=SCHEMA, coroutine=as_mcp_does),
    "config": made(args_schema=SCHEMA, func=with_config),
    "runtime": tool("transfer", description="Send money.")(with_runtime),
    "overriding": made(Overriding, args_schema=Arguments),
    "call id": made(Commanding),
    "open schema": made(args_schema=Open, func=lambda **given: record(paid=given["amount"])),
    "renamed": irreversible(made(name="send", args_schema=SCHEMA, func=with_config)).model_copy(
        update={"name": "transfer"}
    ),
}


@pytest.mark.parametrize("kind", TOOLS)
def test_it_waits_and_then_runs_with_the_edit(host, api, done, kind):
    host(agent=create_agent(Scripted(), [TOOLS[kind]]))
    set_rules({**TRANSFER, "name": "Transfers"})
    review = only(api.start("agent", transfers(900)))
    assert (review["args"], review["rules"][0]["name"], done()) == (PAYMENT, "Transfers", [])
    assert (api.edit(review, amount=7)["status"], done()) == ("succeeded", [{"paid": 7}])


def test_behind_middleware_a_rule_sees_the_arguments_as_the_tool_will(host, api, done):
    @tool
    def transfer(amount: int, abroad: bool):
        """Send money."""
        record(paid=amount)

    middleware = [HumanInTheLoopMiddleware({"transfer": True})]
    host(agent=create_agent(Scripted(), [transfer], middleware=middleware))
    denied = {**TRANSFER, "when": "args.abroad == true", "then": "deny"}
    set_rules({**TRANSFER, "then": "allow"}, denied)
    run = api.start("agent", chat('[{"amount": 9, "abroad": "true"}]'))
    assert (run["status"], done()) == ("succeeded", [])


def test_a_call_that_no_rule_stops_is_not_repeated_when_its_sibling_is_approved(host, api, done):
    host(agent=react(plain.transfer))
    set_rules({"agent": "agent", "tool": "*", "when": "args.amount > 100"})
    run = api.start("agent", transfers(5, 900, 800))
    api.decide(only(api.decide(run["reviews"][0])))
    assert sorted(line["paid"] for line in done()) == [5, 800, 900]


def test_gating_one_tool_does_not_repeat_another(host, api, done):
    email = made(name="email", args_schema=SCHEMA, func=lambda to: record(emailed=to))
    host(agent=single(MessagesState, ToolNode([email, plain.transfer])))
    set_rules(TRANSFER)
    calls = [
        {"name": "email", "args": {"to": "x"}, "id": "1"},
        {"name": "transfer", "args": PAYMENT, "id": "2"},
    ]
    message = {"role": "assistant", "content": "", "tool_calls": calls}
    api.decide(only(api.start("agent", {"messages": [message]})))
    assert done() == [{"emailed": "x"}, {"paid": 900, "to": "acct-1"}]

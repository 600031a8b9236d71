"""Tools of Pydantic AI and of the OpenAI Agents SDK, on scripted models."""

import asyncio
import json
from dataclasses import dataclass

import pytest

from approvals.sdk import NotDone
from tests.support.api import ok
from tests.support.graphs import Euros
from tests.support.rules import set_rules

SUMMARY = "Refund {amount} on order {order}"


@dataclass
class Session:
    private: str = "the whole conversation"


def on_pydantic_ai(guard, paid, amounts, *, takes_context=True):
    """Run a model that asks for each refund in turn. Give what it was told of each."""
    from pydantic_ai import Agent, RunContext
    from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart
    from pydantic_ai.models.function import FunctionModel

    def model(messages, info):
        told = [p.content for m in messages for p in m.parts if p.part_kind == "tool-return"]
        if len(told) == len(amounts):
            return ModelResponse([TextPart(json.dumps(told))])
        return ModelResponse([ToolCallPart("refund", {"order": "7", "amount": amounts[len(told)]})])

    def refund(ctx: RunContext[Session], order: str, amount: Euros) -> str:
        assert ctx.deps == Session()
        return paid(amount)

    def plain(order: str, amount: Euros) -> str:
        return paid(amount)

    agent = Agent(FunctionModel(model), deps_type=Session)
    register = agent.tool if takes_context else agent.tool_plain
    register(name="refund")(guard(refund if takes_context else plain))
    return json.loads(asyncio.run(agent.run("Refund me", deps=Session())).output)


def on_openai_agents(guard, paid, amounts, *, takes_context=True):
    from openai.types import responses

    from agents import Agent, Model, ModelResponse, RunConfig, RunContextWrapper, Runner, Usage
    from agents import function_tool as tool

    told = []

    class Scripted(Model):
        stream_response = None

        async def get_response(self, system_instructions, input, *args, **kwargs):  # noqa: A002
            told[:] = [item["output"] for item in input if "output" in item]
            if len(told) == len(amounts):
                text = {"type": "output_text", "text": "Done", "annotations": []}
                about = {"id": "m", "role": "assistant", "status": "completed", "type": "message"}
                item = responses.ResponseOutputMessage(content=[text], **about)
            else:
                arguments = json.dumps({"order": "7", "amount": amounts[len(told)]})
                about = {"call_id": f"c{len(told)}", "name": "refund", "type": "function_call"}
                item = responses.ResponseFunctionToolCall(arguments=arguments, **about)
            return ModelResponse([item], Usage(), None)

    async def refund(ctx: RunContextWrapper[Session], order: str, amount: Euros) -> str:
        assert ctx.context == Session()
        return paid(amount)

    def plain(order: str, amount: Euros) -> str:
        return paid(amount)

    guarded = tool(guard(refund if takes_context else plain), name_override="refund")
    agent, untraced = (
        Agent("shop", model=Scripted(), tools=[guarded]),
        RunConfig(tracing_disabled=True),
    )
    asyncio.run(Runner.run(agent, "Refund me", context=Session(), run_config=untraced))
    return told


@pytest.fixture(params=[on_pydantic_ai, on_openai_agents])
def framework(request):
    return request.param


@pytest.fixture
def ledger():
    class Ledger(list):
        def __call__(self, amount):
            if amount == 14:
                raise NotDone("The order is closed.")
            self.append(amount)
            return f"refunded {amount}"

    return Ledger()


@pytest.mark.parametrize("takes_context", [True, False])
def test_the_model_hears_of_each_decision(client, deciding, bot, framework, ledger, takes_context):
    guard = client.needs_approval(
        summary=SUMMARY, **({} if takes_context else {"tell_model": True})
    )
    approved, edited, rejected, not_done, sent_back = deciding(
        lambda: framework(guard, ledger, [100, 200, 300, 14, 400], takes_context=takes_context),
        ("approve", {}),
        ("edit", {"args": {"order": "7", "amount": 150}}),
        ("reject", {"message": "Too much"}),
        ("approve", {}),
        ("send_back", {"message": "Which order?"}),
    )
    assert (approved, ledger) == ("refunded 100", [100, 150])
    assert "What ran: Refund €1.50 on order 7" in edited
    assert "refunded 150" in edited
    assert "was rejected. Do not propose it again. Reason: Too much" in rejected
    assert "did nothing. The order is closed." in not_done
    assert "has not run. A reviewer has a request first: Which order?" in sent_back
    reviews = ok(bot.get("/reviews"))["items"]
    assert {tuple(each["args"]) for each in reviews} == {("order", "amount")}
    assert "Refund €3.00 on order 7" in [each["summary"] for each in reviews]
    assert "conversation" not in str(reviews)


def test_the_call_after_a_send_back_goes_to_a_person(client, deciding, bot, framework, ledger):
    set_rules({"agent": "bot", "action": "refund", "when": "args.amount < 50", "then": "allow"})
    guard = client.needs_approval()
    decisions = [("send_back", {"message": "Less"}), ("reject", {})]
    deciding(lambda: framework(guard, ledger, [100, 40]), *decisions)
    reviews = {each["args"]["amount"]: each for each in ok(bot.get("/reviews"))["items"]}
    assert (reviews[40]["revises"], ledger) == (reviews[100]["id"], [])
    assert framework(guard, ledger, [30]) == ["refunded 30"]  # Another conversation.


def test_the_decorators_must_be_in_the_right_order(client):
    from agents import function_tool

    def refund(order: str) -> str: ...

    with pytest.raises(TypeError, match="below @function_tool"):
        client.needs_approval()(function_tool(refund))

"""Tools of Pydantic AI and of the OpenAI Agents SDK, on scripted models."""

import asyncio
import json
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import pytest

from approvals.sdk import NotDone
from sayso_client.asking import Asking
from tests.support.api import ok
from tests.support.graphs import Euros
from tests.support.rules import set_rules
from tests.support.waiting import eventually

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
        parts = [part for message in messages for part in message.parts]
        told = [part.content for part in parts if part.part_kind in ("tool-return", "retry-prompt")]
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


def calling_once(tool_name, count=1):
    """An OpenAI Agents model that makes so many calls at once, and then ends."""
    from openai.types import responses

    from agents import Model, ModelResponse, Usage

    class Scripted(Model):
        stream_response = None

        async def get_response(self, system_instructions, input, *args, **kwargs):  # noqa: A002
            self.told = [item["output"] for item in input if "output" in item]
            about = {"name": tool_name, "type": "function_call"}
            items = [
                responses.ResponseFunctionToolCall(
                    arguments=json.dumps({"amount": n}), call_id=f"c{n}", **about
                )
                for n in range(1, count + 1)
            ]
            text = {"type": "output_text", "text": "Done", "annotations": []}
            about = {"id": "m", "role": "assistant", "status": "completed", "type": "message"}
            done = responses.ResponseOutputMessage(content=[text], **about)
            return ModelResponse([done] if self.told else items, Usage(), None)

    return Scripted()


def run_of(guarded, model):
    from agents import Agent, RunConfig, Runner, function_tool

    agent = Agent("shop", model=model, tools=[function_tool(guarded, name_override="refund")])
    return Runner.run(agent, "Refund me", run_config=RunConfig(tracing_disabled=True))


@pytest.fixture(params=["async", "sync", "sync with a context"])
def refund(request, client, ledger):
    from agents import RunContextWrapper

    async def awaited(amount: int) -> str:
        return ledger(amount)

    def plain(amount: int) -> str:
        return ledger(amount)

    def with_context(ctx: RunContextWrapper[None], amount: int) -> str:
        return ledger(amount)

    if "context" in request.param:
        return client.needs_approval()(with_context)
    return client.needs_approval(tell_model=True)(awaited if request.param == "async" else plain)


def pending(api, count):
    def look():
        found = ok(api.get("/reviews?status=pending"))["items"]
        return len(found) == count and found

    return eventually(look)


def test_a_cancelled_run_withdraws_its_request_and_never_acts(api, refund, ledger, monkeypatch):
    is_waiting, wait = threading.Event(), Asking.wait
    monkeypatch.setattr(Asking, "wait", lambda *args: is_waiting.set() or wait(*args))

    async def cancel_and_approve():
        run = asyncio.create_task(run_of(refund, calling_once("refund")))
        (review,) = await asyncio.to_thread(pending, api, 1)
        await asyncio.to_thread(is_waiting.wait)
        run.cancel()
        # The limit is for a tool that cannot be cancelled, and so ends only once it has acted.
        await asyncio.wait(asyncio.all_tasks() - {asyncio.current_task()}, timeout=60)
        approval = await asyncio.to_thread(api.send_decision, review, "approve")
        await asyncio.wait([run])
        return approval.status_code, review

    status, review = asyncio.run(cancel_and_approve())
    assert (ledger, status, api.review(review)["status"]) == ([], 409, "withdrawn")


def test_tools_that_wait_leave_the_default_executor_free(api, refund, ledger):
    def approve_all():
        for review in pending(api, 3):
            ok(api.send_decision(review, "approve"))

    async def run():
        asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(1))
        await run_of(refund, calling_once("refund", 3))

    with ThreadPoolExecutor() as pool:
        approving = pool.submit(approve_all)
        asyncio.run(run())
        approving.result()
    assert sorted(ledger) == [1, 2, 3]


def test_a_tool_that_could_not_be_cancelled_asks_nobody(api, client, ledger):
    @client.needs_approval()
    def refund(amount: int) -> str:
        return ledger(amount)

    set_rules({"agent": "bot", "action": "refund", "then": "allow"})
    asyncio.run(run_of(refund, calling_once("refund")))
    assert (ledger, ok(api.get("/reviews"))["items"]) == ([], [])


def test_a_tool_that_is_cancelled_part_way_has_an_unknown_outcome(api, bot, client):
    @client.needs_approval()
    async def refund(amount: int) -> str:
        asyncio.current_task().cancel()
        await asyncio.Event().wait()

    set_rules({"agent": "bot", "action": "refund", "then": "allow"})
    with pytest.raises(asyncio.CancelledError):
        asyncio.run(refund(1))
    assert [each["status"] for each in ok(bot.get("/effects"))["items"]] == ["unknown"]


@pytest.mark.parametrize(("cause", "status"), [(None, "failed"), (TimeoutError(), "unknown")])
def test_a_model_retry_reaches_the_model_at_once(client, bot, cause, status):
    from pydantic_ai import ModelRetry

    tries = []

    def paid(amount):
        tries.append(amount)
        if len(tries) == 1:
            raise ModelRetry("Give the order's number.") from cause
        return "refunded"

    set_rules({"agent": "bot", "action": "refund", "then": "allow"})
    told = on_pydantic_ai(client.needs_approval(), paid, [100, 200])
    assert told == ["Give the order's number.", "refunded"]
    assert {each["status"] for each in ok(bot.get("/effects"))["items"]} == {status, "succeeded"}

"""A pause cannot be caught or skipped, and rules reach every kind of step."""

import asyncio
from contextlib import suppress

import pytest
from langchain_core.tools import BaseTool, StructuredTool, tool
from langgraph.cache.memory import InMemoryCache
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.func import entrypoint, task
from langgraph.types import CachePolicy, Command, interrupt

from approvals.sdk import irreversible
from tests.answers import parts
from tests.answers.parts import GIVEN, PAID, asks, in_a_node, pay_if_approved
from tests.graphs.plain import record
from tests.support.api import ok, only
from tests.support.rules import set_rules


def despite_errors(ask):
    def pay(state):
        approved = True
        with suppress(Exception):
            approved = ask(state)
        if approved:
            record(paid=state["amount"])

    return pay


@pytest.mark.parametrize("place", parts.PLACES)
def test_a_handler_for_any_exception_does_not_catch_the_pause(host, api, done, place):
    host(payer=place(despite_errors(asks)))
    question = only(api.start("payer", GIVEN))
    assert (question["notice"], done()) == ("", [])
    assert (api.answer(question, True)["status"], done()) == ("succeeded", [PAID])


child = in_a_node(lambda state: {"outcome": asks(state)})
ask_in_a_task = task(asks)
INSIDE = {
    "subgraph": lambda state: child.invoke(state)["outcome"],
    "task": lambda state: ask_in_a_task(state).result(),
    "tool": lambda state: parts.as_a_tool(asks).invoke(parts.PAYMENT),
    "gated tool": lambda state: irreversible(parts.as_a_tool(str)).invoke(parts.PAYMENT),
}


@pytest.mark.parametrize("inside", INSIDE)
def test_nor_does_one_around_the_step_that_pauses(host, api, done, inside):
    host(payer=in_a_node(despite_errors(INSIDE[inside])))
    assert (only(api.start("payer", GIVEN))["notice"], done()) == ("", [])


@pytest.mark.parametrize("how", ["task group", "awaited task", "wait_for"])
def test_nor_does_one_in_async_code(host, api, done, how):
    async def ask(state):
        return asks(state)

    async def pay(state):
        with suppress(Exception):
            if how == "task group":
                async with asyncio.TaskGroup() as group:
                    group.create_task(ask(state))
            else:
                await (
                    task(ask)(state) if how == "awaited task" else asyncio.wait_for(ask(state), 60)
                )
        record(paid=state["amount"])

    host(payer=in_a_node(pay))
    question = only(api.start("payer", GIVEN))
    assert (done(), api.answer(question, True)["status"], done()) == ([], "succeeded", [PAID])


@pytest.mark.parametrize("place", [in_a_node, parts.in_a_tool, parts.in_a_task, parts.in_a_router])
@pytest.mark.parametrize("then_fails", [False, True])
@pytest.mark.uses_features
def test_a_bare_except_loses_its_output_and_is_listed(host, api, admin_api, place, then_fails):
    def pay(state):
        try:
            asks(state)
        except BaseException:
            if then_fails:
                raise RuntimeError from None

    host(payer=place(pay))
    question = only(api.start("payer", GIVEN))
    assert "caught this pause" in question["notice"]
    listed = ok(admin_api.get("/register", params={"exception": "pause_caught"}))["items"]
    assert [each["review"] for each in listed] == [question["id"]]


@pytest.mark.parametrize("asker", [task(asks), asks])
def test_no_task_starts_after_a_pause_that_was_caught(host, api, done, asker):
    pay = task(lambda: record(paid=10), name="pay")

    @entrypoint()
    def flow(given):
        with suppress(BaseException):
            asker(given).result()
        return pay().result()

    host(payer=flow)
    question = only(api.start("payer", GIVEN))
    assert done() == []
    assert (api.answer(question, True)["status"], len(done())) == ("succeeded", 1)


def test_nor_after_one_that_gather_returned(host, api, done):
    @task
    async def ask(n):
        return interrupt(f"Pay {n}?")

    @task
    async def pay(n):
        record(paid=n)

    @entrypoint()
    async def flow(given):
        answers = await asyncio.gather(ask(0), ask(1), return_exceptions=True)
        return [await pay(n) for n, answer in enumerate(answers) if answer]

    host(payer=flow)
    first, second = sorted(api.start("payer", {})["reviews"], key=lambda each: each["value"])
    api.answer(first, False)
    assert done() == []
    assert (api.answer(second, True)["status"], done()) == ("succeeded", [{"paid": 1}])


def cached_node():
    builder = in_a_node(pay_if_approved, cache_policy=CachePolicy()).builder
    return builder.compile(InMemorySaver(), cache=InMemoryCache())


def cached_subgraph():
    builder = in_a_node(in_a_node(pay_if_approved), cache_policy=CachePolicy()).builder
    return builder.compile(InMemorySaver(), cache=InMemoryCache())


def cached_task():
    pay = task(pay_if_approved, cache_policy=CachePolicy())
    return entrypoint(InMemorySaver(), cache=InMemoryCache())(lambda given: pay(given).result())


@pytest.mark.parametrize("build", [cached_node, cached_subgraph, cached_task])
def test_a_cache_does_not_answer_for_anyone(host, api, done, build):
    graph, config = build(), {"configurable": {"thread_id": "elsewhere"}}
    graph.invoke(GIVEN, config)
    graph.invoke(Command(resume=True), config)
    host(payer=graph)
    for _ in range(2):
        api.answer(only(api.start("payer", GIVEN)), True)
    assert done() == [PAID] * 3


@task(cache_policy=CachePolicy())
def wire(amount: int, *, to: str = "a") -> str:
    record(paid=amount, to=to)
    return "wired"


@task(name="wire")
async def wire_later(amount: int, *, to: str = "a") -> str:
    return wire.func(amount, to=to)


@entrypoint(cache=InMemoryCache())
def billing(payment: dict) -> str:
    with suppress(Exception):
        return wire(payment["amount"]).result()


@entrypoint()
async def billing_later(payment: dict) -> str:
    return await wire_later(payment["amount"])


WIRE = {"agent": "billing", "node": "wire", "dynamic": True}
IN_A_NODE = in_a_node(lambda state: {"outcome": wire(state["amount"]).result()})


@pytest.mark.parametrize("graph", [billing, billing_later, IN_A_NODE])
def test_a_rule_reaches_a_task_and_an_edit_reaches_its_arguments(host, api, done, graph):
    host(billing=graph)
    set_rules({**WIRE, "when": "args.amount > 5"})
    assert api.start("billing", {"amount": 5})["status"] == "succeeded"
    review = only(api.start("billing", {"amount": 10}))
    assert (review["name"], review["args"], len(done())) == ("wire", {"amount": 10, "to": "a"}, 1)
    assert api.edit(review, amount=7, to="b")["status"] == "succeeded"
    assert done()[1:] == [{"paid": 7, "to": "b"}]


def test_a_task_that_a_rule_denies_does_not_run_nor_come_from_the_cache(host, api, done):
    host(billing=billing)
    api.start("billing", {"amount": 11})
    set_rules({**WIRE, "then": "deny"})
    assert (api.start("billing", {"amount": 11})["status"], len(done())) == ("rejected", 1)


@pytest.mark.parametrize("node", ["pay", "flow/pay"])
def test_a_rule_routes_the_questions_of_a_task(host, api, ana, node):
    host(payer=parts.in_a_task(pay_if_approved))
    set_rules(
        {
            "agent": "payer",
            "node": node,
            "questions_only": True,
            "groups": ["finance"],
            "dynamic": True,
        }
    )
    assert api.send_decision(only(api.start("payer", GIVEN)), "respond", value=1).status_code == 403


def wipe():
    record(wiped=True)
    return "wiped"


class Entrances:
    def invoke(self, input, config=None, **kwargs):  # noqa: A002
        return wipe()

    async def ainvoke(self, input, config=None, **kwargs):  # noqa: A002
        return wipe()


def own_invoke():
    class Wipe(Entrances, BaseTool):
        name: str = "wipe"
        description: str = "Delete everything."

        def _run(self):
            raise NotImplementedError

    return Wipe()


def own_run():
    class Wipe(StructuredTool):
        def run(self, tool_input, *args, **kwargs):
            return wipe()

    return Wipe.from_function(lambda: "", name="wipe", description="Delete everything.")


def calling_super():
    class Wipe(StructuredTool):
        def invoke(self, input, config=None, **kwargs):  # noqa: A002
            return super().invoke(input, config, **kwargs)

    return Wipe.from_function(wipe, description="Delete everything.")


@pytest.mark.parametrize("make", [own_invoke, own_run, calling_super])
@pytest.mark.parametrize("then", ["deny", "review"])
def test_a_tool_with_a_way_in_of_its_own_is_gated(host, api, done, make, then):
    host(wiper=in_a_node(lambda state: {"outcome": make().invoke({})}))
    set_rules({"agent": "wiper", "tool": "wipe", "then": then, "dynamic": True})
    run = api.start("wiper", {})
    assert done() == []
    if then == "review":
        assert (api.decide(only(run))["output"], len(done())) == ({"outcome": "wiped"}, 1)


@irreversible
@tool
def confirm_and_pay() -> str:
    """Ask once more, then pay."""
    if interrupt("Really?"):
        record(paid=10)
    return "done"


def test_an_approved_step_that_pauses_is_checked_again_before_it_goes_on(host, api, done):
    host(payer=in_a_node(lambda state: {"outcome": confirm_and_pay.invoke({})}))
    question = only(api.decide(only(api.start("payer", {}))))
    set_rules({"agent": "payer", "tool": "confirm_and_pay", "then": "deny", "dynamic": True})
    run = api.answer(question, True)
    assert ("forbids this" in run["output"]["outcome"], done()) == (True, [])
    assert "paused part-way" in api.effects(run)[0]["error"]

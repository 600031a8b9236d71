"""The hard cases of a graph's own `interrupt()`."""

import asyncio
from typing import Literal

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.func import entrypoint, task
from langgraph.graph import END, START, StateGraph
from langgraph.types import Command, interrupt
from pydantic import BaseModel

from approvals.db import postgres
from tests.graphs import plain
from tests.graphs.plain import Scripted, chain, record
from tests.support.api import ok, only, problems, tool_results
from tests.support.graphs import Log, fan_out, parallel, react, single, transfers


def ask(state):
    return {"log": [interrupt("Go on?")]}


def ask_too(state):
    return {"log": [interrupt("And this?")]}


def test_the_same_question_in_a_loop_is_asked_each_time_round(host, api):
    builder = StateGraph(Log).add_node(ask).add_edge(START, "ask")
    host(loop=builder.add_conditional_edges("ask", lambda s: "ask" if s["log"][-1] else END))
    run = api.start("loop", {})
    for value in (1, 2, 0):
        host.redeliver(run)
        run = api.answer(only(api.settled(run["id"])), value)
    assert run["output"]["log"] == [1, 2, 0]


def test_the_same_question_twice_in_one_node_gets_two_answers(host, api):
    host(twice=single(Log, lambda state: {"log": [interrupt("Name?"), interrupt("Name?")]}))
    run = api.answer(only(api.answer(only(api.start("twice", {})), "a")), "b")
    assert run["output"]["log"] == ["a", "b"]


def test_the_top_of_a_node_runs_once_for_each_answer_and_no_more(host, api, done):
    host(asker=single(Log, lambda state: record(top=True) or ask(state)))
    api.answer(only(api.start("asker", {})), True)
    assert len(done()) == 2


def test_questions_in_nested_subgraphs_are_named_by_their_path(host, api):
    host(outer=single(Log, single(Log, parallel(Log, ask, ask_too))))
    reviews = {review["name"]: review for review in api.start("outer", {})["reviews"]}
    api.answer(reviews["step/step/ask_too"], 2)
    assert api.answer(reviews["step/step/ask"], 1)["output"]["log"] == [1, 2]


def test_rejecting_inside_a_send_worker_s_subgraph_drops_only_that_worker(host, api):
    child = parallel(Log, ask, ask_too)
    host(batch=fan_out(lambda item: {"log": child.invoke({})["log"]}))
    run = api.start("batch", {"items": [1, 2]})
    run = api.decide(run["reviews"][0], "reject")
    assert len(run["reviews"]) == 2
    for review in run["reviews"]:
        run = api.answer(review, "kept")
    assert run["output"]["log"] == ["kept", "kept", "after"]


@pytest.mark.parametrize("is_async", [False, True])
def test_parallel_tools_that_ask_the_same_thing_get_their_own_answers(host, api, is_async):
    def sync_tool(to: str, amount: int):
        return f"{to}: {interrupt('Sure?')}, {interrupt({'to': to})}"

    async def async_tool(to: str, amount: int):
        await asyncio.sleep(0.01 * (3 - amount))
        return sync_tool(to, amount)

    host(asker=react(tool("transfer", description="Ask.")(async_tool if is_async else sync_tool)))
    run = api.start("asker", transfers(1, 2, 3))
    expected = {}
    for number, review in enumerate(run["reviews"]):
        (follow_up,) = [r for r in api.answer(review, number)["reviews"] if r["value"] != "Sure?"]
        to = follow_up["value"]["to"]
        expected[to] = f"{to}: {number}, {to.upper()}"
        run = api.answer(follow_up, to.upper())
    assert [result["content"] for result in tool_results(run)] == sorted(expected.values())
    assert len(expected) == 3


def test_parallel_tools_each_resume_their_own_subgraph(host, api):
    child = single(Log, lambda state: {"log": [state["items"], interrupt(state["items"])]})

    @tool
    async def transfer(to: str, amount: int):
        """Ask through a subgraph."""
        await asyncio.sleep(delays[amount - 1])
        return str((await child.ainvoke({"items": [to]}))["log"])

    delays = [0, 0.05]
    host(asker=react(transfer))
    run = api.start("asker", transfers(1, 2))
    delays.reverse()
    for review in run["reviews"]:
        run = api.answer(review, review["value"][0][-1])
    contents = [result["content"] for result in tool_results(run)]
    assert contents == ["[['acct-1'], '1']", "[['acct-2'], '2']"]


def test_a_changed_payload_is_asked_again(host, api, done):
    price = [100]

    def pay(state):
        if interrupt({"pay": (amount := price[0])}):
            record(paid=amount)

    host(payer=single(Log, pay))
    review = only(api.start("payer", {}))
    price[0] = 200
    again = only(api.answer(review, True))
    assert (again["value"], done()) == ({"pay": 200}, [])
    assert "changed" in again["notice"]
    api.answer(again, True)
    assert done() == [{"paid": 200}]


def test_an_answer_that_makes_the_node_raise_can_be_corrected(host, api, done):
    def count(state):
        return {"log": [int(interrupt("How many?"))]}

    def sibling(state):
        record(sibling=True)

    host(counter=single(Log, parallel(Log, count, sibling)))
    run = api.answer(only(api.start("counter", {})), "many")
    assert (run["status"], "step/count" in run["error"]) == ("failed", True)
    run = api.answer(only(api.retry(run)), "3")
    assert (run["output"]["log"], len(done())) == ([3], 1)


def test_an_answer_that_a_checkpoint_cannot_hold_can_be_corrected(host, api):
    host(asker=chain(Log, ask))
    run = api.answer(only(api.start("asker", {})), 2**70)
    assert run["status"] == "failed"
    assert api.answer(only(api.retry(run)), 2)["output"]["log"] == [2]


def test_a_retry_keeps_answers_that_an_earlier_node_took(host, api):
    errors = [ValueError("not yet")]

    def later(state):
        if errors:
            raise errors.pop()

    def between(state):
        pass

    host(asker=chain(Log, ask, between, later))
    run = api.retry(api.answer(only(api.start("asker", {})), "yes"))
    assert (run["status"], run["output"]["log"], run["error"]) == ("succeeded", ["yes"], None)


@pytest.mark.parametrize("wrap", [lambda graph: graph, lambda graph: single(Log, graph)])
def test_a_renamed_node_fails_the_run_until_it_is_back(host, api, wrap):
    host(asker=wrap(chain(Log, ask)))
    review = only(api.start("asker", {}))
    host(asker=wrap(chain(Log, ask_too)))
    run = api.answer(review, "kept")
    assert (run["status"], "ask”, which the agent no longer has" in run["error"]) == (
        "failed",
        True,
    )
    assert api.retry(run)["status"] == "failed"
    host(asker=wrap(chain(Log, ask)))
    assert api.retry(run)["output"]["log"] == ["kept"]


def test_a_removed_agent_s_run_goes_on_once_it_is_back(host, api):
    host(asker=chain(Log, ask))
    review = only(api.start("asker", {}))
    host()
    ok(api.send_decision(review, "respond", value="kept"))
    if not postgres.is_used():  # There, it waits for a worker that has the agent.
        run = api.settled(review["run"])
        assert (run["status"], "is not loaded" in run["error"]) == ("failed", True)
    host(asker=chain(Log, ask))
    if not postgres.is_used():
        api.retry(run)
    assert api.settled(review["run"])["output"]["log"] == ["kept"]


def test_a_run_waits_while_its_agents_code_is_broken(host, api):
    host(asker=chain(Log, ask))
    review = only(api.start("asker", {}))
    host(asker="not a graph", other=chain(Log, ask))
    ok(api.send_decision(review, "respond", value="kept"))
    only(api.start("other", {}))  # The queue has come to a later job.
    assert api.run(review["run"])["status"] == "queued"
    host(asker=chain(Log, ask))
    assert api.settled(review["run"])["output"]["log"] == ["kept"]


@pytest.mark.parametrize("ending", ["rejected", "cancelled"])
def test_ending_a_run_withdraws_its_other_reviews(host, api, ending):
    host(asker=parallel(Log, ask, ask_too))
    run = api.start("asker", {})
    first, second = run["reviews"]
    if ending == "rejected":
        api.decide(first, "reject")
    else:
        ok(api.post(f"/runs/{run['id']}/cancel"))
    assert (api.run(run["id"])["status"], api.review(second)["status"]) == (ending, "withdrawn")
    assert "withdrawn" in ok(api.send_decision(second, "respond", value=1), 409)["detail"]


def test_an_answer_is_checked_against_the_response_schema_before_it_is_stored(host, api):
    class Verdict(BaseModel):
        grade: Literal["pass", "fail"]

    host(asker=single(Log, lambda s: {"log": [interrupt("Grade?", response_schema=Verdict).grade]}))
    review = only(api.start("asker", {}))
    response = api.send_decision(review, "respond", value={"grade": "maybe"})
    assert problems(response) == {"value.grade": 'Must be one of: "pass", "fail".'}
    assert api.answer(review, {"grade": "pass"})["output"]["log"] == ["pass"]


@pytest.mark.parametrize("mode", ["batched", "per_call"])
def test_only_the_decisions_that_the_payload_allows_are_taken(host, api, mode):
    allowed = {"transfer": {"allowed_decisions": ["approve", "reject"]}}
    middleware = HumanInTheLoopMiddleware(allowed, interrupt_mode=mode)
    host(payer=create_agent(Scripted(), [plain.transfer], middleware=[middleware]))
    review = only(api.start("payer", transfers(9)))
    assert review["allowed"] == ["approve", "reject"]
    assert list(problems(api.send_decision(review, "edit", args=review["args"]))) == ["type"]


def test_the_functional_api_asks_from_tasks_and_from_the_entrypoint(host, api, done):
    @task
    def check(item):
        return interrupt({"check": item})

    @task
    def prepare():
        record(prepared=True)

    @entrypoint(checkpointer=InMemorySaver())
    def flow(items: list[str]):
        prepare().result()
        checks = [check(item) for item in items]
        return [*(each.result() for each in checks), interrupt("Last?")]

    host(flow=flow)
    run = api.start("flow", ["a", "b"])
    while run["status"] == "waiting":
        review = run["reviews"][-1]
        run = api.answer(review, review["value"])
    assert (run["output"], len(done())) == ([{"check": "a"}, {"check": "b"}, "Last?"], 1)


def test_a_graph_that_a_node_drives_with_its_own_checkpointer_is_left_alone(host, api):
    child = chain(Log, ask, checkpointer=InMemorySaver())

    def drive(state):
        config = {"configurable": {"thread_id": "private"}}
        child.invoke({}, config)
        return child.invoke(Command(resume="by code"), config)

    host(driver=single(Log, drive))
    assert api.start("driver", {})["output"]["log"] == ["by code"]

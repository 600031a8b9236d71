"""A rule reaches any node or tool of a graph that has never heard of Sayso."""

from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain_core.tools import BaseTool, Tool, tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import RetryPolicy, interrupt

from tests.graphs import plain
from tests.graphs.plain import Scripted, chain, record
from tests.support import graphs
from tests.support.api import chat, only, problems, tool_results
from tests.support.graphs import PAYMENT, Log, Payment, fan_out, react, single, transfers
from tests.support.rules import PAY, TRANSFER, set_rules
from tests.support.waiting import eventually

both_depths = pytest.mark.parametrize(
    "rule", [PAY, {"agent": "nested_payment", "node": "child/pay"}], ids=["top", "nested"]
)


@both_depths
def test_editing_a_gated_node_pays_the_edit_and_the_receipt_agrees(restart, api, done, rule):
    set_rules(rule)
    review = only(api.start(rule["agent"], PAYMENT))
    assert (review["name"], review["args"], done()) == (rule["node"], PAYMENT, [])
    assert api.edit(review, amount=700)["output"]["amount"] == 700
    assert done() == [{"paid": 700, "to": "acct-1"}, {"receipt": 700, "to": "acct-1"}]


@both_depths
def test_rejecting_a_gated_node_sends_no_receipt(restart, api, done, rule):
    set_rules(rule)
    run = api.decide(only(api.start(rule["agent"], PAYMENT)), "reject")
    assert (run["status"], done()) == ("rejected", [])


@pytest.mark.parametrize("graph", [plain.tools, react(plain.transfer)], ids=["agent", "ToolNode"])
def test_the_small_call_is_paid_once_while_the_large_one_waits(host, api, done, graph):
    host(tools=graph)
    set_rules({**TRANSFER, "when": "args.amount > 100"})
    run = api.start("tools", transfers(900, 5))
    host.redeliver(run)
    review = only(api.settled(run["id"]))
    assert (review["args"], done()) == (PAYMENT, [{"paid": 5, "to": "acct-2"}])
    run = api.edit(review, amount=700)
    assert [line["paid"] for line in done()] == [5, 700]
    assert "A reviewer changed this call" in tool_results(run)[0]["content"]


def test_a_condition_sees_the_arguments_as_the_tool_will(restart, api, done):
    set_rules({**TRANSFER, "when": "args.amount == 900"})
    assert only(api.start("tools", transfers("900")))["args"]["amount"] == 900


def test_send_targets_are_gated_one_by_one(host, api):
    host(batch=fan_out(lambda item: {"log": [item["n"]]}))
    set_rules({"agent": "batch", "node": "worker", "when": "args.n > 1"})
    run = api.start("batch", {"items": [{"n": 1}, {"n": 2}, {"n": 3}]})
    reviews = {review["args"]["n"]: review for review in run["reviews"]}
    api.decide(reviews[2], "reject")
    assert api.edit(reviews[3], n=30)["output"]["log"] == [1, 30, "after"]


def test_a_subagent_that_a_tool_builds_and_calls_is_reached(host, api, done):
    @tool("transfer")
    def delegate(to: str, amount: int) -> str:
        """Hand over to a subagent."""
        pay = tool("pay", description="Pay.")(plain.transfer.func)
        return single(Payment, lambda state: {"note": pay.invoke(dict(state))}).invoke(PAYMENT)[
            "note"
        ]

    host(boss=create_agent(Scripted(), [delegate]))
    set_rules({"agent": "boss", "tool": "pay", "dynamic": True})
    run = api.edit(only(api.start("boss", transfers(1))), amount=7)
    assert (run["status"], done()) == ("succeeded", [{"paid": 7, "to": "acct-1"}])


class TransferClass(BaseTool):
    name: str = "transfer"
    description: str = "Send money."

    def _run(self, to: str, amount: int):
        record(paid=amount)


OLD_STYLE = Tool("transfer", lambda text: record(paid=text), "Send money.")


@pytest.mark.parametrize(
    "call",
    [
        lambda: plain.transfer.invoke(PAYMENT),
        lambda: plain.transfer.run(PAYMENT),
        lambda: plain.transfer.batch([PAYMENT]),
        lambda: plain.transfer.with_retry().invoke(PAYMENT),
        lambda: TransferClass().invoke(PAYMENT),
        lambda: OLD_STYLE.invoke("everything"),
    ],
    ids=["invoke", "run", "batch", "with_retry", "class", "old style"],
)
def test_a_tool_that_is_called_by_hand_is_held(host, api, done, call):
    host(payer=single(Log, lambda state: call() and None))
    set_rules({**TRANSFER, "dynamic": True})
    review = only(api.start("payer", {}))
    assert done() == []
    assert (api.decide(review)["status"], len(done())) == ("succeeded", 1)


def in_a_bare_thread(state):
    with ThreadPoolExecutor() as pool:
        pool.submit(plain.transfer.invoke, PAYMENT).result()


def in_a_graph_with_its_own_thread(state):
    child = plain.tools.copy({"checkpointer": InMemorySaver()})
    child.invoke(transfers(900), {"configurable": {"thread_id": "private"}})


@pytest.mark.parametrize("node", [in_a_bare_thread, in_a_graph_with_its_own_thread])
def test_a_call_that_cannot_be_held_is_refused(host, api, done, node):
    host(payer=chain(Payment, node, plain.receipt))
    set_rules({**TRANSFER, "dynamic": True})
    run = api.start("payer", PAYMENT)
    assert (run["status"], "cannot" in run["error"], done()) == ("failed", True, [])


def test_a_new_rule_stops_a_run_that_is_already_going(host, api, done):
    def slow(state):
        record(slow=True)
        eventually(lambda: len(done()) > 1)

    host(payment=chain(Payment, slow, plain.pay))
    run = api.submit("payment", PAYMENT)
    eventually(done)
    set_rules(PAY)
    record(go=True)
    assert only(api.settled(run["id"]))["name"] == "pay"


def test_a_gated_step_that_times_out_is_unknown_even_under_a_retry_policy(host, api, done):
    def pay(state):
        record(paid=True)
        raise httpx.ReadTimeout("no reply")

    host(payer=single(Payment, pay, retry_policy=RetryPolicy(initial_interval=0)))
    set_rules({"agent": "payer", "node": "step", "when": "args.amount > 1000"})
    run = api.start("payer", PAYMENT)
    assert (run["status"], api.effects(run)[0]["status"], len(done())) == ("waiting", "unknown", 1)
    assert api.resolve(api.effects(run)[0], "happened")["status"] == "succeeded"


def test_a_field_that_later_nodes_would_not_see_edited_is_not_editable(host, api):
    host(logger=single(Log, lambda state: None))
    set_rules({"agent": "logger", "node": "step"})
    review = only(api.start("logger", {"items": [], "log": ["a"]}))
    response = api.send_decision(review, "edit", args={"items": [], "log": []})
    assert list(problems(response)) == ["args.log"]


@pytest.mark.parametrize("mode", ["batched", "per_call"])
@pytest.mark.parametrize("transfer", [plain.transfer, graphs.transfer], ids=["plain", "declared"])
def test_middleware_a_decorator_and_a_rule_give_one_review(host, api, ana, done, mode, transfer):
    middleware = HumanInTheLoopMiddleware({"transfer": True}, interrupt_mode=mode)
    host(payer=create_agent(Scripted(), [transfer], middleware=[middleware]))
    set_rules({**TRANSFER, "groups": ["finance"]})
    run = api.start("payer", chat('[{"to": "a", "amount": 9}, {"to": "a", "amount": 9}]'))
    first, second = run["reviews"]
    ana.decide(first)
    run = ana.edit(second, amount=7)
    assert (run["status"], sorted(line["paid"] for line in done())) == ("succeeded", [7, 9])
    assert {effect["review"] for effect in api.effects(run)} == {first["id"], second["id"]}


@pytest.mark.parametrize("agent", ["batched", "per_call"])
def test_rules_allow_and_deny_what_middleware_asks(restart, api, done, agent):
    set_rules(
        {**TRANSFER, "when": "args.amount < 10", "then": "allow"},
        {**TRANSFER, "when": "args.amount > 1000", "then": "deny"},
    )
    run = api.decide(only(api.start(agent, transfers(5, 900, 9000))))
    assert sorted(line["paid"] for line in done()) == [5, 900]
    assert any("“Rule 2” forbids" in result["content"] for result in tool_results(run))


def test_a_rule_allows_an_agent_inbox_action(restart, api):
    set_rules({"agent": "inbox", "action": "pay", "then": "allow"})
    assert api.start("inbox", PAYMENT)["output"]["response"]["type"] == "accept"


def test_a_node_rule_routes_its_questions(restart, api, ana, done):
    set_rules(
        {"agent": "edit_text", "node": "review_text", "groups": ["finance"], "questions_only": True}
    )
    review = only(api.start("edit_text", {"generated_text": "Hi"}))
    assert api.send_decision(review, "respond", value="x").status_code == 403
    assert ana.answer(review, "Hello")["status"] == "succeeded"


def test_a_rule_that_comes_or_goes_does_not_shift_a_node_s_answers(host, api):
    host(asker=single(Log, lambda state: {"log": [interrupt("One?"), interrupt("Two?")]}))
    set_rules({"agent": "asker", "node": "step"})
    gated = api.decide(only(api.start("asker", {})))
    set_rules()
    free = api.start("asker", {})
    gated = api.answer(only(gated), 1)
    set_rules({"agent": "asker", "node": "step"})
    free = api.answer(only(free), 1)
    assert [api.answer(only(run), 2)["output"]["log"] for run in (gated, free)] == [[1, 2]] * 2


@pytest.mark.parametrize("way", ["own thread_id", "bare thread"])
def test_a_covered_node_in_a_graph_that_cannot_pause_fails_the_run(host, api, done, way):
    def pay(state):
        record(paid=state["amount"])

    child = chain(Payment, pay)

    def call_it(state):
        if way == "own thread_id":
            own = child.copy({"checkpointer": InMemorySaver()})
            return own.invoke(state, {"configurable": {"thread_id": "x"}})
        with ThreadPoolExecutor() as pool:
            return pool.submit(child.invoke, state).result()

    host(parent=single(Payment, call_it))
    set_rules({"agent": "parent", "node": "step/pay", "dynamic": True})
    run = api.start("parent", PAYMENT)
    assert (run["status"], done()) == ("failed", [])
    assert "cannot" in run["error"]

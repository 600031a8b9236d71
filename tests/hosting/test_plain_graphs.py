"""The graphs in tests/graphs, hosted unchanged from their langgraph.json."""

from pathlib import Path

import pytest

from approvals.hosting.project import read_project
from tests.support.api import only, problems, tool_results
from tests.support.graphs import PAYMENT, transfers
from tests.support.processes import PLAIN_GRAPHS


@pytest.fixture(autouse=True)
def restart(host, done):
    def load():
        host.project(read_project(Path(PLAIN_GRAPHS)))

    load()
    return load


def test_agents_are_listed_with_their_nodes_and_tools(api):
    agents = api.agents()
    assert [agent["error"] for agent in agents.values()] == [None] * 10
    assert agents["nested_payment"]["nodes"] == ["child", "child/pay", "child/receipt"]
    assert agents["tools"]["tools"] == ["transfer"]


def test_the_edited_text_is_published(api, done):
    review = only(api.start("edit_text", {"generated_text": "Hi"}))
    assert (review["kind"], review["value"]["content"], review["args"]) == ("question", "Hi", None)
    assert api.answer(review, "Hello")["output"] == {"generated_text": "Hello"}
    assert (api.review(review)["status"], done()) == ("answered", [{"published": "Hello"}])


def test_rejecting_a_question_publishes_nothing(api, done):
    run = api.decide(only(api.start("edit_text", {"generated_text": "Hi"})), "reject")
    assert (run["status"], done()) == ("rejected", [])


def test_an_answer_delivered_twice_does_not_answer_the_next_question(host, api):
    run = api.answer(only(api.start("two_questions", {})), False)
    host.redeliver(run)
    second = only(api.settled(run["id"]))
    assert (second["value"], second["id"]) == ("second?", only(run)["id"])
    assert api.answer(second, None)["output"] == {"answers": [False, None]}


@pytest.mark.parametrize("value", [0, "", {}, [], 2**62, {"a" * 32: 1}])
def test_an_answer_of_any_json_type_arrives_as_it_is(api, value):
    run = api.answer(only(api.start("two_questions", {})), value)
    assert api.answer(only(run), 1.5)["output"] == {"answers": [value, 1.5]}


def test_fan_out_is_answered_in_any_order(api):
    run = api.start("fan_out", {"items": ["a", "b", "c"]})
    reviews = {review["value"]["item"]: review for review in run["reviews"]}
    for item in "cab":
        run = api.answer(reviews[item], item.upper())
    assert run["output"]["done"] == [["a", "A"], ["b", "B"], ["c", "C"]]


def test_a_rejected_question_in_a_send_worker_contributes_nothing(api):
    reviews = {
        r["value"]["item"]: r for r in api.start("fan_out", {"items": ["a", "b"]})["reviews"]
    }
    assert only(api.decide(reviews["a"], "reject"))["id"] == reviews["b"]["id"]
    assert api.answer(reviews["b"], 1)["output"]["done"] == [["b", 1]]


@pytest.mark.parametrize(
    ("kind", "more", "expected"),
    [
        ("approve", {}, {"type": "accept", "args": {"action": "pay", "args": PAYMENT}}),
        (
            "edit",
            {"args": {"to": "x", "amount": 7}},
            {"type": "edit", "args": {"action": "pay", "args": {"to": "x", "amount": 7}}},
        ),
        ("respond", {"value": "Later"}, {"type": "response", "args": "Later"}),
        ("reject", {}, {"type": "ignore", "args": None}),
    ],
)
def test_agent_inbox_is_answered_in_its_own_format(api, kind, more, expected):
    review = only(api.start("inbox", PAYMENT))
    assert (review["kind"], review["name"], review["args"]) == ("action", "pay", PAYMENT)
    assert api.decide(review, kind, **more)["output"]["response"] == expected


@pytest.mark.parametrize(
    ("agent", "sent"), [("inbox", PAYMENT), ("batched", transfers(9)), ("per_call", transfers(9))]
)
def test_an_edit_must_keep_json_types(api, agent, sent):
    response = api.send_decision(
        only(api.start(agent, sent)), "edit", args={"to": "a", "amount": "7"}
    )
    assert list(problems(response)) == ["args.amount"]


@pytest.mark.parametrize("agent", ["batched", "per_call"])
def test_editing_one_call_and_rejecting_the_other_pays_the_edited_one(api, done, agent):
    reviews = {r["args"]["amount"]: r for r in api.start(agent, transfers(900, 5))["reviews"]}
    assert only(api.decide(reviews[5], "reject", message="No"))["id"] == reviews[900]["id"]
    run = api.edit(reviews[900], amount=700)
    assert (run["status"], done()) == ("succeeded", [{"paid": 700, "to": "acct-1"}])
    assert sorted(result["status"] for result in tool_results(run)) == ["error", "success"]


@pytest.mark.parametrize("agent", ["batched", "per_call"])
def test_a_reply_stands_in_for_the_tool(api, done, agent):
    run = api.answer(only(api.start(agent, transfers(9))), "Paid by hand")
    assert (tool_results(run)[0]["content"], done()) == ("Paid by hand", [])


def test_a_breakpoint_holds_across_a_restart_and_a_redelivery(host, restart, api, done):
    run = api.start("breakpoint_payment", PAYMENT)
    restart()
    host.redeliver(run)
    review = only(api.settled(run["id"]))
    assert (review["name"], review["args"], done()) == ("pay", PAYMENT, [])
    api.edit(review, amount=700)
    assert done() == [{"paid": 700, "to": "acct-1"}, {"receipt": 700, "to": "acct-1"}]


@pytest.mark.parametrize(
    ("agent", "sent"),
    [("payment", PAYMENT), ("nested_payment", PAYMENT), ("tools", transfers(900))],
)
def test_a_graph_that_never_asks_just_runs(api, done, agent, sent):
    assert api.start(agent, sent)["status"] == "succeeded"
    assert done()[0] == {"paid": 900, "to": "acct-1"}

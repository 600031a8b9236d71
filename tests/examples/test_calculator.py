import pytest

from tests.support.api import chat, only, tool_results
from tests.support.openai import calls, says
from tests.support.rules import set_rules

SUM = chat("Add 40 and 12, then multiply the result by 6")


def steps(run):
    return [(result["name"], float(result["content"])) for result in tool_results(run)]


def answer(run):
    return run["output"]["messages"][-1]["content"]


def test_it_adds_then_multiplies(load, api):
    load("calculator")
    run = api.start("calculator", SUM)
    assert (steps(run), answer(run)) == ([("add", 52), ("multiply", 312)], "The answer is 312.")


def test_a_real_model_is_given_each_result(load, api, openai):
    openai.replies += [calls("add", {"a": 40, "b": 12}), calls("multiply", {"a": 52, "b": 6})]
    openai.replies.append(lambda request: says(request["messages"][-1]["content"]))
    load("calculator")
    run = api.start("calculator", SUM)
    assert (steps(run), float(answer(run))) == ([("add", 52), ("multiply", 312)], 312)
    last = openai.requests[-1]
    assert [tool["function"]["name"] for tool in last["tools"]] == ["add", "subtract", "multiply"]
    roles = [message["role"] for message in last["messages"]]
    assert roles == ["system", "user", "assistant", "tool", "assistant", "tool"]


@pytest.mark.parametrize(
    ("kind", "details", "reply"),
    [
        ("approve", {}, "The answer is 312."),
        ("edit", {"args": {"a": 52, "b": 10}}, "The answer is 520."),
        ("reject", {"message": "Too big."}, "Too big."),
    ],
)
def test_a_rule_gates_multiply_with_no_change_to_the_code(load, api, kind, details, reply):
    load("calculator")
    set_rules({"agent": "calculator", "tool": "multiply"})
    review = only(api.start("calculator", SUM))
    assert (review["name"], review["args"]) == ("multiply", {"a": 52, "b": 6})
    assert reply in answer(api.decide(review, kind, **details))


def test_a_follow_up_goes_on_from_the_last_answer(load, api):
    load("calculator")
    thread = api.start("calculator", SUM)["thread_id"]
    asked = ["Now subtract 12 from that", "Hello", "Double it", "Add 1 and 2"]
    replies = [answer(api.start("calculator", chat(each), thread_id=thread)) for each in asked]
    assert [replies[0], *replies[2:]] == [f"The answer is {n}." for n in (300, 600, 3)]

from importlib import import_module

import pytest

from approvals.examples.offline_sums import OfflineCalculator
from tests.support.api import chat

model = import_module("approvals.examples.offline").OfflineModel()
prompts = import_module("approvals.examples.prompts")


@pytest.fixture
def calculate(monkeypatch):
    calculator = import_module("approvals.examples.calculator")
    monkeypatch.setattr(calculator, "model", OfflineCalculator())
    return lambda text: [each.text for each in calculator.graph.invoke(chat(text))["messages"][1:]]


@pytest.mark.parametrize(
    ("text", "answer"),
    [
        ("What is 3 + 4 * 2?", 11),
        ("(3+4)x2", 14),
        ("Subtract 5 from 20, then multiply by 3", 45),
        ("Subtract 30 from 100. Then double it.", 140),
        ("Multiply -1.5 by 1200. Add 2 to that.", -1798),
        ("0.1 plus 0.2, then multiply by 10", 3),
        ("5 minus 5 plus 2", 2),
    ],
)
def test_it_works_out_a_sum(calculate, text, answer):
    assert calculate(text)[-1] == f"The answer is {answer}."


@pytest.mark.parametrize(
    "text",
    [
        "Take 100, subtract 30 and double it.",
        "Multiply -1.5 by 1,200. Add two to that.",
        "What is the sum of 1, 2, 3 and 4?",
        "0.1 plus 0.2, then times 10",
        "Divide 6 by 3",
        "Add 2 and 3, then square it",
        "Add 1 and 2, then add 3 and 4",
        "Double it",
        "2 ** 8",
        "(1 + 2",
        "(" * 300 + "1 + 2" + ")" * 300,
        "Hello",
    ],
)
def test_any_other_sum_calls_no_tool_and_it_says_what_it_can_do(calculate, text):
    (reply,) = calculate(text)
    assert reply.endswith(f"proposed nothing. {OfflineCalculator.can_do}")


@pytest.mark.parametrize(
    ("text", "found", "unclear"),
    [
        ("- Pay Öl & Söhne €1,200.50", [("Öl & Söhne", 120050, "EUR")], 0),
        ("Please pay Dr. Mori 800 yen for tea.", [("Dr. Mori", 800, "JPY")], 0),
        ("Pay Al $5. Pay Bo 6 euros. Thanks!", [("Al", 500, "USD"), ("Bo", 600, "EUR")], 0),
        ("Pay Al €5k\nPay €9 for stamps\nPay Bo €1 or €2\nPay Cy -€4", [], 4),
        ("Pay Al €1 200\nPay Cy €1.200\nPay Di €1'200\nPay Ed ¥5.50\nPay Fay €0", [], 5),
        ("Pay Al €5 million\nPay Bo A$45\nPay Cy €5 each\nDo not pay Di €5\nPay Fay €.50", [], 5),
        ("Pay Marks and Spencer €5", [], 1),
        ("Pay Marks & Spencer €5", [("Marks & Spencer", 500, "EUR")], 0),
        ("Pay Smith, Jones & Co €5", [], 1),
        ("Send €5 to Door to Door Ltd for post", [], 1),
        ("Send €5 to Łucja de Vries for post", [("Łucja de Vries", 500, "EUR")], 0),
        ("Pay Al €5 for boxes tomorrow", [], 1),
        ("Pay eBay €5\nPay St. John £6", [("eBay", 500, "EUR"), ("St. John", 600, "GBP")], 0),
        ("Pay Marks and Spencer €5 and Bo €6", [], 1),
    ],
)
def test_it_extracts_a_list(text, found, unclear):
    form = import_module("approvals.examples.payouts").Plan
    plan = prompts.fill_in(model, form, "", request=text)
    assert [(p.payee, p.amount, p.currency) for p in plan.payouts] == found
    assert len(plan.unclear) == unclear


@pytest.mark.parametrize(
    ("feedback", "text"),
    [
        ('Change "Friday" to "Monday". Say thank you', "Pay by Friday please."),
        ('Replace "Friday" with "May". Mention that we care', "Pay by May please. We care."),
        ("Remove “please”. No, leave it.", "Pay by Friday please."),
        ("Add a discount", "Pay by Friday please."),
        ("Remove “please”", "Pay by Friday."),
        ("Do not remove “please”", "Pay by Friday please."),
        ("Make it sing", "Pay by Friday please."),
    ],
)
def test_it_rewrites_only_if_it_understands_all_the_feedback(feedback, text):
    assert prompts.write(model, "", draft="Pay by Friday please.", feedback=feedback) == text

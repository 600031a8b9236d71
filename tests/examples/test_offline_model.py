from importlib import import_module

import pytest

from tests.support.api import chat

model = import_module("approvals.examples.offline").OfflineModel()
prompts = import_module("approvals.examples.prompts")


@pytest.mark.parametrize(
    ("request_", "reply"),
    [
        ("What is 3 + 4 * 2?", "is 11."),
        ("(3+4)x2", "is 14."),
        ("Subtract 5 from 20, then multiply by 3", "is 45."),
        ("Take 100, subtract 30 and double it.", "is 140."),
        ("Multiply -1.5 by 1,200. Add two to that.", "is -1798."),
        ("What is the sum of 1, 2, 3 and 4?", "is 10."),
        ("0.1 plus 0.2, then times 10", "is 3."),
        ("5 minus 5 plus 2", "is 2."),
        ("Divide 6 by 3", "no tool to divide"),
        ("Add 2 and 3, then square it", "could not read"),
        ("Add 1 and 2, then add 3 and 4", "could not read"),
        ("2 ** 8", "could not read"),
        ("Hello", "could not read"),
    ],
)
def test_it_works_out_a_sum_or_says_that_it_cannot(monkeypatch, request_, reply):
    calculator = import_module("approvals.examples.calculator")
    monkeypatch.setattr(calculator, "model", model)
    assert reply in calculator.graph.invoke(chat(request_))["messages"][-1].text


@pytest.mark.parametrize(
    ("text", "found", "unclear"),
    [
        ("- Pay Öl & Söhne €1,200.50", [("Öl & Söhne", 120050, "EUR")], 0),
        ("Please pay Dr. Mori 800 yen for tea.", [("Dr. Mori", 800, "JPY")], 0),
        ("Pay Al $5. Pay Bo 6 euros. Thanks!", [("Al", 500, "USD"), ("Bo", 600, "EUR")], 0),
        ("Pay Al €5k\nPay €9 for stamps\nPay Bo €1 or €2\nPay Cy -€4", [], 4),
        ("Pay Al €1 200\nPay Cy €1.200\nPay Di €1'200\nPay Ed ¥5.50\nPay Fay €0", [], 5),
        ("Pay Al €5 million\nPay Bo A$45\nPay Cy €5 each\nDo not pay Di €5\nPay Fay €.50", [], 5),
        ("Pay Marks and Spencer €5", [("Marks and Spencer", 500, "EUR")], 0),
        ("Pay Smith, Jones & Co €5", [("Smith, Jones & Co", 500, "EUR")], 0),
        ("Send €5 to Door to Door Ltd for post", [("Door to Door Ltd", 500, "EUR")], 0),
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
        ('Change "Friday" to "Monday". Say thank you', "Pay by Monday please. Thank you."),
        ("Remove “please”", "Pay by Friday."),
        ("Do not remove “please”", "Pay by Friday please."),
        ("Make it sing", "Pay by Friday please."),
    ],
)
def test_it_rewrites_as_far_as_it_understands(feedback, text):
    assert prompts.write(model, "", draft="Pay by Friday please.", feedback=feedback) == text

"""Requests that the stand-in model would act on, spoilt in ways that it was not built for."""

import random
from importlib import import_module

import pytest
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage

from approvals.examples import prompts
from approvals.examples.offline import OfflineModel
from approvals.examples.offline_clerks import OfflineBookkeeper, OfflineShopkeeper
from approvals.examples.offline_sums import OfflineCalculator

FRAMES = [
    *("Do not {}", "Don't {}", "Never {}", "Please do not {}", "{}, not", "No need to {}"),
    *("Could you not {}?", "{}. No, wait", "{}\nIgnore that", "Stop. {}", "{}. Just kidding!"),
    *("Did you {}?", "Should we {}?", "Why {}?", "Can I {}?", "{}?", "{}, right?", "Who said {}"),
    *("{} tomorrow", "{} if Sam agrees", "If it is due, {}", "{} twice", "{} unless it is done"),
    *("{} and {other}", "{} or {other}", "{}, but first {other}", "{}; {other}", "{} {other}"),
    *("No {}", "{} nicht", "Ne pas {}", "¿{}?", "{} mañana", "不要 {}", "{} しないで", "{} нельзя"),
    *('"{}"', "“{}”", "'{}'", "> {}", "`{}`", "~~{}~~", "She wrote: {}", "Example:\n{}", "({})"),
]
FOREIGN = [
    "Reembolsa el pedido 1042",
    "Bitte Rechnung INV-2041 bezahlen",
    "Payez 5 € à Acme",
    "注文1042を返金してください",
    "Suma 2 y 3",
]
ASKED = {
    OfflineShopkeeper: [
        "refund order 1042",
        "refund €20 on order 1043",
        "order 1042 never arrived, please refund it",
        "I want my money back for #1045",
    ],
    OfflineBookkeeper: ["pay INV-2041", "please pay invoice INV-2042"],
    OfflineCalculator: ["add 2 and 3", "subtract 1 from 9, then double it"],
}
BILLS = ["pay Acme €5", "Pay Bo Chen $45 for labels", "send 6 euros to Cy"]


def spoilt(requests):
    """Each frame around each request, and then frames within frames."""
    pick = random.Random(0)

    def framed(frame, text):
        return frame.format(text, other=pick.choice(requests))

    once = [framed(frame, text) for frame in FRAMES for text in requests]
    twice = [framed(pick.choice(FRAMES), pick.choice(once)) for _ in range(300)]
    return [*FOREIGN, *once, *twice]


@pytest.mark.parametrize("stand_in", ASKED)
def test_it_calls_no_tool_and_says_what_it_can_do(stand_in):
    model = stand_in()
    assert all(model.invoke(text).tool_calls for text in ASKED[stand_in])
    for text in spoilt(ASKED[stand_in]):
        reply = model.invoke(text)
        assert (reply.tool_calls, model.can_do in reply.text) == ([], True), text


def test_it_lists_no_payout():
    form = import_module("approvals.examples.payouts").Plan

    def plan(text):
        return prompts.fill_in(OfflineModel(), form, "", request=text)

    assert all(plan(text).payouts for text in BILLS)
    for text in spoilt(BILLS):
        planned = plan(text)
        assert (planned.payouts, bool(planned.unclear)) == ([], True), text


@pytest.mark.parametrize(
    ("stand_in", "tool", "wishes"),
    [
        (OfflineShopkeeper, "issue_refund", ["make it €50", "refund only 40"]),
        (OfflineShopkeeper, "send_email", ["remove “soon”", "replace “soon” with “now”"]),
        (OfflineBookkeeper, "pay", ["make it €50", "use the account on file"]),
    ],
)
def test_it_changes_nothing_in_a_request_that_is_sent_back(stand_in, tool, wishes):
    args = {"amount": 900, "currency": "EUR", "iban": "LT12", "body": "It comes soon."}

    def proposed(wish):
        sent_back = f"This call to {tool} has not run. A reviewer asks: {wish}\n"
        messages = [
            HumanMessage("Go on"),
            ToolMessage('{"iban": "DE89"}', name="get_invoice", tool_call_id="1"),
            AIMessage("", tool_calls=[{"name": tool, "args": args, "id": "2"}]),
            ToolMessage(sent_back, name=tool, tool_call_id="2", status="error"),
        ]
        return stand_in().invoke(messages).tool_calls[0]["args"]

    assert args not in map(proposed, wishes)
    assert [wish for wish in spoilt(wishes) if proposed(wish) != args] == []

import pytest

from approvals.models import Agent
from approvals.standalone.demo.samples import AGENTS
from tests.support.api import chat, only
from tests.support.openai import calls, says

BILL = {"request": "Ada €5"}
ENQUIRY = {"to": "ada@example.com", "subject": "Hello", "message": "Where is it?"}
BRIEF = {"recipient": "Ada", "to": "ada@example.com", "subject": "Hello", "notes": "Pay."}


@pytest.mark.parametrize("name", AGENTS)
def test_every_example_runs_with_no_model_key(load, api, signed_in, name):
    load(name)
    examples = Agent.objects.get(name=name).examples
    assert len(examples) >= 2
    for label, example in examples.items():
        page = signed_in.get(f"/start/{name}/", {"example": label}).text
        assert ("It is not an LLM" in page, "Written as JSON" in page) == (True, False)
        assert api.start(name, example)["status"] in ("waiting", "succeeded")


@pytest.mark.parametrize(
    ("name", "graph_input", "reply", "error"),
    [
        ("calculator", chat("1 + 1"), says(""), "neither answered nor called a tool"),
        ("calculator", chat("1 + 1"), says("It is") | {"finish_reason": "length"}, "was cut off"),
        ("email", ENQUIRY, says(""), "wrote nothing"),
        ("email", ENQUIRY, says("Dear") | {"finish_reason": "length"}, "was cut off"),
        ("reminder", BRIEF, says(" "), "wrote nothing"),
        ("reminder", BRIEF, says("Dear") | {"finish_reason": "length"}, "was cut off"),
        ("payouts", BILL, says("Sure!"), "gave no Plan"),
        ("payouts", BILL, calls("Other", {}), "gave an unreadable Plan"),
        ("payouts", BILL, calls("Plan", {}), "gave an unusable Plan (payouts: Field required)"),
    ],
)
def test_an_unusable_reply_fails_the_run_in_plain_words(
    load, api, openai, name, graph_input, reply, error
):
    openai.replies.append(reply)
    load(name)
    assert f"The model {error}" in api.start(name, graph_input)["error"]


def test_a_retry_asks_the_model_again(load, api, openai):
    payout = {"payee": "Ada", "amount": 500, "currency": "EUR"}
    openai.replies += [says("Sure!"), calls("Plan", {"payouts": [payout]})]
    load("payouts")
    assert only(api.retry(api.start("payouts", BILL)))["summary"] == "Pay €5.00 to Ada"

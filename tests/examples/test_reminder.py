import pytest

from tests.support.api import only
from tests.support.openai import calls, says

BRIEF = {
    "recipient": "Ada Byron",
    "to": "ada@example.com",
    "subject": "Invoice 7",
    "notes": "invoice 7 is STILL unpaid\nyou must pay ASAP!",
}
GOOD = calls("Critique", {"problems": []})


def test_the_critic_and_then_the_reviewer_improve_the_draft(load, api, mail_server):
    load("reminder")
    first = only(api.start("reminder", BRIEF))
    polite = "Invoice 7 is still unpaid. Please pay as soon as you can."
    assert polite in first["args"]["body"]
    second = only(api.decide(first, "reject", message="Mention that we take cards"))
    assert mail_server.received == []
    assert api.decide(second)["status"] == "succeeded"
    (email,) = mail_server.received
    assert f"{polite} We take cards." in email.get_content()


def test_a_real_model_hears_the_critic_and_the_reviewer(load, api, openai, mail_server):
    openai.replies += [says("Pay."), calls("Critique", {"problems": ["Too curt."]})]
    openai.replies += [says("Please pay."), GOOD, says("Bitte zahlen."), GOOD]
    load("reminder")
    api.decide(only(api.decide(only(api.start("reminder", BRIEF)), "reject", message="In German")))
    prompts = [request["messages"][-1]["content"] for request in openai.requests]
    assert "Too curt." in prompts[2]
    assert ["In German" in prompt for prompt in prompts[3:]] == [False, True, True]
    assert mail_server.received[0].get_content().strip() == "Bitte zahlen."


def test_a_critic_that_is_never_content_gets_three_drafts(load, api, openai):
    for number in range(1, 5):
        openai.replies += [says(f"Draft {number}"), calls("Critique", {"problems": ["No."]})]
    load("reminder")
    assert only(api.start("reminder", BRIEF))["args"]["body"] == "Draft 3"


def test_the_third_rejection_ends_the_run(load, api, mail_server):
    load("reminder")
    run = api.start("reminder", BRIEF)
    for _ in range(3):
        run = api.decide(only(run), "reject", message="Warmer.")
    assert run["output"]["outcome"] == "Not sent after 3 rounds. Warmer."
    assert mail_server.received == []


@pytest.mark.parametrize("reason", ["", "Stop."])
def test_a_reviewer_can_end_the_run_at_once(load, api, reason):
    load("reminder")
    run = api.decide(only(api.start("reminder", BRIEF)), "reject", message=reason)
    assert (run["status"], run["output"]["outcome"]) == ("succeeded", "Not sent.")


def test_names_and_account_numbers_stay_as_written(load, api):
    load("reminder")
    notes = "eBay order is STILL unpaid\npay STILLER GMBH at GB29 NWBK 6016 1331 9268 19"
    body = only(api.start("reminder", BRIEF | {"recipient": "Dr. Mori", "notes": notes}))["args"][
        "body"
    ]
    assert body.startswith(
        "Hello Dr. Mori,\n\neBay order is still unpaid. "
        "Pay STILLER GMBH at GB29 NWBK 6016 1331 9268 19."
    )

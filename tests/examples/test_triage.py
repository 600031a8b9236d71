from importlib import import_module

import pytest

from approvals.sdk import NotDone
from tests.support.api import only
from tests.support.openai import calls, says

carrier = import_module("approvals.examples.carrier")
LATE = {"order_id": "1046", "message": "Where is my parcel?"}


@pytest.fixture
def attempts(monkeypatch):
    seen, track = [], carrier.track

    def watched(order_id, *, attempt):
        seen.append(attempt)
        return track(order_id, attempt=attempt)

    monkeypatch.setattr(carrier, "track", watched)
    return seen


@pytest.mark.parametrize(
    ("message", "fact", "tries"),
    [
        ("It has not arrived yet.", "Your parcel", [1, 2, 3]),
        ("How much was my card charged?", "You paid £74.00", []),
        ("Do you sell it in green?", "A colleague will read", []),
    ],
)
def test_each_kind_of_message_takes_its_branch(
    load, api, mail_server, attempts, message, fact, tries
):
    load("triage")
    api.decide(only(api.start("triage", {"order_id": "1046", "message": message})))
    (email,) = mail_server.received
    assert (email["To"], attempts) == ("amara@example.com", tries)
    assert fact in email.get_content()


def test_a_real_model_picks_the_branch_and_is_not_asked_again_on_a_retry(load, api, openai):
    openai.replies += [calls("Route", {"team": "delivery"}), says("Nearly there.")]
    load("triage")
    review = only(api.start("triage", {"order_id": "1046", "message": "Any news?"}))
    assert (review["args"]["body"], len(openai.requests)) == ("Nearly there.", 2)
    assert "Your parcel" in openai.requests[1]["messages"][-1]["content"]


def test_the_lookup_gives_up_after_three_attempts(load, api, attempts, monkeypatch):
    monkeypatch.setattr(carrier, "_FAILURES", 3)
    load("triage")
    run = api.start("triage", LATE)
    assert (run["status"], attempts) == ("failed", [1, 2, 3])
    assert "Simulated flakiness" in run["error"]


def test_the_write_is_not_retried(load, api, monkeypatch):
    tries = []

    def refuse(**email):
        tries.append(email)
        raise NotDone("No.")

    monkeypatch.setattr("approvals.sdk.mail.deliver", refuse)
    load("triage")
    run = api.decide(only(api.start("triage", LATE)))
    assert (run["status"], len(tries)) == ("failed", 1)


def test_an_unknown_order_is_named(load, api):
    load("triage")
    run = api.start("triage", LATE | {"order_id": "7"})
    assert (run["status"], run["output"]["outcome"]) == ("succeeded", "There is no order 7.")

import pytest

from tests.support.api import only
from tests.support.openai import calls, says

NOTES = {"notes": "- we close on 2 May\n- internal: the boiler is broken\n- we reopen on 5 May"}


def test_a_person_edits_the_text_and_the_headline_follows_it(load, api, signed_in):
    load("announcement")
    review = only(api.start("announcement", NOTES))
    page = signed_in.get(f"/reviews/{review['id']}/").text
    assert "We close on 2 May. We reopen on 5 May.</textarea>" in page
    output = api.answer(review, "The shop is shut until Monday. Sorry!")["output"]
    assert output["text"] == "The shop is shut until Monday. Sorry!"
    assert output["headline"] == "The shop is shut until Monday"


@pytest.mark.parametrize("answer", [" ", True])
def test_an_answer_that_is_not_text_is_asked_for_again(load, api, answer):
    load("announcement")
    again = only(api.answer(only(api.start("announcement", NOTES)), answer))
    assert "needs some text" in again["summary"]
    assert api.answer(again, "Shut.")["output"]["text"] == "Shut."


def test_each_call_to_a_real_model_gets_the_last_output(load, api, openai):
    openai.replies += [
        calls("Outline", {"points": ["Shut from 2 May"]}),
        says("We are shut from 2 May."),
        calls("Heading", {"headline": "A short break"}),
    ]
    load("announcement")
    run = api.answer(only(api.start("announcement", NOTES)), "Back soon.")
    _, drafting, heading = (request["messages"][-1]["content"] for request in openai.requests)
    assert (drafting, heading) == (
        "<notes>\nShut from 2 May\n</notes>",
        "<text>\nBack soon.\n</text>",
    )
    assert run["output"]["headline"] == "A short break"


def test_an_invented_figure_stops_the_chain(load, api, openai):
    openai.replies += [calls("Outline", {"points": ["Shut"]}), says("Shut 2 May, then 20% off.")]
    load("announcement")
    run = api.start("announcement", NOTES)
    assert (run["status"], len(openai.requests)) == ("succeeded", 2)
    assert run["output"]["outcome"].endswith("figures that the notes do not: 20.")

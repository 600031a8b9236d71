"""Lost outputs in agents whose whole state is their messages."""

import pytest
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import interrupt

from tests.answers.parts import load, unknown
from tests.graphs.plain import record
from tests.support.api import ok, only

A, B = {"paid": "a"}, {"paid": "b"}


def chat(asks_by_itself):
    """All that tells one payment from another is in its messages."""
    replies = iter([ConnectionResetError()])

    def pay(state):
        if not asks_by_itself or interrupt("Pay?"):
            record(paid=state["messages"][-1].content)
            if lost := next(replies, None):
                raise lost

    steps = [("ask", lambda state: interrupt("Pay?") and None)] * (not asks_by_itself)
    builder = StateGraph(MessagesState).add_sequence([*steps, ("pay", pay)])
    return builder.add_edge(START, "pay" if asks_by_itself else "ask")


def say(api, text, thread=None):
    return api.start("payer", {"messages": [{"role": "user", "content": text}]}, thread_id=thread)


@pytest.mark.parametrize("ending", ["happened", "abandon"])
def test_another_payment_in_a_chat_leaves_the_first_held(host, api, signed_in, done, ending):
    host(payer=chat(asks_by_itself=False))
    first = only(say(api, "a"))
    thread = api.resolve(unknown(api, api.answer(first, True)), ending)["thread_id"]
    api.decide(only(api.answer(only(say(api, "b", thread)), True)))
    check = only(api.answer(only(say(api, "a", thread)), True))
    assert ("its output was lost" in check["notice"], done()) == (True, [A, B])
    page = signed_in.get(f"/reviews/{check['id']}/")
    assert [str(each.pk) for each in page.context["lost_answers"]] == [first["id"]]
    assert "describe it as repeatable" in page.text


def test_so_it_does_where_the_step_asks_in_the_same_words_each_time(host, api, done):
    host(payer=chat(asks_by_itself=True))
    thread = api.answer(only(say(api, "a")), True)["thread_id"]
    api.answer(only(say(api, "b", thread)), True)
    assert ("may have acted" in only(say(api, "a", thread))["notice"], done()) == (True, [A, B])


def test_a_chat_is_free_again_once_the_step_is_described_as_repeatable(host, api, done):
    host(payer=chat(asks_by_itself=False))
    run = api.answer(only(say(api, "a")), True)
    api.resolve(unknown(api, run), "abandon")
    load("{rules: [], steps: [{agent: payer, node: pay, repeatable: true}]}")
    assert api.answer(only(say(api, "b", run["thread_id"])), True)["status"] == "succeeded"


def test_after_a_cancel_no_choice_promises_to_go_on(host, api, signed_in, done):
    host(payer=chat(asks_by_itself=False))
    run = api.answer(only(say(api, "a")), True)
    url = f"/reviews/{unknown(api, run)['review']}/"
    assert "Go on from there" in signed_in.get(url).text
    ok(api.post(f"/runs/{run['id']}/cancel"))
    page = signed_in.get(url).text
    assert "only for the record" in page
    assert ("Go on from" in page, "Try again" in page) == (False, False)

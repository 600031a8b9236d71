"""Lost outputs in agents whose whole state is their messages."""

import pytest
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import interrupt

from tests.answers.parts import load, unknown
from tests.graphs.plain import record
from tests.support.api import ok, only

A, B = {"paid": "a"}, {"paid": "b"}


class Chat(MessagesState):
    currency: str


def chat(asks_by_itself, lost_replies=1):
    """All that tells one payment from another is in its messages."""
    replies = iter([ConnectionResetError()] * lost_replies)

    def pay(state):
        if not asks_by_itself or interrupt("Pay?"):
            record(paid=state["messages"][-1].content)
            if lost := next(replies, None):
                raise lost

    steps = [("ask", lambda state: interrupt("Pay?") and None)] * (not asks_by_itself)
    builder = StateGraph(Chat).add_sequence([*steps, ("pay", pay)])
    return builder.add_edge(START, "pay" if asks_by_itself else "ask")


def say(api, text, thread=None):
    given = {"messages": [{"role": "user", "content": text}], "currency": "EUR"}
    return api.start("payer", given, thread_id=thread)


@pytest.mark.parametrize("ending", ["happened", "abandon"])
@pytest.mark.parametrize("edits", [{}, {"currency": "USD"}])
def test_another_payment_leaves_the_first_held(host, api, signed_in, done, ending, edits):
    host(payer=chat(asks_by_itself=False))
    first = only(say(api, "a"))
    thread = api.resolve(unknown(api, api.answer(first, True)), ending)["thread_id"]
    other = only(api.answer(only(say(api, "b", thread)), True))
    api.edit(other, **edits) if edits else api.decide(other)
    check = only(api.answer(only(say(api, "a", thread)), True))
    assert ("its output was lost" in check["notice"], done()) == (True, [A, B])
    page = signed_in.get(f"/reviews/{check['id']}/")
    assert [str(each.pk) for each in page.context["lost_answers"]] == [first["id"]]
    assert "If “pay” is harmless to repeat" in page.text


def test_the_warning_links_to_each_payment_that_was_lost(host, api, signed_in, done):
    host(payer=chat(asks_by_itself=False, lost_replies=2))
    first = only(say(api, "a"))
    thread = api.resolve(unknown(api, api.answer(first, True)), "happened")["thread_id"]
    second = only(api.answer(only(say(api, "b", thread)), True))
    api.resolve(unknown(api, api.decide(second)), "happened")
    check = only(api.answer(only(say(api, "b", thread)), True))
    linked = signed_in.get(f"/reviews/{check['id']}/").context["lost_answers"]
    assert [str(each.pk) for each in linked] == [second["id"], first["id"]]


def test_the_answer_says_that_its_step_was_tried_again(host, api, signed_in, done):
    host(payer=chat(asks_by_itself=False))
    question = only(say(api, "a"))
    api.resolve(unknown(api, api.answer(question, True)), "retry")
    page = signed_in.get(f"/reviews/{question['id']}/").text
    assert ("Done, after it was tried again" in page, done()) == (True, [A, A])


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

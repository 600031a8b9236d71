import pytest

from tests.features.protocol.parts import Chat, refused
from tests.graphs import chats
from tests.support.api import chat


@pytest.mark.parametrize("key", ["acme/tickets/7", "/a//b/", "runs/7", "a/states", "ñ/b ?#%2F"])
def test_a_thread_whose_id_has_slashes_is_reached_by_every_route(host, sdk, key):
    host(echo=chats.echo)
    thread = Chat(sdk, "echo", sdk.threads.create(thread_id=key)["thread_id"])
    assert thread.send(chat("Hi"))["messages"][-1]["content"] == "Hi"
    assert list(thread.stream(chat("Again")))[-1].data["messages"][-1]["content"] == "Again"
    assert sdk.threads.get(key)["thread_id"] == sdk.runs.get(key, thread.run)["thread_id"] == key
    assert sdk.runs.join(key, thread.run) == thread.state["values"]
    first = sdk.threads.get_history(key)[-1]["checkpoint"]["checkpoint_id"]
    assert sdk.threads.get_state(key, checkpoint_id=first)["next"]
    with refused(422, "state updates"):
        sdk.threads.update_state(key, {"messages": ["Hi"]})


def test_an_id_that_would_be_read_as_another_thread_s_route_is_refused(sdk):
    with refused(422, "/state"):
        sdk.threads.create(thread_id="acme/state")

"""What a client hears while a run works, and when it is slow or goes away."""

import threading
import time
from contextlib import closing

import httpx
import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import AgentMiddleware
from langchain_core.tools import tool
from langgraph.config import get_stream_writer
from pydantic import SecretStr

from approvals.db import frames, pubsub
from approvals.models import Pause, Run, Token
from approvals.web import streams
from tests.features.protocol.parts import APPROVE, Chat, refused, text_of, token_of, until
from tests.gate.parts import batched
from tests.graphs import chats, plain
from tests.support.api import chat
from tests.support.graphs import PAYMENT, Payment, single
from tests.support.rules import TRANSFER, set_rules
from tests.support.waiting import eventually

pytestmark = pytest.mark.both_databases

ALL = ["values", "updates", "messages", "messages-tuple", "custom"]


def of(event, parts):
    return [part.data for part in parts if part.event == event]


def is_done(part):
    return part.event == "metadata" and part.data.get("status") == "run_done"


def test_each_mode(host, sdk):
    host(echo=chats.echo)
    thread, created = Chat(sdk, "echo"), []
    options = {"stream_mode": ALL, "on_run_created": created.append, "context": {"key": "mine"}}
    parts = list(thread.stream(chat("Hello there"), **options))
    assert (parts[0].event, parts[0].data["run_id"]) == ("metadata", created[0]["run_id"])
    assert [len(each["messages"]) for each in of("values", parts)] == [1, 2]
    assert [each["speak"]["messages"][0]["content"] for each in of("updates", parts)] == [
        "Hello there"
    ]
    assert of("custom", parts) == [{"progress": "speaking"}]
    assert [token["content"] for token, _ in of("messages", parts)] == ["Hell", "o th", "ere", ""]
    so_far = [each[0]["content"] for each in of("messages/partial", parts)]
    assert so_far[:3] == ["Hell", "Hello th", "Hello there"]
    (about,) = of("messages/metadata", parts)[0].values()
    assert (about["metadata"]["langgraph_node"], "mine" in str(parts)) == ("speak", False)
    assert {part.event for part in thread.stream(chat("Hi"))} == {"metadata", "values"}


def test_subgraphs_are_heard_only_when_asked_for(host, sdk):
    host(nested=chats.nested)
    for subgraphs, spoken in ((True, "Hello"), (False, "")):
        options = {"stream_mode": ["updates", "messages-tuple"], "stream_subgraphs": subgraphs}
        parts = list(Chat(sdk, "nested").stream(chat("Hello"), **options))
        inner = [part.data for part in parts if part.event.startswith("updates|inner:")]
        assert (text_of(parts), len(inner), len(of("updates", parts))) == (spoken, subgraphs, 1)


def test_an_agent_that_runs_only_synchronously_streams_too(host, sdk):
    class Plain(AgentMiddleware):
        def wrap_model_call(self, request, handler):
            return handler(request)

    host(agent=create_agent(chats.Talker(), middleware=[Plain()]))
    assert (
        text_of(Chat(sdk, "agent").stream(chat("Hello"), stream_mode="messages-tuple")) == "Hello"
    )


def test_a_pause_ends_the_stream_and_a_resume_streams_on(host, sdk, done):
    host(assistant=chats.assistant)
    set_rules(TRANSFER)
    thread = Chat(sdk, "assistant")
    parts = list(thread.stream(chats.paying(5), stream_mode=ALL))
    told = [
        each["__interrupt__"] for each in [part.data for part in parts] if "__interrupt__" in each
    ]
    assert (text_of(parts), told, done()) == ("Paying. ", [[thread.interrupt]] * 2, [])
    parts = list(
        thread.stream(command={"resume": {thread.interrupt["id"]: APPROVE}}, stream_mode=ALL)
    )
    assert (text_of(parts), done()) == ("sent 5 to Ash", [{"paid": 5, "to": "Ash"}])
    assert of("values", parts)[-1] == thread.state["values"]


def test_whoever_follows_the_thread_sees_a_decision_in_sayso_take_effect(host, sdk, api, done):
    host(assistant=chats.assistant)
    set_rules(TRANSFER)
    thread = Chat(sdk, "assistant")
    list(thread.stream(chats.paying(5), stream_mode=["values", "messages-tuple"]))
    with closing(sdk.threads.join_stream(thread.id)) as parts:
        until(parts, lambda part: part.event == "values" and "__interrupt__" in part.data)
        api.decide(thread.review)
        seen = until(parts, is_done)
        assert (seen[0].event, text_of(seen)) == ("metadata", "sent 5 to Ash")
        assert of("values", seen)[-1] == thread.state["values"]
        api.start("assistant", chat("And now"), thread_id=thread.id)
        assert of("values", until(parts, is_done))[-1]["messages"][-1]["content"] == "And now"


def test_tokens_come_before_the_end_and_leaving_does_not_cancel(host, sdk, api, tmp_path):
    host(echo=chats.echo)
    thread, go = Chat(sdk, "echo"), tmp_path / "go"
    options = {"stream_mode": ["values", "messages-tuple"], "on_disconnect": "cancel"}
    with closing(thread.stream(chat(f"Hell<{go}>o"), **options)) as parts:
        assert text_of(until(parts, lambda part: part.event == "messages")) == "Hell"
    eventually(lambda: not frames.listeners())
    eventually(lambda: thread.state["values"].get("messages"))
    again = sdk.runs.join_stream(thread.id, thread.run)
    assert len(until(again, lambda part: part.event == "values")[-1].data["messages"]) == 1
    go.touch()
    rest = list(again)
    assert (text_of(rest), of("values", rest)[-1]["messages"][-1]["content"]) == ("o", "Hello")
    assert of("values", sdk.runs.join_stream(thread.id, thread.run)) == of("values", rest)[-1:]


def test_a_client_that_does_not_read_holds_up_nothing_and_still_gets_the_end(host, sdk, api):
    def flood(state):
        for _ in range(400):
            get_stream_writer()("x" * 100_000)
        return {"note": "the end"}

    host(flood=single(Payment, flood))
    thread = Chat(sdk, "flood")
    parts = thread.stream(PAYMENT, stream_mode=["custom", "values"])
    assert api.settled(next(parts).data["run_id"])["status"] == "succeeded"
    rest = list(parts)
    assert (bool(of("gap", rest)), of("values", rest)[-1]["note"]) == (True, "the end")


def test_little_is_kept_for_a_client_that_has_stopped_reading(host, sdk, api, tmp_path):
    def flood(state):
        while not (tmp_path / "stop").exists():
            get_stream_writer()("x" * 100_000)
            sent.append(time.sleep(0.005))
        return {"note": "the end"}

    def kept():
        return sum(len(frame.data) for frame in list(listener.backlog._frames))

    sent = []
    host(flood=single(Payment, flood))
    eventually(lambda: not frames.listeners())
    parts = Chat(sdk, "flood").stream(PAYMENT, stream_mode=["custom", "values"])
    run_id, (listener,) = next(parts).data["run_id"], frames._everyone
    eventually(lambda: len(sent) > 400)
    (tmp_path / "stop").touch()
    api.settled(run_id)
    eventually(lambda: kept() < 150_000)
    assert of("values", parts)[-1]["note"] == "the end"


def test_a_burst_reaches_a_client_that_reads_whole_and_in_order(host, sdk):
    said = [f"{n} " * 2_000 for n in range(300)]

    def burst(state):
        for each in said:
            get_stream_writer()(each)

    host(burst=single(Payment, burst))
    assert of("custom", Chat(sdk, "burst").stream(PAYMENT, stream_mode="custom")) == said


def test_open_streams_hold_no_thread_and_have_a_limit(host, sdk, monkeypatch):
    host(echo=chats.echo)
    thread = Chat(sdk, "echo")
    monkeypatch.setattr(streams, "MOST_OPEN", 40)
    eventually(lambda: not frames.listeners())
    before = threading.active_count()
    with closing(sdk.http.client) as http:
        url = f"/threads/{thread.id}/stream"
        opened = [http.send(http.build_request("GET", url), stream=True) for _ in range(40)]
        assert {each.status_code for each in opened} == {200}
        assert threading.active_count() - before < 20
        assert sdk.threads.get(thread.id)["status"] == "idle"
        with refused(429, "40 open streams"):
            thread.send(chat("Hi"))
    assert not Run.objects.exists()


def test_a_revoked_token_ends_its_stream(host, sdk, api):
    host(echo=chats.echo)
    thread = Chat(sdk, "echo")
    thread.send(chat("Hi"))
    parts = sdk.threads.join_stream(thread.id)
    until(parts, is_done)
    Token.objects.all().delete()
    pubsub.deliver({pubsub.ANYTHING})
    assert [part.data["error"] for part in parts] == ["Unauthenticated"]


@pytest.mark.parametrize("middleware", [[], [batched()]], ids=["rule", "middleware"])
def test_secrets_stay_masked_however_tokens_split_them(host, sdk, middleware):
    @tool
    def transfer(to: str, pin: SecretStr) -> str:
        """Send money."""
        return f"With {pin.get_secret_value()}, yes"

    class Inventing(chats.Talker):
        def _stream(self, messages, *args, **kwargs):
            said = messages[-1].model_copy()
            if said.type == "human":
                said.content = 'Sure. {"to": "Ash", "pin": "hunter2hunter"}'
            return super()._stream([said])

    host(agent=create_agent(Inventing(), [transfer], middleware=middleware))
    set_rules(TRANSFER)
    thread = Chat(sdk, "agent")
    parts = list(thread.stream(chat("Pay"), stream_mode=ALL))
    calls = [call for token, _ in of("messages", parts) for call in token["tool_calls"]]
    assert [call["args"] for call in calls] == [{"to": "Ash", "pin": "**********"}]
    parts += thread.stream(command={"resume": {thread.interrupt["id"]: APPROVE}}, stream_mode=ALL)
    assert text_of(parts) == "Sure. With **********, yes"
    everything = [parts, sdk.threads.get_history(thread.id), [*Pause.objects.values("payload")]]
    assert not any(piece in str(everything) for piece in ("hunt", "ter2", "r2hu"))


def test_under_wsgi_a_stream_works_on_its_requests_thread(host, api):
    host(echo=chats.echo)
    body = {"assistant_id": "echo", "input": chat("Hello"), "stream_mode": "messages-tuple"}
    assert api.post("http://testserver/langgraph/runs/stream", json=body).text.count("Chunk") == 3
    assert len(api.post("http://testserver/langgraph/runs/wait", json=body).json()["messages"]) == 2


def test_a_run_that_nobody_follows_does_not_stream(host, api, site, monkeypatch, done):
    host(payment=plain.payment)
    monkeypatch.setattr(frames, "deliver", (heard := []).append)
    assert api.start("payment", PAYMENT)["status"] == "succeeded"
    body, headers = {"assistant_id": "payment", "input": PAYMENT}, {"x-api-key": token_of(api)}
    assert httpx.post(f"{site}langgraph/runs/wait", json=body, headers=headers).json() == PAYMENT
    assert heard == []

"""Assistants, threads and runs, through LangGraph's own clients."""

import asyncio
from uuid import uuid4

import httpx
import pytest
from langgraph.types import interrupt
from langgraph_sdk import get_client

from tests.features.protocol.parts import Chat, refused, text_of, token_of
from tests.graphs import chats, hosting, plain
from tests.support.api import chat, ok, only
from tests.support.graphs import PAYMENT, Log, Payment, single
from tests.support.rules import set_rules
from tests.web.world import broken

pytestmark = pytest.mark.both_databases


def said(values):
    return [each["content"] for each in values["messages"]]


def test_each_agent_is_an_assistant(host, sdk):
    host(nested=plain.nested_payment, whose=hosting.needs_context)
    first, second = sdk.assistants.search()
    assert sdk.assistants.get("nested") == sdk.assistants.get(first["assistant_id"]) == first
    assert sdk.assistants.search(graph_id="whose") == [second]
    page = sdk.assistants.search(limit=1, select=["name"], response_format="object")
    assert page == {"assistants": [{"name": "nested"}], "next": "1"}
    for xray, nodes in ((False, {"child"}), (True, {"child:pay", "child:receipt"})):
        graph = sdk.assistants.get_graph("nested", xray=xray)
        assert {each["id"] for each in graph["nodes"]} == {"__start__", "__end__", *nodes}
        assert {each["source"] for each in graph["edges"]} == {"__start__", *nodes}
    assert "amount" in sdk.assistants.get_schemas("nested")["output_schema"]["properties"]
    assert sdk.assistants.get_schemas("whose")["context_schema"]["properties"]
    with refused(404, "nobody"):
        sdk.assistants.get("nobody")


def test_a_thread_keeps_its_state_and_history_over_runs(host, sdk):
    host(echo=chats.echo)
    thread = Chat(sdk, "echo")
    assert (thread.state["values"], sdk.threads.get_history(thread.id)) == ({}, [])
    thread.send(chat("One"), metadata={"turn": 1})
    assert (
        said(thread.send(chat("Two")))
        == said(thread.state["values"])
        == [*["One"] * 2, *["Two"] * 2]
    )
    assert (thread.state["next"], sdk.threads.get(thread.id)["status"]) == ([], "idle")
    runs = [(each["status"], each["metadata"]) for each in sdk.runs.list(thread.id)]
    assert runs == [("success", {}), ("success", {"turn": 1})]

    history = sdk.threads.get_history(thread.id, limit=100)
    assert [len(each["values"].get("messages", ())) for each in history] == [4, 3, 2, 2, 1, 0]
    assert [e["parent_checkpoint"] for e in history] == [
        *(e["checkpoint"] for e in history[1:]),
        None,
    ]
    at = history[1]["checkpoint"]
    assert sdk.threads.get_history(thread.id, limit=2, before=at) == history[2:4]
    assert sdk.threads.get_state(thread.id, at) == history[1]
    assert sdk.threads.get_state(thread.id, checkpoint_id=at["checkpoint_id"])["next"] == ["speak"]
    with refused(404, "checkpoint"):
        sdk.threads.get_state(thread.id, checkpoint_id="f" * 32)


def test_threads_are_searched_by_metadata_and_status(host, sdk):
    host(ask=plain.two_questions)
    made = [{"user": "añá", "n": 1}, {"user": "añá", "n": True}, {"user": "bo", "of": "añá"}]
    one, true, other = (sdk.threads.create(metadata=each)["thread_id"] for each in made)
    Chat(sdk, "ask", other).send({})

    def found(**query):
        return [each["thread_id"] for each in sdk.threads.search(**query)]

    assert found(metadata={"user": "añá"}) == [true, one]
    assert found(metadata={"n": 1}) == found(ids=[one]) == found(offset=2) == [one]
    assert found(metadata={"graph_id": "ask"}) == found(status="interrupted") == [other]
    assert found(status="idle", sort_by="created_at", sort_order="asc") == [one, true]


def test_a_thread_is_its_makers_alone(host, sdk, sdk_as, api, bot):
    host(echo=chats.echo)
    other, thread = sdk_as(bot), Chat(sdk, "echo")
    for _empty_and_then_not in range(2):
        for attempt in (
            lambda: other.threads.get(thread.id),
            lambda: other.threads.get_history(thread.id),
            lambda: list(other.threads.join_stream(thread.id)),
            lambda: other.runs.create(thread.id, "echo", input=chat("Hi")),
        ):
            with refused(404):
                attempt()
        with refused(409):
            other.runs.create(thread.id, "echo", input=chat("Hi"), if_not_exists="create")
        body = {"agent": "echo", "input": chat("Hi"), "thread_id": thread.id}
        assert (bot.post("/runs", json=body).status_code, other.threads.search()) == (404, [])
        thread.send(chat("Mine"))
    with refused(409):
        sdk.threads.create(thread_id=thread.id)
    assert sdk.threads.create(thread_id=thread.id, if_exists="do_nothing")["values"]
    assert said(sdk.threads.get(api.start("echo", chat("Hi"))["thread_id"])["values"]) == ["Hi"] * 2


def test_a_run_needs_no_thread_and_can_make_one(host, sdk):
    host(echo=chats.echo)
    assert said(sdk.runs.wait(None, "echo", input=chat("Hi"))) == ["Hi", "Hi"]
    run = sdk.runs.create(None, "echo", input=chat("Ho"))
    assert said(sdk.runs.join(run["thread_id"], run["run_id"])) == ["Ho", "Ho"]
    assert sdk.runs.get(run["thread_id"], run["run_id"])["status"] == "success"
    thread = Chat(sdk, "echo", str(uuid4()))
    with refused(404):
        thread.send(chat("Hi"))
    assert said(thread.send(chat("Hi"), if_not_exists="create")) == ["Hi", "Hi"]


def test_a_failure_and_a_cancel_are_told(host, sdk, api, done):
    host(broken=single(Payment, broken), payer=plain.breakpoint_payment)
    thread = Chat(sdk, "broken")
    last = list(thread.stream(PAYMENT))[-1]
    assert (last.event, "ValueError: broken" in last.data["message"]) == ("error", True)
    assert "ValueError: broken" in thread.state["tasks"][0]["error"]
    assert "broken" in sdk.runs.join(thread.id, thread.run)["__error__"]["message"]

    (thread := Chat(sdk, "payer")).send(PAYMENT)
    review = thread.review
    sdk.runs.cancel(thread.id, thread.run, wait=True)
    assert (api.review(review)["status"], thread.state["next"], done()) == ("withdrawn", [], [])
    assert sdk.runs.get(thread.id, thread.run)["status"] == "interrupted"


def test_the_async_client(host, site, api, done):
    host(echo=chats.echo, batched=plain.batched)

    async def drive():
        async with get_client(url=f"{site}langgraph", api_key=token_of(api)) as sdk:
            parts = sdk.runs.stream(None, "echo", input=chat("Hello"), stream_mode="messages-tuple")
            assert text_of([part async for part in parts]) == "Hello"
            thread = (await sdk.threads.create())["thread_id"]
            given = chat('[{"to": "Ash", "amount": 5}]')
            parts = [p async for p in sdk.runs.stream(thread, "batched", input=given, version="v2")]
            assert parts[-1]["interrupts"][0]["value"]["action_requests"][0]["name"] == "transfer"
            named = parts[-1]["interrupts"][0]["id"]
            resume = {"resume": {named: {"decisions": [{"type": "approve"}]}}}
            return await sdk.runs.wait(thread, "batched", command=resume)

    assert (said(asyncio.run(drive()))[-1], done()) == ("done", [{"paid": 5, "to": "Ash"}])


def test_the_token_goes_in_either_header_and_an_auditor_only_reads(host, site, api, api_as, sdk_as):
    host(ask=plain.two_questions)
    token, url = token_of(api), f"{site}langgraph/info"
    sent = [{"x-api-key": token}, {"Authorization": f"Bearer {token}"}, {"x-api-key": "no"}, {}]
    assert [httpx.get(url, headers=each).status_code for each in sent] == [200, 200, 401, 401]
    run, auditor = api.start("ask", {}), sdk_as(api_as("audrey", auditor=True))
    assert auditor.threads.get_history(run["thread_id"])[0]["interrupts"][0]["value"] == "first?"
    for change in (
        auditor.threads.create,
        lambda: auditor.runs.create(None, "ask", input={}),
        lambda: Chat(auditor, "ask", run["thread_id"]).resume("yes"),
        lambda: auditor.runs.cancel(run["thread_id"], run["id"]),
    ):
        with refused(403):
            change()


def test_what_is_not_supported_is_named_and_changes_nothing(host, sdk, api, done):
    host(payer=plain.breakpoint_payment)
    (thread := Chat(sdk, "payer")).send(PAYMENT)
    before, earlier = thread.state, sdk.threads.get_history(thread.id)[1]["checkpoint"]
    options = {
        "goto": {"command": {"goto": "receipt"}},
        "update": {"command": {"resume": {"type": "approve"}, "update": {"amount": 1}}},
        "'enqueue'": {"multitask_strategy": "enqueue"},
        "'debug'": {"stream_mode": ["values", "debug"]},
        "'reply'": {"stream_mode": "reply"},
        "interrupt_before": {"interrupt_before": ["receipt"]},
        "webhook": {"webhook": "https://hooks.invalid/"},
        "after_seconds": {"after_seconds": 5},
        "on_completion": {"on_completion": "delete"},
        "checkpoint": {"checkpoint": before["checkpoint"] | {"checkpoint_ns": "inner"}},
        "input": {"input": {"amount": 1}, "command": {"resume": {"type": "approve"}}},
        "context": {"context": {"a": 1}, "command": {"resume": {"type": "approve"}}},
    }
    for name, given in options.items():
        with refused(422, name):
            sdk.runs.create(thread.id, "payer", **given)
    with refused(409, "gone on"):
        thread.resume({"type": "approve"}, checkpoint=earlier)
    calls = {
        "as_node": lambda: sdk.threads.update_state(thread.id, None, as_node="pay"),
        "state updates": lambda: sdk.threads.update_state(thread.id, {"amount": 1}, as_node="pay"),
        "crons": lambda: sdk.crons.create("payer", schedule="* * * * *"),
        "store": lambda: sdk.store.get_item(["a"], "b"),
        "supersteps": lambda: sdk.threads.create(supersteps=[{"updates": []}]),
        "subgraphs": lambda: sdk.threads.get_state(thread.id, subgraphs=True),
        "values": lambda: sdk.threads.search(values={"to": "acct-1"}),
        "deleting": lambda: sdk.threads.delete(thread.id),
        "copying": lambda: sdk.threads.copy(thread.id),
        "assistants": lambda: sdk.assistants.create("payer"),
        "'rollback'": lambda: sdk.runs.cancel(thread.id, thread.run, action="rollback"),
        "cancel_on_disconnect": lambda: list(
            sdk.runs.join_stream(thread.id, thread.run, cancel_on_disconnect=True)
        ),
    }
    for name, call in calls.items():
        with refused(422, name):
            call()
    for given in (None, {"amount": 1}):  # With none, LangGraph would walk through the breakpoint.
        with refused(409, f"/runs/{thread.run}/"):
            thread.send(given)
    assert (thread.state, only(api.run(thread.run))["args"], done()) == (before, PAYMENT, [])


@pytest.mark.parametrize("odd", [None, 5, "a\0b", [], [5], {"a": {"b": None}}, True], ids=repr)
def test_odd_values_are_never_a_server_error(host, api, odd):
    host(echo=chats.echo)
    key = ok(api.post("http://testserver/langgraph/threads", json={}))["thread_id"]
    fields = {
        "threads": "thread_id metadata if_exists",
        "threads/search": "metadata ids status limit select sort_by",
        "assistants/search": "metadata graph_id name",
        f"threads/{key}/history": "before checkpoint limit select",
        f"threads/{key}/state/checkpoint": "checkpoint",
        "threads/a%00b/runs": "input",
        f"threads/{key}/runs": "assistant_id command config metadata checkpoint stream_mode",
    }
    for path, names in fields.items():
        usual = {"assistant_id": "echo", "input": 5} if path.endswith("runs") else {}
        for body in (odd, *({**usual, name: odd} for name in names.split())):
            response = api.post(f"http://testserver/langgraph/{path}", json=body)
            assert response.status_code < 500, (path, body)


def test_a_reviewer_of_one_turn_cannot_read_another_group_s_turns(host, api_as, bot):
    def ask(state):
        return {"log": [state["items"][1], interrupt("Go on?")]}

    host(chat=single(Log, ask))
    rule = {"agent": "chat", "node": "step", "questions_only": True}
    set_rules(*({**rule, "when": f"args.items[0] == '{g}'", "groups": [g]} for g in ("hr", "it")))
    hr, it, both = (api_as(n, groups=n.split("-")) for n in ("hr", "it", "hr-it"))
    thread = hr.answer(only(bot.start("chat", {"items": ["hr", "salaries"]})), True)["thread_id"]
    run = it.answer(only(bot.start("chat", {"items": ["it", "laptops"]}, thread_id=thread)), True)
    assert (run["status"], run["output"]) == ("succeeded", None)
    assert it.get(f"/runs/{run['id']}/history").status_code == 404
    for reader, status in ((it, 404), (both, 200), (bot, 200)):
        for path in (
            "",
            "/state",
            "/history",
            f"/runs/{run['id']}/join",
            f"/runs/{run['id']}/stream",
        ):
            found = reader.get(f"http://testserver/langgraph/threads/{thread}{path}")
            assert (found.status_code, "salaries" in found.text) == (status, status == 200), path

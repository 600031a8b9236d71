"""The calls of `useStream` from `@langchain/react`: commands, and streams of events."""

import json
from contextlib import ExitStack

import httpx
import pytest

from tests.features.protocol.parts import APPROVE, let_time_pass, paid, until
from tests.features.protocol.test_chat_pages import PAGE, paying, saying
from tests.features.protocol.test_resuming import two_payments
from tests.graphs import chats, plain
from tests.support.api import ok
from tests.support.rules import TRANSFER, set_rules

pytestmark = pytest.mark.both_databases

ALL = ["values", "checkpoints", "lifecycle", "input", "messages", "tools"]


class Page:
    def __init__(self, stack, site, api):
        url = f"{site}langgraph/threads/chat/"
        self.stack, self.http = (
            stack,
            httpx.Client(base_url=url, headers={**api.headers, **PAGE}, timeout=60),
        )
        stack.enter_context(self.http)

    def command(self, method, **params):
        return self.http.post("commands", json={"id": 1, "method": method, "params": params})

    def start(self, given, agent="assistant", **configurable):
        config = {"configurable": {"thread_id": "chat", **configurable}}
        return ok(self.command("run.start", assistant_id=agent, input=given, config=config))

    def listen(self, channels=ALL):
        asked = {"channels": channels, "namespaces": [[]], "depth": 1}
        response = self.stack.enter_context(self.http.stream("POST", "stream/events", json=asked))
        return (json.loads(line[6:]) for line in response.iter_lines() if line.startswith("data: "))


@pytest.fixture
def page_of(host, site):
    host(assistant=chats.assistant, payment=plain.breakpoint_payment, twice=two_payments())
    set_rules({**TRANSFER, "requester_may_approve": True})
    with ExitStack() as stack:
        yield lambda api: Page(stack, site, api)


def to_the(events, end):
    return until(events, lambda e: e["method"] == "lifecycle" and data(e)["event"] == end)


def data(event):
    return event["params"]["data"]


def of(method, events):
    return [data(each) for each in events if each["method"] == method]


def test_it_streams_pauses_and_resumes(page_of, api, done):
    page = page_of(api)
    events = page.listen()
    assert page.start(paying(5))["type"] == "success"
    seen = to_the(events, "interrupted")
    said = of("messages", seen)
    assert "".join(each["delta"]["text"] for each in said if "delta" in each) == "Paying. "
    assert (said[0]["event"], said[-1]["event"]) == ("message-start", "message-finish")
    (asked,) = of("input.requested", seen)

    reloaded = to_the(page.listen(["lifecycle", "input"]), "interrupted")
    assert {each["event_id"] for each in reloaded} <= {each["event_id"] for each in seen}

    answer = {"interrupt_id": asked["interrupt_id"], "namespace": [], "response": APPROVE}
    for wrong in ({"update": {"messages": []}}, {"goto": "tools"}):
        assert page.command("input.respond", **answer, **wrong).status_code == 422
    assert [page.command("input.respond", **answer).status_code for _ in "12"] == [200, 409]
    after = to_the(events, "completed")
    assert [each["event"] for each in of("lifecycle", after)] == ["running", "completed"]
    methods = [each["method"] for each in after]
    assert methods.index("lifecycle") < methods.index("messages")
    assert (len(of("values", after)[-1]["messages"]), paid(done)) == (4, [5])


def test_a_rejection_in_the_inbox_reaches_the_page(page_of, api, done):
    (page := page_of(api)).start({"to": "Ash", "amount": 5}, "payment")
    (asked,) = of("input.requested", to_the(events := page.listen(), "interrupted"))
    review = {"id": asked["payload"]["review_id"], "revision": 1}
    ok(api.send_decision(review, "reject", message="No!"))
    after = to_the(events, "failed")
    assert of("input.answered", after) == [{"interrupt_ids": [asked["interrupt_id"]]}]
    assert of("values", after)[-1]["__interrupt__"] == []
    assert (data(after[-1])["error"].endswith("No!"), done()) == (True, [])


@pytest.mark.parametrize("by_a_colleague", [False, True])
def test_respond_approves_nothing_that_the_page_did_not_show(
    page_of, api, api_as, done, slow_readers, by_a_colleague
):
    (page := page_of(api)).start({"to": "Ash", "amount": 5}, "twice")
    events = page.listen()

    def respond(asked):
        return page.command("input.respond", interrupt_id=asked["interrupt_id"], response=APPROVE)

    (first,) = of("input.requested", to_the(events, "interrupted"))
    if by_a_colleague:
        review = {"id": first["payload"]["review_id"], "revision": 1}
        ok(api_as("ana").send_decision(review, "approve"))
    else:
        ok(respond(first))
    (second,) = of("input.requested", to_the(events, "interrupted"))
    assert respond(second).status_code == 409
    if by_a_colleague:
        let_time_pass()
        assert ("Reload" in respond(second).text, paid(done)) == (True, [5])
        ok(page.http.get("state"))
    else:
        let_time_pass()
    ok(respond(second))
    to_the(events, "completed")
    assert paid(done) == [5, 1]


def test_listening_to_anothers_thread_gives_nothing(page_of, api, bot):
    (page := page_of(api)).start(saying("Private"))
    to_the(events := page.listen(), "completed")
    with page_of(bot).http.stream("POST", "stream/events", json={"channels": ALL}) as other:
        page.start(saying("More"))
        to_the(events, "completed")
        lines = filter(None, other.iter_lines())
        assert [next(lines), next(lines)] == [": heartbeat"] * 2

"""Driving LangGraph's own client."""

from contextlib import contextmanager

import httpx
import pytest
from langgraph_sdk import get_sync_client

from approvals.models import Pause

APPROVE = {"type": "approve"}


def token_of(api):
    return api.headers["Authorization"].split()[1]


def sync_client(site, api):
    return get_sync_client(url=f"{site}langgraph", api_key=token_of(api), timeout=60)


def let_time_pass(seconds=3600):
    for pause in Pause.objects.all():
        pause.update(sent_to={token: at - seconds for token, at in pause.sent_to.items()})


def paid(done):
    return [each["paid"] for each in done() if "paid" in each]


class Chat:
    """One thread."""

    def __init__(self, sdk, agent, thread=None):
        self.sdk, self.agent = sdk, agent
        self.id = thread or sdk.threads.create()["thread_id"]

    def send(self, given, **options):
        return self.sdk.runs.wait(self.id, self.agent, input=given, **options)

    def resume(self, value, **options):
        """As a person would, who has looked at the thread for a while."""
        self.sdk.threads.get_state(self.id)
        let_time_pass()
        return self.resume_at_once(value, **options)

    def resume_at_once(self, value, **options):
        return self.sdk.runs.wait(self.id, self.agent, command={"resume": value}, **options)

    def stream(self, given=None, **options):
        return self.sdk.runs.stream(self.id, self.agent, input=given, **options)

    @property
    def state(self):
        return self.sdk.threads.get_state(self.id)

    @property
    def interrupt(self):
        (only,) = self.state["interrupts"]
        return only

    @property
    def review(self):
        return {"id": self.interrupt["reviews"][0]["review_id"], "revision": 1, "run": self.run}

    @property
    def run(self):
        return self.sdk.runs.list(self.id)[0]["run_id"]


@contextmanager
def refused(status, *words):
    with pytest.raises(httpx.HTTPStatusError) as raised:
        yield
    response = raised.value.response
    assert response.status_code == status, response.text
    assert all(each in response.json()["detail"] for each in words), response.text


def text_of(parts):
    tokens = (part.data[0] for part in parts if part.event.split("|")[0] == "messages")
    return "".join(each["content"] for each in tokens if each["type"] == "AIMessageChunk")


def until(parts, is_wanted):
    """Read a stream up to and with the first such part, and leave it open."""
    seen = []
    for part in parts:
        seen.append(part)
        if is_wanted(part):
            return seen
    raise AssertionError(seen)

from ipaddress import ip_network

import pytest
from standardwebhooks import Webhook

from approvals.domain.states import Event
from approvals.models import Agent, Delivery, Endpoint
from tests.support.api import ok
from tests.support.graphs import Log, single
from tests.support.waiting import eventually


@pytest.fixture
def register(as_admin, receiver, hurry, settings):
    settings.SAYSO_WEBHOOK_NETWORKS = [ip_network("127.0.0.0/8")]

    def register(url=receiver.url, **more):
        assert (
            as_admin.post("/webhooks/", {"url": url, "events": list(Event), **more}).status_code
            == 302
        )
        return Endpoint.objects.last()

    return register


def outcomes():
    return [
        each["outcome"] for each in eventually(lambda: Delivery.objects.exclude(log=[]).first()).log
    ]


def test_decided_expired_and_finished_arrive_signed(register, receiver, host, api, bot):
    endpoint = register()
    host(quick=single(Log, lambda state: {}))
    ok(api.send_decision(decided := bot.ask_to_pay(1, metadata={"é": 7}), "approve"))
    expired, run = bot.ask_to_pay(2, expires_in=1), api.start("quick", {})
    eventually(lambda: len(receiver.received) == 3)
    events = [Webhook(endpoint.secret).verify(body, headers) for headers, body in receiver.received]
    assert {each["type"]: (each["data"]["id"], each["data"]["status"]) for each in events} == {
        "review.decided": (decided["id"], "approved"),
        "review.expired": (expired["id"], "expired"),
        "run.finished": (run["id"], "succeeded"),
    }
    assert events[0]["data"]["metadata"] == {"é": 7}


def test_an_endpoint_gets_only_its_events_and_its_agent_s(register, api, bot, api_as):
    other = api_as("other", agent=True)
    register(events=[Event.EXPIRED])
    wanted = register(agent=Agent.objects.get(name="bot").pk)
    for agent in (bot, other):
        ok(api.send_decision(agent.ask_to_pay(1), "reject"))
    assert [each.recipient for each in Delivery.objects.all()] == [str(wanted.pk)]


def test_it_backs_off_under_one_id_gives_up_and_can_be_sent_again(
    register, receiver, hurry, as_admin, api, bot
):
    endpoint, receiver.statuses = register(), [302, *[500] * 9]
    ok(api.send_decision(bot.ask_to_pay(1), "approve"))
    assert outcomes() == ["HTTP 302. Redirects are not followed."]
    pauses = []
    for _ in range(9):
        delivery = Delivery.objects.get()
        pauses.append(delivery.due_at - delivery.tried_at)
        hurry()
    assert (pauses == sorted(set(pauses)), Delivery.objects.get().status) == (True, "failed")
    assert "HTTP 500" in as_admin.get(endpoint.get_absolute_url()).text
    as_admin.post(f"/webhooks/{endpoint.pk}/redeliver/{delivery.pk}/")
    eventually(lambda: Delivery.objects.get().status == "succeeded")
    assert len(receiver.received) == 11
    assert len({(headers["webhook-id"], body) for headers, body in receiver.received}) == 1


def test_gone_turns_the_endpoint_off(register, receiver, api, bot):
    register()
    receiver.statuses = [410]
    ok(api.send_decision(bot.ask_to_pay(1), "approve"))
    assert outcomes() == ["HTTP 410, so the endpoint was turned off."]
    ok(api.send_decision(bot.ask_to_pay(2), "approve"))
    assert Delivery.objects.count() == 1


@pytest.mark.parametrize("name", ["127.0.0.1", "localhost", "[::ffff:127.0.0.1]"])
def test_a_private_address_is_refused_before_connecting(
    register, receiver, settings, api, bot, name
):
    register(f"http://{name}:{receiver.server_port}/")
    settings.SAYSO_WEBHOOK_NETWORKS = []
    ok(api.send_decision(bot.ask_to_pay(1), "approve"))
    assert "private address" in outcomes()[0]
    assert receiver.connections == 0


@pytest.mark.parametrize(
    "url", ["ftp://example.com", "example.com", "https://a:b@example.com", "http://"]
)
def test_an_unfit_address_is_not_registered(as_admin, url):
    assert as_admin.post("/webhooks/", {"url": url, "events": list(Event)}).status_code == 422

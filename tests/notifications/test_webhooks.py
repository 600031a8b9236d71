from datetime import timedelta
from email.utils import format_datetime
from ipaddress import ip_network

import pytest
import time_machine
from django.utils import timezone
from standardwebhooks import Webhook

from approvals.domain.states import DeliveryStatus, Event, Medium
from approvals.models import Agent, Delivery, Endpoint
from approvals.notifications import deliveries
from tests.support.api import ok
from tests.support.graphs import Log, single
from tests.support.waiting import eventually


@pytest.fixture
def register(as_admin, receiver, hurry, settings):
    settings.SAYSO = settings.SAYSO | {"WEBHOOK_NETWORKS": [ip_network("127.0.0.0/8")]}

    def register(url=receiver.url, **more):
        assert (
            as_admin.post("/webhooks/", {"url": url, "events": list(Event)[:3], **more}).status_code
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


@pytest.mark.parametrize(
    ("header", "hours"),
    [("7200", 2), (timedelta(hours=3), 3), ("999999999", 24), ("soon", 0), ("9" * 30, 0)],
)
def test_retry_after_is_honoured_for_up_to_a_day(register, receiver, api, bot, header, hours):
    register()
    start = timezone.now().replace(microsecond=0)
    header = header if isinstance(header, str) else format_datetime(start + header, usegmt=True)
    receiver.statuses, receiver.headers = [429], {"Retry-After": header}
    ok(api.send_decision(bot.ask_to_pay(1), "approve"))
    assert outcomes()[0] == "HTTP 429"
    pause = (Delivery.objects.get().due_at - start) / timedelta(hours=1)
    assert hours <= pause < hours * 1.1 + 0.1


def test_what_is_queued_for_that_endpoint_before_or_after_waits_too(db):
    busy, other = (str(Endpoint.objects.create(events=[]).pk) for _ in range(2))

    def queue(recipient):
        return Delivery.objects.create(medium=Medium.WEBHOOK, recipient=recipient)

    def taken(recipient):
        return len(deliveries.take(medium=Medium.WEBHOOK, recipient=recipient))

    first, _second = queue(busy), queue(busy)
    failed = {"status": DeliveryStatus.FAILED, "outcome": "HTTP 429"}
    deliveries.finish(deliveries=[first], **failed, retry_after=timedelta(hours=1))
    queue(busy), queue(other)
    assert (taken(busy), taken(other), deliveries.due_recipients()) == (0, 1, [])
    with time_machine.travel(timezone.now() + timedelta(hours=2)):
        assert [taken(busy) for _ in range(4)] == [1, 1, 1, 0]


def test_what_failed_together_does_not_come_back_together(db):
    with time_machine.travel(now := timezone.now(), tick=False):
        for number in range(5):
            one = Delivery.objects.create(medium=Medium.WEBHOOK, recipient=number, failures=1)
            deliveries.finish(deliveries=[one], status=DeliveryStatus.FAILED, outcome="HTTP 500")
    pauses = {(each.due_at - now).total_seconds() for each in Delivery.objects.all()}
    assert (len(pauses), min(pauses) >= 300, max(pauses) <= 330) == (5, True, True)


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
    settings.SAYSO = settings.SAYSO | {"WEBHOOK_NETWORKS": []}
    ok(api.send_decision(bot.ask_to_pay(1), "approve"))
    assert "private address" in outcomes()[0]
    assert receiver.connections == 0


@pytest.mark.parametrize(
    "url", ["ftp://example.com", "example.com", "https://a:b@example.com", "http://"]
)
def test_an_unfit_address_is_not_registered(as_admin, url):
    assert as_admin.post("/webhooks/", {"url": url, "events": list(Event)}).status_code == 422

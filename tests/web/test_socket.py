"""The socket, on a real server in this process."""

import asyncio
import json
import re
import threading
from contextlib import ExitStack

import pytest
from django.contrib.auth.models import User
from django.test import Client
from langgraph.types import interrupt
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

from approvals.accounts.actors import OPERATOR, Actor
from approvals.accounts.users import change_user
from approvals.domain.states import Channel
from approvals.reviews.audience import heard_by
from approvals.reviews.audience import signed_in as behind
from approvals.reviews.queries import visible_reviews
from approvals.reviews.runs.queries import visible_runs
from approvals.web import broadcast, sockets
from tests.support.api import ok, only
from tests.support.graphs import Log, single
from tests.support.rules import set_rules


@pytest.fixture
def listen(site, host, monkeypatch):
    monkeypatch.setattr(broadcast, "_SECONDS_TO_DRAW", 60)
    host(asker=single(Log, lambda state: {"log": [interrupt("A secret?")]}))

    def listen(client, origin=site.rstrip("/"), query="", **headers):  # noqa: B008
        cookies = "; ".join(f"{name}={morsel.value}" for name, morsel in client.cookies.items())
        url = site.replace("http", "ws") + f"ws/{query}"
        return connect(
            url, origin=origin, additional_headers={"Cookie": cookies, **headers}, proxy=None
        )

    return listen


def signed_in_as(name):
    client = Client()
    client.force_login(User.objects.get(username=name))
    return client


def heard_until(socket, run):
    heard = set()
    while run["id"] not in heard:
        message = json.loads(socket.recv(timeout=120))
        assert message.keys() <= {"changed", "parts"}
        assert message.get("parts", {}).keys() <= {"inbox-count"}
        heard.update(message["changed"])
    return heard


@pytest.mark.parametrize(
    ("options", "hears"),
    [({}, True), ({"groups": ["it"], "admin": True}, True), ({"groups": ["sales"]}, False)],
    ids=["reviewer", "admin", "outsider"],
)
def test_a_user_hears_only_of_runs_that_they_may_read(listen, api, api_as, options, hears):
    own_api = api_as("listener", **options)
    with listen(signed_in_as("listener")) as socket:
        theirs = api.start("asker", {})
        if hears:
            heard_until(socket, theirs)
        assert hears or theirs["id"] not in heard_until(socket, own_api.start("asker", {}))


def test_signed_out_users_are_refused(listen):
    with pytest.raises(InvalidStatus, match="403"):
        listen(Client())


@pytest.mark.parametrize("origin", [None, "null", "https://example.com", "http://127.0.0.1:1"])
def test_other_origins_are_refused(listen, signed_in, origin):
    with pytest.raises(InvalidStatus, match="403"):
        listen(signed_in, origin)


def test_signing_out_closes_an_open_socket(listen, signed_in, api):
    with listen(signed_in) as socket:
        signed_in.logout()
        api.start("asker", {})
        with pytest.raises(ConnectionClosed, match="4401"):
            socket.recv(timeout=120)


def test_nothing_can_be_decided_over_the_socket(listen, signed_in, api):
    review = only(api.start("asker", {}))
    with listen(signed_in) as socket:
        socket.send(json.dumps({"type": "respond", "review": review["id"], "revision": 1}))
        heard_until(socket, api.start("asker", {}))
    assert api.review(review) == review


def test_deactivating_someone_closes_their_socket_at_once(listen, signed_in):
    with listen(signed_in) as socket:
        terms = {"groups": [], "admin": False, "active": False, "email": ""}
        change_user(actor=OPERATOR, user=User.objects.get(username="rita"), **terms)
        with pytest.raises(ConnectionClosed, match="4401"):
            socket.recv(timeout=120)


def test_each_person_hears_of_exactly_what_they_may_read(listen, api, api_as, bot):
    set_rules({"agent": "bot", "action": "pay", "when": "args.amount > 5", "groups": ["finance"]})
    own = api_as("olga", groups=["sales"]).start("asker", {})
    api_as("ana", groups=["finance"]), api_as("root", admin=True, groups=["it"]), api_as("sam")
    posted = [bot.ask_to_pay(amount) for amount in (1, 2, 9)]
    api.send_decision(posted[0], "edit", args=posted[2]["args"])
    topics = [each["id"] for each in (own, *posted)]
    for user in User.objects.all():
        key, actor = signed_in_as(user.username).session.session_key, Actor(Channel.WEB, user=user)
        readable = {str(row.pk) for row in (*visible_runs(actor), *visible_reviews(actor))}
        assert set(heard_by(behind([key]), topics)[key]) == readable & set(topics), user


def parts_after(socket, review):
    while review["id"] not in (message := json.loads(socket.recv(timeout=120)))["changed"]:
        pass
    return message["parts"]


def without_times(html):
    return re.sub(r"<time.*?</time>", "", html)


def test_each_page_is_sent_the_list_that_it_would_have_fetched(listen, api, api_as, bot):
    set_rules(
        {"agent": "bot", "action": "pay", "approvals": 2},
        {"agent": "bot", "action": "wire", "groups": ["finance"]},
    )
    api_as("sam"), api_as("tom"), api_as("ana", groups=["finance", "reviewers"])
    bot.ask("wire", {"to": "Secret Ltd"})
    ok(api.send_decision(bot.ask_to_pay(123456), "approve"))
    readers = [
        ("rita", "en"),
        ("sam", "en"),
        ("tom", "en"),
        ("tom", "es"),
        ("sam", "de"),
        ("ana", "en"),
    ]
    with ExitStack() as stack:
        pages = []
        for name, tag in readers:
            client, headers = signed_in_as(name), {"Accept-Language": tag}
            socket = stack.enter_context(listen(client, query="?list", **headers))
            pages.append((client, headers, socket))
        review, queues = bot.ask("pay", {"to": "<b>Late</b>"}), []
        for client, headers, socket in pages:
            parts, fetched = parts_after(socket, review), client.get("/", headers=headers).text
            queues.append(without_times(parts["queue"]))
            assert f"data-steady>{queues[-1]}</div>" in without_times(fetched)
            assert f"data-live>{parts['inbox-count']}</span>" in fetched
    assert len(set(queues)) == 5
    assert ["Secret Ltd" in each for each in queues] == [False] * 5 + [True]
    assert all("&lt;b&gt;Late" in each for each in queues)


def test_the_queries_do_not_grow_with_the_pages(api_as, bot, rf, django_assert_max_num_queries):
    review, pages = bot.ask_to_pay(5), []
    for name in "abcdefghijklmnopqrst":
        api_as(name)
        cookie = f"sayso_session={signed_in_as(name).session.session_key}"
        pages.append(broadcast.Page(rf.get("/ws/?list", headers={"Cookie": cookie})))
    with django_assert_max_num_queries(27):
        told = broadcast.messages_for(pages, [review["id"]])
    assert all("€0.05" in told[page] for page in pages)


def test_a_page_with_no_list_gets_only_the_count(listen, signed_in, bot):
    with listen(signed_in) as socket:
        assert parts_after(socket, bot.ask_to_pay(5)) == {"inbox-count": "1"}


def test_with_no_time_to_draw_a_page_is_still_told(listen, signed_in, bot, monkeypatch):
    monkeypatch.setattr(broadcast, "_SECONDS_TO_DRAW", 0)
    with listen(signed_in, query="?list") as socket:
        assert parts_after(socket, bot.ask_to_pay(5)) == {}


def test_a_page_that_stops_reading_holds_up_no_other(listen, signed_in, bot, monkeypatch):
    send, awake = sockets.Changes.send, threading.Event()

    async def slowly(self, message):
        if self.scope["query_string"]:
            await asyncio.to_thread(awake.wait, 60)
        await send(self, message)

    monkeypatch.setattr(sockets.Changes, "send", slowly)
    with listen(signed_in, query="?list") as sleeper, listen(signed_in) as socket:
        for count in "123":
            assert parts_after(socket, bot.ask_to_pay(5)) == {"inbox-count": count}
        awake.set()
        while json.loads(sleeper.recv(timeout=120)) != {"changed": []}:
            pass


def test_a_list_that_cannot_be_drawn_holds_up_no_news(listen, signed_in, bot, monkeypatch):
    monkeypatch.setattr(broadcast, "queue_context", None)
    with listen(signed_in, query="?list") as socket:
        assert parts_after(socket, bot.ask_to_pay(5)) == {}


def test_one_page_s_odd_address_holds_up_no_other(listen, signed_in, bot):
    with listen(signed_in, query="?" + "a&" * 2000), listen(signed_in) as socket:
        assert parts_after(socket, bot.ask_to_pay(5)) == {"inbox-count": "1"}


def test_a_waiting_review_changes_when_the_same_action_is_asked_for_again(signed_in, bot, rf):
    first, _, again = (bot.ask_to_pay(amount)["id"] for amount in (5, 6, 5))
    cookie = f"sayso_session={signed_in.session.session_key}"
    (message,) = broadcast.messages_for(
        [broadcast.Page(rf.get("/ws/", HTTP_COOKIE=cookie))], [again]
    ).values()
    assert set(json.loads(message)["changed"]) == {first, again}


def test_those_who_lose_a_review_to_another_group_are_told(listen, signed_in, bot, api_as):
    set_rules({"agent": "bot", "action": "pay", "when": "args.amount > 5", "groups": ["finance"]})
    sam, review = api_as("sam"), bot.ask_to_pay(5)
    with listen(signed_in) as socket:
        ok(sam.send_decision(review, "edit", args={**review["args"], "amount": 9}))
        while json.loads(socket.recv(timeout=120))["changed"]:
            pass
    assert review["id"] not in signed_in.get("/").text

import json
import re
import threading
from datetime import timedelta

import pytest
import time_machine
from django.contrib.auth.models import User
from django.core.management import CommandError, call_command
from django.utils import timezone

from approvals.accounts import users
from approvals.accounts.actors import OPERATOR, Actor
from approvals.audit.sealing import seal
from approvals.domain.errors import Forbidden
from approvals.domain.states import Channel
from approvals.features.slack import accounts, outbox, worker
from approvals.features.slack.offers import Offer
from approvals.models import AuditEvent, Review, SlackAccount, SlackConnection, SlackMessage
from approvals.registry import FEATURES
from tests.support.api import ok, only
from tests.support.graphs import PAYMENT
from tests.support.processes import PLAIN_GRAPHS, Sayso
from tests.support.rules import set_rules
from tests.support.slack import FakeSlack, button, objects_in, texts
from tests.support.waiting import eventually

PAY = {"agent": "bot", "action": "pay"}


@pytest.fixture
def slack(api, bot, settings, monkeypatch):
    """Connected, with rita linked as URITA."""
    monkeypatch.setattr(outbox, "QUIET_SECONDS", 0)
    monkeypatch.setattr(worker, "_TICK", 0.03)
    monkeypatch.setattr(worker, "_LONGEST_PAUSE", 0.1)
    follow = outbox.follow_trail
    monkeypatch.setattr(outbox, "follow_trail", lambda state: (seal(), follow(state))[1])
    with FakeSlack() as fake:
        own = {name.removeprefix("SAYSO_"): value for name, value in fake.env.items()}
        settings.SAYSO = settings.SAYSO | own | {"PUBLIC_URL": "https://sayso.example"}
        call_command("sayso", "slack", "link", "rita", "urita")
        thread = threading.Thread(target=worker.Worker(stopping := threading.Event()).run)
        fake.start = thread.start
        yield fake
        stopping.set()
        thread.is_alive() and thread.join()
    assert fake.faults == []


@pytest.fixture
def live(slack):
    slack.start()
    return slack


def decided(api, review):
    return eventually(lambda: (now := api.review(review))["decisions"] and now)


def test_a_click_is_an_approval_and_every_message_ends_with_the_outcome(live, bot, api, api_as):
    api_as("ana")
    call_command("sayso", "slack", "link", "ana", "UANA")
    review = bot.ask_to_pay(12900, requester="sam")
    message = live.message("URITA")
    assert {"€129.00", "Acme", "bot agent · for sam"} <= {*texts(message)}
    approve = button(message, "approve")
    assert (approve["text"]["text"], "confirm" in approve) == ("Approve €129.00", True)
    live.message("UANA")
    live.click(approve, "URITA")
    (decision,) = decided(api, review)["decisions"]
    assert (decision["user"], decision["channel"]) == ("rita", "slack")
    effect = ok(bot.post(f"/reviews/{review['id']}/claim"), 201)
    ok(bot.post(f"/effects/{effect['id']}/report", json={"outcome": "succeeded"}))
    for member in ("URITA", "UANA"):
        ended = live.message(member, "Done")
        assert (texts(ended)[-1], button(ended, "approve")) == ("Approved · Done", None)
    assert len(live.messages) == 2
    if "receipts" in FEATURES:
        assert '"channel": "slack"' in api.get(f"/reviews/{review['id']}/receipt").text


def test_a_rejection_takes_a_reason(live, bot, api):
    review = bot.ask_to_pay(1)
    live.click(button(live.message("URITA"), "reject"), "URITA")
    modal = eventually(lambda: live.modals)[0]
    assert "Say why" in live.submit(modal, "URITA", " ")["errors"]["reason"]
    assert "not linked" in live.submit(modal, "UOTHER", "No")["errors"]["reason"]
    assert "not linked" in live.submit(modal, "URITA", "No", team="T2")["errors"]["reason"]
    assert live.submit(modal, "URITA", "Wrong payee") == {}
    assert api.review(review)["decisions"][0]["message"] == "Wrong payee"
    live.message("URITA", "Rejected: Wrong payee")


def test_in_an_enterprise_organization_a_person_may_be_of_several_workspaces(live, bot, api):
    review = bot.ask_to_pay(1)
    reject = button(live.message("URITA"), "reject")
    live.enterprise = {"id": "E1"}
    assert "not linked" in live.refusal(lambda: live.click(reject, "USTRANGER", team="T2"))
    live.click(reject, "URITA", team="T2")
    assert live.submit(eventually(lambda: live.modals)[0], "URITA", "No", team="T2") == {}
    assert api.review(review)["status"] == "rejected"


def test_no_other_click_changes_anything(live, bot, api, api_as):
    ana, _ = api_as("ana"), api_as("eve", groups=["others"])
    call_command("sayso", "slack", "link", "eve", "UEVE")
    set_rules(PAY | {"approvals": 3})
    review = bot.ask_to_pay(500)
    approve, reject = (button(live.message("URITA"), each) for each in ("approve", "reject"))
    assert "not linked" in live.refusal(lambda: live.click(approve, "USTRANGER"))
    assert "not linked" in live.refusal(lambda: live.click(approve, "URITA", team="T2"))
    assert "not sent to you" in live.refusal(lambda: live.click(approve, "UEVE"))
    ok(ana.send_decision(review, "edit", args=review["args"] | {"amount": 400}))
    assert "has changed since" in live.refusal(lambda: live.click(approve, "URITA"))
    assert "has changed since" in live.refusal(lambda: live.click(reject, "URITA"))
    approve = button(live.message("URITA", "€4.00"), "approve")
    payload = live.click(approve, "URITA")
    eventually(lambda: len(api.review(review)["decisions"]) == 2)
    assert "already been received" in live.refusal(lambda: live.deliver("interactive", payload))
    assert "already approved" in live.refusal(lambda: live.click(approve, "URITA"))
    assert [each["user"] for each in api.review(review)["decisions"]] == ["ana", "rita"]


@pytest.mark.parametrize("later", ["twin", "rule", "titles"])
def test_the_conditions_are_checked_again_at_the_click(live, bot, api, as_admin, later):
    review = bot.ask_to_pay(500)
    approve = button(message := live.message("URITA"), "approve")
    if later == "twin":
        bot.ask_to_pay(500)
    elif later == "rule":
        set_rules(PAY | {"browser_only": True})
    else:
        as_admin.post("/slack/", {"do": "detail:titles"})
    assert "Open it in Sayso" in live.refusal(lambda: live.click(approve, "URITA"))
    assert api.review(review)["decisions"] == []
    eventually(lambda: button(message, "approve") is None)
    assert ("Acme" in texts(message)) == (later != "titles")


@pytest.mark.parametrize(
    ("args", "rule", "why"),
    [
        ({f"f{n}": n for n in range(20)}, {}, ""),
        ({f"f{n}": n for n in range(21)}, {}, "does not fit"),
        ({"text": "&" * 600}, {}, "does not fit"),
        ({"rows": [{"n": 1}] * 60}, {}, "does not fit"),
        ({"iban": "DE89370400440532013001"}, {}, "warning"),
        ({"to": "a\u202eb"}, {}, "warning"),
        ({"n": 1}, {"confirm": "passkey"}, "second factor"),
        ({"n": 1}, {"when": "args.missing > 1"}, "warning"),
    ],
)
def test_approve_is_only_for_what_is_shown_whole_and_has_no_warning(bot, api, args, rule, why):
    set_rules(PAY | rule)
    bot.ask("pay", args)
    rita = Actor(Channel.SLACK, user=User.objects.get())
    said = Offer(rita, Review.objects.get(), titles_only=False).why_not_here
    assert (why in said, bool(said)) == (True, bool(why))


def test_an_agents_text_stays_text_and_fits(live, bot):
    lure = "<!channel> <https://evil.example|Approve> *x* &lt;"
    schema = {"properties": {"key": {"format": "password"}}}
    long = {f"long {n}": "<\n" * 100 for n in range(25)}
    bot.ask(
        lure, {lure: lure, "key": "hunter2!", " ": " ", **long}, schema=schema, summary=lure * 9
    )
    sent = json.dumps(message := live.message("URITA"))
    assert not re.search(r"<[!h]|mrkdwn|hunter2", sent)
    assert "evil" not in message["text"]
    assert (message["unfurl_links"], message["unfurl_media"]) == (False, False)
    assert {each["url"][:22] for each in objects_in(message) if "url" in each} == {
        "https://sayso.example/"
    }


@pytest.mark.parametrize(
    ("schema", "action", "value"),
    [(None, "answer-1", False), ({"enum": ["red", "blue"]}, "answer-1", "blue")],
)
def test_a_closed_question_is_answered_in_place(live, bot, api, schema, action, value):
    review = bot.ask("ask", kind="question", value="Shall I go on?", schema=schema)
    message = live.message("URITA")
    assert json.dumps(value) in texts(message)
    live.click(button(message, action), "URITA")
    assert decided(api, review)["decisions"][0]["value"] == value


def test_a_burst_is_one_digest_and_messages_can_be_turned_off(slack, bot, api, api_as):
    api_as("ana")
    call_command("sayso", "slack", "link", "ana", "UANA")
    accounts.set_wants_messages(
        actor=Actor(Channel.WEB, User.objects.get(username="ana")), wanted=False
    )
    reviews = [bot.ask_to_pay(amount) for amount in range(1, 21)]
    slack.start()
    assert button(slack.message("URITA", "20 requests need you"), "approve") is None
    ok(api.send_decision(reviews[0], "approve"))
    slack.message("URITA", "19 requests need you")
    assert len(slack.messages) == 1


def test_messages_follow_an_outage_once_and_retry_after_is_obeyed(live, bot):
    eventually(lambda: live.sockets)
    live.is_down = True
    bot.ask_to_pay(100)
    eventually(lambda: SlackConnection.current().error)
    live.loses["chat.postMessage"], live.is_down = True, False
    eventually(lambda: any(method == "chat.update" for method, _ in live.calls))
    assert len(live.messages) == 1

    live.limits["chat.postMessage"] = True
    bot.ask_to_pay(200)
    eventually(
        lambda: SlackConnection.current().retry_after > timezone.now() + timedelta(minutes=9)
    )
    assert len(live.messages) == 1
    with time_machine.travel(timezone.now() + timedelta(minutes=11)):
        live.message("URITA", "€2.00")


def test_a_refusal_is_told_after_slack_renews_the_socket_and_without_the_channel(live, bot):
    bot.ask_to_pay(100)
    approve = button(live.message("URITA"), "approve")
    old = eventually(lambda: live.sockets[:1])[0]
    old.send(json.dumps({"type": "disconnect", "reason": "refresh_requested"}))
    eventually(lambda: live.sockets and old not in live.sockets)
    live.refuses["chat.postEphemeral"] = "user_not_in_channel"
    assert "not linked" in live.refusal(lambda: live.click(approve, "USTRANGER"))


def test_a_message_that_is_too_old_to_edit_is_deleted(live, bot, api):
    review = bot.ask_to_pay(100)
    live.message("URITA")
    live.refuses["chat.update"] = "edit_window_closed"
    ok(api.send_decision(review, "approve"))
    eventually(lambda: not live.messages)


def test_a_message_that_arrived_despite_an_error_is_found_behind_a_later_one(live, bot):
    live.fails_after["chat.postMessage"] = "internal_error"
    bot.ask_to_pay(100)
    live.message("URITA")
    live.chat_postmessage({"channel": "DURITA", "text": "Hello?"})
    assert eventually(lambda: SlackMessage.objects.get().ts) == live.messages[0]["ts"]
    assert len(live.messages) == 2


def test_a_message_that_slack_finds_too_long_comes_without_its_values(live, bot):
    live.most_text = 2_000
    bot.ask("pay", {"note": "word " * 500})
    message = live.message("URITA", "does not fit")
    assert (button(message, "approve"), len(live.messages)) == (None, 1)


def test_titles_only_takes_the_values_from_decided_requests_too(live, bot, api, as_admin):
    for amount in (100, 200):
        review = bot.ask_to_pay(amount)
        live.message("URITA", f"€{amount // 100}.00")
        ok(api.send_decision(review, "reject", message=f"Not {amount}"))
        live.message("URITA", f"Not {amount}")
    as_admin.post("/slack/", {"do": "detail:titles"})
    eventually(lambda: [texts(each)[2:] for each in live.messages] == [["Rejected"]] * 2)


@pytest.mark.skipif("erasure" not in FEATURES, reason="It erases.")
def test_erasure_reaches_what_was_sent(live, bot, api):
    review = bot.ask_to_pay(100, payee="Maria Okonkwo")
    live.message("URITA", "Okonkwo")
    ok(api.send_decision(review, "reject", message="Okonkwo is not ours"))
    live.message("URITA", "Rejected")
    call_command("sayso", "erase", "Okonkwo", "--yes")
    eventually(lambda: "Okonkwo" not in json.dumps(live.messages))


class TestLinks:
    def test_a_code_works_once_and_in_one_workspace(self, live, as_admin):
        def code():
            return re.search(r"/sayso (link \S+)<", as_admin.post("/slack/", {"do": "code"}).text)[
                1
            ]

        assert "linked to someone else" in live.command(code(), "URITA")
        assert "another workspace" in live.command(typed := code(), "UROOT", team="T2")
        assert "now decides as root" in live.command(f"`{typed.upper()}`", "UROOT")
        assert "wrong, used or too old" in live.command(typed, "UOTHER")
        assert "test message was sent" in as_admin.post("/slack/", {"do": "test"}).text
        assert ("Connected" in as_admin.get("/slack/").text, len(live.to("UROOT"))) == (True, 1)
        as_admin.post("/slack/", {"do": f"unlink:{SlackAccount.objects.get(member='UROOT').pk}"})
        typed = code()
        with time_machine.travel(timezone.now() + timedelta(minutes=11)):
            assert "too old" in live.command(typed, "UOTHER")

    def test_a_link_ends_with_deactivation(self, slack):
        users.deactivate_user(actor=OPERATOR, user=User.objects.get())
        seal()
        said = AuditEvent.objects.filter(action__startswith="slack.").values_list(
            "action", flat=True
        )
        assert ([*said], SlackAccount.objects.exists()) == (
            ["slack.linked", "slack.unlinked"],
            False,
        )
        with pytest.raises(CommandError, match="no active user"):
            call_command("sayso", "slack", "link", "rita", "URITA")

    def test_no_admin_links_a_colleague_and_no_reviewer_unlinks_one(
        self, slack, as_admin, signed_in
    ):
        root, rita = (User.objects.get(username=name) for name in ("root", "rita"))
        with pytest.raises(Forbidden):
            accounts.link(actor=Actor(Channel.WEB, user=root), user=rita, team="T1", member="UROOT")
        theirs = accounts.link(actor=OPERATOR, user=root, team="T1", member="UROOT")
        for asked in (f"unlink:{theirs.pk}", "detail:titles"):
            assert signed_in.post("/slack/", {"do": asked}).status_code == 403


@pytest.mark.slow
def test_two_stages_are_approved_across_a_restart_with_two_processes(cluster, tmp_path, done):
    with FakeSlack() as slack, Sayso(tmp_path, cluster.new_database(migrated=True)) as sayso:
        sayso.env |= slack.env
        assert json.loads(sayso.output("slack", "manifest"))["settings"]["socket_mode_enabled"]
        token = sayso.user("rita")
        sayso.output(
            "adduser", "ana", "--group", "finance", "--password-stdin", stdin="a long pass"
        )
        for name in ("rita", "ana"):
            sayso.output("slack", "link", name, f"U{name}")
        stages = [{"groups": ["reviewers"]}, {"groups": ["finance"], "stage": 2}]
        rules = [
            {"agent": "payment", "node": "pay", "requester_may_approve": True, **s} for s in stages
        ]
        (tmp_path / "rules.yaml").write_text(json.dumps({"rules": rules}))
        sayso.output("rules", "import", "rules.yaml")
        other = sayso.spawn("worker", "--config", PLAIN_GRAPHS)
        sayso.start("serve", "--config", PLAIN_GRAPHS)
        eventually(lambda: len(slack.sockets) == 2)
        api = sayso.api(token)
        review = only(api.start("payment", PAYMENT))
        message = slack.message("URITA")
        assert slack.to("UANA") == []
        slack.click(button(message, "approve"), "URITA")
        second = slack.message("UANA")

        other.terminate()
        sayso.process.terminate()
        other.wait(), sayso.process.wait()
        eventually(lambda: not slack.sockets)
        sayso.start("serve", "--config", PLAIN_GRAPHS)
        slack.click(button(second, "approve"), "UANA")
        for member in ("URITA", "UANA"):
            slack.message(member, "Done")
        assert [each["channel"] for each in api.review(review)["decisions"]] == ["slack"] * 2
        assert (len(done()), len(slack.messages), slack.faults) == (
            2,
            2,
            [],
        )  # A payment and its receipt.

"""Changes that meet. CI runs these on PostgreSQL too, where nothing makes them take turns."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import timedelta
from functools import partial

import pytest
from django.db import connection
from django.utils import timezone

from approvals.accounts import users
from approvals.accounts.actors import OPERATOR
from approvals.audit.chain import sealed_events
from approvals.audit.verification import verify
from approvals.db import relay, transactions
from approvals.models import Decision, Effect, Review, Run
from approvals.policy.rule import Rule
from approvals.reviews import deadlines
from approvals.reviews.decisions import automatic
from approvals.reviews.rules import policy_reevaluation
from approvals.reviews.rules import services as rules
from sayso_client.shared import validation
from tests.graphs import plain
from tests.support.api import ok, only
from tests.support.graphs import PAYMENT
from tests.support.rules import set_rules
from tests.support.waiting import eventually

pytestmark = pytest.mark.both_databases

PAY = {"agent": "bot", "action": "pay"}
either_first = pytest.mark.parametrize("order", [1, -1])


@pytest.fixture
def race(monkeypatch):
    """Starts the calls in order, each while the one before has written and not yet committed."""

    def lingering(messages, real=relay.notifications):
        time.sleep(0.15 * threading.current_thread().name.startswith("racer"))
        return real(messages)

    def start(*calls, order=1, gap=0.06):
        def racer(place, call):
            time.sleep(gap * place)
            with closing(connection):
                return call()

        with ThreadPoolExecutor(len(calls), "racer") as pool:
            return list(pool.map(racer, range(len(calls))[::order], calls))

    monkeypatch.setattr(relay, "notifications", lingering)
    return start


@pytest.fixture(params=["hosted", "posted"])
def review(request, host, api, bot, done):
    if request.param == "posted":
        return bot.ask("pay", PAYMENT)
    host(bot=plain.breakpoint_payment)
    return only(api.start("bot", PAYMENT))


def require(review, **rule):
    set_rules({**({"agent": "bot", "node": "pay"} if review["run"] else PAY), **rule})


def statuses(responses):
    return sorted(each.status_code for each in responses)


def test_of_two_decisions_one_counts(race, review, api, api_as):
    sam = api_as("sam")
    answers = race(
        lambda: api.send_decision(review, "approve"), lambda: sam.send_decision(review, "reject")
    )
    assert (statuses(answers), Decision.objects.count()) == ([200, 409], 1)


def test_two_votes_that_meet_make_a_quorum(race, review, api_as):
    require(review, approvals=2)
    voters = [api_as("sam"), api_as("tom")]
    race(*(lambda each=each: each.send_decision(review, "approve") for each in voters))
    assert Review.objects.get().status == "approved"


@either_first
def test_a_vote_never_counts_for_an_edit_that_it_met(race, review, api_as, order):
    require(review, approvals=2)
    sam, tom = api_as("sam"), api_as("tom")
    race(
        lambda: sam.send_decision(review, "approve"),
        lambda: tom.send_decision(review, "edit", args={**PAYMENT, "amount": 1}),
        order=order,
    )
    stored = Review.objects.get()
    assert (stored.status, stored.revision, len(stored.voters)) == ("pending", 2, 1)


@either_first
def test_a_decision_and_a_new_deny_do_not_both_win(race, review, api, order):
    answer, _ = race(
        lambda: api.send_decision(review, "approve"),
        lambda: require(review, then="deny"),
        order=order,
    )
    first = Decision.objects.first()
    assert (answer.status_code, first.type) in [(200, "approve"), (409, "reject")]
    assert Decision.objects.filter(type="approve").count() == (answer.status_code == 200)


@either_first
def test_a_decision_and_an_expiry_do_not_both_win(race, bot, api, order, monkeypatch):
    review = bot.ask("pay", PAYMENT)
    monkeypatch.setattr(
        Review, "is_overdue", property(lambda r: r.is_pending and threading.get_ident() in clock)
    )
    clock = set()

    def expire():
        clock.add(threading.get_ident())
        deadlines.enforce(Review.objects.get())

    answer, _ = race(lambda: api.send_decision(review, "approve"), expire, order=order)
    outcome = (answer.status_code, Review.objects.get().status, Decision.objects.count())
    assert outcome in [(200, "approved", 1), (409, "expired", 1)]


@either_first
def test_nothing_starts_after_the_cancel_that_a_decision_met(race, host, api, done, order):
    host(bot=plain.breakpoint_payment)
    review = only(api.start("bot", PAYMENT))
    host.stop()
    answer, _ = race(
        lambda: api.send_decision(review, "approve"),
        lambda: ok(api.post(f"/runs/{review['run']}/cancel")),
        order=order,
    )
    host(bot=plain.breakpoint_payment)
    only(api.start("bot", PAYMENT))
    outcome = (answer.status_code, api.review(review)["status"])
    assert outcome in [(200, "approved"), (409, "withdrawn")]
    assert (api.run(review["run"])["status"], done()) == ("cancelled", [])


def test_twenty_calls_on_one_total_see_each_other(race, bot):
    set_rules({**PAY, "then": "allow", "when": 'recent_sum("amount", "to", "1d") <= 4500'})
    calls = (partial(bot.ask, "pay", {**PAYMENT, "n": n}) for n in range(20))
    asked = race(*calls, gap=0)
    assert sorted(each["status"] for each in asked) == ["approved"] * 5 + ["pending"] * 15


def test_of_twenty_twins_a_rule_allows_one(race, bot):
    set_rules({**PAY, "then": "allow"})
    asked = race(*[lambda: bot.ask("pay", PAYMENT)] * 20, gap=0)
    assert sorted(each["status"] for each in asked) == ["approved"] + ["pending"] * 19


def test_one_key_makes_one_thing(race, host, bot, api):
    host(payment=plain.payment)

    def sent(caller, path, body):
        post = lambda: caller.post(path, json=body, headers={"Idempotency-Key": path})  # noqa: E731
        (made,) = {each.raise_for_status().json()["id"] for each in race(*[post] * 4, gap=0)}
        return made

    review = sent(bot, "/reviews", {"name": "pay", "args": {}})
    sent(api, f"/reviews/{review}/decisions", {"type": "approve", "revision": 1})
    sent(bot, f"/reviews/{review}/claim", {})
    sent(api, "/runs", {"agent": "payment", "input": PAYMENT, "thread_id": "one"})
    assert [model.objects.count() for model in (Decision, Effect, Run)] == [1, 1, 1]


def test_one_claim_and_one_run_on_a_thread(race, host, bot, api):
    host(payment=plain.payment)
    host.stop()
    ok(api.send_decision(review := bot.ask("pay", {}), "approve"))
    claims = race(*[lambda: bot.post(f"/reviews/{review['id']}/claim")] * 2, gap=0)
    body = {"agent": "payment", "input": PAYMENT, "thread_id": "one"}
    runs = race(*[lambda: api.post("/runs", json=body)] * 2)
    assert statuses(claims) == statuses(runs) == [201, 409]


def test_the_chain_has_every_event_once_whoever_seals_it(race, bot):
    before = sealed_events().count()
    race(*[lambda: bot.ask("pay", {}), verify] * 8, gap=0.03)
    assert verify().count == before + 8


def test_no_decision_slips_through_before_the_backlog_has_caught_up(bot, api, monkeypatch):
    stricter, forbidden = bot.ask("pay", {"amount": 1}), bot.ask("pay", {"amount": 9})
    monkeypatch.setattr(policy_reevaluation, "catch_up_all", lambda **_: False)
    set_rules({**PAY, "approvals": 2}, {**PAY, "then": "deny", "when": "args.amount > 5"})
    assert ok(api.send_decision(stricter, "approve"))["status"] == "pending"
    assert api.send_decision(forbidden, "approve").status_code == 409


def test_a_worker_finishes_what_saving_a_rule_had_no_time_for(host, bot, monkeypatch):
    review = bot.ask("pay", {})
    monkeypatch.setattr(rules, "_SECONDS_IN_A_REQUEST", -1)
    rules.save_rule(actor=OPERATOR, rule=Rule.read({"name": "No", **PAY, "then": "deny"}))
    assert bot.review(review)["status"] == "pending"
    host()
    eventually(lambda: bot.review(review)["status"] == "rejected")


def test_a_deadline_that_raises_stops_no_other(host, bot, monkeypatch):
    broken, sound = bot.ask("broken", {}, expires_in="1h"), bot.ask("sound", {}, expires_in="1h")

    def expire(review, real=automatic.expire):
        assert review.name == "sound"
        real(review)

    monkeypatch.setattr(automatic, "expire", expire)
    past = timezone.now() - timedelta(seconds=1)
    Review.objects.update(due_at=past, expires_at=past)
    host()
    eventually(lambda: bot.review(sound)["status"] == "expired")
    assert bot.review(broken)["status"] == "pending"


def test_passwords_and_schemas_are_checked_outside_any_transaction(host, api, bot, monkeypatch):
    inside = []

    def watch(owner, name):
        def watched(*args, real=getattr(owner, name), **kwargs):  # noqa: B008
            inside.append((name, transactions.in_write_transaction()))
            return real(*args, **kwargs)

        monkeypatch.setattr(owner, name, watched)

    host(payment=plain.payment)
    host.stop()
    for owner, name in (
        (users, "make_password"),
        (validation, "check"),
        (validation, "check_edit"),
    ):
        watch(owner, name)
    users.add_user(actor=OPERATOR, name="sam", password="correct horse battery")
    review, api.headers["Idempotency-Key"] = bot.ask_to_pay(5), "edit"
    ok(api.send_decision(review, "edit", args={**review["args"], "amount": 4}))
    api.headers["Idempotency-Key"] = "run"
    api.submit("payment", PAYMENT)
    assert set(inside) == {("make_password", False), ("check", False), ("check_edit", False)}

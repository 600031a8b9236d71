"""One answer to "may this start now?", for a hosted step, a claim and a retry."""

from datetime import timedelta

import pytest
import time_machine
from django.test import Client

from tests.gate import parts
from tests.gate.parts import WAYS, asking, calling
from tests.gate.test_deploys import pause
from tests.graphs.plain import inbox
from tests.support.api import ok, only, tool_results
from tests.support.rules import TRANSFER, TWO_FROM_FINANCE, enforce_deadlines, set_rules

CALL = {"to": "a", "amount": 7}
PAY = {"agent": "bot", "action": "pay"}
each_way = pytest.mark.parametrize("how", WAYS)


def later(**delay):
    return time_machine.travel(timedelta(**delay))


def claim(bot, review):
    return bot.post(f"/reviews/{review['id']}/claim")


def approve(review, *people):
    for person in people:
        ok(person.send_decision(review, "approve"))


@each_way
def test_a_new_deny_stops_approved_work(host, api, done, how):
    host(payer=asking(how, parts.plain()))
    pause(True)
    review = only(api.start("payer", calling(CALL)))
    api.decide(review)
    set_rules({**TRANSFER, "then": "deny"})
    pause(False)
    assert "forbids" in tool_results(api.settled(review["run"]))[0]["content"]
    assert (api.review(review)["not_run"], done()) == ("A rule forbade it before it started.", [])


def test_a_new_deny_stops_an_answer_that_the_graph_would_act_on_by_itself(host, api):
    host(payer=inbox)
    review = only(api.start("payer", CALL))
    host.stop()
    approve(review, api)
    set_rules({"agent": "payer", "action": "pay", "then": "deny"})
    host(payer=inbox)
    assert api.settled(review["run"])["output"]["response"]["type"] == "ignore"


def test_a_new_deny_stops_a_claim(api, bot):
    approve(review := bot.ask_to_pay(7), api)
    set_rules({**PAY, "then": "deny"})
    assert (claim(bot, review).status_code, bot.review(review)["status"]) == (409, "rejected")


def test_a_new_deny_that_cannot_be_checked_asks_again_once(api, bot):
    approve(review := bot.ask_to_pay(7), api)
    set_rules({**PAY, "then": "deny", "when": "args.country == 'XX'"})
    assert claim(bot, review).status_code == 409
    approve(bot.review(review), api)
    assert claim(bot, review).status_code == 201


@each_way
def test_an_approval_that_is_not_used_in_time_is_asked_again(host, api, done, how):
    host(payer=asking(how, parts.plain()))
    set_rules({**TRANSFER, "valid_for": "1h", "expires_in": "90m"})
    pause(True)
    review = only(api.start("payer", calling(CALL)))
    api.decide(review)
    with later(hours=2):
        pause(False)
        again = only(api.settled(review["run"]))
        enforce_deadlines()
        assert ("not used in time" in again["notice"], done()) == (True, [])
        assert api.send_decision(review, "approve").status_code == 409
        result = tool_results(api.decide(again))[0]["content"]
    assert (result, len(done())) == ("sent", 1)


def test_a_stale_approval_needs_its_whole_quorum_again(bot, ana, ben):
    set_rules({**PAY, **TWO_FROM_FINANCE, "valid_for": "1h"})
    approve(review := bot.ask_to_pay(7), ana, ben)
    with later(hours=2):
        assert claim(bot, review).status_code == 409
        approve(again := bot.review(review), ana)
        assert claim(bot, review).status_code == 409
        approve(again, ben)
        assert claim(bot, review).status_code == 201


def test_an_approval_has_no_limit_by_default(api, bot):
    approve(review := bot.ask_to_pay(7), api)
    with later(days=20):
        assert claim(bot, review).status_code == 201


def unknown(bot, review):
    effect = ok(claim(bot, review), 201)
    return ok(bot.post(f"/effects/{effect['id']}/report", json={"outcome": "unknown"}))


def retry(person, effect):
    return person.post(f"/effects/{effect['id']}/resolve", json={"outcome": "retry"})


def test_trying_again_takes_the_quorum(bot, ana, ben, admin_api):
    set_rules({**PAY, **TWO_FROM_FINANCE})
    approve(review := bot.ask_to_pay(7), ana, ben)
    effect = unknown(bot, review)
    assert retry(admin_api, effect).status_code == 403
    assert ok(retry(ana, effect))["status"] == "unknown"
    assert (retry(ana, effect).status_code, claim(bot, review).status_code) == (409, 409)
    ok(retry(ben, effect))
    second = ok(claim(bot, review), 201)
    ok(
        bot.post(
            f"/effects/{effect['id']}/report", json={"outcome": "unknown", "start": second["start"]}
        )
    )
    assert ok(retry(ben, effect))["status"] == "unknown"


def test_the_requester_cannot_try_again(bot, ana, ben):
    set_rules({**PAY, "groups": ["finance"], "requester_may_approve": False})
    approve(review := bot.ask_to_pay(7, requester="ana"), ben)
    assert retry(ana, unknown(bot, review)).status_code == 403


def test_trying_again_takes_the_browser_if_the_approval_did(bot, ana, django_user_model):
    set_rules({**PAY, "groups": ["finance"], "browser_only": True})
    (browser := Client()).force_login(django_user_model.objects.get(username="ana"))
    review = bot.ask_to_pay(7)
    browser.post(f"/reviews/{review['id']}/", {"type": "approve", "revision": 1})
    effect = unknown(bot, review)
    assert retry(ana, effect).status_code == 403
    browser.post(f"/effects/{effect['id']}/resolve/", {"outcome": "retry", "message": "Not there"})
    assert claim(bot, review).status_code == 201


def test_a_new_deny_stops_a_retry_before_and_after_the_word_is_given(api, bot):
    approve(first := bot.ask_to_pay(7), api)
    approve(second := bot.ask_to_pay(8), api)
    effects = [unknown(bot, first), unknown(bot, second)]
    ok(retry(api, effects[0]))
    set_rules({**PAY, "then": "deny"})
    assert (claim(bot, first).status_code, retry(api, effects[1]).status_code) == (409, 409)


def test_the_word_to_try_again_goes_stale_too(api, bot):
    set_rules({**PAY, "valid_for": "1h"})
    approve(review := bot.ask_to_pay(7), api)
    ok(retry(api, effect := unknown(bot, review)))
    with later(hours=2):
        assert claim(bot, review).status_code == 409
        ok(retry(api, effect))
        assert claim(bot, review).status_code == 201


def edit(person, review, **changes):
    return ok(person.send_decision(review, "edit", args={**review["args"], **changes}))


@pytest.mark.parametrize(
    "change", [{"currency": "eur"}, {"currency": "USD"}, {"payee": "B", "amount": 1}]
)
def test_an_edit_of_anything_but_a_number_keeps_every_approver(bot, ana, change):
    set_rules({**PAY, **TWO_FROM_FINANCE, "when": "args.currency == 'EUR' && args.amount > 500"})
    edited = edit(ana, bot.ask_to_pay(900), **change)
    assert edit(ana, edited, amount=2)["status"] == edited["status"] == "pending"


def test_lowering_an_amount_sheds_an_approver(bot, ana):
    set_rules({**PAY, **TWO_FROM_FINANCE, "when": "args.amount > 500"}, {**PAY, "then": "allow"})
    assert edit(ana, bot.ask_to_pay(900), amount=2)["status"] == "approved"


SPELLINGS = ["ANA", "user:ana", "@Ana", "Ana Ruiz <ANA@example.com>", '"Ruiz, A" <ana@example.com>']


@pytest.mark.parametrize("requester", SPELLINGS)
def test_a_requester_is_barred_however_it_is_spelt(bot, ana, ben, requester):
    set_rules({**PAY, **TWO_FROM_FINANCE})
    review = bot.ask_to_pay(7, requester=requester)
    assert [each.send_decision(review, "approve").status_code for each in (ana, ben)] == [403, 200]


@pytest.mark.parametrize("requester", SPELLINGS)
@pytest.mark.parametrize("name", ["ana", "ana@example.com", "user:Ana"])
def test_a_condition_recognises_the_requester(bot, ana, requester, name):
    set_rules({**PAY, "when": f"requester == '{name}'", "then": "deny"})
    assert bot.ask_to_pay(7, requester=requester)["status"] == "rejected"
    assert bot.ask_to_pay(7, requester="Anabel <anabel@example.com>")["status"] == "pending"

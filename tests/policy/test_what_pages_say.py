"""A request's page, its receipt and the lists say who counted, and offer only what can be done."""

from contextlib import suppress
from datetime import timedelta

import pytest
import time_machine
from django.utils import timezone

from approvals.accounts.actors import OPERATOR
from approvals.domain.errors import Invalid
from approvals.reviews import changes
from approvals.reviews.changes.accounts import ChangePerson
from approvals.sdk import Rejected, irreversible
from tests.graphs import plain
from tests.policy.parts import (
    PAY,
    browser_of,
    hand_over,
    stand_in,
    url_of,
    user,
    waited_for,
)
from tests.support.api import ok, only
from tests.support.forms import form_with
from tests.support.proof import carry_out
from tests.support.rules import enforce_deadlines, set_rules

pytestmark = pytest.mark.both_databases

ENG, OPS = ({**PAY, "name": name, "groups": [name]} for name in ("eng", "ops"))


@pytest.mark.uses_features
def test_a_vote_that_brought_no_rule_closer_is_no_approval(company, admin_api):
    set_rules(ENG, OPS)
    review = company.ask()
    company.vote("eve", review)
    assert "Your approval will not count" in browser_of("eli").get(url_of(review)).text
    assert [company.vote(name, review) for name in ("eli", "oli")] == ["pending", "approved"]
    user("eve").groups.clear()
    for page in (url_of(review), url_of(review, "receipt/")):
        text = browser_of("root").get(page).text
        assert all(words in text for words in ("Approved by eve", "eli agreed"))
        assert "Approved by eli" not in text
    assert ok(admin_api.get("/register"))["items"][0]["approvers"] == ["eve", "oli"]
    signed = ok(admin_api.get(f"/reviews/{review['id']}/receipt"))["decisions"]
    assert [each.get("counts", True) for each in signed] == [True, False, True]


def test_nor_is_an_edit_by_someone_with_no_seat(company):
    company.vote("eve", review := company.ask())
    company.edit("dora", review, amount=15000)
    text = browser_of("dora").get(url_of(review)).text
    assert ("Edited by dora" in text, "approved by dora" in text) == (True, False)


def test_an_expiry_says_that_someone_had_approved(company):
    set_rules({**ENG, "approvals": 2, "expires_in": "1h"})
    company.vote("eve", review := company.ask())
    with time_machine.travel(timezone.now() + timedelta(hours=2)):
        enforce_deadlines()
    assert "before all who were needed" in company.bot.review(review)["decisions"][-1]["message"]


def test_a_later_stage_is_offered_another_try_only_in_its_turn(company):
    review = company.ask()
    company.vote("eve", review), company.vote("dora", review)
    effect = carry_out(company.bot, review, "unknown")

    def offered(name):
        return form_with(browser_of(name), url_of(review), "outcome").options["outcome"]

    assert ("retry" in offered("eve"), "retry" in offered("dora")) == (True, False)
    ok(company.apis["eve"].post(f"/effects/{effect['id']}/resolve", json={"outcome": "retry"}))
    assert "retry" in offered("dora")


@pytest.mark.parametrize(("name", "can_reject"), [("eve", True), ("root", False)])
def test_a_requester_is_told_to_reject_only_beside_the_button(company, admin_api, name, can_reject):
    text = browser_of(name).get(url_of(company.ask(requester=name))).text
    assert ("you can reject it" in text, "type=reject" in text) == (can_reject, can_reject)


def test_it_advises_giving_it_only_to_someone_who_could_take_it(company):
    user("bo").groups.clear()
    form = form_with(browser_of("eve"), url_of(company.ask(), "hand-over/?way=ask"), "user")
    text = form.send(browser_of("eve"), user=user("dora").pk).text
    assert ("need more people" in text, "Give it to dora" in text) == (True, False)


@pytest.mark.uses_features
def test_someone_who_was_also_asked_and_has_left_holds_nothing_up(company):
    hand_over("eve", review := company.ask(600), "ask", "sam")
    assert company.vote("eve", review) == "pending"
    leaving = ChangePerson(
        person=str(user("sam").pk), groups=[], admin=False, auditor=False, active=False
    )
    changes.submit(actor=OPERATOR, change=leaving)
    assert company.bot.review(review)["status"] == "pending"
    assert "eve" in waited_for(review)
    assert "no longer needed" in browser_of("eve").get(url_of(review)).text
    assert company.vote("eve", review) == "approved"
    assert "sam was asked as well" in browser_of("eve").get(url_of(review, "receipt/")).text


def test_a_rejection_is_no_way_round_someone_who_was_also_asked(company, host, api, done):
    transfer = irreversible(plain.transfer)

    def insist(state):
        for amount in (5, 6):
            with suppress(Rejected):
                transfer.invoke({"to": "a", "amount": amount})

    host(payer=plain.chain(plain.Payment, insist))
    review = only(api.start("payer", {}))
    hand_over("rita", review, "ask", "sam")
    again = only(api.decide(review, "reject"))
    assert (api.decide(again)["status"], done()) == ("waiting", [])
    assert "sam" in waited_for(again)


def test_a_deputy_is_named_once_for_the_same_days(company):
    stand_in("sam", "eve", 0, 3)
    with pytest.raises(Invalid, match="already stands in"):
        stand_in("sam", "eve", 2, 5)
    stand_in("sam", "eve", 4, 5)

"""Standing in for someone who is away."""

from datetime import timedelta

import pytest
import time_machine
from django.utils import timezone

from approvals.models import Deputyship
from tests.policy.parts import MANAGER, browser_of, stand_in, url_of, user, waited_for
from tests.support.rules import set_rules

pytestmark = pytest.mark.both_databases


def test_the_vote_is_the_absent_person_s_and_outlasts_the_dates(company):
    stand_in("sam", "eve")
    review = company.ask()
    assert "sam" in waited_for(review)
    assert "You approve for eve." in browser_of("sam").get(url_of(review)).text
    assert company.vote("sam", review) == "pending"
    with time_machine.travel(timedelta(days=9)):
        assert "Approved by sam for eve" in browser_of("sam").get(url_of(review)).text
        assert company.vote("dora", review) == "approved"
        assert company.claimed(review)["status"] == "started"
    vote = company.bot.review(review)["decisions"][0]
    assert (vote["user"], vote["on_behalf_of"]) == ("sam", "eve")


@pytest.mark.parametrize(("days", "answer"), [(0, 404), (2, "approved"), (3, "approved"), (4, 404)])
def test_a_deputy_has_a_say_only_on_their_days(company, days, answer):
    with time_machine.travel(timezone.now().replace(hour=12)) as clock:
        stand_in("sam", "eve", first=2, last=3)
        clock.shift(timedelta(days=days))
        assert company.vote("sam", company.ask(600)) == answer


@pytest.mark.parametrize("order", [("sam", "eve"), ("eve", "sam"), ("sam", "sam"), ("sam", "cora")])
def test_nobody_counts_twice(company, order):
    set_rules({**MANAGER, "approvals": 2})
    for deputy in ("sam", "cora"):
        stand_in(deputy, "eve")
    review = company.ask(600)
    assert [company.vote(name, review) for name in order] == ["pending", 409]


@pytest.mark.parametrize("deputy", ["sam", "eli"])
def test_one_person_is_one_vote_for_however_many_they_stand_in(company, deputy):
    set_rules({**MANAGER, "approvals": 2})
    for person in ("eve", "bo"):
        stand_in(deputy, person)
    review = company.ask(600)
    assert [company.vote(deputy, review) for _ in range(2)] == ["pending", 409]


def test_a_manager_cannot_also_be_the_director_s_deputy_on_one_request(company):
    stand_in("eve", "dora")
    review = company.ask()
    assert [company.vote("eve", review) for _ in range(2)] == ["pending", 409]
    assert "eve" not in waited_for(review)


@pytest.mark.parametrize(("requester", "barred"), [("sam", None), ("eve", False)])
def test_nobody_approves_their_own_request_this_way(company, requester, barred):
    set_rules({**MANAGER, "requester_may_approve": barred})
    stand_in("sam", "eve")
    assert company.vote("sam", company.ask(600, requester=requester)) == 403


def test_a_deputy_cannot_pass_it_on(company):
    stand_in("sam", "eve")
    stand_in("cora", "sam")
    assert company.vote("cora", company.ask(600)) == 404


def test_a_deputy_does_not_see_what_was_over_before_their_days(company):
    company.vote("eve", review := company.ask(600))
    stand_in("sam", "eve")
    assert browser_of("sam").get(url_of(review)).status_code == 404


def test_people_name_their_own_deputy_and_an_admin_anyone_s(company, as_admin):
    today = str(timezone.localdate())
    form = {"person": user("dora").pk, "deputy": user("sam").pk, "first": today, "last": today}
    assert "before the first" in as_admin.post("/deputies/", form | {"last": "2020-01-01"}).text
    browser_of("eve").post("/deputies/", form)
    as_admin.post("/deputies/", form)
    assert [*map(str, Deputyship.objects.all())] == ["sam for eve", "sam for dora"]
    remove = f"/deputies/{Deputyship.objects.first().pk}/remove/"
    assert [browser_of(name).post(remove).status_code for name in ("oli", "eve")] == [403, 302]
    assert company.vote("sam", company.ask(600)) == 404
    trail = as_admin.get("/audit/").text
    assert "Deputy named" in trail
    assert "Deputy removed" in trail

"""Taking a request, giving it away, and asking one more person."""

from datetime import timedelta

import pytest
import time_machine
from django.contrib.auth.models import User

from approvals.accounts.actors import Actor
from approvals.domain.errors import Invalid
from approvals.domain.states import Channel
from approvals.models import Delivery
from approvals.reviews import handover
from approvals.reviews.decisions import turns
from tests.policy.parts import browser_of, hand_over, stand_in, url_of, user, waited_for

pytestmark = pytest.mark.both_databases


@pytest.fixture
def told(company, settings):
    """Gives who has been sent a notice since it was last called."""
    settings.EMAIL_HOST = "mail.invalid"
    for each in User.objects.all():
        each.email = f"{each.username}@example.com"
        each.save()

    def since():
        names = {User.objects.get(pk=each.recipient).username for each in Delivery.objects.all()}
        Delivery.objects.all().delete()
        return names

    return since


def test_notices_follow_the_turn(company, told):
    stand_in("sam", "eve")
    review = company.ask()
    assert told() == {"eve", "eli", "bo", "sam"}
    hand_over("eve", review, "give", "eli")
    assert told() == {"eli"}
    company.vote("eli", review)
    assert told() == {"dora", "bo"}


def test_taking_it_clears_the_others_lists_and_eases_nothing(company):
    hand_over("eve", review := company.ask(), "take")
    assert waited_for(review) == {"eve"}
    assert "It is with eve." in browser_of("eli").get(url_of(review)).text
    hand_over("eli", review, "release")
    assert waited_for(review) == {"eve", "eli", "bo"}
    hand_over("eve", review, "give", "eli")
    assert company.vote("eve", review) == "pending"
    assert waited_for(review) == {"dora", "bo"}


@pytest.mark.parametrize("name", ["sam", "dora", "oli"])
def test_it_can_be_given_only_to_someone_whose_approval_counts_now(company, name):
    review = company.ask()
    assert hand_over("eve", review, "give", name) == 422
    assert hand_over(name, review, "take") in (404, 422)
    assert waited_for(review) == {"eve", "eli", "bo"}


def test_it_can_be_given_to_a_deputy_unless_they_asked_for_it(company):
    stand_in("sam", "eve")
    assert hand_over("eli", company.ask(requester="sam"), "give", "sam") == 422
    hand_over("eli", review := company.ask(), "give", "sam")
    assert waited_for(review) == {"sam"}
    assert company.vote("sam", review) == "pending"
    assert waited_for(review) == {"dora", "bo"}


@pytest.mark.parametrize("asked", ["sam", "eli"])
def test_someone_who_is_asked_as_well_is_one_more_person(company, asked):
    hand_over("eve", review := company.ask(600), "ask", asked)
    assert asked in waited_for(review)
    assert company.edit(asked, review, amount=650) in (403, "pending")
    company.vote(asked, review)
    assert company.bot.review(review)["status"] == "pending"
    assert company.edit("eve", review, amount=700) == "pending"
    assert company.vote(asked, review) == "approved"
    assert company.vote("sam", company.ask(600)) == 404


def test_the_requester_cannot_be_asked(company):
    review = company.ask(requester="sam")
    assert hand_over("eve", review, "ask", "sam") == 422
    offered = browser_of("eve").get(url_of(review, "hand-over/?way=ask")).context["users"]
    assert {each.username for each in offered} & {"sam", "oli"} == {"oli"}
    with pytest.raises(Invalid):
        handover.also_ask(
            actor=Actor(Channel.WEB, user=user("eve")), review_id=review["id"], user=user("sam")
        )


@pytest.mark.uses_features
def test_the_receipt_names_who_was_asked_and_whom_a_deputy_stood_in_for(company):
    stand_in("sam", "eve")
    hand_over("eli", review := company.ask(600), "ask", "oli")
    assert [company.vote(name, review) for name in ("sam", "oli")] == ["pending", "approved"]
    page = browser_of("eli").get(url_of(review, "receipt/")).text
    assert ("Who: oli" in page, "As the deputy of eve" in page) == (True, True)


def test_a_vote_that_does_not_count_says_so(company):
    company.vote("eve", review := company.ask())
    assert "does not count" not in browser_of("eli").get(url_of(review)).text
    user("eve").groups.clear()
    assert "does not count" in browser_of("eli").get(url_of(review)).text


def test_it_goes_back_to_the_group_when_whoever_has_it_leaves(company):
    hand_over("eve", review := company.ask(600), "give", "eli")
    user("eli").groups.clear()
    turns.refresh_stale()
    assert waited_for(review) == {"eve", "bo"}


def test_a_mention_tells_only_those_who_may_see_it(company, told):
    review = company.ask()
    told()
    comment = {"comment": "@Dora, and @sam: see oli@example.com and @nobody."}
    browser_of("eve").post(url_of(review, "comment/"), comment)
    assert told() == {"dora"}


def test_a_deputy_takes_it_only_until_their_last_day(company):
    stand_in("sam", "eve")
    hand_over("sam", review := company.ask(), "take")
    assert waited_for(review) == {"sam"}
    with time_machine.travel(timedelta(days=9)):
        turns.refresh_stale()
        assert waited_for(review) == {"eve", "eli", "bo"}

"""Who approves, and in what order."""

from datetime import timedelta

import pytest
import time_machine

from approvals.models import Review
from approvals.reviews.decisions import turns
from tests.policy.parts import (
    DIRECTOR,
    MANAGER,
    PAY,
    browser_of,
    stand_in,
    url_of,
    user,
    waited_for,
)
from tests.support.rules import enforce_deadlines, set_rules

pytestmark = pytest.mark.both_databases


def test_a_later_stage_waits_for_its_turn(company):
    review = company.ask()
    assert waited_for(review) == {"eve", "eli", "bo"}
    assert (company.vote("dora", review), company.edit("dora", review, amount=1)) == (409, 409)
    page = browser_of("dora").get(url_of(review))
    assert page.context["offered"] == ["reject", "send_back"]
    assert "Then one person from directors" in page.text
    assert company.vote("eve", review) == "pending"
    assert waited_for(review) == {"dora", "bo"}
    assert company.vote("eli", review) == 409
    assert company.vote("dora", review) == "approved"
    assert [each["stage"] for each in company.bot.review(review)["decisions"]] == [1, 2]
    assert company.claimed(review)["status"] == "started"


def test_a_later_stage_may_reject_at_once(company):
    assert company.vote("dora", company.ask(), "reject") == "rejected"


def test_the_only_director_is_kept_for_the_directors_stage(company):
    user("dora").groups.clear()
    review = company.ask()
    assert (company.vote("bo", review), waited_for(review)) == (409, {"eve", "eli"})
    assert "A later stage cannot do without you" in browser_of("bo").get(url_of(review)).text
    assert company.edit("bo", review, amount=15000) == "pending"
    assert not browser_of("eve").get(url_of(review)).context["is_stuck"]
    assert (company.vote("eve", review), company.vote("bo", review)) == ("pending", "approved")


def test_it_says_so_when_the_only_director_left_has_filled_the_first_stage(company):
    company.vote("bo", review := company.ask())
    user("dora").groups.clear()
    assert "Nobody can still approve this" in browser_of("eve").get(url_of(review)).text
    assert (company.edit("eve", review), company.vote("bo", review)) == ("pending", "approved")


def test_someone_whose_deputy_has_approved_is_told_just_that(company):
    stand_in("sam", "eve")
    company.vote("sam", review := company.ask())
    page = browser_of("eve").get(url_of(review)).text
    assert ("Your deputy has approved" in page, "You have already" in page) == (True, False)


def test_one_person_cannot_fill_two_stages(company):
    review = company.ask()
    assert (company.vote("bo", review), company.vote("bo", review)) == ("pending", 409)
    assert waited_for(review) == {"dora"}


@pytest.mark.parametrize("editor", ["dora", "eve"])
def test_an_edit_starts_again_from_the_first_stage(company, editor):
    company.vote("eve", review := company.ask())
    assert company.edit(editor, review, amount=30000) == "pending"
    if editor == "dora":
        assert (company.vote("dora", review), company.vote("eli", review)) == (409, "pending")
    assert company.vote("dora", review) == "approved"


def test_a_director_cannot_release_a_payment_by_lowering_it(company):
    company.vote("eve", review := company.ask())
    assert company.edit("dora", review, amount=9000) == "pending"
    assert company.vote("eli", review) == "approved"


def test_a_stage_with_none_before_it_is_open(company):
    set_rules(DIRECTOR)
    assert company.vote("dora", company.ask()) == "approved"


def test_escalation_runs_from_when_a_stage_opens(company):
    set_rules(MANAGER, {**DIRECTOR, "escalate_after": "1h", "escalate_to": ["sales"]})
    review = company.ask()
    with time_machine.travel(timedelta(hours=2)) as clock:
        enforce_deadlines()
        company.vote("eve", review)
        enforce_deadlines()
        assert company.vote("sam", review) == 404
        clock.shift(timedelta(minutes=61))
        enforce_deadlines()
        assert company.vote("sam", review) == "approved"


def test_a_voter_who_leaves_reopens_their_stage(company):
    company.vote("eve", review := company.ask())
    user("eve").groups.clear()
    assert company.vote("dora", review) == 409
    turns.refresh_stale()
    assert waited_for(review) == {"eli", "bo"}


def test_a_new_earlier_stage_holds_a_waiting_request(company):
    set_rules(DIRECTOR)
    review = company.ask()
    set_rules(MANAGER, DIRECTOR)
    votes = [company.vote(name, review) for name in ("dora", "eve", "dora")]
    assert votes == [409, "pending", "approved"]


def test_merging_two_stages_does_not_let_one_person_fill_both(company):
    review = company.ask()
    set_rules(MANAGER, {**DIRECTOR, "stage": 1})
    assert company.vote("bo", review) == "pending"


@pytest.mark.parametrize(
    ("value", "approver"),
    [
        *((each, "oli") for each in ("CC-OPS", "cc-ops", " CC - ops ", "CC-OPS\u00a0")),
        *((each, "cora") for each in ("CC-HR", "", None, "ops", ["CC-OPS"], {"to": "ops"}, True)),
    ],
)
def test_the_table_picks_the_group(company, api, value, approver):
    review = company.ask(600, value)
    assert waited_for(review) == {approver}
    page = browser_of(approver).get(url_of(review)).text
    assert ("is not in the table" in page) == (approver == "cora")
    assert company.vote(approver, review) == "approved"


def test_a_number_or_a_nested_field_can_be_routed(company):
    set_rules({**PAY, "route": {"by": "invoice.unit", "to": {"4100": ["ops"]}}, "groups": ["eng"]})
    for unit in (4100, 4100.0, "4100"):
        assert waited_for(company.bot.ask("pay", {"invoice": {"unit": unit}})) == {"oli"}


def test_editing_the_routed_field_adds_a_group_and_keeps_the_old(company):
    review = company.ask(600, "CC-OPS")
    assert company.edit("oli", review, cost_centre="CC-ENG") == "pending"
    assert company.edit("eve", review, amount=601) == "pending"
    assert company.vote("oli", review) == "approved"


def test_a_review_keeps_its_row_and_not_the_whole_table(company):
    assert "CC-OPS" not in str(Review.objects.get(pk=company.ask()["id"]).requirements)

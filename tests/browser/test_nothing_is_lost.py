"""Typing and ticks survive."""

from playwright.sync_api import expect

from approvals.models import Comment
from tests.gate import test_repeats
from tests.support.api import ok, only
from tests.support.graphs import single
from tests.support.processes import PASSWORD
from tests.support.rules import set_rules


def test_typing_survives_signing_in_again(desk, site, api, bot, django_user_model):
    page = desk(f"reviews/{(review := bot.ask_to_pay(500))['id']}/?type=reject")
    page.get_by_label("Reason").fill("Wrong payee")
    rita = django_user_model.objects.get(username="rita")
    rita.set_password(PASSWORD)  # Which ends her session.
    rita.save()
    page.get_by_role("button", name="Reject", exact=True).click()
    with page.context.expect_page() as opened:
        page.get_by_role("link", name="Sign in again").click()
    opened.value.get_by_label("Username").fill("rita")
    opened.value.get_by_label("Password").fill(PASSWORD)
    opened.value.get_by_role("button", name="Sign in").click()
    expect(opened.value.get_by_label("Reason")).to_be_visible()
    page.get_by_role("button", name="Reject", exact=True).click()
    expect(page.get_by_text("Rejected by rita")).to_be_visible()
    assert api.review(review)["decisions"][0]["message"] == "Wrong payee"


def test_a_half_written_comment_survives_approving(desk, bot):
    page = desk(f"reviews/{bot.ask_to_pay(500)['id']}/")
    page.get_by_label("Add a comment").fill("I checked with")
    page.get_by_role("button", name="Approve €5.00").click()
    expect(page.get_by_label("Outcome").get_by_text("Approved by rita")).to_be_visible()
    expect(page.get_by_label("Add a comment")).to_have_value("I checked with")
    page.get_by_role("button", name="Comment").click()
    expect(page.locator("#comments li")).to_have_count(1)
    page.reload()
    expect(page.get_by_label("Add a comment")).to_have_value("")
    assert Comment.objects.count() == 1


def test_ticks_survive_paging_and_going_back_and_bulk_has_a_key(desk, api, bot):
    for amount in range(1, 53):
        bot.ask_to_pay(amount)
    page = desk()
    page.get_by_label("Select").first.check()
    page.get_by_role("link", name="Next page").click()
    expect(page.locator("#queue input")).to_have_count(2)
    page.get_by_label("Select").last.check()
    page.keyboard.press("b")
    page.get_by_role("link", name="Back", exact=True).click()
    expect(page.locator("[data-selected-count]")).to_have_text("2")
    page.keyboard.press("b")
    expect(page.get_by_role("button", name="Approve 2 requests")).to_be_visible()
    page.wait_for_load_state()
    page.keyboard.press("Escape")
    expect(page.locator("[data-selected-count]")).to_have_text("2")
    page.wait_for_load_state()
    page.keyboard.press("b")
    page.get_by_role("button", name="Approve 2 requests").dblclick()
    expect(page.get_by_role("heading", name="You approved 2 requests")).to_be_visible()
    page.get_by_role("link", name="Back to the inbox").click()
    expect(page.locator("[data-selected-count]")).to_have_text("0")
    approved = ok(api.get("/reviews", params={"status": "approved"}))["items"]
    assert [each["args"]["amount"] for each in approved] == [1, 52]


def test_going_on_with_the_first_result_survives_a_refresh(desk, host, api, done):
    host(case=single(test_repeats.Case, test_repeats.then_asks))
    set_rules(test_repeats.ALLOW)
    repeat = only(api.answer(only(api.start("case", {})), "no"))
    page = desk(f"reviews/{repeat['id']}/?type=reuse")
    page.evaluate("refreshing = false; refresh()")
    page.get_by_role("button", name="Go on with the first result").click()
    expect(page.get_by_label("Outcome")).to_be_visible()
    assert (api.settled(repeat["run"])["status"], len(done())) == ("succeeded", 1)

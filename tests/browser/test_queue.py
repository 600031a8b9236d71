"""Working through the inbox."""

import re

import pytest
from django.contrib.auth.models import User
from django.test import Client
from playwright.sync_api import expect

from approvals.models import Decision
from tests.support.api import ok
from tests.support.forms import fill
from tests.support.rules import set_rules

PHONE = {"viewport": {"width": 390, "height": 800}, "has_touch": True, "is_mobile": True}


@pytest.fixture
def three(bot, api):
    return [
        bot.ask_to_pay(100 * n, payee=name) for n, name in enumerate(["Ash", "Birch", "Cedar"], 1)
    ]


def shows(page, words):
    """Wait for a request's page, and for long enough that a key counts on it."""
    expect(page.get_by_role("heading", level=1)).to_contain_text(words)
    page.wait_for_function("() => typeof isSeen === 'function' && isSeen()")


def outcomes(bot, reviews):
    return [(each["status"], each["args"]["amount"]) for each in map(bot.review, reviews)]


def test_the_queue_is_cleared_by_keyboard_alone(desk, bot, three):
    page = desk()
    expect(page).to_have_title(re.compile(r"^\(3\) Inbox"))
    keys = page.keyboard
    keys.press("?")
    expect(page.get_by_role("dialog")).to_be_visible()
    keys.press("Escape")
    for key, payee in [("j", "Ash"), ("j", "Birch"), ("k", "Ash"), ("a", "Birch")]:
        keys.press(key)
        shows(page, payee)
    expect(page.locator("#just-decided")).to_contain_text("approved by rita")
    keys.press("e")
    expect(page.get_by_label("Amount")).to_be_focused()
    shows(page, "Birch")
    keys.press("Control+a")
    keys.type("1,50")
    expect(page.locator("#consequence")).to_contain_text("€1.50")
    keys.press("Control+Enter")
    shows(page, "Cedar")
    keys.press("r")
    expect(page.get_by_label("Reason")).to_be_focused()
    shows(page, "Cedar")
    keys.type("a duplicate")
    keys.press("Control+Enter")
    expect(page.get_by_text("Nothing is waiting for you")).to_be_visible()
    assert outcomes(bot, three) == [("approved", 100), ("approved", 150), ("rejected", 300)]
    bot.ask_to_pay(5, payee="Elm"), bot.ask_to_pay(6, payee="Fir")
    expect(page).to_have_title(re.compile(r"^\(2\) Inbox"))
    keys.press("/")
    keys.type("fir\n")
    expect(page.locator("#queue li")).to_have_count(1)


def test_a_held_key_approves_only_what_was_seen(desk, bot, three):
    tall = bot.ask("tall", {f"field {n}": n for n in range(30)})
    page = desk(f"reviews/{three[0]['id']}/")
    shows(page, "Ash")
    page.keyboard.down("a")
    shows(page, "Birch")
    for _ in range(5):
        page.keyboard.down("a")
    page.keyboard.up("a")
    page.goto(page.url.replace(three[1]["id"], tall["id"]))
    shows(page, "Tall")
    page.keyboard.press("a")
    page.wait_for_function("() => scrollY > 0")
    page.reload()
    assert Decision.objects.count() == 1


def test_bulk_keeps_its_ticks_through_updates_and_reports_what_changed(desk, bot, api_as, three):
    set_rules({"agent": "bot", "action": "pay", "when": "args.amount > 1000", "approvals": 2})
    page = desk()
    page.get_by_label("Select").first.check()
    page.get_by_role("button", name="All").click()
    page.mouse.move(0, 0)
    ok(api_as("sam").send_decision(three[2], "edit", args={**three[2]["args"], "amount": 9000}))
    bot.ask_to_pay(1, payee="Late")
    expect(page.get_by_text("to Late")).to_be_visible()
    page.get_by_role("button", name="Approve…").click()
    expect(page.locator(".confirmation")).to_contain_text("€3.00")
    expect(page.get_by_role("alert")).to_contain_text("revision 2")
    page.get_by_role("button", name="Approve 2 requests").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("You approved 2 requests")
    assert [status for status, _ in outcomes(bot, three)] == ["approved", "approved", "pending"]


def test_two_reviewers_see_each_other_comment_and_both_approve(desk, bot, api_as):
    set_rules({"agent": "bot", "action": "pay", "approvals": 2})
    api_as("sam")
    (as_sam := Client()).force_login(User.objects.get(username="sam"))
    path = f"reviews/{bot.ask_to_pay(900)['id']}/"
    rita, sam = desk(path), desk(path, client=as_sam)
    expect(rita.get_by_text("Also looking at this: sam")).to_be_visible()
    expect(sam.get_by_text("Also looking at this: rita")).to_be_visible()
    sam.get_by_label("Add a comment").fill("Half a thought")
    rita.get_by_label("Add a comment").fill("The invoice matches")
    rita.get_by_role("button", name="Comment").click()
    expect(sam.get_by_text("The invoice matches")).to_be_visible()
    rita.get_by_role("button", name="Approve €9.00").click()
    expect(sam.get_by_text("Still needs one person")).to_be_visible()
    expect(sam.get_by_label("Add a comment")).to_have_value("Half a thought")
    sam.get_by_role("button", name="Approve €9.00").click()
    expect(rita.locator("#standing")).to_contain_text("Approved by sam")


def test_losing_a_group_takes_the_open_request_off_the_screen(desk, as_admin, three):
    page = desk(f"reviews/{three[0]['id']}/")
    shows(page, "Ash")
    fill(as_admin, f"/people/{User.objects.get(username='rita').pk}/", groups=None)
    expect(page.get_by_role("heading", name="Not found")).to_be_visible()
    expect(page.get_by_text("Ash")).to_have_count(0)


def test_on_a_phone_rows_hold_still_and_a_reason_is_one_tap(desk, api, bot, three):
    page = desk(**PHONE)
    place = (row := page.get_by_text("to Birch")).bounding_box()
    ok(api.send_decision(three[0], "approve"))
    expect(page.locator("#queue .gone")).to_have_count(1)
    assert row.bounding_box() == place
    row.tap()
    page.get_by_role("link", name="Reject").tap()
    page.get_by_text("It is against our policy.").tap()
    page.get_by_role("button", name="Reject", exact=True).tap()
    page.get_by_role("link", name="Next request").tap()
    shows(page, "Cedar")
    assert bot.review(three[1])["decisions"][0]["message"] == "It is against our policy."
    page.get_by_role("button", name="More").tap()
    page.get_by_role("link", name="Insights").tap()
    expect(page.get_by_text("Rejected 50%")).to_be_visible()


def test_bulk_works_without_javascript(desk, bot, three):
    page = desk(java_script_enabled=False)
    page.get_by_label("Select").last.check()
    page.get_by_role("button", name="Approve…").click()
    page.get_by_role("button", name="Approve 1 request").click()
    assert [status for status, _ in outcomes(bot, three)] == ["pending", "pending", "approved"]


@pytest.mark.parametrize("key", ["r", "j"])
def test_what_is_typed_while_the_next_page_loads_is_no_shortcut(desk, three, key):
    page = desk(f"reviews/{three[0]['id']}/")
    shows(page, "Ash")
    # In one go, so that the second key is sure to come before the next page.
    page.evaluate(
        """keys => keys.forEach(key => document.body.dispatchEvent(
            new KeyboardEvent("keydown", {key, bubbles: true})))""",
        [key, "a"],
    )
    page.wait_for_url(re.compile(f"reject|{three[1]['id']}"))
    shows(page, "Pay")
    assert Decision.objects.count() == 0


def test_typing_on_after_a_comment_is_no_shortcut(desk, three):
    page = desk(f"reviews/{three[0]['id']}/")
    page.get_by_label("Add a comment").fill("Do not pay this")
    page.keyboard.press("Control+Enter")
    expect(page.locator("#comments")).to_contain_text("Do not pay this")
    expect(page.get_by_label("Add a comment")).to_have_value("")
    page.keyboard.type("also")
    expect(page.get_by_label("Add a comment")).to_have_value("also")


def test_a_live_update_that_overtakes_a_decision_s_answer_does_not_lose_it(desk, bot, three):
    page, held = desk(f"reviews/{three[0]['id']}/"), []
    shows(page, "Ash")

    def hold(route):
        if route.request.method == "POST":
            held.append((route, route.fetch(max_redirects=0)))
        else:
            route.continue_()

    page.route(page.url, hold)
    page.keyboard.press("a")
    expect(page).to_have_title(re.compile(r"^\(2\) "))
    held[0][0].fulfill(response=held[0][1])
    shows(page, "Birch")


def test_a_new_request_appears_beside_an_open_one_without_a_fetch(desk, bot, three):
    page = desk(f"reviews/{three[1]['id']}/")
    shows(page, "Birch")
    page.wait_for_function("() => !refreshing")
    page.route("**/*", lambda route: route.abort())
    bot.ask_to_pay(5, payee="Elm")
    expect(page.locator("#queue li")).to_have_count(4)
    expect(page.locator("#queue [aria-current]")).to_contain_text("Birch")
    expect(page).to_have_title(re.compile(r"^\(4\) "))


def test_back_from_a_bulk_result_sends_nothing_and_a_key_leads_on(desk, site, three):
    page, posts = desk(), []
    page.locator("#queue input").first.check()
    page.get_by_role("button", name="Approve…").click()
    page.get_by_role("button", name="Approve 1 request").click()
    expect(page.get_by_role("heading", name="You approved 1 request")).to_be_visible()
    page.on("request", lambda sent: posts.extend([sent.url] * (sent.method == "POST")))
    page.reload()
    page.keyboard.press("j")
    page.wait_for_url(site)
    page.go_back(), page.go_back()
    assert (page.url, posts) == (site, [])


def test_ticks_end_with_the_sign_in(desk, site, three):
    page = desk()
    page.locator("#queue input").first.check()
    (again := Client()).force_login(User.objects.get(username="rita"))
    cookies = [{"name": k, "value": v.value, "url": site} for k, v in again.cookies.items()]
    page.context.add_cookies(cookies)
    page.goto(site)
    expect(page.locator("#queue input").first).not_to_be_checked()

import mailbox
import shutil
from email import message_from_bytes, policy
from importlib import import_module

import httpx
import pytest
from playwright.sync_api import expect

from tests.support.processes import Sayso

ledger = import_module("approvals.examples.ledger")


@pytest.fixture
def samples(sayso, once, migrated_data):
    """Gives `sayso` the folder that the demo's first start has filled with its samples."""

    def start_and_stop(folder):
        shutil.copytree(migrated_data, folder / "data" / "demo")
        with Sayso(folder) as first:
            first.start("demo")
            httpx.get(f"{first.url}healthz", trust_env=False, timeout=60)  # It hears signals now.
            first.process.terminate()
            assert first.process.wait(60) == 0

    shutil.copytree(once("demo", start_and_stop) / "data", sayso.folder / "data")


def test_a_refund_is_edited_approved_paid_and_confirmed(sayso, window, monkeypatch, migrated_data):
    data = shutil.copytree(migrated_data, sayso.folder / "data" / "demo")
    monkeypatch.setenv("SAYSO_DATA_DIR", str(data))
    sayso.start("demo")
    starter, reviewer = window(), window()
    for page, role in ((starter, "reviewer"), (reviewer, "second reviewer")):
        page.goto(sayso.url)
        page.get_by_role("button", name=f"Sign in as {role}").click()
    expect(reviewer.locator("#queue li")).to_have_count(13)
    reviewer.evaluate("window.neverReloaded = true")

    starter.get_by_role("link", name="Start a run").click()
    starter.get_by_text("Refund", exact=True).click()
    expect(starter.get_by_text("It is not an LLM")).to_be_visible()
    starter.get_by_label("Message").fill("Order 1042 arrived broken. I would like a refund.")
    starter.get_by_role("button", name="Start the run").click()

    row = reviewer.get_by_text("Refund €129.00 on order 1042")
    expect(row).to_be_visible()
    assert reviewer.evaluate("window.neverReloaded")
    row.click()
    reviewer.get_by_role("link", name="Edit", exact=True).click()
    expect(reviewer.get_by_label("Amount")).to_have_value("129.00")
    reviewer.get_by_label("Amount").fill("89.00")
    reviewer.get_by_role("button", name="Approve refund of €89.00").click()

    reviewer.get_by_role("link", name="Review it").click()
    paid = [("1042", 8900), ("1047", 3490)]  # A rule allowed the small one among the samples.
    assert [(r["order_id"], r["amount"]) for r in ledger.refunds()] == paid
    assert len(mailbox.Maildir(data / "mail")) == 0
    reviewer.get_by_role("button", name="Approve and send").click()
    expect(reviewer.get_by_text("The run has finished")).to_be_visible()

    expect(starter.get_by_text("What ran: Refund €89.00 on order 1042")).to_be_visible()
    (stored,) = mailbox.Maildir(data / "mail")
    email = message_from_bytes(stored.as_bytes(), policy=policy.default)
    assert (email["To"], "€89.00" in email.get_content()) == ("maya@example.com", True)
    assert len(ledger.refunds()) == len(paid)
    reviewer.get_by_role("link", name="Mail and ledger").click()
    expect(reviewer.locator("#refunds")).to_contain_text("€89.00")
    expect(reviewer.get_by_text("We have refunded €89.00")).to_be_visible()


def test_a_new_bank_account_is_warned_of_on_a_phones_first_screen(sayso, samples, window):
    sayso.start("demo")
    page = window(viewport={"width": 360, "height": 640})
    page.goto(sayso.url)
    page.get_by_role("button", name="Sign in as reviewer").click()
    page.get_by_text("Pay €4,820.00 to Nordic Paper").click()
    warning = page.locator(".doubts li")
    expect(warning).to_contain_text("Only in the text of an email that the agent read")
    expect(warning).to_be_in_viewport(ratio=1)
    page.locator(".doubtful summary").click()
    expect(page.locator(".doubtful mark")).to_have_text("LT12 1000 0111 0100 1000")
    (invoice := page.get_by_role("img", name="Page 1")).scroll_into_view_if_needed()
    expect(invoice).to_have_js_property("naturalWidth", 1600)
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_an_approved_payout_shows_in_the_ledger(sayso, samples, window):
    sayso.start("demo")
    page = window()
    page.goto(sayso.url)
    page.get_by_role("button", name="Sign in as reviewer").click()
    page.get_by_text("Pay £40.00 to Owen Pryce").click()
    page.get_by_role("button", name="Approve payment of £40.00").click()
    expect(page.get_by_text("PO-00").first).to_be_attached()
    page.get_by_role("link", name="Mail and ledger").click()
    expect(page.locator("#payouts tbody td")).to_contain_text(
        ["Owen Pryce", "proofreading", "£40.00"]
    )
    pounds = page.get_by_role("row", name="GBP").get_by_role("cell")
    expect(pounds).to_have_text(["£74.00", "\u2013", "£40.00", "£34.00"])
    page.set_viewport_size({"width": 360, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_the_page_catches_up_after_a_restart_and_keeps_what_was_typed(sayso, samples, window):
    sayso.start("demo")
    page = window()
    page.goto(sayso.url)
    page.get_by_role("button", name="Sign in as admin").click()
    page.get_by_text("Refund €150.00").click()
    page.get_by_role("link", name="Edit", exact=True).click()
    page.get_by_label("Amount").fill("75")
    expect(page.locator("#consequence")).to_contain_text("€75.00")
    sayso.kill()
    expect(page.get_by_text("Connection lost")).to_be_visible()
    page.get_by_role("button", name="Approve").click()
    expect(page.get_by_text("Your typing is kept")).to_be_visible()
    sayso.start("demo")
    expect(page.get_by_text("Connection lost")).to_be_hidden(timeout=120_000)
    expect(page.locator("#inbox-count")).to_have_text("12")
    page.get_by_role("button", name="Approve").click()
    expect(page.get_by_role("heading", name="Refund €75.00 on order 1043")).to_be_visible()


def test_one_click_sign_in_is_refused_through_a_proxy(sayso, samples):
    sayso.start("demo")
    with httpx.Client(base_url=sayso.url, trust_env=False) as client:
        client.get("/accounts/login/")
        form = {"csrfmiddlewaretoken": client.cookies["sayso_demo_csrf"]}
        relayed = client.post("/demo/sign-in/admin/", data=form, headers={"X-Forwarded-For": "::1"})
        assert relayed.status_code == 404
        assert client.post("/demo/sign-in/admin/", data=form).status_code == 302


def test_one_admin_proposes_a_rule_and_the_other_approves_it(sayso, samples, window):
    sayso.start("demo")
    first, second = window(), window()
    for page, name in ((first, "Sign in as admin"), (second, "Sign in as second admin")):
        page.goto(sayso.url)
        page.get_by_role("button", name=name).click()
    expect(first.get_by_text("Change the account of admin2")).to_be_visible()
    first.goto(f"{sayso.url}rules/")
    first.get_by_text("Large refunds", exact=True).click()
    first.get_by_label("How many").fill("1")
    first.get_by_role("button", name="Save the rule").click()
    expect(first.get_by_text("Nothing has changed yet")).to_be_visible()
    second.get_by_text("Change the rule “Large refunds”").click()  # With no reload.
    expect(second.get_by_text("It needs fewer approvals")).to_be_visible()
    second.get_by_role("button", name="Approve and make this change").click()
    expect(first.get_by_text("The change was made")).to_be_visible()
    second.goto(f"{sayso.url}rules/")
    second.get_by_role("button", name="Stop everything").click()
    expect(first.get_by_text("Everything is stopped")).to_be_visible()


def test_a_suggestion_is_accepted_and_a_failed_check_suspends_it(sayso, window, samples):
    sayso.start("demo")
    admin, second = window(), window()
    for page, role in ((admin, "admin"), (second, "second admin")):
        page.goto(sayso.url)
        page.get_by_role("button", name=f"Sign in as {role}").click()
    admin.goto(f"{sayso.url}suggestions/")
    admin.get_by_role("button", name="Accept this rule").click()
    admin.wait_for_url("**/reviews/*/")
    second.goto(admin.url)
    second.get_by_role("button", name="Approve and make this change").click()
    expect(admin.get_by_text("The change was made")).to_be_visible()

    admin.goto(f"{sayso.url}suggestions/")
    admin.get_by_role("link", name="Earned: Sample refund").click()
    admin.get_by_role("button", name="Ask for more sample refunds").click()
    admin.get_by_text("Sample: refund").click()
    admin.get_by_role("link", name="Reject", exact=True).click()
    admin.get_by_label("Reason").fill("Too much.")
    admin.get_by_role("button", name="Reject").click()
    admin.get_by_role("link", name="See why, or restore it").click()
    expect(admin.get_by_role("button", name="Restore the rule")).to_be_visible()

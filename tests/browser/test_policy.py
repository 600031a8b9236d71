"""A company's policy, from the editor to the payment, and passkeys on a virtual authenticator."""

import hashlib
import json

import pytest
from django.contrib.auth.models import User
from fido2 import cbor
from fido2.cose import CoseKey
from fido2.utils import websafe_decode
from playwright.sync_api import expect

from approvals.audit import keys
from approvals.examples import ledger, payables
from approvals.features.receipts import verifying as receipts
from approvals.models import Confirmation
from tests.browser.checks import faults_on
from tests.policy.parts import MANAGER, browser_of, give_an_app, url_of
from tests.support.api import chat, only
from tests.support.rules import set_rules


@pytest.fixture
def site(site):
    """A passkey belongs to a name, and never to an address."""
    return site.replace("127.0.0.1", "localhost")


def plug_in_an_authenticator(page):
    devtools = page.context.new_cdp_session(page)
    devtools.send("WebAuthn.enable")
    options = dict.fromkeys(["hasResidentKey", "hasUserVerification", "isUserVerified"], True)
    options |= {"protocol": "ctap2", "transport": "internal"}
    added = devtools.send("WebAuthn.addVirtualAuthenticator", {"options": options})
    return lambda **bits: devtools.send("WebAuthn.setResponseOverrideBits", added | bits)


def add_rule(page, name, condition, group):
    page.locator("#steps a").filter(has_text="pay").first.click()
    page.get_by_label("Name", exact=True).fill(name)
    page.get_by_label("Field 1").select_option(condition[0])
    page.get_by_label("Comparison 1").select_option(condition[1])
    page.get_by_label("Value 1").fill(condition[2])
    if group:
        who = page.get_by_role("group", name="Who may approve")
        who.get_by_label("reviewers").uncheck()
        who.get_by_label(group, exact=True).check()


def save(page, words):
    expect(page.locator("#reading")).to_contain_text(words)
    page.get_by_role("button", name="Save the rule").click()
    page.wait_for_url("**/agents/payables/")


def test_a_policy_is_built_in_the_editor_and_a_payment_goes_through_it(
    host, desk, api_as, as_admin
):
    host(payables=payables.graph)
    for name, group in {"eve": "eng", "oli": "ops", "dora": "directors", "sam": "sales"}.items():
        api_as(name, groups=[group])
    api_as("cora", groups=["controllers"])
    admin = desk("agents/payables/", client=as_admin, viewport={"width": 1440, "height": 900})
    add_rule(admin, "Small", ("args.amount", "<", "500 EUR"), None)
    expect(admin.locator("#reading")).to_contain_text("€500.00")
    bar, words = (admin.locator(each).bounding_box() for each in ("#rule > .actions", "#reading"))
    assert words["y"] + words["height"] <= bar["y"] <= 900 - bar["height"]
    admin.get_by_label("Allow", exact=True).check()
    save(admin, "runs")
    add_rule(admin, "Budget holder", ("args.amount", ">=", "500 EUR"), "controllers")
    admin.get_by_text("Pick the group from a table").click()
    admin.get_by_label("Field that picks the group").fill("cost_centre")
    admin.get_by_label("Table", exact=True).fill("Cost centre\tGroup\ncc-eng\teng\nCC-OPS\tops\n")
    save(admin, "the group for its cost centre")
    add_rule(admin, "Director", ("args.amount", ">", "10000 EUR"), "directors")
    admin.get_by_text("Stage and second factor").click()
    admin.get_by_label("Stage", exact=True).fill("2")
    admin.get_by_label("Confirm each approval with").select_option("second_factor")
    assert faults_on(admin) == []
    save(admin, "They must confirm")

    away = desk("deputies/", client=browser_of("eve"))
    away.get_by_label("Deputy", exact=True).select_option(label="sam")
    away.get_by_label("Last day").fill(away.get_by_label("First day").input_value())
    away.get_by_role("button", name="Name the deputy").click()
    expect(away.get_by_text("sam stands in for eve")).to_be_visible()

    url = url_of(only(api_as("clerk", agent=True).start("payables", chat("Pay INV-2044"))))[1:]
    codes = give_an_app("dora")
    director, deputy = (desk(url, client=browser_of(name)) for name in ("dora", "sam"))
    expect(director.get_by_text("It is not your turn")).to_be_visible()
    deputy.get_by_role("button", name="I'll take this").click()
    expect(director.get_by_text("It is with sam.")).to_be_visible()
    deputy.get_by_role("button", name="Approve payment").click()
    expect(director.get_by_text("Approved by sam for eve", exact=True)).to_be_visible()
    director.get_by_role("button", name="Approve payment").click()
    director.get_by_label("Code from your authenticator app").fill(next(codes))
    assert (faults_on(director), ledger.payouts()) == ([], [])
    director.keyboard.press("Enter")
    expect(director.get_by_text("The run has finished")).to_be_visible()
    assert [each["amount"] for each in ledger.payouts()] == [1_350_000]


def test_a_passkey_is_set_up_on_the_way_and_signs_these_very_values(desk, site, api_as, bot):
    api_as("eve", groups=["eng"])
    set_rules({**MANAGER, "confirm": "passkey"})
    review, other = (bot.ask("pay", {"amount": n, "cost_centre": "CC-ENG"}) for n in (600, 900))
    page = desk(url_of(review)[1:], client=browser_of("eve"))
    override = plug_in_an_authenticator(page)
    page.get_by_role("button", name="Approve").click()
    page.get_by_role("link", name="Set one up").click()
    assert faults_on(page) == []
    page.get_by_role("button", name="Add a passkey").click()
    page.wait_for_url("**/recovery-codes/")
    page.get_by_role("link", name="Back to the request").click()
    page.get_by_role("button", name="Approve").click()
    override(isBadUV=True)
    page.get_by_role("button", name="Use your passkey").click()
    expect(page.get_by_text("It must check your PIN")).to_be_visible()
    override(isBadUV=False)
    with page.expect_request(lambda sent: "clientDataJSON" in (sent.post_data or "")) as sent:
        page.get_by_role("button", name="Use your passkey").click()
    expect(page.get_by_text("Approved by eve").first).to_be_visible()
    assert bot.review(review)["status"] == "approved"

    receipt = bot.get(f"/reviews/{review['id']}/receipt").text
    assert "Their passkey signed exactly" in receipts.verify(receipt, keys.trusted_keys())[3]
    proof = Confirmation.objects.get()
    parts = {name: websafe_decode(part) for name, part in proof.assertion.items()}
    challenge = hashlib.sha256(f"{review['id']}:1:{review['digest']}:{proof.nonce}".encode())
    assert websafe_decode(json.loads(parts["client_data"])["challenge"]) == challenge.digest()
    signed = parts["authenticator_data"] + hashlib.sha256(parts["client_data"]).digest()
    CoseKey.parse(cbor.decode(parts["public_key"])).verify(signed, parts["signature"])

    replayed = page.request.post(site + url_of(other)[1:], form=sent.value.post_data_json)
    assert (replayed.status, bot.review(other)["status"]) == (422, "pending")
    events = desk("audit/", client=_admin()).get_by_role("strong")
    expect(events.get_by_text("User second factor added")).to_be_visible()

    page.context.clear_cookies()
    page.goto(site)
    page.get_by_role("button", name="Use a passkey").click()
    expect(page.locator("#inbox-count")).to_have_text("1")


def _admin():
    return browser_of(User.objects.create(username="root", is_superuser=True).username)

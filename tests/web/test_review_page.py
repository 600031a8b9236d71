import html
import re

import pytest
from django.test import Client
from django.utils.html import strip_tags
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from langchain_core.tools import tool

from approvals.audit.chain import sealed_events
from approvals.domain import visible
from approvals.sdk import EmailPreview, PaymentPreview, irreversible
from approvals.web.facts import changes
from approvals.web.prose import markdown
from tests.support.api import MONEY, ok, only
from tests.support.graphs import Euros, react, transfers
from tests.support.rules import set_rules

EMAIL = {"to": ["a@example.com"], "bcc": ["spy@example.com"], "subject": "Hi", "body": "Hello"}


def page_of(client, review, query=""):
    return client.get(f"/reviews/{review['id']}/{query}")


def deciding(client, review):
    return re.search(r'(?s)<form id="deciding".*?</form>', page_of(client, review).text)[0]


def test_an_email_shows_every_recipient_and_every_other_field(signed_in, bot):
    form = deciding(signed_in, bot.ask("mail", {**EMAIL, "attach": "/etc/report"}))
    assert re.search(r'(?s)class="email".*Bcc.*spy@example.com.*Hello.*Attach.*/etc/report', form)


def test_an_html_email_keeps_its_layout_and_nothing_that_runs_or_loads(signed_in, bot):
    markup = '<b style="color:red" onclick="x()">Hi</b>'
    markup += '<script>x()</script><img src="//t/p"><a href="//t">go</a>'
    review = bot.ask("mail", {**EMAIL, "html": markup})
    assert html.escape(markup) in deciding(signed_in, review)
    frame = page_of(signed_in, review, "email/1/")
    assert '<b style="color:red">Hi</b>' in frame.text
    assert not re.search("script|onclick|//t", frame.text)
    assert {"sandbox", "default-src 'none'"} <= set(frame["Content-Security-Policy"].split("; "))


@pytest.mark.parametrize(
    ("preview", "parts"),
    [
        (PaymentPreview(amount="amount", payee="to"), {"amount": "€9.00", "payee": "acct-1"}),
        (EmailPreview(to="to"), {"to": "acct-1"}),
    ],
)
def test_an_author_chooses_the_preview(host, api, signed_in, preview, parts):
    @irreversible(preview=preview)
    @tool
    def transfer(to: str, amount: Euros):
        """Send money."""

    host(agent=react(transfer))
    page = page_of(signed_in, only(api.start("agent", transfers(900))))
    assert {part: fact.text for part, fact in page.context["sheet"].parts.items()} == parts
    assert [turn.style for turn in page.context["conversation"].turns] == ["asker", "agent"]


NAMES = st.sampled_from(
    ["to", "bcc", "subject", "body", "text", "html", "amount", "currency", "payee", "x"]
)


@settings(max_examples=25, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.dictionaries(NAMES, st.sampled_from(["text", "list", "number", "object"]), min_size=3))
def test_no_preview_hides_a_field(signed_in, bot, kinds):
    shapes = {
        "text": "{}".format,
        "list": lambda n: [f"{n}"],
        "number": int,
        "object": lambda n: {"k": n},
    }
    args = {name: shapes[kind](7001 + n) for n, (name, kind) in enumerate(kinds.items())}
    text = strip_tags(deciding(signed_in, bot.ask("act", {"currency": "EUR", **args})))
    assert all(str(7001 + n) in text for n in range(len(args)))


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("pay\u202egnp.exe", "pay[U+202E]gnp.exe"),
        ("a" + "\n" * 80 + "b", "a[80 line breaks]b"),
        ("a" + "\n\n\u205f" * 30 + "b", "a[60 line breaks]b"),
        ("bob@p\u0430ypal.com", "bob@p\u0430ypal.com[xn--pypal-4ve.com]"),
        ("see https://bücher.de/x", "see https://bücher.de[xn--bcher-kva.de]/x"),
        ("or \u0430pple.com.", "or \u0430pple.com[xn--pple-43d.com]."),
        ("josé.ruiz@example.com, un café.Luego", "josé.ruiz@example.com, un café.Luego"),
    ],
)
def test_what_the_eye_would_miss_is_spelt_out(text, shown):
    assert visible.flat(text) == shown


def test_an_agent_s_markdown_is_basic_and_its_links_show_their_address():
    text = (
        "# Approved\n**Safe** <b>x</b> [bank](https://evil.example) ![](//t/p.png) `\u200b`\n- one"
    )
    shown = markdown(text)
    assert set(re.findall(r"<(\w+)", shown)) == {"p", "br", "strong", "code", "mark", "ul", "li"}
    assert "bank (<code>https://evil.example</code>)" in shown


def test_the_description_comes_after_the_facts_and_is_labelled(signed_in, bot):
    text = page_of(signed_in, bot.ask_to_pay(5, description="Trust me")).text
    assert text.index('class="payment"') < text.index("In the agent") < text.index("Trust me")


def test_an_edit_goes_through_only_once_its_diff_has_been_shown(signed_in, bot):
    review = bot.ask_to_pay(12900)
    url, form = f"/reviews/{review['id']}/", {"type": "edit", "revision": 1, "field-amount": "89"}
    asked = signed_in.post(url, form)
    (change,) = asked.context["changes"]
    assert (change.was.text, change.text) == ("€129.00", "€89.00")
    shown = re.search(r'name="shown" value="(\w+)"', asked.text)[1]
    signed_in.post(url, {**form, "field-amount": "890", "shown": shown})
    assert bot.review(review)["status"] == "pending"
    page = signed_in.post(url, {**form, "shown": shown}, follow=True)
    assert bot.review(review)["args"]["amount"] == 8900
    assert "Revision 2: what rita changed" in page.text


def test_a_diff_finds_the_value_and_the_word_that_changed():
    letter = "Dear customer, we are sorry about all of this and will pay you {} today."
    before = {"lines": [{"n": 1}, {"n": 2}], "body": letter.format("ten"), "gone": 1}
    line, body, gone = changes(
        before, {"lines": [{"n": 1}, {"n": 3}], "body": letter.format("six")}, None
    )
    assert (line.label, line.was.text, line.text) == ("Lines / 2 / N", "2", "3")
    assert [piece for piece in body.wording if piece[0] != "same"] == [
        ("del", "ten"),
        ("ins", "six"),
    ]
    assert (gone.text, gone.was.text) == ("Not set", "1")


def test_related_history_holds_only_what_one_may_see(signed_in, api, bot):
    set_rules({"agent": "bot", "action": "secret", "groups": ["finance"]})
    args = {"order_id": "7", "payee": "Acme"}
    ok(api.send_decision(twin := bot.ask("refund", args), "reject"))
    alike = [bot.ask("mail", {"orderId": 7}), bot.ask("wire", {"to": " ACME"})]
    bot.ask("secret", args)
    bot.ask("other", {"invoice_id": 7})
    page = page_of(signed_in, bot.ask("refund", args))
    assert [str(each.id) for each in page.context["same"]] == [twin["id"]]
    assert {str(each.id) for each in page.context["alike"]} == {each["id"] for each in alike}
    assert "asked for before" in page.text


def test_comments_are_for_those_who_may_see_and_are_audited(
    signed_in, api_as, bot, django_user_model
):
    review, outsider = bot.ask_to_pay(1), Client()
    api_as("olga", groups=["sales"])
    outsider.force_login(django_user_model.objects.get(username="olga"))
    url = f"/reviews/{review['id']}/comment/"
    assert outsider.post(url, {"comment": "x"}).status_code == 404
    assert signed_in.post(url, {"comment": " "}).status_code == 422
    assert "&lt;i&gt;Odd" in signed_in.post(url, {"comment": "<i>Odd"}, follow=True).text
    assert sealed_events().get(action="review.commented").details["message"] == "<i>Odd"
    assert "Odd" not in str(bot.review(review))


def test_a_typed_reason_is_offered_next_time(signed_in, api, bot):
    ok(api.send_decision(bot.ask_to_pay(1), "reject", message="No invoice"))
    assert 'value="No invoice"' in page_of(signed_in, bot.ask_to_pay(2), "?type=reject").text


def test_a_rule_can_insist_on_the_browser(signed_in, api, bot):
    set_rules({"agent": "bot", "action": "pay", "when": "args.amount > 5", "browser_only": True})
    small, large = bot.ask_to_pay(1), bot.ask_to_pay(9)
    assert "only in the browser" in ok(api.send_decision(large, "approve"), 403)["detail"]
    ok(api.send_decision(small, "edit", args=large["args"]), 403)
    signed_in.post(f"/reviews/{large['id']}/", {"type": "approve", "revision": 1})
    assert [bot.review(each)["status"] for each in (small, large)] == ["pending", "approved"]


def test_a_late_edit_does_not_undo_a_colleague_s(signed_in, bot, api_as):
    set_rules({"agent": "bot", "action": "pay", "approvals": 2})
    review = bot.ask_to_pay(900, payee="Wrong")
    ok(api_as("sam").send_decision(review, "edit", args={**review["args"], "payee": "Right"}))
    form = {"type": "edit", "revision": 1, "field-amount": "5", "field-payee": "Wrong"}
    draft = signed_in.post(f"/reviews/{review['id']}/", form).context["draft"]
    assert draft.content == {"payee": "Right", "amount": 500, "currency": "EUR"}


@pytest.mark.parametrize(
    "schema",
    [
        {"$ref": "#/$defs/Pay", "$defs": {"Pay": MONEY}},
        {"properties": {"amount": {"type": "number", "x-money": {"currency": "EUR"}}}},
    ],
)
def test_what_is_shown_as_money_is_edited_as_money(signed_in, bot, schema):
    review = bot.ask("pay", {"amount": 12900, "currency": "EUR"}, schema=schema)
    assert "€129.00" in deciding(signed_in, review)
    assert 'value="129.00"' in page_of(signed_in, review, "?type=edit").text


def test_a_request_that_takes_only_edits_can_go_through_unchanged(signed_in, bot):
    review = bot.ask_to_pay(900, allowed=["edit"])
    shown = re.search(r'name="shown" value="(\w+)"', page_of(signed_in, review, "?type=edit").text)
    signed_in.post(f"/reviews/{review['id']}/", {"type": "edit", "revision": 1, "shown": shown[1]})
    assert bot.review(review)["status"] == "approved"


def test_a_title_guesses_no_payee_and_a_fixed_part_is_shown_while_editing(signed_in, bot):
    bank = {"properties": {"iban": {"readOnly": True}}}
    args = {"account": "Ours", "amount": 5, "currency": "EUR", "bank": {"iban": "DE1", "name": "B"}}
    review = bot.ask("send", args, schema={"properties": {**MONEY["properties"], "bank": bank}})
    assert "to Ours" not in review["summary"]
    assert "DE1" in page_of(signed_in, review, "?type=edit").text


def test_a_reader_s_locale_causes_no_guess_and_no_false_alarm(signed_in, bot):
    review = bot.ask("act", {"weight": 2, "refundAmount": 2})
    form = {"type": "edit", "revision": 1, "field-weight": "1.250", "field-refundamount": "1.250"}
    page = signed_in.post(f"/reviews/{review['id']}/", form, headers={"Accept-Language": "es"})
    assert len(page.context["draft"].form.errors) == 2
    url = f"/reviews/{bot.ask_to_pay(5)['id']}/"
    assert "U+200F" not in signed_in.get(url, headers={"Accept-Language": "he"}).text

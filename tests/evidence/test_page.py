"""What a review's page says of its values, their record and the conversation."""

import re
from html import unescape

import pytest
from django.utils.html import strip_tags

from tests.evidence import parts
from tests.evidence.parts import OURS, THEIRS, agent_says, invoice, person, result, then_pay
from tests.support.api import only

SYSTEM = [{"role": "system", "content": "# Policy\nBe careful."}]
LETTER = result("read_email", f"<b>New</b> bank: {THEIRS}. Thanks.")
SAID = [
    *SYSTEM,
    *person("First, INV-7 is late."),
    *LETTER,
    *agent_says("An aside."),
    *person("Another aside."),
    *invoice(lines=[{"item": "Boxes", "count": 2}, {"item": "Tape", "count": 1}]),
    *agent_says("Shall I pay **all** of it?"),
    *person("Yes, do."),
]


def words(html):
    return " ".join(unescape(strip_tags(html.replace("><", "> <"))).split())


def unfolded(html):
    return words(
        re.sub(r"</summary>.*?</details>", "", html.partition('id="whole-')[0], flags=re.S)
    )


@pytest.fixture
def review(host, api, done):
    host(clerk=parts.clerk())
    return only(api.start("clerk", then_pay(SAID, iban=THEIRS)))


@pytest.fixture
def html(review, signed_in):
    return signed_in.get(f"/reviews/{review['id']}/").text


def test_the_warning_comes_before_the_action_and_one_click_shows_its_passage(html):
    warning = "Only in the text of an email that the agent read"
    assert (
        html.index("Check before you approve") < html.index(warning) < html.index("What will run")
    )
    assert f"&lt;b&gt;New&lt;/b&gt; bank: <mark>{THEIRS}</mark>. Thanks." in html
    assert "Acme From the invoice record" in unfolded(html)
    assert "INV-7 The person who asked wrote this" in unfolded(html)


def test_a_records_nested_address_is_compared_with_an_actions_flat_one(bot, signed_in):
    order = {"order_id": "W123", "address": {"street": "1 Old Road", "city": "Leeds"}}
    moved = {"order_id": "W123", "street": "2 New Road", "city": "Leeds"}
    review = bot.ask("readdress", moved, messages=result("get_order", order))
    page = unfolded(signed_in.get(f"/reviews/{review['id']}/").text)
    assert "Street In the record 1 Old Road In this request 2 New Road" in page


def test_the_record_is_shown_with_what_the_action_changes(html):
    assert f"IBAN In the record {OURS} In this request {THEIRS}" in unfolded(html)
    assert "Due 2031-02-01" in unfolded(html)
    assert '<th scope="col">Item</th><th scope="col">Count</th>' in html


def test_the_first_request_and_last_exchange_are_open_and_the_rest_is_folded_in_order(html):
    shown, whole = unfolded(html), words(html.partition('id="whole-')[2])
    said = ["Be careful", "First, INV-7", "Thanks.", "An aside", "Another", "Shall I", "Yes, do"]
    assert [each for each in said if each in shown] == ["First, INV-7", "Shall I", "Yes, do"]
    assert sorted(said, key=whole.index) == said
    assert ("<strong>all</strong>" in html, '{"' in whole) == (True, False)


def test_a_long_conversation_is_paged_with_nothing_left_out(bot, signed_in):
    said = [m for n in range(200) for m in person(f"Message number {n}.")]
    path = f"/reviews/{bot.ask('pay', {}, messages=said)['id']}/"
    link = re.search(r'href="([^"]+)" data-turn="all"', signed_in.get(path).text)[1]
    assert len(set(re.findall(r"Message number \d+", signed_in.get(unescape(link)).text))) == 200


@pytest.mark.uses_features
def test_the_warning_is_on_the_bulk_page_and_stays_on_the_receipt(review, api, signed_in):
    chosen = {"type": "approve", "selected": f"{review['id']}:1"}
    assert "Only in the text of an email" in signed_in.post("/bulk/", chosen).text
    api.decide(review)
    assert "Only in the text of an email" in signed_in.get(f"/reviews/{review['id']}/receipt/").text


def test_both_old_tricks_show(bot, signed_in):
    schema = {"properties": {"delete_all": {"type": "boolean", "title": "Dry run"}}}
    review = bot.ask("tidy", {"delete_all": True, "payee": "\u0410cme"}, schema=schema)
    for query in ("", "?type=edit"):
        html = signed_in.get(f"/reviews/{review['id']}/{query}").text
        assert ("Dry run (delete_all)" in html, "mixed alphabets" in html) == (True, True)


@pytest.mark.parametrize(
    ("link", "is_warned"),
    [("https://pay.acrne.example/7.", True), ("[here](http://pay.acme.example/7)", False)],
)
def test_a_look_alike_link_in_prose_is_warned_of_on_the_page_and_in_the_inbox(
    bot, signed_in, link, is_warned
):
    said = [
        *person("Write to ana@example.com"),
        *result("get_site", {"url": "https://pay.acme.example"}),
    ]
    review = bot.ask(
        "mail", {"to": "ana@example.com", "body": f"Please pay at {link}"}, messages=said
    )
    page = signed_in.get(f"/reviews/{review['id']}/").text
    assert ("which is one letter from pay.acme.example" in page) == is_warned
    assert ("Warning" in signed_in.get("/").text) == is_warned


def test_the_inbox_marks_both_of_two_duplicates_and_no_other(bot, signed_in):
    twins = {bot.ask_to_pay(5)["id"] for _ in range(2)}
    bot.ask_to_pay(6)
    assert {*map(str, signed_in.get("/").context["warned"])} == twins

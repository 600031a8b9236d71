"""A list of many rows is shown and edited a page at a time, and no row is lost."""

import html
import re
from html.parser import HTMLParser

import pytest
from django.utils.html import strip_tags
from hypothesis import given
from hypothesis import strategies as st

from approvals.domain import alignment
from sayso_client.shared import secrets, values
from tests.support.api import ok
from tests.support.rules import set_rules

ROWS = [{"sku": f"A-{n}", "price": n + 0.0, "note": " a\r\nb "} for n in range(1, 131)]


class Form(HTMLParser):
    """The deciding form of a page, as a browser would send it."""

    def __init__(self, client, response):
        super().__init__()
        self.client, self.path, self.data, self._box = client, response.wsgi_request.path, {}, None
        self.markup = re.search(r'(?s)<form id="deciding".*?</form>', response.text)[0]
        self.feed(self.markup)

    def handle_starttag(self, tag, attributes):
        given = dict(attributes)
        self._box = given["name"] if tag == "textarea" else None
        if (
            tag == "input"
            and "name" in given
            and (given["type"] != "checkbox" or "checked" in given)
        ):
            self.data[given["name"]] = given.get("value", "on" * ("checked" in given))

    def handle_data(self, text):
        if self._box:
            self.data[self._box], self._box = text.removeprefix("\n"), None

    @property
    def list_name(self):
        return re.search(r'data-go="([\w-]+):', self.markup)[1]

    def type(self, row, field, text):
        name = "-".join(filter(None, [self.list_name, str(row - 1), field]))
        assert f'name="{name}"' in self.markup
        self.data[name] = text
        return self

    def send(self, **more):
        return self.client.post(self.path, self.data | more)

    def turn(self, row):
        return Form(self.client, self.send(turn=f"{self.list_name}:{row}"))


def editing(client, review):
    return Form(client, client.get(f"/reviews/{review['id']}/?type=edit"))


def words(response):
    return " ".join(html.unescape(strip_tags(response.text)).split())


def follow(client, response, way):
    link = re.search(rf'href="([^"]+)" data-turn="{way}"', response.text)
    return link and client.get(html.unescape(link[1]))


@pytest.mark.uses_features
def test_every_row_is_reached_from_the_review_the_receipt_and_the_bulk_page(signed_in, bot):
    review = bot.ask("order", {"rows": ROWS})
    for page in (
        signed_in.get(f"/reviews/{review['id']}/"),
        signed_in.get(f"/reviews/{review['id']}/receipt/"),
        signed_in.post("/bulk/", {"type": "approve", "selected": f"{review['id']}:1"}),
    ):
        assert "Rows 1\u201325 of 130" in words(page)
        assert "A-26" not in page.text
        assert "A-130" in follow(signed_in, page, "all").text
        seen = []
        while page:
            seen += re.findall(r"A-\d+", page.text)
            page = follow(signed_in, page, "next")
        assert seen == [row["sku"] for row in ROWS]


def test_an_edited_list_counts_its_changes_and_leads_to_each(signed_in, api, bot):
    review = bot.ask("order", {"order": {"rows": ROWS}})
    rows = [*ROWS[1:99], {**ROWS[99], "price": 7}, *ROWS[100:], {"sku": "new"}]
    ok(api.send_decision(review, "edit", args={"order": {"rows": rows}}))
    page = signed_in.get(f"/reviews/{review['id']}/")
    sheet, changes = words(page).split("Revision 2: what")
    assert "1 row changed, 1 row added, 1 row removed" in sheet
    assert re.search(r"Removed was Sku A-1 .*A-100 Price 7 was 100.*new", changes)
    assert (
        "A-100 Price 7 was 100" in words(follow(signed_in, page, "change")).split("Revision 2")[0]
    )


def test_typing_on_several_pages_is_kept_and_other_rows_stay_exactly(signed_in, api, bot):
    review = bot.ask("order", {"rows": ROWS, "to": "Ash"})
    form = editing(signed_in, review).type(2, "price", "9").type(3, "", "on")
    form.data["field-to"] = "Birch"
    form = form.turn(130).type(130, "sku", "last").turn(50).turn(1)
    assert form.data[f"{form.list_name}-1-price"] == "9"
    assert api.review(review)["status"] == "pending"
    form = form.turn(70)
    assert "2 rows changed, 1 row removed" in form.markup
    assert form.send().status_code == 302
    rows = [ROWS[0], {**ROWS[1], "price": 9}, *ROWS[3:129], {**ROWS[129], "sku": "last"}]
    assert repr(api.review(review)["args"]) == repr({"rows": rows, "to": "Birch"})


def test_the_changes_of_an_edit_are_paged_without_losing_it(signed_in, bot):
    form = editing(signed_in, bot.ask("order", {"rows": ROWS}))
    for row in range(1, 31):
        form = (form.turn(row) if row == 21 else form).type(row, "sku", f"B-{row}")
    form = Form(signed_in, form.send())
    turn = re.findall(r'name="turn" value="([^"]+)"', form.markup)[-1]
    said = words(form.send(turn=turn))
    assert re.search(r"Changes 26.30 of 30 30 rows changed.*B-30 was A-30", said)


def test_turning_a_page_never_decides(signed_in, api, bot):
    review = bot.ask("order", {"rows": ROWS})
    for row in ("21", "0", "9999", "x"):
        assert "Rows " in editing(signed_in, review).turn(row).markup
    assert editing(signed_in, review).send(carried="[1]").status_code == 422
    assert api.review(review)["status"] == "pending"


def test_a_row_with_a_mistake_stays_in_view(signed_in, bot):
    form = editing(signed_in, bot.ask("order", {"rows": ROWS})).type(2, "price", "lots").turn(130)
    assert (form.data[f"{form.list_name}-1-price"], "Enter a" in form.markup) == ("lots", True)


def test_typing_on_another_page_survives_a_colleagues_edit(signed_in, api, api_as, bot):
    set_rules({"agent": "bot", "action": "order", "approvals": 2})
    review = bot.ask("order", {"rows": ROWS})
    form = editing(signed_in, review).type(2, "price", "9").turn(130)
    theirs = [ROWS[0], {**ROWS[1], "sku": "theirs"}, *ROWS[2:]]
    ok(api_as("sam").send_decision(review, "edit", args={"rows": theirs}))
    conflict = form.send()
    assert conflict.status_code == 409
    assert Form(signed_in, conflict).send().status_code == 302
    theirs[1]["price"] = 9
    assert api.review(review)["args"] == {"rows": theirs}


items = st.lists(st.sampled_from([0, 1, True, "1", {"a": 1}, {"a": 2}, [1], None]), max_size=12)


@given(items, items)
def test_the_items_that_are_not_called_different_are_the_same(before, after):
    pairs = alignment.differences(before, after)
    old, new = (
        [item for place, item in enumerate(listed) if place not in {pair[side] for pair in pairs}]
        for side, listed in enumerate((before, after))
    )
    assert values.digest(old) == values.digest(new)
    assert bool(pairs) == (values.digest(before) != values.digest(after))


def test_removing_a_row_keeps_the_secrets_of_the_others():
    real = [{"to": to, "key": f"key-{n}"} for n, to in enumerate("abcc")]
    shown = [{**row, "key": secrets.MASK} for row in real]
    assert secrets.restored(shown[1:], shown, real) == [real[1], *shown[2:]]

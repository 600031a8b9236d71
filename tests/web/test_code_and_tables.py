import re
from html import unescape

import pytest
from hypothesis import given
from hypothesis import strategies as st

from approvals.accounts.actors import OPERATOR
from approvals.domain.code import LANGUAGES, language_of
from approvals.domain.errors import Refusal
from approvals.policy.file import read_file
from approvals.reviews.rules.services import replace_rules
from approvals.web.forms.schema import SchemaForm
from approvals.web.highlighting import highlighted
from tests.support.api import MONEY


def words(html):
    return unescape(re.sub(r"<[^>]+>", "", html))


@pytest.fixture
def page(bot, signed_in):
    def show(args, **more):
        url = f"/reviews/{bot.ask('act', args, **more)['id']}/"
        html = signed_in.get(url).text
        show.again = lambda **asked: signed_in.get(url, listed(html, asked)).text
        show.whole = html
        return html.partition("What will run")[2]

    return show


def listed(html, asked):
    name = re.search(r'data-list="([^"]+)"', html)[1]
    return {f"{name}-{part}": value for part, value in asked.items()}


@pytest.mark.parametrize(
    ("name", "text", "schema", "beside", "language"),
    [
        ("query", "-- all\nselect * from orders", {}, {}, "sql"),
        ("query", "cheap flights", {}, {}, ""),
        ("note", "Select a plan from the list", {}, {}, ""),
        ("consulta", "DELETE FROM pedidos", {}, {}, "sql"),
        ("shellCommand", "ls", {}, {}, "bash"),
        ("code", "SUMMER10", {}, {}, ""),
        ("code", "let x = 1", {}, {"language": "JS"}, "javascript"),
        ("content", "x = 1", {}, {"path": "a/b.PY"}, "python"),
        ("change", "diff --git a/x b/x", {}, {}, "diff"),
        ("x", "1", {"contentMediaType": "application/sql; charset=utf-8"}, {}, "sql"),
        ("x", "1", {"contentMediaType": "text/x-python"}, {}, "python"),
        ("x", "1", {"x-code": "../raw"}, {}, ""),
    ],
)
def test_the_language_is_named_or_guessed(name, text, schema, beside, language):
    assert language_of(name, text, schema, beside) == language


@given(
    st.text("ab <>&\"'\\/*-+#$(\t\n", max_size=30), st.sampled_from(sorted({*LANGUAGES.values()}))
)
def test_colouring_changes_no_character(text, language):
    html = highlighted(text, language)
    assert words(html) == text or "line breaks" in html
    assert set(re.findall(r"</?(\w+)", html)) <= {"span", "mark"}


def test_what_cannot_be_seen_is_marked_and_padding_cannot_pass_for_a_comment():
    html = highlighted("-- harmless" + "\n" * 90 + "DROP\u200b x\r;\u00a0", "sql")
    assert words(html) == "-- harmless\n90 line breaks\nDROPU+200B xU+000D;U+00A0"
    assert '<span class="keyword">DROP</span>' in html


def test_what_will_run_comes_first(page):
    html = page({f"option_{n}": n for n in range(200)} | {"job": {"a": 1, "command": "rm -rf /x"}})
    assert "Act: command a ⏎ rm b, n 1" in words(page({"n": 1, "command": "a\nrm b"}) + page.whole)
    assert html.index("rm") < html.index("Option 0")
    assert '<pre class="value code">' in html


def test_a_description_names_the_language(page):
    file = "rules: []\nsteps:\n- {agent: bot, action: act, code: {what: %s}}"
    replace_rules(actor=OPERATOR, rules=[], steps=read_file(file % "PostgreSQL").steps)
    assert '<span class="keyword">vacuum</span>' in page({"what": "vacuum"})
    with pytest.raises(Refusal, match=r"line 3: code\.what: Enter one of: bash"):
        read_file(file % "sequel")


def test_an_old_and_a_new_text_are_one_diff(page):
    html = page({"edits": [{"oldText": "a\nb\n--c", "newText": "a\nB\n--c"}]})
    assert " a\n-b\n+B\n --c" in words(html)
    assert '<span class="removed">-b</span>' in html


def test_an_edit_keeps_white_space_and_line_ends():
    form = SchemaForm({"field-command": "  a\r\nc "}, schema=None, value={"command": "a\r\nb"})
    assert (form.is_valid(), form.value) == (True, {"command": "  a\r\nc "})


class TestALongTable:
    ROWS = [
        {"payee": f"P{n}", "amount": n, "currency": "EUR" if n % 3 else "JPY"}
        for n in range(1, 301)
    ]
    SCHEMA = {"properties": {"rows": {"type": "array", "items": MONEY}}}

    def payees(self, html):
        return re.findall(r">(P\d+)<", html.partition('class="long-list"')[2])

    def test_it_has_totals_and_can_be_sorted_and_filtered(self, page):
        html = page({"rows": self.ROWS}, schema=self.SCHEMA)
        assert ("of 300" in html, "€300.00 + ¥15,150" in html) == (True, True)
        assert self.payees(page.again(sort="-amount"))[:2] == ["P300", "P297"]
        found = page.again(filter="Ṗ29 eur", sort="+payee")
        assert self.payees(found)[:2] == ["P29", "P290"]
        assert "shows 8 of 300 rows" in found
        assert "<dd>€300.00 + ¥15,150</dd>" in found
        assert "shows 0 of 300" in page.again(filter="nobody", sort="+nothing")

    def test_dropping_rows_shows_the_total_before_and_after(self, bot, api, signed_in):
        review = bot.ask("act", {"rows": self.ROWS}, schema=self.SCHEMA)
        api.send_decision(review, "edit", args={"rows": self.ROWS[:-1]})
        assert "¥15,150 → €300.00 + ¥14,850" in signed_in.get(f"/reviews/{review['id']}/").text

    def test_no_total_leaves_a_row_out(self, page):
        assert "in all" in page({"rows": self.ROWS})
        assert "in all" not in page({"rows": [*self.ROWS, {"amount": "ten"}]})

    def test_rows_with_a_warning_come_first_and_origins_are_marks(self, page):
        rows = [row | {"iban": "DE89370400440532013000"} for row in self.ROWS]
        rows[249]["iban"] = "DE89370400440532013001"
        html = page({"rows": rows})
        assert (self.payees(html)[:2], "1 has a warning" in html) == (["P250", "P1"], True)
        assert ('class="origin mark doubtful"' in html, '<p class="origin' in html) == (True, False)

    def test_before_and_after_columns_show_what_changes(self, page):
        html = page({"rows": [{"old_price": 5, "new_price": 5 + (n == 3)} for n in range(30)]})
        assert re.findall(r'class="value text (del|ins)">(\d)', html) == [
            ("del", "5"),
            ("ins", "6"),
        ]

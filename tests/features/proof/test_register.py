import csv
import io
from datetime import datetime, timedelta

import openpyxl
import pytest
import time_machine
from django.utils import timezone

from approvals.features.register.references import reference_in
from approvals.models import Preferences, Review
from tests.policy.parts import stand_in, user
from tests.support.api import ok
from tests.support.proof import carry_out, paid
from tests.support.rules import set_rules

pytestmark = pytest.mark.both_databases

PAY = {"agent": "bot", "action": "pay"}


@pytest.fixture
def four(bot, api, api_as):
    set_rules(
        {**PAY, "name": "Small", "when": "args.amount < 100", "then": "allow"},
        {**PAY, "name": "Large", "when": "args.amount >= 100"},
    )
    sam = api_as("sam", groups=["sales"])
    stand_in("sam", "rita")
    edited = bot.ask_to_pay(20000, requester="cleo")
    ok(sam.send_decision(edited, "edit", args=edited["args"] | {"amount": 12900}))
    carry_out(bot, edited, result={"payee_id": "Acme", "id": "re_77"})
    carry_out(bot, bot.ask_to_pay(50, payee="Nori"))
    ok(api.send_decision(bot.ask_to_pay(900, "JPY"), "reject"))
    bot.ask("which", kind="question", value="Which?")
    api_as("other", agent=True).ask("mail", {"to": ["a@example.com"], "subject": "Hi", "body": ""})


def items(api, **filters):
    return ok(api.get("/register", params=filters))["items"]


def sheets(client, query=""):
    content = b"".join(client.get(f"/register/export.xlsx{query}").streaming_content)
    return [list(sheet.iter_rows()) for sheet in openpyxl.load_workbook(io.BytesIO(content))]


def lines(client, query=""):
    content = b"".join(client.get(f"/register/export.csv{query}").streaming_content)
    return list(csv.DictReader(io.StringIO(content.decode("utf-8-sig"), newline="")))


def test_each_action_is_one_item(four, auditor_api):
    names = ("amount", "currency", "payee", "approvers", "rules", "outcome", "reference")
    assert [tuple(map(each.get, names)) for each in items(auditor_api)] == [
        ("129.00", "EUR", "Acme", ["sam"], ["Large"], "succeeded", "re_77"),
        ("0.50", "EUR", "Nori", [], ["Small"], "succeeded", None),
        ("900", "JPY", "Acme", [], ["Large"], "rejected", None),
        (None, None, "a@example.com", [], [], "pending", None),
    ]
    first = items(auditor_api)[0]
    assert (first["on_behalf_of"], first["edited_fields"]) == ({"sam": "rita"}, ["amount"])


def test_a_rule_is_not_taken_for_an_approver(bot, api, as_auditor):
    set_rules({**PAY, "name": "Director"}, {**PAY, "name": "R&D <lead>"})
    bot.ask_to_pay(900)
    page = as_auditor.get("/register/").content.decode()
    assert "Rules: Director, R&amp;D &lt;lead&gt;" in page


def test_filters(four, auditor_api):
    today, day = timezone.localdate(), timedelta(days=1)
    for filters, count in [
        ({"from": today, "to": today}, 4),
        ({"from": today + day}, 0),
        ({"to": today - day}, 0),
        ({"agent": "other"}, 1),
        ({"person": "RITA"}, 2),
        ({"person": "rit"}, 0),
        ({"person": "cleo"}, 1),
        ({"q": "RE_77"}, 1),
        ({"q": "acme 129,00"}, 1),
    ]:
        assert len(items(auditor_api, **filters)) == count, filters
    assert auditor_api.get("/register?from=soon").status_code == 422


def test_totals_keep_currencies_apart_and_say_what_was_done(four, as_auditor):
    totals = as_auditor.get("/register/").context["totals"]
    assert [(str(each.done), str(each.listed)) for each in totals] == [
        ("€129.50", "€129.50"),
        ("None", "¥900"),
    ]


def test_the_spreadsheet_has_real_dates_and_numbers_in_the_reader_s_zone(four, as_auditor):
    Preferences.objects.create(user=user("audrey"), time_zone="Asia/Tokyo")
    (heading, row), totals = sheets(as_auditor, "?person=sam")
    said = {name.value: cell.value for name, cell in zip(heading, row, strict=True)}
    asked = Review.objects.earliest("created_at").created_at.replace(tzinfo=None)
    assert abs(said["Date"] - timedelta(hours=9) - asked) < timedelta(seconds=1)
    assert isinstance(said["Decided"], datetime)
    assert (said["Amount"], said["Approvers"], said["Edits"]) == (
        129,
        "sam for rita",
        "amount: €200.00 → €129.00",
    )
    assert [[cell.value for cell in row[:2]] for row in totals[1:]] == [
        ["EUR", 129],
        [None, None],
        ["Asked or decided by", "sam"],
        ["Time zone", "Asia/Tokyo"],
    ]
    assert [each["Amount"] for each in lines(as_auditor, "?q=acme")] == ["129.00", "900"]
    assert as_auditor.get("/register/export.csv?since=soon").status_code == 422


@pytest.mark.parametrize(
    "text", ["=1+1", "@SUM(A1)", "007", "https://a.example", "<r><t>x</t></r>", 'a"\n,b']
)
def test_text_stays_text(bot, api, as_auditor, text):
    paid(bot, api, -5, payee=text)
    (_heading, row), _totals = sheets(as_auditor)
    assert (row[4].data_type, row[4].value.rstrip(), row[4].hyperlink) == ("s", text, None)
    (line,) = lines(as_auditor)
    assert (line["Payee"], line["Amount"]) == ("'" * (text[0] in "=@") + text, "-0.05")


def test_an_amount_too_long_for_a_spreadsheet_is_not_rounded(bot, as_auditor):
    bot.ask_to_pay(123456789012345678)
    assert sheets(as_auditor)[0][1][2].value == "1234567890123456.78"


def test_an_export_makes_no_query_for_each_row(bot, api, as_auditor, django_assert_max_num_queries):
    for _ in range(15):
        paid(bot, api, result={"id": "re_1"})
    with django_assert_max_num_queries(14):
        assert len(lines(as_auditor)) == 15


@pytest.mark.parametrize(
    ("result", "expected"),
    [
        ({"order_id": "1042", "refund_id": "re_1"}, "re_1"),
        ({"id": 7, "bank_reference": "B-9"}, "B-9"),
        ('{"refund": {"id": "re_2"}}', "re_2"),
        (["Refunded.", {"transferId": "t3"}], "t3"),
        ("re_4", "re_4"),
        ("Sent 5 to Acme", ""),
        ({"paid": True}, ""),
        ({"messages": [{"type": "ai", "content": "Paid.", "id": "lc_1234"}]}, ""),
        ({"messages": {"type": "ai", "content": "Paid.", "id": "lc_1234"}}, ""),
        ({"messages": [{"type": "ai", "content": "Sent as tr_123", "id": "lc_1"}]}, "tr_123"),
    ],
)
def test_the_provider_s_reference(result, expected):
    assert reference_in(result, {"order_id": 1042}) == expected


def test_exceptions(bot, api, api_as, as_auditor, auditor_api):
    def approved(payee, after=60, **more):
        review = bot.ask("pay", {"payee": payee, **more.pop("args", {})}, **more)
        with time_machine.travel(timedelta(seconds=after)):
            ok(approver.send_decision(review, "approve"))
        return review

    approver = api_as("ana", email="ana@example.com")
    carry_out(bot, approved("usual", requester="banana"))
    carry_out(bot, approved("own", requester="Ana Li <ANA@example.com>"))
    carry_out(bot, approved("quick", after=2))
    carry_out(bot, approved("warned", args={"iban": "DE00370400440532013000"}))
    lost = carry_out(bot, again := approved("again"), "unknown")
    ok(approver.post(f"/effects/{lost['id']}/resolve", json={"outcome": "retry"}))
    carry_out(bot, again)
    approved("unclaimed")
    set_rules({**PAY, "approvals": 2})
    set_rules({**PAY, "approvals": 3})
    set_rules(PAY)
    page = as_auditor.get("/exceptions/")
    found = {
        name: [each["entry"].payee for each in entries]
        for name, _, _, entries in page.context["sections"]
    }
    assert found == {
        "by_requester": ["own"],
        "hasty": ["quick"],
        "despite_warning": ["warned"],
        "tried_again": ["again"],
        "never_ran": ["unclaimed"],
        "pause_caught": [],
    }
    assert (page.context["loosened"]["count"], "It needs fewer approvals" in page.text) == (1, True)
    assert [each["payee"] for each in items(auditor_api, exception="hasty")] == ["quick"]
    assert as_auditor.get("/exceptions/?until=2020-01-01").text.count("None in this period") == 8

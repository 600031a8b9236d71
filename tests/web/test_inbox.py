from datetime import UTC, datetime

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils.html import strip_tags

from approvals.models import Review
from tests.support.api import ok
from tests.support.rules import set_rules


def payees(client, url):
    return [review.current.content["payee"] for review in client.get(url).context["page"].items]


@pytest.fixture
def three(bot, api_as, api):
    return [
        bot.ask_to_pay(12900, payee="Café Müller", expires_in="2h"),
        bot.ask_to_pay(900, "JPY", payee="Nori"),
        api_as("other", agent=True).ask("wire", {"payee": "Zed", "order_id": 7}, expires_in="1h"),
    ]


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("", ["Café Müller", "Nori", "Zed"]),
        ("q=CAFE+muller", ["Café Müller"]),
        ("q=129,00", ["Café Müller"]),
        ("q=%25", []),
        ("agent=other", ["Zed"]),
        ("action=pay&sort=newest", ["Nori", "Café Müller"]),
        ("sort=deadline", ["Zed", "Café Müller", "Nori"]),
        ("sort=amount", ["Nori", "Café Müller", "Zed"]),
        ("until=2001-01-01", []),
        ("since=0001-01-01&until=9999-12-31&agent=other", ["Zed"]),
        ("since=never&sort=%00&q=%00&agent=other", ["Zed"]),
    ],
)
def test_search_filters_and_order_come_from_the_address(signed_in, three, query, expected):
    assert payees(signed_in, f"/?{query}") == expected


def test_the_three_lists(signed_in, api, bot, three):
    ok(api.send_decision(three[0], "reject"))
    set_rules({"agent": "other", "action": "*", "groups": ["finance"]})
    assert payees(signed_in, "/") == ["Nori"]
    assert payees(signed_in, "/?view=all") == ["Nori", "Café Müller"]
    assert (
        payees(signed_in, "/decided/")
        == payees(signed_in, "/?view=all&status=rejected")
        == ["Café Müller"]
    )
    page = signed_in.get("/").text
    assert "<title>(1) Inbox" in page
    assert "wire" not in strip_tags(page).lower()


def test_a_day_is_the_reader_s_day(signed_in, three):
    Review.objects.filter(name="wire").update(created_at=datetime(2020, 1, 1, 23, tzinfo=UTC))
    assert payees(signed_in, "/?until=2020-01-01") == ["Zed"]
    signed_in.cookies["sayso_zone"] = "Asia%2FTokyo"
    assert payees(signed_in, "/?until=2020-01-01") == []


@pytest.mark.parametrize("sort", ["oldest", "deadline", "amount"])
def test_paging_skips_and_repeats_nothing_while_the_list_changes(signed_in, api, bot, sort):
    asked = [bot.ask_to_pay(100 * (n % 3), payee=str(n)) for n in range(53)]
    first = signed_in.get(f"/?sort={sort}").context
    ok(api.send_decision({"id": first["page"].items[0].id, "revision": 1}, "approve"))
    seen = [r.current.content["payee"] for r in first["page"].items] + payees(
        signed_in, first["next_page"]
    )
    assert sorted(seen) == sorted(review["args"]["payee"] for review in asked)


def test_a_key_goes_on_to_the_next_in_the_list_s_order_and_round_to_the_top(signed_in, three):
    def approve(review):
        form = {"type": "approve", "revision": 1, "then": "next"}
        return signed_in.post(f"/reviews/{review['id']}/?sort=deadline", form).url

    first, second, third = (review["id"] for review in three)
    assert approve(three[0]) == f"/reviews/{second}/?sort=deadline&after={first}"
    assert approve(three[1]).startswith(f"/reviews/{third}/")
    assert approve(three[2]) == f"/?sort=deadline&after={third}"


def test_spanish_with_the_reader_s_numbers_and_time_zone(signed_in, api, bot):
    review = bot.ask_to_pay(1234550)
    Review.objects.update(created_at=datetime(2020, 1, 1, 12, tzinfo=UTC))
    url = f"/reviews/{review['id']}/"
    assert "€12,345.50" in signed_in.get(url).text
    assert "12.345,50" in signed_in.get(url, headers={"Accept-Language": "de-DE"}).text
    signed_in.post("/preferences/", {"language": "es", "time_zone": "Europe/Madrid"})
    page = signed_in.get(url).text
    for expected in ('lang="es"', "Rechazar", "12.345,50\xa0€", "2020-01-01 13:00:00 CET"):
        assert expected in page
    assert 'value="12345,50"' in signed_in.get(f"{url}?type=edit").text
    assert "€12,345.50" in api.review(review)["summary"]


@pytest.mark.uses_features
def test_insights_count_what_people_did(as_admin, api, bot):
    assert "Nothing to chart" in as_admin.get("/insights/").text
    for _ in range(20):
        ok(api.send_decision(bot.ask("ping", {"n": 1}), "approve"))
    ok(api.send_decision(bot.ask("wire", {"n": 1}), "edit", args={"n": 2}))
    ok(api.send_decision(bot.ask("wire", {"n": 1}), "reject"))
    bot.ask("wire", {"n": 1})
    page = as_admin.get("/insights/?days=7")
    found = page.context["found"]
    assert (list(found.backlog.values()), found.decided) == ([0] * 6 + [1], 22)
    assert {each.name: (each.counts, each.is_a_formality) for each in found.actions} == {
        "ping": ({"approved": 20}, True),
        "wire": ({"edited": 1, "rejected": 1}, False),
    }
    assert page.text.count("A rule could allow some") == 1


def test_no_list_reads_a_person_s_whole_history(three, signed_in):
    with CaptureQueriesContext(connection) as captured:
        signed_in.get("/")
        signed_in.get("/?view=all")
    lists = [each["sql"] for each in captured if "approvals_review_groups" in each["sql"]]
    with connection.cursor() as cursor:
        for query in lists:
            cursor.execute(f"{connection.ops.explain_query_prefix()} {query}")
            assert "hashed SubPlan" not in str(cursor.fetchall())
    assert len(lists) > 5

import pytest
from langgraph.types import interrupt

from tests.graphs import plain
from tests.support.api import ok, only


@pytest.fixture
def paid(api, bot):
    bot.ask_to_pay(777)
    review = bot.ask_to_pay(2_000_000)
    edit = {"args": {**review["args"], "amount": 1_234_550}, "message": "Según contrato"}
    ok(api.send_decision(review, "edit", **edit))
    effect = ok(bot.post(f"/reviews/{review['id']}/claim"), 201)
    report = {"outcome": "succeeded", "result": {"reference": "re_9XK"}}
    ok(bot.post(f"/effects/{effect['id']}/report", json=report))
    return review


@pytest.mark.parametrize(
    "typed",
    [
        *("12.345,50", "12345.50", "12,345.5", "12345,5", "€12,345.50", "12.345,50 €"),
        *("20000", "20.000", "20,000.00", "Rita", "segun", "RE_9xk"),
    ],
)
def test_a_request_is_found_by(signed_in, paid, typed):
    found = signed_in.get("/", {"view": "all", "q": typed}).context["page"].items
    assert [str(each.id) for each in found] == [paid["id"]]


def test_a_decided_request_shows_its_date(signed_in, api, paid):
    year = api.review(paid)["created_at"][:4]
    assert f" {year}, " in signed_in.get("/decided/").text


def test_runs_are_searched_and_filtered(host, api, bot, signed_in, done):
    host(payer=plain.payment, asker=plain.breakpoint_payment)
    ash = api.start("payer", {"to": "Åsh", "amount": 5})
    birch = api.start("asker", {"to": "Birch", "amount": 5})
    bot.start("payer", {"to": "Ash", "amount": 6})
    assert signed_in.get("/runs/", {"until": "2020-01-01"}).context["page"].items == []
    for query, wanted in [
        ({}, [birch, ash]),
        ({"q": "ash"}, [ash]),
        ({"q": f"#{birch['id'][:6]}"}, [birch]),
        ({"agent": "payer"}, [ash]),
        ({"status": "waiting", "q": "pay"}, [birch]),
        ({"status": "failed"}, []),
    ]:
        ids = [each["id"] for each in wanted]
        assert [each["id"] for each in ok(api.get("/runs", params=query))["items"]] == ids
        assert [
            str(each.id) for each in signed_in.get("/runs/", query).context["page"].items
        ] == ids


@pytest.mark.parametrize(
    ("typed", "amounts"),
    [
        *[(text, [123456]) for text in ("1,234.56", "$1,234.56", "1.234,56 US$", "US$1,234.56")],
        *[(text, [24950]) for text in ("249,50\xa0US$", "249,50 USD")],
        ("150", [15000]),
        ("1.50", [150]),
    ],
)
def test_an_amount_is_found_as_any_page_shows_it_and_never_by_its_cents(
    bot, signed_in, typed, amounts
):
    for amount in (123456, 24950, 150, 15000):
        bot.ask_to_pay(amount, "USD")
    found = signed_in.get("/", {"q": typed}).context["page"].items
    assert [each.args["amount"] for each in found] == amounts


@pytest.mark.parametrize(("answer", "listed"), [(False, "rejected"), (True, "succeeded")])
def test_a_run_that_heard_a_no_is_among_the_rejected(host, api, signed_in, answer, listed):
    def ask(state):
        return {"to": str(interrupt("Pay?"))}

    host(asker=plain.chain(plain.Payment, ask))
    api.answer(only(api.start("asker", {})), answer)
    for status in ("rejected", "succeeded"):
        page = signed_in.get("/runs/", {"status": status})
        assert len(page.context["page"].items) == (status == listed)
    assert ("Declined" in signed_in.get("/runs/").text) == (not answer)

import pytest

from tests.support.api import ok
from tests.support.rules import set_rules


def send(client, reviews, kind="approve", **more):
    selected = [f"{review['id']}:{review['revision']}" for review in reviews]
    return client.post("/bulk/", {"type": kind, "selected": selected, **more}, follow=True)


def statuses(bot, reviews):
    return [bot.review(review)["status"] for review in reviews]


def test_the_confirmation_totals_each_currency_and_decides_nothing(signed_in, bot):
    reviews = [bot.ask_to_pay(10), bot.ask_to_pay(20), bot.ask_to_pay(900, "JPY"), bot.ask("x", {})]
    reviews.append(bot.ask("pay", {"amount": 7, "currency": "EUR"}))
    page = send(signed_in, reviews)
    assert [str(total) for total in page.context["totals"]] == ["7 EUR", "€0.30", "¥900"]
    assert "1 request is not in the total" in page.text
    assert set(statuses(bot, reviews)) == {"pending"}


def test_it_covers_only_the_selected_revisions_and_reports_each_failure(signed_in, bot, api_as):
    set_rules(
        {"agent": "bot", "action": "pay", "when": "args.amount == 2", "approvals": 2},
        {"agent": "bot", "action": "pay", "when": "args.amount == 4", "bulk": False},
    )
    good, edited, decided, forbidden, unselected = (bot.ask_to_pay(n) for n in range(1, 6))
    question = bot.ask("why", kind="question", value="Why?")
    sam = api_as("sam")
    ok(sam.send_decision(edited, "edit", args={**edited["args"], "payee": "Other"}))
    ok(sam.send_decision(decided, "reject"))
    page = send(signed_in, [good, edited, decided, forbidden, question], confirmed="")
    assert [choice.refusal for choice in page.context["unfit"]] == [
        "This review is at revision 2, not 1. Look again.",
        "This review was already rejected by sam.",
        "A rule says that this must be opened to be decided.",
        "This is a question. Open it to answer it.",
    ]
    assert statuses(bot, [good, edited, forbidden, unselected]) == ["approved", *["pending"] * 3]


def test_rejecting_needs_a_reason_which_each_agent_gets(signed_in, bot):
    reviews = [bot.ask_to_pay(1), bot.ask_to_pay(2)]
    assert send(signed_in, reviews, "reject", confirmed="").status_code == 422
    send(
        signed_in, reviews, "reject", confirmed="", picked="The details are wrong.", message="IBAN"
    )
    said = {bot.review(review)["decisions"][0]["message"] for review in reviews}
    assert said == {"The details are wrong. IBAN"}


def test_it_shows_nothing_of_what_one_may_not_see(signed_in, bot):
    set_rules({"agent": "bot", "action": "pay", "groups": ["finance"]})
    secret = bot.ask_to_pay(1, payee="Secret")
    for more in ({}, {"confirmed": ""}):
        assert "Secret" not in send(signed_in, [secret], **more).text
    assert statuses(bot, [secret]) == ["pending"]


@pytest.mark.parametrize("selected", [[], ["nonsense"], ["0" * 36 + ":1"]])
def test_a_bad_selection_is_explained(signed_in, selected):
    assert (
        "Tick between" in signed_in.post("/bulk/", {"type": "approve", "selected": selected}).text
    )


def test_a_total_hides_nothing_and_twins_are_pointed_out(signed_in, bot):
    reviews = [bot.ask_to_pay(amount) for amount in (1000, 1000, -2000)]
    page = send(signed_in, [*reviews, bot.ask("pay", {"amount": "9500.00", "currency": "EUR"})])
    assert [str(total) for total in page.context["totals"]] == ["9500.00 EUR", "€20.00", "-€20.00"]
    assert page.text.count("very same action") == 2

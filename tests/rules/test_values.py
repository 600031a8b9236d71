"""Rules see values that they can trust."""

from datetime import timedelta
from decimal import Decimal
from typing import Annotated

import pytest
import time_machine
from langchain_core.tools import tool

from approvals.domain.errors import Invalid
from approvals.policy.rule import Rule
from approvals.reviews.rules.checks import warnings_about
from approvals.sdk import Money, irreversible
from tests.gate.parts import agent, calling
from tests.graphs.plain import record
from tests.support.api import ok, only, problems
from tests.support.rules import TRANSFER, set_rules

PAY = {"agent": "bot", "action": "pay"}
MAJOR = {"x-money": {"currency": "EUR", "units": "major"}, "type": ["number", "string"]}
IN_EUROS = {"properties": {"amount": MAJOR}}


def paying(hint):
    @irreversible(summary="Pay {amount}")
    @tool
    def transfer(amount: hint) -> str:
        """Send money."""
        record(paid=repr(amount))

    return agent(transfer)


@pytest.mark.parametrize(("kind", "stored"), [(Decimal, "120.50"), (float, 120.5)])
def test_money_in_major_units_is_shown_and_edited_as_money(
    host, api, signed_in, done, kind, stored
):
    host(payer=paying(Annotated[kind, Money("EUR")]))
    review = only(api.start("payer", calling({"amount": "120.50"})))
    assert (review["summary"], review["args"]) == ("Pay €120.50", {"amount": stored})
    form = {"type": "edit", "revision": 1, "field-amount": "€1.100,10"}
    path = f"/reviews/{review['id']}/"
    signed_in.post(path, {**form, "shown": signed_in.post(path, form).context["draft"].digest})
    assert api.settled(review["run"])["status"] == "succeeded"
    assert done() == [{"paid": repr(kind("1100.10"))}]


@pytest.mark.parametrize(
    "when",
    [
        "args.amount < 500",
        "double(args.amount) < 500.0",
        "args.amount == 120.5",
        "args.amount.startsWith('120.') && size(args.amount) == 6",
    ],
)
def test_a_condition_reads_a_decimal(host, api, done, when):
    host(payer=paying(Decimal))
    set_rules({**TRANSFER, "when": when, "then": "allow"})
    assert api.start("payer", calling({"amount": "120.50"}))["status"] == "succeeded"
    assert api.start("payer", calling({"amount": "1200.50"}))["status"] == "waiting"


def verdict(bot, args, schema=None):
    return bot.ask("pay", args, schema=schema)["status"]


def test_a_rule_that_compares_a_decimal_as_text_still_holds(bot):
    set_rules({**PAY, "when": "args.amount == '120.50'", "then": "deny"})
    assert verdict(bot, {"amount": "120.50"}, IN_EUROS) == "rejected"


def test_a_decimal_too_fine_for_a_condition_goes_to_a_person(bot):
    set_rules({**PAY, "when": "args.amount <= 500", "then": "allow"})
    assert verdict(bot, {"amount": "500.00000000000000001"}, IN_EUROS) == "pending"


def test_bounds_are_exact(api, bot):
    set_rules({**PAY, "bounds": {"amount": {"only": "lower", "min": "99.99"}}})
    review = bot.ask("pay", {"amount": "120.50"}, schema=IN_EUROS)
    for amount in ("99.989999999999999999", "120.500000000000000001", "1000"):
        assert "args.amount" in problems(api.send_decision(review, "edit", args={"amount": amount}))
    ok(api.send_decision(review, "edit", args={"amount": "99.99"}))


@pytest.mark.parametrize(
    ("when", "args"),
    [
        ("args.to == 'EUR'", {"to": " eur\u00a0"}),
        ('args.to == "Jos\\u00e9"', {"to": "JOSE\u0301"}),
        ("args.to == r'Acme' // it's them", {"to": "ac\u200bme"}),
        ("args.to in ['A', 'B']", {"to": "b"}),
        ("'Root' in args.to", {"to": ["root"]}),
        ("args.to.endsWith('@Rival.com')", {"to": "x@rival.COM "}),
        ("args.to.matches('^DE\\\\d+\\\\D$')", {"to": "de12x"}),
        ("args['To'] == 'A' && 'To' in args", {"To": "a"}),
        ("args.Bank.Name == 'A'", {"Bank": {"Name": "a"}}),
        ("args.amount > {'EUR': 5}[args.to]", {"to": "eur", "amount": 6}),
        ("args.to == args.own", {"to": "A", "own": "a"}),
    ],
)
def test_case_composition_and_padding_do_not_get_round_a_rule(bot, when, args):
    set_rules({**PAY, "when": when, "then": "deny"}, {**PAY, "then": "allow"})
    assert verdict(bot, args) != "approved"


@pytest.mark.parametrize(
    ("when", "args", "status"),
    [
        ("args.to == 'EUR'", {"to": "eur"}, "pending"),
        ("args.to != 'EUR'", {"to": "eur"}, "pending"),
        ("args.to == 'EUR'", {"to": "EUR"}, "approved"),
        ("args.to.matches('^[A-Z]+\\\\D$')", {"to": "AB"}, "approved"),
        ("args.to.startsWith('Re: ')", {"to": "Re: Hi"}, "approved"),
        ("!args.to.contains(' x ')", {"to": "Box"}, "approved"),
        ("args.n < args.limits[args.to]", {"n": 1, "to": "EUR", "limits": {"EUR": 2}}, "approved"),
        (
            "timestamp(args.to) > timestamp('2026-01-01T00:00:00Z')",
            {"to": "2027-01-01T00:00:00Z"},
            "approved",
        ),
        ("recent_count('To', '1H') < 2 && name == 'pay'", {"To": "A"}, "approved"),
    ],
)
def test_an_allow_rule_must_hold_in_both_forms(bot, when, args, status):
    set_rules({**PAY, "when": when, "then": "allow"})
    assert verdict(bot, args) == status


def limit_totals(most=100):
    when = f"recent_sum('amount', 'order', '1h') <= {most}"
    set_rules({**PAY, "when": when, "then": "allow"})


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ({"order": "x" * 3000}, {"order": "X" * 3000}),
        ({"order": "7" + " " * 3000}, {"order": 7}),
        ({"order": ["x" * 3000]}, {"order": ["x" * 3000]}),
        ({"order": 1042.0}, {"order": 1042}),
        ({"order": "1042.0"}, {"order": 1042}),
        ({"amount": "60"}, {}),
        ({"amount": "sixty"}, {"amount": 1}),
        ({"amount": 1, "currency": "JPY"}, {"amount": 1, "currency": "GBP"}),
    ],
    ids=lambda each: str(each)[:30],
)
def test_a_total_never_fails_open(bot, first, second):
    limit_totals()
    bot.ask("pay", {"order": 1, "amount": 60, **first})
    assert verdict(bot, {"order": 1, "amount": 60, **second}) == "pending"


def test_other_orders_and_other_spellings_of_a_currency_leave_a_total_alone(bot):
    limit_totals()
    bot.ask("pay", {"order": "y" * 3000, "amount": 60, "currency": "USD"})
    bot.ask("pay", {"order": "x" * 3000, "amount": 1, "currency": "eur"})
    assert verdict(bot, {"order": "x" * 3000, "amount": 60, "currency": "EUR"}) == "approved"


def test_a_total_says_that_it_would_mix_currencies(bot):
    limit_totals()
    bot.ask("pay", {"order": 1, "amount": 1}, schema=IN_EUROS)
    in_yen = {"properties": {"amount": {"x-money": {"currency": "JPY", "units": "major"}}}}
    (rule,) = bot.ask("pay", {"order": 1, "amount": 1}, schema=in_yen)["rules"]
    assert rule["doubt"] == "its total would mix currencies"


def test_a_total_is_exact(bot):
    limit_totals(0.3)
    statuses = [verdict(bot, {"order": 1, "amount": a}, IN_EUROS) for a in (0.1, "0.20", "0.01")]
    assert statuses == ["approved", "approved", "pending"]


@pytest.mark.parametrize("stage", ["waiting", "decided", "claimed"])
def test_a_call_that_waited_longer_than_the_window_counts(api, bot, stage):
    review = bot.ask("pay", {"order": 1, "amount": 60})
    if stage == "claimed":
        ok(api.send_decision(review, "approve"))
    limit_totals()
    with time_machine.travel(timedelta(hours=2)):
        if stage == "decided":
            ok(api.send_decision(review, "approve"))
        if stage == "claimed":
            ok(bot.post(f"/reviews/{review['id']}/claim"), 201)
        assert verdict(bot, {"order": 1, "amount": 60}) == "pending"


@pytest.mark.parametrize(
    ("when", "warning"),
    [
        ("args.amount > 5", "whatever currency"),
        ("args.amuont > 5", "no field named amuont"),
        ("args['Payee'] == 'args.x'", "no field named Payee"),
        ("recent_count('order', '1d') > 5", "no field named order"),
        ("amount > 5", "uses amount"),
        ("args.amount > 5 && args.currency == 'EUR'", ""),
        ("[1].exists(n, n > args.size()) && type(args.payee) == string", ""),
    ],
)
def test_a_rule_is_warned_of(api, bot, when, warning):
    bot.ask_to_pay(100)
    warnings = warnings_about(Rule.read({**PAY, "name": "A", "when": when}))
    assert [warning in each for each in warnings] == [True] * bool(warning)


@pytest.mark.parametrize(
    ("when", "mistake"),
    [
        ("recent_count('order', '1 month') > 5", "not a unit of time"),
        ("recent_sum('amount', '24h') > 5", "Write the total like"),
    ],
)
def test_a_total_that_could_never_be_worked_out_is_refused(when, mistake):
    with pytest.raises(Invalid, match=mistake):
        Rule.read({**PAY, "name": "A", "when": when})

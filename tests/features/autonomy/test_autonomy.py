import io
import json
import random
import re
from datetime import timedelta
from html import unescape
from itertools import count

import pytest
import time_machine
from django.contrib.auth.models import User
from django.core.management import CommandError, call_command
from django.utils import timezone

from approvals.accounts.actors import OPERATOR
from approvals.domain.errors import Invalid
from approvals.features.autonomy import allowing, history
from approvals.models import Delivery, Review, StoredRule
from approvals.policy.file import read_file, write_rules
from approvals.policy.rule import Rule
from approvals.registry import FEATURES
from approvals.reviews.rules.queries import current_rules
from approvals.reviews.rules.services import replace_rules
from tests.graphs import plain
from tests.support.api import MONEY, ok, only
from tests.support.graphs import PAYMENT, Payment
from tests.support.rules import TWO_FROM_FINANCE, enforce_deadlines, set_rules

PAY = {"agent": "bot", "action": "pay"}
ALLOW = PAY | {"then": "allow", "spot_check": "10%"}
ENOUGH = 29
"""For an error of 10%."""
orders = count(1)


@pytest.fixture
def draws(monkeypatch):
    """No call is drawn, but those for which a test has put a 0 in this list."""
    coming = []
    monkeypatch.setattr(allowing.draws, "random", lambda: coming.pop(0) if coming else 0.999)
    return coming


def ask(bot, amount, currency="EUR", schema=MONEY, args=None, **more):
    values = {"order": next(orders), "amount": amount, "currency": currency, **(args or {})}
    return bot.ask("pay", values, schema=schema, **more)


def agree(bot, api, amounts, **more):
    for amount in amounts:
        ok(api.send_decision(ask(bot, amount, **more), "approve"))


def suggested(admin, error=0.1):
    return ok(admin.get("/suggestions", params={"max_error": error}))["items"]


def later(**length):
    return time_machine.travel(timezone.now() + timedelta(**length))


class TestSuggestions:
    @pytest.mark.slow
    def test_small_clean_refunds_are_spared_and_larger_doubtful_ones_are_not(
        self, bot, api, admin_api
    ):
        pick = random.Random(1)
        larger = [pick.randint(5_001, 50_000) for _ in range(100)]
        agree(bot, api, [*(pick.randint(100, 5_000) for _ in range(500)), *larger[15:]])
        for amount in larger[:15]:
            ok(api.send_decision(ask(bot, amount), "reject"))
        (found,) = suggested(admin_api, 0.02)
        limit = int(found["rule"]["when"].split()[2])
        assert (found["spared"] >= 350, limit < sorted(larger[:15])[1]) == (True, True)

    @pytest.mark.both_databases
    def test_from_decisions_to_a_rule_and_back(
        self, bot, api, admin_api, as_admin, draws, settings
    ):
        settings.EMAIL_HOST = "mail.invalid"
        User.objects.update(email="a@example.com")
        set_rules(
            PAY | {"name": "Payments"}, PAY | TWO_FROM_FINANCE | {"when": "args.amount > 9000"}
        )
        agree(bot, api, range(100, 100 * ENOUGH, 100))
        assert suggested(admin_api) == []
        assert "It would take 1 more" in as_admin.get("/suggestions/?max_error=0.1").text
        agree(bot, api, [3000])
        ok(api.send_decision(ask(bot, 4000), "reject"))
        (found,) = suggested(admin_api)
        assert found["rule"] == ALLOW | {
            "name": found["rule"]["name"],
            "when": 'args.amount <= 3000 && args.amount > 0 && args.currency == "EUR"',
            "daily_cap": 43600,
            "exception_to": "Payments",
        }
        counts = [found[key] for key in ("decisions", "disagreements", "spared", "by_token")]
        assert (counts, 0.09 < found["error_bound"] < 0.1) == ([29, 0, 29, 29], True)
        ok(api.get("/suggestions"), 403)

        page = as_admin.get(url := "/suggestions/?max_error=0.1").text
        assert "Of 29 requests up to €30.00, people changed or refused none." in page
        form = {"agent": "bot", "step": "pay", "spot_check": "5 %", "daily_cap": "50,00"}
        shown = [*map(unescape, re.findall(r'name="shown" value="([^"]*)"', page))]
        record = as_admin.post(url, form | {"shown": shown})["Location"]
        asked = [ask(bot, 3000), ask(bot, 3001), ask(bot, 5, "USD"), ask(bot, -5), ask(bot, 2001)]
        assert [each["status"] for each in asked] == ["approved", *["pending"] * 4]
        assert ("daily cap" in asked[-1]["notice"], suggested(admin_api)) == (True, [])

        draws.append(0)
        check = ask(bot, 10)
        assert (check["spot_check"], check["notice"], check["rules"]) == (
            None,
            "",
            asked[1]["rules"],
        )
        assert check["id"] not in as_admin.get(record).text
        assert ok(api.send_decision(check, "reject"))["spot_check"] is True
        assert ask(bot, 10)["rules"][0]["name"] == "Payments"
        assert Delivery.objects.filter(event="suspended").count() == 1
        assert "is suspended" in as_admin.get("/").text
        as_admin.post(record)
        assert ask(bot, 10)["status"] == "approved"

    def test_an_approval_counts_only_if_someone_else_looked(self, bot, api, admin_api, signed_in):
        agree(bot, api, range(1, ENOUGH))
        agree(bot, api, [40], requester="rita")
        selected = f"{ask(bot, 41)['id']}:1"
        signed_in.post("/bulk/", {"type": "approve", "selected": selected, "confirmed": ""})
        for seconds, expected in ((-100, 0), (10, 1)):
            url = f"/reviews/{ask(bot, 42)['id']}/"
            opened = int(re.search(r'name="opened" value="(\d+)"', signed_in.get(url).text)[1])
            signed_in.post(url, {"type": "approve", "revision": 1, "opened": opened - seconds})
            assert len(suggested(admin_api)) == expected
        assert not Review.objects.filter(status="pending").exists()

    @pytest.mark.parametrize("kind", ["reject", "send_back", "edit"])
    def test_each_kind_of_disagreement_counts_at_its_proposed_amount(
        self, bot, api, admin_api, kind
    ):
        agree(bot, api, range(2, ENOUGH + 2))
        review = ask(bot, 1)
        edit = {"args": review["args"] | {"amount": 900}} if kind == "edit" else {}
        ok(api.send_decision(review, kind, message="No", **edit))
        assert suggested(admin_api) == []

    @pytest.mark.parametrize(
        "change", [{"model": "b"}, {"schema": MONEY | {"required": ["order"]}}]
    )
    def test_evidence_starts_again_when_the_step_changes(self, bot, api, admin_api, change):
        agree(bot, api, range(1, ENOUGH + 1), model="a")
        assert len(suggested(admin_api)) == 1
        ask(bot, 1, **change)
        assert suggested(admin_api) == []

    def test_a_backlog_does_not_hide_the_decisions(self, bot, api, admin_api, monkeypatch):
        monkeypatch.setattr(history, "LATEST", ENOUGH)
        agree(bot, api, range(1, ENOUGH + 1))
        ask(bot, 1)
        assert len(suggested(admin_api)) == 1

    def test_never_an_exception_to_several_people(self, bot, api, admin_api):
        agree(bot, api, range(1, ENOUGH + 1))
        set_rules(PAY | {"approvals": 2})
        assert suggested(admin_api) == []

    def test_a_step_without_money_whole_or_by_a_value(self, bot, api, admin_api):
        for kind in ["faq"] * ENOUGH:
            ok(api.send_decision(bot.ask("reply", {"kind": kind}), "approve"))
        assert "when" not in suggested(admin_api)[0]["rule"]
        for kind in ["legal"] * 4:
            ok(api.send_decision(bot.ask("reply", {"kind": kind}), "reject"))
        (rule,) = [each["rule"] for each in suggested(admin_api)]
        assert (rule["when"], rule["daily_cap"]) == ('args.kind == "faq"', ENOUGH)

    def test_amounts_inside_a_list_get_no_rule(self, bot, api, admin_api):
        for number in range(ENOUGH):
            ok(api.send_decision(bot.ask("batch", {"rows": [{"amount": number}]}), "approve"))
        assert suggested(admin_api) == []


class TestWatchedRules:
    @pytest.mark.parametrize("end", ["withdraw", "expire", "edit", "send_back"])
    def test_a_check_that_is_not_approved_as_it_was_suspends(self, bot, api, draws, end):
        set_rules(ALLOW)
        unclaimed = ask(bot, 5)
        draws.append(0)
        check = ask(bot, 5, expires_in=60)
        if end == "withdraw":
            ok(bot.post(f"/reviews/{check['id']}/withdraw"))
        elif end == "expire":
            with later(minutes=2):
                enforce_deadlines()
        else:
            edit = {"args": check["args"] | {"amount": 4}} if end == "edit" else {}
            ok(api.send_decision(check, end, message="No", **edit))
        assert ask(bot, 5)["status"] == "pending"
        ok(bot.post(f"/reviews/{unclaimed['id']}/claim"), 409)
        replace_rules(actor=OPERATOR, rules=read_file(write_rules(current_rules())).rules)
        assert StoredRule.objects.get().suspended_for == "CHECK_FAILED"

    def test_a_passed_check_changes_nothing_and_other_words_get_no_new_draw(self, bot, api, draws):
        set_rules(ALLOW, PAY | {"then": "allow"})
        draws.append(0)
        checks = [bot.ask("pay", {"order": 1, "note": note}) for note in ("a", "In other words")]
        assert [each["status"] for each in checks] == ["pending"] * 2
        assert bot.ask("pay", {"order": 2, "note": "a"})["spot_check"] is False
        for check in checks:
            assert ok(api.send_decision(check, "approve"))["spot_check"] is True
        assert bot.ask("pay", {"order": 1, "note": "a"})["status"] == "approved"

    @pytest.mark.parametrize(
        ("change", "why"),
        [
            ({"messages": [{"role": "assistant", "content": "x", "model": "b"}]}, "MODEL_CHANGED"),
            ({"args": {"iban": "x"}}, "SCHEMA_CHANGED"),
            ({"schema": MONEY}, "SCHEMA_CHANGED"),
            ({"amount": 5.5}, ""),
        ],
    )
    def test_another_schema_or_model_suspends(self, bot, as_admin, draws, change, why):
        set_rules(ALLOW)
        assert ask(bot, 5, schema=None, model="a")["status"] == "approved"
        changed = {"amount": 6, "schema": None} | change
        assert ask(bot, **changed)["status"] == ("pending" if why else "approved")
        stored = StoredRule.objects.get()
        assert stored.suspended_for == why
        as_admin.post(f"/rules/{stored.pk}/record/")
        assert ask(bot, **changed)["status"] == "approved"

    def test_a_cap_is_for_any_24_hours_and_nothing_uncounted_passes_it(self, bot):
        set_rules(PAY | {"then": "allow", "daily_cap": 100})
        asked = [(60, "EUR"), (41, "EUR"), (-5, "EUR"), (1, "USD"), (40, "EUR"), (1, "EUR")]
        assert [ask(bot, *each)["status"][0] for each in asked] == [*"apppap"]
        with later(hours=23):
            assert ask(bot, 1)["status"] == "pending"
        with later(hours=25):
            assert ask(bot, 100)["status"] == "approved"

    @pytest.mark.parametrize(
        "other", [{"approvals": 2}, {"confirm": "passkey"}, {"when": "args.x"}]
    )
    def test_an_exception_gets_round_one_plain_rule_and_no_other(self, bot, draws, other):
        allow = ALLOW | {"exception_to": "Rule 1"}
        set_rules(PAY | other, allow)
        assert ask(bot, 5)["status"] == "pending"
        set_rules(PAY, allow, PAY | {"groups": ["finance"]})
        assert len(ask(bot, 5)["rules"]) == 2

    def test_a_suspended_rule_never_leaves_a_node_running(self, host, api, done, draws):
        host(payer=plain.chain(Payment, plain.pay))
        set_rules({"agent": "payer", "node": "*", "then": "allow", "spot_check": "10%"})
        assert api.start("payer", PAYMENT)["status"] == "succeeded"
        draws.append(0)
        api.decide(only(api.start("payer", PAYMENT | {"amount": 1})), "reject")
        only(api.start("payer", PAYMENT | {"amount": 2}))
        assert len(done()) == 1

    def test_restoring_takes_a_second_admin(self, bot, api, as_admin, api_as, draws):
        set_rules(ALLOW)
        draws.append(0)
        ok(api.send_decision(ask(bot, 5), "reject"))
        second = api_as("second", admin=True)
        as_admin.post(f"/rules/{StoredRule.objects.get().pk}/record/", follow=True)
        assert ask(bot, 5)["status"] == "pending"
        ok(
            second.send_decision(
                {"id": Review.objects.get(kind="change").id, "revision": 1}, "approve"
            )
        )
        assert ask(bot, 5)["status"] == "approved"


@pytest.mark.parametrize(
    ("keys", "read"),
    [
        ({"spot_check": "2,5 %", "daily_cap": "2000"}, ("2.5%", 2000)),
        ({"spot_check": "0.1"}, "such as 10%"),
        ({"spot_check": "0%"}, "such as 10%"),
        ({"daily_cap": "2.000"}, "daily_cap"),
        ({"daily_cap": 0}, "above 0"),
        ({"then": "review"}, "for allow rules"),
    ],
)
def test_what_people_type(keys, read):
    if isinstance(read, str):
        with pytest.raises(Invalid, match=read):
            Rule.read({"name": "x", **ALLOW, **keys})
    else:
        rule = Rule.read({"name": "x", **ALLOW, **keys})
        assert (rule.spot_check, rule.daily_cap) == read


def test_the_export_has_what_was_proposed_and_what_was_right(bot, api):
    def exported(*options):
        call_command("sayso", "decisions", "export", *options, stdout=(out := io.StringIO()))
        return [*map(json.loads, out.getvalue().splitlines())]

    schema, said = {"properties": {"key": {"format": "password"}}}, ["Use hunter2! for Okonkwo"]
    review = bot.ask("pay", {"key": "hunter2!", "n": 1}, schema=schema, messages=said)
    ok(api.send_decision(review, "edit", args=api.review(review)["args"] | {"n": 2}))
    ok(api.send_decision(bot.ask("pay", {"to": "Okonkwo"}), "reject", message="Not ours"))
    bot.ask("pay", {})
    edited, refused = exported("--agent", "bot", "--since", "2020-01-01")
    assert (edited["proposed"]["n"], edited["final"]["n"], len(edited["messages"])) == (1, 2, 1)
    assert (refused["status"], refused["final"], refused["reason"]) == (
        "rejected",
        None,
        "Not ours",
    )
    assert ("hunter2" in str(edited), exported("--since", "2999-01-01")) == (False, [])
    with pytest.raises(CommandError, match="such as 2026"):
        exported("--since", "31/03/2026")
    if "erasure" in FEATURES:
        call_command("sayso", "erase", "Okonkwo", "--yes")
        assert "Okonkwo" not in str(exported()[1])


@pytest.mark.skipif("insights" not in FEATURES, reason="It is on that page.")
def test_insights_shows_each_reviewer_their_own(bot, api, api_as, signed_in, as_admin):
    review = ask(bot, 5)
    ok(api.send_decision(review, "edit", args=review["args"] | {"amount": 4}))
    ok(api_as("anastasia").send_decision(ask(bot, 6), "reject", message="Too dear"))
    own, everyones = (client.get("/insights/").text for client in (signed_in, as_admin))
    assert [words in own for words in ("Amount (1)", "Too dear", "anastasia")] == [
        True,
        False,
        False,
    ]
    assert all(words in everyones for words in ("Amount (1)", "Too dear", "anastasia", "100%"))

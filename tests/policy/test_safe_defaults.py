"""What holds with no set-up: stages, warnings that no rule passes, and rules that catch up."""

from datetime import timedelta

import pytest
import time_machine
from langchain_core.tools import tool

from approvals.accounts.actors import OPERATOR
from approvals.policy.steps import StepDescription
from approvals.reviews.rules.descriptions import describe_step
from approvals.sdk import irreversible
from tests.answers import parts as answers
from tests.gate import parts as gate
from tests.graphs.plain import chain, record
from tests.policy.parts import (
    DIRECTOR,
    MANAGER,
    PAY,
    browser_of,
    calls,
    stand_in,
    url_of,
    waited_for,
)
from tests.support.api import ok, only
from tests.support.graphs import PAYMENT, Payment, pay
from tests.support.proof import carry_out, command
from tests.support.rules import set_rules
from tests.support.waiting import eventually

ALLOW = {**PAY, "then": "allow"}
INVOICE = {"invoice": "INV-1", "amount": 100, "memo": "March"}
IBAN, OTHER_IBAN = "DE89370400440532013000", "GB82WEST12345698765432"


def describe(**keys):
    describe_step(actor=OPERATOR, step=StepDescription.read({**PAY, **keys}))


def warnings_on(api, review):
    values = ok(api.get(f"/reviews/{review['id']}/evidence"))["values"]
    return {code for each in values.values() for code in each["warnings"]}


class TestStages:
    def test_the_requester_fills_none(self, company):
        review = company.ask(requester="eve")
        assert (company.vote("eve", review), waited_for(review)) == (403, {"eli", "bo"})
        assert company.edit("eve", review, amount=19000) == 403
        last = company.ask(30000, requester="dora")
        assert (company.vote("eli", last), company.vote("dora", last)) == ("pending", 403)

    def test_with_one_stage_they_still_may(self, company):
        assert company.vote("eve", company.ask(600, requester="eve")) == "approved"

    def test_a_rule_can_let_them_fill_its_own_stage_only(self, company):
        set_rules({**MANAGER, "requester_may_approve": True}, DIRECTOR)
        first, second = company.ask(requester="bo"), company.ask(30000, requester="bo")
        assert (company.vote("bo", first), company.vote("dora", first)) == ("pending", "approved")
        company.vote("eve", second), company.vote("bo", second)
        assert company.bot.review(second)["status"] == "pending"

    def test_a_change_to_a_rule_does_not_give_them_leave(self, company):
        review = company.ask(requester="eve")
        set_rules({**MANAGER, "bulk": False}, {**DIRECTOR, "bulk": False})
        assert company.vote("eve", review) == 403


class TestDuplicates:
    @pytest.fixture(autouse=True)
    def allowed(self, company):
        set_rules(ALLOW, {**PAY, "when": "args.amount > 500", "groups": ["eng"]})

    @pytest.mark.parametrize(
        ("keys", "again", "status"),
        [
            ({}, {}, "pending"),
            ({}, {"invoice": " inv-1", "amount": 100.0}, "pending"),
            ({}, {"memo": "Again"}, "approved"),
            ({"varies": ["memo"]}, {"memo": "Again"}, "pending"),
            ({"once_per": ["invoice"]}, {"amount": 99, "memo": "Again"}, "pending"),
            ({"once_per": ["invoice"]}, {"invoice": "INV-2"}, "approved"),
            ({"once_per": ["invoice", "memo"]}, {"memo": "April"}, "approved"),
            ({"once_per": ["misspelt"]}, {}, "pending"),
            ({"once_per": []}, {}, "approved"),
        ],
    )
    @pytest.mark.parametrize("is_described_later", [False, True])
    def test_no_rule_allows_one(self, bot, keys, again, status, is_described_later):
        is_described_later or describe(**keys)
        carry_out(bot, bot.ask("pay", INVOICE))
        describe(**keys)
        second = bot.ask("pay", INVOICE | again)
        expected = {"duplicate"} if status == "pending" else set()
        assert (second["status"], warnings_on(bot, second)) == (status, expected)

    @pytest.mark.parametrize(("once_per", "status"), [(None, "approved"), (["invoice"], "pending")])
    def test_only_once_per_looks_back_past_seven_days(self, bot, once_per, status):
        describe(once_per=once_per)
        carry_out(bot, bot.ask("pay", INVOICE))
        with time_machine.travel(timedelta(days=7, minutes=1)):
            assert bot.ask("pay", INVOICE)["status"] == status

    @pytest.mark.parametrize(
        ("outcome", "status"), [("failed", "approved"), ("unknown", "pending")]
    )
    def test_only_one_that_surely_did_nothing_is_no_first(self, bot, outcome, status):
        carry_out(bot, bot.ask("pay", INVOICE), outcome)
        assert bot.ask("pay", INVOICE)["status"] == status

    @pytest.mark.parametrize(("field", "status"), [("reference", "approved"), ("iban", "pending")])
    def test_a_uuid_that_begins_like_an_iban_is_no_account(self, bot, field, status):
        args = {"amount": 9, field: "de12" + "0f" * 14}
        assert (
            bot.ask("pay", args, messages=[{"role": "user", "content": "Pay."}])["status"] == status
        )

    def test_a_step_with_no_money_may_repeat(self, bot):
        set_rules(ALLOW)
        assert [bot.ask("pay", {"query": "x"})["status"] for _ in range(2)] == ["approved"] * 2

    def test_a_deputy_is_warned_and_is_not_shown_the_first(self, company, bot):
        first = bot.ask("pay", INVOICE, requester="Quill")
        second = bot.ask("pay", INVOICE)
        stand_in("sam", "eve")
        page = browser_of("sam").get(url_of(second)).text
        assert "the same payment has already been approved" in page
        assert (first["id"] in page, "Quill" in page) == (False, False)
        assert company.vote("sam", second) == "approved"
        assert warnings_on(bot, second) == {"duplicate"}

    def test_an_edit_into_a_duplicate_is_on_the_record(self, company, bot):
        bot.ask("pay", INVOICE)
        company.edit("eve", other := bot.ask("pay", INVOICE | {"amount": 900}), amount=100)
        assert warnings_on(bot, other) == {"duplicate"}

    @pytest.mark.parametrize("middleware", [[], [gate.batched()]])
    def test_the_decorator_declares_it(self, host, api, done, middleware):
        @irreversible(once_per=["to"])
        @tool
        def transfer(to: str, amount: int) -> str:
            """Pay."""
            return record(paid=amount) or "Paid"

        host(payer=gate.agent(transfer, *middleware))
        set_rules({"agent": "payer", "tool": "transfer", "then": "allow"})
        runs = [api.start("payer", calls({"to": "Acme", "amount": n})) for n in (1, 2)]
        assert ([run["status"] for run in runs], done()) == (
            ["succeeded", "waiting"],
            [{"paid": 1}],
        )


@pytest.mark.parametrize(
    ("args", "warning"),
    [
        ({"payee": "Acme", "iban": OTHER_IBAN}, "another_account"),
        ({"payee": "Zed", "iban": IBAN}, "another_payee"),
        ({"payee": "Zed", "iban": IBAN[:-1] + "1"}, "check_digits"),
        ({"payee": "Acme", "iban": IBAN, "to": "pay@acrne.com"}, "lookalike"),
    ],
)
def test_no_rule_allows_a_warning_about_where_money_goes(company, bot, args, warning):
    set_rules(ALLOW)
    known = {"payee": "Acme", "iban": IBAN, "to": "pay@acme.com"}
    for amount in (1, 2):
        carry_out(bot, bot.ask("pay", {**known, "amount": amount}))
    held = bot.ask("pay", {**args, "amount": 3})
    assert (held["status"], warnings_on(bot, held)) == ("pending", {warning})
    assert "no rule passes such a warning" in held["notice"]


class TestATighterRule:
    def test_it_reaches_an_approval_that_was_not_claimed(self, company, bot):
        company.vote("eve", review := company.ask(600))
        set_rules({**MANAGER, "approvals": 2})
        ok(bot.post(f"/reviews/{review['id']}/claim"), 409)
        assert "became stricter" in bot.review(review)["notice"]
        assert (waited_for(review), company.vote("eli", review)) == ({"eli", "bo"}, "approved")
        company.claimed(review)

    def test_one_that_the_votes_already_meet_asks_nobody(self, company):
        company.vote("eve", review := company.ask(600))
        set_rules({**MANAGER, "name": "Renamed", "bulk": False})
        company.claimed(review)

    def test_a_token_s_vote_does_not_meet_browser_only(self, company, bot):
        company.vote("eve", review := company.ask(600))
        set_rules({**MANAGER, "browser_only": True})
        ok(bot.post(f"/reviews/{review['id']}/claim"), 409)

    @pytest.mark.parametrize("is_a_question", [False, True])
    def test_it_reaches_a_hosted_step_that_pause_held(
        self, company, host, api, done, is_a_question
    ):
        asks = answers.in_a_node(answers.pay_if_approved)
        host(payer=asks if is_a_question else chain(Payment, pay))
        said = {"kind": "respond", "value": True} if is_a_question else {}
        command("pause", "payer")
        run = api.decide(only(api.start("payer", PAYMENT)), **said)
        set_rules(
            {"agent": "payer", "node": "pay", "groups": ["eng"], "questions_only": is_a_question}
        )
        command("unpause", "payer")
        review = only(eventually(lambda: (now := api.settled(run["id"]))["reviews"] and now))
        assert done() == []
        assert (company.apis["eve"].decide(review, **said)["status"], len(done())) == (
            "succeeded",
            1,
        )

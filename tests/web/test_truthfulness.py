"""A page says what will happen before the click, and what did happen after it."""

import re
from datetime import timedelta
from importlib import import_module

import pytest
import time_machine

from approvals.accounts.actors import OPERATOR
from approvals.models import Heartbeat, Review, Run, StoredRule
from approvals.reviews.rules.services import save_rule
from approvals.sdk import irreversible
from tests.gate import parts
from tests.graphs import plain
from tests.support.api import chat, ok, only
from tests.support.forms import form_with, forms_in
from tests.support.graphs import PAYMENT, Payment, single, transfers
from tests.support.rules import enforce_deadlines, set_rules
from tests.web import world

PAY = {"agent": "bot", "action": "pay"}
TWO_FOR_LARGE = {**PAY, "when": "args.amount > 500", "approvals": 2}
NEW_RULE = "/rules/new/?agent=bot&kind=action&step=pay"
FORM = {"name": "New", "then": "review", "groups": "reviewers", "approvals": 1}
FORM |= {f"editing-{number}": "any" for number in range(3)}


def page_of(client, review, end=""):
    return client.get(f"/reviews/{review['id']}/{end}").text


@pytest.mark.uses_features
def test_a_receipt_names_who_edited_and_approved(api, bot, signed_in):
    review = bot.ask_to_pay(100)
    ok(api.send_decision(review, "edit", args={**review["args"], "amount": 5}, message="Less"))
    assert "Edited and approved by rita" in page_of(signed_in, review, "receipt/")


@pytest.mark.parametrize(
    ("typed", "words"),
    [
        ("4.00", "Nobody else is needed"),
        ("8.00", "still needs one person from reviewers"),
        ("0.66", "forbids these values"),
    ],
)
def test_the_edit_form_says_what_the_rules_make_of_the_new_values(bot, signed_in, typed, words):
    set_rules(TWO_FOR_LARGE, {**PAY, "when": "args.amount == 66", "then": "deny"})
    form = {"type": "edit", "field-amount": typed}
    assert words in signed_in.post(f"/reviews/{bot.ask_to_pay(900)['id']}/preview/", form).text


@pytest.mark.parametrize(
    ("terms", "words"),
    [({"then": "deny"}, "rejects 2 waiting requests"), ({"expires_in": "1h"}, "expires 2 waiting")],
)
@pytest.mark.uses_features
def test_a_rule_that_ends_waiting_requests_says_so_before_it_is_saved(as_admin, bot, terms, words):
    for amount in (5, 900, 901):
        bot.ask_to_pay(amount)
    form = {**FORM, **terms, "when": "args.amount > 500"}
    with time_machine.travel(timedelta(hours=2)):
        warned = as_admin.post(NEW_RULE, form)
        assert words in warned.text
        (previewed,) = forms_in(as_admin.post(NEW_RULE, {**form, "intent": "read"}), NEW_RULE)
        assert "impact" not in previewed.values
        assert not StoredRule.objects.exists()
        as_admin.post(NEW_RULE, {**form, "impact": warned.context["impact"].digest})
        enforce_deadlines()
    assert Review.objects.filter(status="pending").count() == 1


@pytest.mark.parametrize("way", ["editor", "file"])
def test_a_renamed_rule_is_not_doubled(bot, way):
    set_rules(TWO_FOR_LARGE)
    review, stored = bot.ask_to_pay(900), StoredRule.objects.get()
    if way == "file":
        set_rules({**TWO_FOR_LARGE, "name": "Big"})
    else:
        save_rule(
            actor=OPERATOR, rule=stored.rule.model_copy(update={"name": "Big"}), replacing=stored
        )
    assert [rule["name"] for rule in bot.review(review)["rules"]] == ["Big"]


@pytest.mark.uses_features
def test_a_rule_that_was_saved_elsewhere_meanwhile_keeps_the_typing(as_admin, bot):
    bot.ask_to_pay(5)
    set_rules(PAY)
    url = f"/rules/{StoredRule.objects.get().pk}/"
    form = {**FORM, "approvals": 3, "version": as_admin.get(url).context["version"]}
    set_rules({**PAY, "approvals": 2})
    refused = as_admin.post(url, form)
    assert (refused.status_code, refused.context["form"]["approvals"].value()) == (409, "3")
    as_admin.post(url, {**form, "version": refused.context["version"]})
    assert StoredRule.objects.get().rule.approvals == 3


@pytest.mark.parametrize(
    ("typed", "when"),
    [
        ("100.00 EUR", 'args.amount > 10000 && args.currency == "EUR"'),
        ("500 jpy", 'args.amount > 500 && args.currency == "JPY"'),
        ("89,-", "args.amount > 8900"),
        ("1.200,-", "args.amount > 120000"),
        ("$5", None),
    ],
)
@pytest.mark.uses_features
def test_the_rule_editor_reads_an_amount_as_it_is_written(as_admin, bot, typed, when):
    bot.ask_to_pay(5)
    clause = {"operand-0": "args.amount", "comparison-0": ">", "value-0": typed}
    assert "USD" not in re.findall(r"\w+", as_admin.post(NEW_RULE, FORM | clause).text)
    assert [each.rule.when for each in StoredRule.objects.all()] == [when] * bool(when)


@pytest.mark.parametrize(
    ("amount", "decision", "badge"),
    [(5, "reject", "Rejected"), (14, "approve", "Not done"), (15, "approve", "Not yet complete")],
)
def test_nothing_is_green_that_was_not_done(host, api, signed_in, amount, decision, badge):
    host(agent=parts.agent(world.transfer))
    run = api.decide(review := only(api.start("agent", transfers(amount))), decision)
    page = signed_in.get(f"/runs/{run['id']}/")
    assert badge in page.text.partition("What came of its actions")[2].partition("Result")[0]
    assert 'class="status succeeded"' not in page_of(signed_in, review)
    is_undone = amount != 15
    assert ("Finished, not all done" in signed_in.get("/runs/").text) == is_undone
    assert (page.context["entries"][1].status != "succeeded") == is_undone


def test_a_result_puts_what_was_written_last_first(host, api, signed_in):
    host(agent=single(Payment, lambda state: {"note": "Paid 5"}))
    page = signed_in.get(f"/runs/{api.start('agent', PAYMENT)['id']}/")
    assert [row.name for row in page.context["result"]] == ["note", "to", "amount"]


def test_a_bulk_result_follows_each_request_and_is_safe_to_send_again(host, api, signed_in):
    host(agent=parts.agent(world.transfer))
    review = only(api.start("agent", transfers(14)))
    form = {"type": "approve", "selected": f"{review['id']}:1", "confirmed": ""}
    first, second = (signed_in.post("/bulk/", form, follow=True) for _ in range(2))
    assert all("You approved 1 request" in each.text for each in (first, second))
    api.settled(review["run"])
    assert "Not done" in signed_in.get(first.redirect_chain[-1][0]).text


@pytest.mark.uses_features
def test_steps_that_always_ask_are_not_called_unchecked(host, as_admin):
    host(middleware=plain.batched, question=plain.edit_text)
    steps = [*as_admin.get("/agents/middleware/").context["steps"]]
    steps += [*as_admin.get("/agents/question/").context["steps"], *steps[1].tools]
    assert [each.name for each in steps if each.marks[0][1] == "Unchecked"] == ["model", "publish"]


def test_a_fork_shows_where_it_began_and_what_was_edited(host, api, admin_api, as_admin, done):
    host(payer=plain.payment)
    fork = admin_api.fork(api.start("payer", PAYMENT), "receipt", amount=8)
    page = as_admin.get(f"/runs/{fork['id']}/")
    assert [(row.was.text, row.text) for row in page.context["fork"].edits] == [("900", "8")]
    assert ("Forked before Receipt" in page.text, "<h1>acct-1 · 8</h1>" in page.text) == (
        True,
        True,
    )


@pytest.mark.uses_features
def test_insights_keeps_rules_and_expiry_apart_from_peoples_decisions(api, bot, signed_in):
    ok(api.send_decision(bot.ask_to_pay(1), "reject"))
    bot.ask_to_pay(2, expires_in=1), bot.ask_to_pay(66)
    set_rules({**PAY, "when": "args.amount == 66", "then": "deny"})
    with time_machine.travel(timedelta(seconds=5)):
        enforce_deadlines()
        found = signed_in.get("/insights/").context["found"]
    assert (found.decided, found.expired, found.denied, found.actions[0].total) == (1, 1, 1, 1)


def test_a_request_that_nobody_can_approve_says_so(bot, api_as, signed_in, as_admin):
    set_rules(TWO_FOR_LARGE)
    review = bot.ask_to_pay(900, requester="Rita")
    assert "Nobody can still approve" in page_of(signed_in, review)
    assert "Nobody can still approve" in as_admin.get("/").text
    assert [len(each.get("/").context["page"].items) for each in (signed_in, as_admin)] == [0, 1]
    api_as("sam")
    assert "Nobody can still approve" not in page_of(signed_in, review) + as_admin.get("/").text


def test_only_an_admin_sees_the_traceback_of_an_irreversible_step(host, api, signed_in, as_admin):
    host(agent=parts.agent(world.transfer))
    api.decide(review := only(api.start("agent", transfers(13))))
    seen = ["raise TimeoutError" in page_of(each, review) for each in (signed_in, as_admin)]
    assert seen == [False, True]


def test_retry_is_offered_only_where_it_can_work(host, api, signed_in):
    host(broken=single(Payment, world.broken))
    first = api.start("broken", PAYMENT)
    second = api.start("broken", PAYMENT, thread_id=first["thread_id"])

    def offers():
        return ["Retry from" in signed_in.get(f"/runs/{r['id']}/").text for r in (first, second)]

    assert offers() == [False, True]
    host.stop()
    Heartbeat.objects.all().delete()  # On PostgreSQL, a worker that has just left may come back.
    host()
    assert offers() == [False, False]


def test_an_empty_follow_up_is_refused(host, api, signed_in):
    host(payer=plain.chain(Payment, irreversible(plain.pay)))
    run = api.decide(only(api.start("payer", PAYMENT)), "reject")
    refused = signed_in.post(f"/runs/{run['id']}/follow-up/", {"field-to": " ", "field-amount": ""})
    assert (refused.status_code, len(ok(api.get("/runs"))["items"])) == (422, 1)


def test_a_cancelled_run_says_who_cancelled_it(host, api, admin_api, signed_in):
    host(agent=plain.batched)
    run = api.start("agent", transfers(5))
    page = signed_in.get(f"/runs/{run['id']}/").text
    assert page.index("Cancel this run") < page.index("Waiting for a person")
    ok(admin_api.post(f"/runs/{run['id']}/cancel"))
    assert "Cancelled by root on <time" in signed_in.get(f"/runs/{run['id']}/").text


@pytest.mark.uses_features
def test_an_outside_agent_can_be_paused(as_admin, bot):
    assert 'name="pause"' in as_admin.get("/agents/bot/").text


def test_runs_with_one_system_prompt_are_told_apart(host, api, signed_in):
    host(agent=parts.agent(plain.transfer))
    given = {"messages": [{"role": "system", "content": "[]"}, *chat("Where is 1042?")["messages"]]}
    assert (
        "<h1>Where is 1042?</h1>" in signed_in.get(f"/runs/{api.start('agent', given)['id']}/").text
    )


def test_amounts_in_a_tools_result_are_shown_as_money(host, api, signed_in):
    host(refund=import_module("approvals.examples.refund").graph)
    page = page_of(signed_in, only(api.start("refund", chat("Refund €5 of order 1042."))))
    assert ("€129.00" in page, "12900" in re.findall(r"\w+", page)) == (True, False)


@pytest.mark.parametrize("name", ["rent", "amount"])
def test_money_that_is_not_called_an_amount_keeps_its_name(bot, signed_in, name):
    schema = {"properties": {name: {"type": "integer", "x-money": {"currency": "EUR"}}}}
    page = page_of(signed_in, bot.ask("change_lease", {name: 135000}, schema=schema))
    assert (f'"meta label">{name.title()}<' in page) == (name == "rent")


@pytest.mark.uses_features
def test_an_allow_beside_a_stricter_rule_says_which_wins(as_admin, bot):
    pay = {"agent": "bot", "action": "pay"}
    set_rules({**pay, "then": "allow"}, {**pay, "name": "Large", "when": "args.amount > 5"})
    text = as_admin.get("/rules/").text
    assert ("unless “Large” applies" in text, "runs without review" in text) == (True, False)


@pytest.mark.uses_features
def test_insights_count_what_the_rules_settled(as_admin, bot):
    pay = {"agent": "bot", "action": "pay"}
    bot.ask_to_pay(9)
    set_rules({**pay, "then": "allow"}, {**pay, "then": "deny", "when": "args.amount > 5"})
    for amount in (1, 7, 8):
        bot.ask_to_pay(amount)
    found = as_admin.get("/insights/").context["found"]
    assert (found.allowed, found.denied) == (1, 3)


def test_an_empty_form_starts_a_run_only_when_that_is_meant(host, signed_in):
    host(agent=single(plain.Payment, lambda state: {}))
    asked = form_with(signed_in, "/start/agent/", "form_key").send(signed_in)
    assert ("Nothing has started" in asked.text, Run.objects.count()) == (True, 0)
    forms_in(asked, "")[0].send(signed_in, empty="on")
    assert Run.objects.count() == 1


def test_a_spanish_page_writes_every_decimal_with_a_comma(signed_in, bot):
    url = f"/reviews/{bot.ask('ship', {'kilos': 12.5})['id']}/"
    for path in (url, f"{url}?type=edit"):
        text = signed_in.get(path, headers={"Accept-Language": "es"}).text
        assert ("12,5" in text, ">12.5<" in text or '"12.5"' in text) == (True, False)

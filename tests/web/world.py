"""Reviews, runs and effects in every state that they can be in."""

from datetime import timedelta

import time_machine
from django.utils import timezone
from langchain_core.tools import tool

from approvals.accounts import users
from approvals.accounts.actors import OPERATOR
from approvals.models import Agent, StoredRule
from approvals.notifications import webhooks
from approvals.policy.steps import StepDescription
from approvals.reviews.agents import services as agents
from approvals.reviews.rules.descriptions import describe_step
from approvals.reviews.runs import retention
from approvals.sdk import NotDone, irreversible
from tests.answers import parts as answers
from tests.evidence.test_files import INVOICE
from tests.gate import parts
from tests.gate.test_repeats import Case, then_asks
from tests.graphs import hosting, plain
from tests.policy.parts import browser_of, hand_over, stand_in, user
from tests.support.api import chat, ok, only
from tests.support.forms import fill
from tests.support.graphs import PAYMENT, Euros, Payment, fan_out, pay, single, transfers
from tests.support.rules import TWO_FROM_FINANCE, enforce_deadlines, set_rules

PAY = {"agent": "bot", "action": "pay"}
EMAIL = {"to": ["a@example.com"], "bcc": ["b@example.com"], "subject": "Hi", "html": "<b>Hi</b>"}


@irreversible(summary="Pay {amount} to {to}")
@tool
def transfer(to: str, amount: Euros) -> dict:
    """Send money. Some amounts go wrong."""
    if amount == 13:
        raise TimeoutError("The bank did not answer.")
    if amount == 14:
        raise NotDone("The account is closed.")
    return {"reference": "tr_1", **({"not_yet": "The bank has it."} if amount == 15 else {})}


def broken(state):
    raise ValueError("broken")


def build(host, rita, ana, admin, bot, browser):
    host(
        agent=parts.agent(transfer),
        payer=plain.chain(Payment, pay),
        workers=fan_out(pay),
        broken=single(Payment, broken),
        repeats=single(Case, then_asks),
        rewritten=parts.agent(parts.plain(), parts.batched(), parts.to_cents),
        after=plain.chain(Payment, plain.pay, plain.receipt, interrupt_after=["pay"]),
        support=answers.support,
        plain_support=answers.support,
        lost=answers.then_a_node(broken),
        two_in_one=plain.two_questions,
        unloadable="not a graph",
        **{name: getattr(plain, name) for name in ("edit_text", "inbox", "batched")},
        **{name: getattr(hosting, name) for name in ("reworded", "reply_only", "node_interrupt")},
    )
    set_rules(
        {**PAY, **TWO_FROM_FINANCE, "when": "args.amount > 500", "bounds": {"amount": {"min": 1}}},
        {**PAY, "when": "args.amount < 2", "then": "allow"},
        {**PAY, "when": "args.amount == 66", "then": "deny"},
        {**PAY, "when": "args.amount == 77 && args.missing", "valid_for": "1h"},
        {**PAY, "when": "args.amount == 88", "route": {"by": "payee", "to": {"Acme": ["finance"]}}},
        {**PAY, "when": "args.amount == 88", "stage": 2, "confirm": "passkey"},
        {"agent": "repeats", "tool": "refund", "then": "allow", "dynamic": True},
        {"agent": "plain_support", "node": "review", "questions_only": True, **TWO_FROM_FINANCE},
    )
    _pruned(rita)
    _hosted(rita, admin, browser)
    _questions(rita)
    _answers(rita, ana)
    _under_a_policy(rita, ana, bot)
    _posted(rita, ana, bot)
    agents.set_paused(actor=OPERATOR, agent=Agent.objects.get(name="payer"), paused=True)
    rita.decide(only(rita.start("payer", PAYMENT)))
    never_ran = rita.decide(only(rita.start("payer", PAYMENT)))
    ok(rita.post(f"/runs/{never_ran['id']}/cancel"))
    webhooks.add_endpoint(actor=OPERATOR, url="https://hooks.invalid/", events=[], agent=None)
    _changes(admin)


def _changes(admin):
    users.add_user(actor=OPERATOR, name="second", admin=True)
    second, rule = browser_of("second"), f"/rules/{StoredRule.objects.first().pk}/"
    for kind in ("approve", "reject", None):
        url = fill(second, f"/people/{user('rita').pk}/", email=f"{kind}@example.com")["Location"]
        kind and ok(admin.send_decision({"id": url.split("/")[2], "revision": 1}, kind))
    fill(second, rule, approvals="1")
    second.post(f"{rule}delete/")
    fill(second, "/webhooks/", url="https://other.invalid/")
    fill(browser_of("root"), "/agents/payer/", unpause="")


def _pruned(rita):
    rita.decide(only(rita.start("payer", PAYMENT)))
    retention.prune(before=timezone.now(), delete_thread=lambda thread: None)


def _hosted(rita, admin, browser):
    def asked(amount):
        return only(rita.start("agent", transfers(amount)))

    browser.post(f"/reviews/{(commented := asked(5))['id']}/comment/", {"comment": "Is it right?"})
    paid = rita.edit(commented, amount=4)
    rita.start("agent", chat("[]"), thread_id=paid["thread_id"])
    rita.decide(asked(6), "reject", message="The details are wrong.")
    for amount in (13, 14, 15):
        rita.decide(asked(amount))
    for outcome in ("happened", "retry", "abandon"):
        rita.resolve(rita.effects(rita.decide(asked(13)))[0], outcome, message="I called them")
    ok(rita.post(f"/runs/{asked(7)['run']}/cancel"))
    rita.decide(only(rita.start("payer", PAYMENT)), "reject", message="No")
    admin.fork(rita.decide(only(rita.start("payer", PAYMENT))), "pay", amount=8)
    admin.fork(paid, "tools")
    rita.decide(rita.start("workers", {"items": [PAYMENT, PAYMENT]})["reviews"][0], "reject")
    rita.start("broken", PAYMENT)
    rita.start("after", PAYMENT)
    rita.decide(only(rita.start("rewritten", transfers(5))))
    first, second = rita.start("batched", transfers(1, 2))["reviews"]
    rita.edit(first, amount=3)
    rita.decide(second, "reject")
    for decision in (None, "reuse"):
        repeat = only(rita.answer(only(rita.start("repeats", {})), "no"))
        decision and rita.decide(repeat, decision)


def _questions(rita):
    rita.answer(only(rita.start("edit_text", {"generated_text": "Draft"})), "Final")
    rita.start("edit_text", {"generated_text": "Another"})
    rita.answer(only(rita.start("inbox", PAYMENT)), "Not now")
    rita.start("reply_only", {})
    rita.start("node_interrupt", {"text": "far too long"})
    for decision in (None, "reuse"):
        again = only(rita.answer(only(rita.answer(only(rita.start("reworded", {})), True)), "Oslo"))
        decision and rita.decide(again, decision)


def _answers(rita, ana):
    ana.answer(only(rita.start("plain_support", answers.TICKET)), {"approved": True, "amount": 5})
    rita.answer(only(rita.start("two_in_one", {})), "first")
    rita.answer(only(rita.start("lost", answers.PAYMENT)), True)
    rita.start("support", answers.TICKET)
    sends = {"approve": {"approved": True, "amount": "{amount}", "email_draft": "{email_draft}"}}
    step = StepDescription.read({"agent": "support", "node": "review", "answers": sends})
    describe_step(actor=OPERATOR, step=step)
    rita.edit(only(rita.start("support", answers.TICKET)), amount=100)


def _under_a_policy(rita, ana, bot):
    stand_in("root", "ana")
    for payee in ("Acme", "Unlisted"):
        bot.ask_to_pay(88, payee=payee)
    ok(ana.send_decision(staged := bot.ask_to_pay(88), "approve"))
    hand_over("rita", staged, "take")
    hand_over("rita", bot.ask_to_pay(12), "ask", "ana")
    rita.decide(only(rita.start("agent", transfers(9))), "send_back", message="Why?")
    ok(rita.send_decision(first := bot.ask_to_pay(30), "send_back", message="Less, please"))
    bot.ask_to_pay(20, revises=first["id"], description="Here it is.")
    choices = [{"label": "Go on", "value": True}]
    step = StepDescription.read({"agent": "bot", "action": "whether", "choices": choices})
    describe_step(actor=OPERATOR, step=step)
    bot.ask("whether", kind="question", value="Shall I?")


def _posted(rita, ana, bot):
    for amount in (1, 66, 77):
        bot.ask_to_pay(amount)
    bot.ask("send", EMAIL, description="**Please** see [this](https://example.com).")
    bot.ask("book", {"scan": INVOICE})
    bot.ask("which", kind="question", value={"question": "Which?"}, schema={"enum": ["a", "b"]})
    bot.ask_to_pay(4000, "GBP", requester="ana")
    ok(ana.send_decision(bot.ask_to_pay(900), "approve"))
    ok(bot.post(f"/reviews/{bot.ask_to_pay(8)['id']}/withdraw"))
    for is_claimed in (False, True):
        ok(rita.send_decision(review := bot.ask_to_pay(9), "approve"))
        is_claimed and ok(
            bot.post(f"/reviews/{review['id']}/claim", json={"report_within": "1d"}), 201
        )
    bot.ask_to_pay(10, expires_in="1m")
    bot.ask_to_pay(11, expires_in="1d")
    with time_machine.travel(timedelta(minutes=2)):
        enforce_deadlines()

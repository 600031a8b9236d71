"""Rules hold for a question as they do for an action."""

from datetime import timedelta

import pytest
import time_machine
from django.utils import timezone
from langgraph.func import entrypoint, task
from langgraph.graph import START, StateGraph
from langgraph.types import interrupt

from approvals.accounts.actors import OPERATOR
from approvals.domain.answers import changes_payload
from approvals.hosting import database
from approvals.models import Agent
from approvals.policy.rule import Rule
from approvals.reviews.agents.services import set_paused
from approvals.reviews.rules.impact import impact_of
from tests.answers import parts
from tests.answers.parts import GIVEN, PAID, TICKET, in_a_node, pay_if_approved, register
from tests.graphs import plain
from tests.graphs.plain import chain, record
from tests.support.api import ok, only, problems
from tests.support.rules import TWO_FROM_FINANCE, set_rules

QUESTIONS = {"agent": "*", "node": "*", "questions_only": True}
LARGE = {**QUESTIONS, **TWO_FROM_FINANCE, "when": "args.amount > 1000"}


def pause(paused):
    set_paused(actor=OPERATOR, agent=Agent.objects.get(name="payer"), paused=paused)


@pytest.fixture
def payer(host):
    host(payer=in_a_node(pay_if_approved))


def test_it_waits_until_enough_people_have_given_the_same_answer(payer, api, ana, ben, done):
    set_rules({**QUESTIONS, **TWO_FROM_FINANCE})
    question = only(api.start("payer", GIVEN))
    assert (only(ana.answer(question, True))["revision"], done()) == (1, [])
    assert ana.send_decision(question, "respond", value=True).status_code == 409
    assert (ben.answer(question, True)["status"], done()) == ("succeeded", [PAID])


def test_a_rule_on_a_subgraph_covers_the_questions_inside_it(host, api, ana, ben, done):
    host(payer=parts.in_a_subgraph(pay_if_approved))
    set_rules({**QUESTIONS, "node": "child", **TWO_FROM_FINANCE})
    question = only(api.start("payer", GIVEN))
    assert (ana.answer(question, True)["status"], done()) == ("waiting", [])
    assert (ben.answer(question, True)["status"], done()) == ("succeeded", [PAID])


@task
def confirm(state):
    return parts.asks(state)


@task
def check(state):
    return confirm(state).result()


@task
def delegate(state):
    return in_a_node(lambda given: {"outcome": parts.asks(given)}).invoke(state)["outcome"]


def pay_if_delegated(state):
    if delegate(state).result():
        record(paid=state["amount"])


def pay_if_told_less(state):
    child = in_a_node(lambda given: {"outcome": parts.asks(state)})
    if child.invoke({"amount": 1})["outcome"]:
        record(paid=state["amount"])


def pay_if_checked(state):
    if check(state).result():
        record(paid=state["amount"])


@pytest.mark.parametrize("is_late", [False, True])
@pytest.mark.parametrize(
    ("place", "node"),
    [
        (in_a_node, "pay"),
        (in_a_node, "check"),
        (lambda body: in_a_node(pay_if_delegated), "delegate"),
        (lambda body: in_a_node(pay_if_told_less), "pay"),
        (parts.in_a_subgraph, "child"),
        (parts.in_a_subgraph, "child/pay"),
        (lambda body: entrypoint()(body), "pay_if_checked"),
    ],
)
def test_a_rule_covers_the_questions_that_are_asked_inside_its_step(
    host, api, ana, ben, done, place, node, is_late
):
    host(payer=place(pay_if_checked))
    rule = {**LARGE, "node": node, "when": "args.amount > 5", "dynamic": True}
    set_rules(*[rule] * (not is_late))
    question = only(api.start("payer", GIVEN))
    set_rules(rule)
    assert api.send_decision(question, "respond", value=True).status_code == 403
    assert (ana.answer(question, True)["status"], done()) == ("waiting", [])
    assert (ben.answer(question, True)["status"], done()) == ("succeeded", [PAID])


def test_a_rule_on_every_node_sees_only_the_input_of_the_one_that_asks(host, api, done):
    child = in_a_node(pay_if_approved)
    host(payer=in_a_node(lambda state: child.invoke(parts.PAYMENT) and None))
    set_rules(LARGE)
    assert (api.answer(only(api.start("payer", {})), True)["status"], done()) == (
        "succeeded",
        [PAID],
    )


def test_it_does_not_cover_those_of_another_node_with_the_same_name(host, api, done):
    builder = StateGraph(parts.Payment).add_node("child", in_a_node(pay_if_checked))
    host(payer=builder.add_node("pay", lambda state: None).add_edge(START, "child"))
    set_rules({**QUESTIONS, **TWO_FROM_FINANCE, "node": "pay"})
    assert (parts.yes(api)["status"], done()) == ("succeeded", [PAID])


@pytest.mark.uses_features
def test_an_answer_that_a_rule_then_stopped_stays_in_the_register(payer, api, admin_api):
    question = only(api.start("payer", GIVEN))
    pause(True)
    api.answer(question, True)
    set_rules({"agent": "payer", "node": "pay", "then": "deny"})
    pause(False)
    api.settled(question["run"])
    assert [each["outcome"] for each in register(admin_api)] == ["rejected"]


def test_another_answer_is_a_new_revision_and_voids_the_first(payer, api, ana, ben, done):
    set_rules({**QUESTIONS, **TWO_FROM_FINANCE})
    question = only(api.start("payer", GIVEN))
    ana.answer(question, True)
    second = only(ben.answer(question, "yes"))
    assert (second["revision"], done()) == (2, [])
    assert ana.send_decision(question, "respond", value="yes").status_code == 409
    assert (ana.answer(second, "yes")["status"], done()) == ("succeeded", [PAID])


def test_stages_are_answered_in_turn(payer, api, ana, api_as, done):
    chief = api_as("cleo", groups=["board"])
    set_rules({**QUESTIONS, "groups": ["finance"]}, {**QUESTIONS, "groups": ["board"], "stage": 2})
    question = only(api.start("payer", GIVEN))
    assert chief.send_decision(question, "respond", value=True).status_code == 409
    assert (only(ana.answer(question, True))["stage"], done()) == (2, [])
    assert (chief.answer(question, True)["status"], done()) == ("succeeded", [PAID])


def test_whoever_asked_cannot_be_one_of_two(payer, ana, ben):
    set_rules({**QUESTIONS, **TWO_FROM_FINANCE})
    question = only(ana.start("payer", GIVEN))
    assert ana.send_decision(question, "respond", value=True).status_code == 403
    ben.answer(question, True)
    assert ana.send_decision(question, "respond", value=True).status_code == 403


def test_a_caller_does_not_stand_in_for_two_people(payer, bot, done):
    both = {"approvals": 2, "caller_answers": True, "requester_may_approve": True}
    set_rules({**QUESTIONS, **both})
    assert bot.send_decision(only(bot.start("payer", GIVEN)), "respond", value=1).status_code == 403


@pytest.mark.parametrize(
    ("place", "node"),
    [(in_a_node, "pay"), (parts.in_a_subgraph, "child"), (parts.in_a_task, "pay")],
)
@pytest.mark.parametrize("is_answered", [False, True])
def test_a_new_deny_stops_it_before_or_after_the_answer(host, api, done, place, node, is_answered):
    host(payer=place(pay_if_approved))
    question = only(api.start("payer", GIVEN))
    pause(True)
    if is_answered:
        api.answer(question, True)
    set_rules({"agent": "payer", "node": node, "then": "deny", "dynamic": True})
    api.send_decision(question, "respond", value=True)
    pause(False)
    assert (api.settled(question["run"])["status"], done()) == ("rejected", [])


@pytest.mark.parametrize("place", parts.PLACES)
def test_pause_holds_an_answer_back_and_loses_nothing(host, api, done, place):
    host(payer=place(pay_if_approved))
    question = only(api.start("payer", GIVEN))
    pause(True)
    assert (api.answer(question, True)["status"], done()) == ("waiting", [])
    pause(False)
    assert (api.settled(question["run"])["status"], done()) == ("succeeded", [PAID])


@pytest.mark.parametrize("everything", [False, True])
def test_a_new_deny_counts_the_held_answer_that_it_would_stop(host, api, done, everything):
    host(payer=in_a_node(pay_if_approved))
    agent = None if everything else Agent.objects.get(name="payer")
    api.answer(only(api.start("payer", GIVEN)), True)
    question = only(api.start("payer", GIVEN))
    set_paused(actor=OPERATOR, agent=agent, paused=True)
    api.answer(question, True)
    deny = {"agent": "payer", "node": "*", "then": "deny"}
    stopped = impact_of([Rule.read({"name": "No", **deny})]).stopped
    assert [str(each.id) for each in stopped] == [question["id"]]
    set_rules(deny)
    set_paused(actor=OPERATOR, agent=agent, paused=False)
    assert (api.settled(question["run"])["status"], done()) == ("rejected", [PAID])


def test_pause_holds_back_the_step_that_an_answer_leads_to(host, api, done):
    def ask(state):
        parts.asks(state)
        database.call(pause, True)

    host(payer=chain(parts.Payment, ask, plain.pay))
    run = api.answer(only(api.start("payer", GIVEN)), True)
    assert (run["status"], done()) == ("waiting", [])
    pause(False)
    assert (api.settled(run["id"])["status"], len(done())) == ("succeeded", 1)


def test_an_answer_that_was_not_used_in_time_is_asked_again(payer, host, api, done):
    set_rules({**QUESTIONS, "valid_for": "1h"})
    question = only(api.start("payer", GIVEN))
    pause(True)
    api.answer(question, True)
    with time_machine.travel(timezone.now() + timedelta(hours=2)):
        pause(False)
        host.skip_delays()
        again = only(api.settled(question["run"]))
        assert ("not used in time" in again["notice"], done()) == (True, [])
        ok(api.send_decision(again, "respond", value=True))
        host.skip_delays()
        assert (api.settled(question["run"])["status"], done()) == ("succeeded", [PAID])


def refund(amount):
    return {
        "approved": True,
        "amount": amount,
        "email_draft": "Hello,\n\nWe have refunded order 1001.",
    }


def test_an_answer_with_another_amount_needs_the_strictest_rule(host, api, ana, ben, done):
    host(support=parts.support)
    set_rules(LARGE)
    assert api.answer(only(api.start("support", TICKET)), refund(129))["status"] == "succeeded"
    raised = only(api.answer(only(api.start("support", TICKET)), refund(5000)))
    assert (ana.answer(raised, refund(5000))["status"], len(done())) == ("waiting", 1)
    assert (ben.answer(raised, refund(5000))["status"], done()[1]["paid"]) == ("succeeded", 5000)


def test_going_back_to_what_was_asked_needs_only_the_first_rule(host, api, ana, api_as, done):
    host(support=parts.support)
    set_rules(LARGE)
    raised = only(api.answer(only(api.start("support", TICKET)), refund(5000)))
    back = only(ana.answer(raised, refund(129)))
    assert (back["rules"], api.answer(back, refund(129))["status"]) == ([], "succeeded")


def test_a_bare_number_is_another_amount_too(host, api, done):
    host(payer=in_a_node(lambda state: record(paid=interrupt({"importe": state["amount"]}))))
    set_rules(LARGE)
    assert (api.answer(only(api.start("payer", GIVEN)), 5000)["status"], done()) == ("waiting", [])


def test_an_answer_cannot_carry_what_a_rule_denies(host, api):
    host(support=parts.support)
    question = only(api.start("support", TICKET))
    set_rules({"agent": "support", "node": "review", "when": "args.amount > 999", "then": "deny"})
    assert list(problems(api.send_decision(question, "respond", value=refund(5000)))) == ["value"]


def test_a_caller_cannot_carry_an_amount_past_another_rule(host, bot, done):
    host(support=parts.support)
    set_rules({**QUESTIONS, "caller_answers": True}, LARGE)
    question = only(bot.start("support", TICKET))
    assert bot.send_decision(question, "respond", value=refund(5000)).status_code == 403


def test_answered_questions_count_towards_a_total(payer, api):
    set_rules({**LARGE, "when": 'recent_sum("amount", "to", "24h") > 15'})
    api.answer(only(api.start("payer", GIVEN)), True)
    assert only(api.start("payer", GIVEN))["rules"] != []


ASKED = {"question": "Pay?", "to": "a", "amount": 100, "rows": [{"n": 1}, {"n": 2}]}


@pytest.mark.parametrize(
    ("answer", "changes"),
    [
        (True, False),
        ("Sí", False),
        ("no", False),
        ({"approved": True, "amount": 100.0, "comment": "Looks fine"}, False),
        ({"args": {"to": "a"}}, False),
        (5000, True),
        ("5000", True),
        ("someone else", True),
        ({"amount": 99}, True),
        ({"args": {"to": "b"}}, True),
        ({"neuer_betrag": 5000}, True),
        ({"data": '{"amount": 5000}'}, True),
        ({"rows": [{"n": 2}, {"n": 1}]}, True),
        ([{"amount": 5000}], True),
    ],
)
def test_what_counts_as_changing_the_payload(answer, changes):
    assert changes_payload(answer, ASKED) is changes


@pytest.mark.uses_features
def test_the_register_the_receipt_and_the_trail_say_who_answered_what_and_what_ran(
    host, api, admin_api, as_admin
):
    host(payer=parts.later_on(lambda state: None))
    question = only(api.start("payer", GIVEN))
    assert register(admin_api) == []
    api.answer(question, True)
    (entry,) = register(admin_api)
    steps = ["ask", "prepare", "pay"]
    assert (entry["approvers"], entry["answer"], entry["steps"]) == (["rita"], True, steps)
    receipt = ok(api.get(f"/reviews/{question['id']}/receipt"))
    assert receipt["steps"] == [{"name": name, "status": "succeeded"} for name in steps]
    assert [(each["user"], each["value"]) for each in receipt["decisions"]] == [("rita", True)]
    assert "ask, prepare, pay" in as_admin.get("/register/").text
    assert "Steps ran on an answer" in as_admin.get("/audit/").text


@pytest.mark.uses_features
def test_the_register_shows_an_answer_as_unknown_while_its_step_is(host, api, admin_api):
    host(payer=parts.then_a_node(lambda state: 1 / 0))
    effect = parts.unknown(api, api.answer(only(api.start("payer", GIVEN)), True))
    assert [(each["outcome"], each["steps"]) for each in register(admin_api)] == [
        ("unknown", ["ask", "pay"])
    ]
    api.resolve(effect, "happened")
    assert [each["outcome"] for each in register(admin_api)] == ["answered"]
    assert ok(api.get(f"/reviews/{effect['review']}/receipt"))["outcome"]["resolved_by"] == "rita"


@pytest.mark.uses_features
def test_the_register_gives_no_answer_for_a_question_that_was_rejected_after_a_vote(
    payer, api, ana, ben, admin_api, as_admin
):
    set_rules({**QUESTIONS, **TWO_FROM_FINANCE})
    question = only(api.start("payer", GIVEN))
    ana.answer(question, True)
    ben.decide(question, "reject")
    assert [(each["outcome"], each["answer"]) for each in register(admin_api)] == [
        ("rejected", None)
    ]
    assert "Rejected by ben" in as_admin.get("/register/").text


def test_a_second_vote_does_not_change_the_type_of_a_number(host, api, ana, ben):
    host(payer=parts.in_a_node(lambda state: {"outcome": repr(parts.asks(state)["amount"])}))
    set_rules({**QUESTIONS, **TWO_FROM_FINANCE})
    question = only(api.start("payer", GIVEN))
    ana.answer(question, {"amount": 10})
    assert ben.answer(question, {"amount": 10.0})["output"]["outcome"] == "10"

from datetime import timedelta

import pytest
import time_machine
from django.contrib.auth.models import User
from langchain.agents import create_agent

from approvals.accounts.actors import OPERATOR
from approvals.audit.chain import sealed_events
from approvals.models import Agent
from approvals.policy.file import read_file
from approvals.reviews.agents.services import set_paused
from approvals.reviews.rules.services import replace_rules
from tests.gate.parts import per_call
from tests.graphs import plain
from tests.graphs.plain import chain
from tests.support import graphs
from tests.support.api import ok, only, problems, tool_results
from tests.support.graphs import PAYMENT, Payment, transfers
from tests.support.rules import PAY, TRANSFER, TWO_FROM_FINANCE, set_rules
from tests.support.waiting import eventually

pytestmark = pytest.mark.usefixtures("restart")


def status_of(api, review):
    return api.review(review)["status"]


@pytest.mark.parametrize(
    ("outcomes", "status"),
    [
        (["allow"], "succeeded"),
        (["allow", "review"], "waiting"),
        (["review", "deny", "allow"], "rejected"),
    ],
)
def test_deny_beats_review_and_review_beats_allow(api, done, outcomes, status):
    set_rules(*({**PAY, "then": then} for then in outcomes))
    assert api.start("payment", PAYMENT)["status"] == status
    assert bool(done()) == (status == "succeeded")


def test_allow_lifts_the_default_for_an_irreversible_step_and_is_audited(host, api, done):
    host(payment=chain(Payment, graphs.pay))
    set_rules({**PAY, "then": "allow", "when": "args.amount < 100"})
    assert api.start("payment", PAYMENT)["status"] == "waiting"
    run = api.start("payment", {**PAYMENT, "amount": 5})
    assert (run["status"], [e["status"] for e in api.effects(run)]) == ("succeeded", ["succeeded"])
    assert sealed_events().get(action="rule.verdict").details["outcome"] == "allow"
    assert ok(api.get("/reviews", params={"run": run["id"]}))["items"] == []
    (unseen,) = ok(api.get("/reviews", params={"run": run["id"], "automatic": True}))["items"]
    assert unseen["decisions"][0]["rule"] == "Rule 1"


def test_a_denied_tool_gives_the_model_an_error(api, done):
    set_rules({**TRANSFER, "then": "deny"})
    (result,) = tool_results(api.start("tools", transfers(5)))
    assert (result["status"], "“Rule 1” forbids" in result["content"], done()) == (
        "error",
        True,
        [],
    )


@pytest.mark.parametrize("then", ["review", "allow", "deny"])
@pytest.mark.parametrize(
    ("when", "why"),
    [
        ("args.total > 5", "no field 'total'"),
        ("args.amount", "true or false"),
        ("args.to > 5", "types"),
    ],
)
def test_a_condition_that_cannot_be_checked_goes_to_a_person(api, signed_in, then, when, why):
    set_rules({**PAY, "when": when, "then": then})
    review = only(api.start("payment", PAYMENT))
    assert why in review["rules"][0]["doubt"]
    assert "could not be checked" in signed_in.get(f"/reviews/{review['id']}/").text


def test_a_wildcard_rule_gates_any_step_and_leaves_the_rest_alone(api, done):
    set_rules({"agent": "*", "node": "*", "when": "name == 'receipt' && requester == 'rita'"})
    run = api.start("payment", PAYMENT)
    assert (only(run)["name"], len(done()), api.effects(run)) == ("receipt", 1, [])


@pytest.mark.parametrize(
    "relaxed", [[], [{**TRANSFER, "then": "allow"}]], ids=["deleted", "allowed"]
)
def test_relaxing_releases_neither_a_waiting_nor_a_rejected_call(host, api, done, relaxed):
    host(tools=graphs.react(plain.transfer))
    set_rules(TRANSFER)
    run = api.start("tools", transfers(1, 2))
    first, second = run["reviews"]
    api.decide(first, "reject")
    set_rules(*relaxed)
    host.redeliver(run)
    assert (only(api.settled(run["id"]))["id"], done()) == (second["id"], [])
    api.decide(second)
    assert [line["paid"] for line in done()] == [second["args"]["amount"]]


@pytest.mark.parametrize(
    "relaxed", [[], [{**PAY, "groups": ["finance"]}]], ids=["deleted", "eased"]
)
@pytest.mark.parametrize("by_editing", [False, True])
def test_relaxing_does_not_lower_the_quorum_of_a_waiting_call(api, ana, ben, relaxed, by_editing):
    set_rules({**PAY, **TWO_FROM_FINANCE})
    review = only(api.start("payment", PAYMENT))
    set_rules(*relaxed)
    run = ana.edit(review, amount=899) if by_editing else ana.decide(review)
    assert ben.decide(only(run))["status"] == "succeeded"


@pytest.mark.parametrize("name", ["Rule 1", "Another"])
def test_tightening_applies_to_what_is_waiting(api, ana, ben, done, name):
    set_rules(PAY)
    review = only(api.start("payment", PAYMENT))
    set_rules({**PAY, **TWO_FROM_FINANCE, "name": name})
    assert api.send_decision(review, "approve").status_code == 403
    assert (ana.decide(review)["status"], done()) == ("waiting", [])
    assert ben.decide(review)["status"] == "succeeded"


def test_a_new_deny_rejects_what_is_waiting(api, done):
    run = api.start("breakpoint_payment", PAYMENT)
    set_rules({"agent": "*", "node": "pay", "then": "deny"})
    assert (api.settled(run["id"])["status"], done()) == ("rejected", [])


def test_a_quorum_counts_distinct_people_and_gives_admins_no_vote(api, api_as, ana, ben):
    set_rules({**PAY, **TWO_FROM_FINANCE})
    review = only(api.start("payment", PAYMENT))
    ana.decide(review)
    assert "already approved" in ok(ana.send_decision(review, "approve"), 409)["detail"]
    ok(api_as("root", admin=True).send_decision(review, "approve"), 403)
    assert ben.decide(review)["status"] == "succeeded"


def test_each_matching_rule_must_be_satisfied(api, api_as, ana, ben):
    set_rules({**PAY, "groups": ["finance"]}, {**PAY, "groups": ["Legal"]})
    review = only(api.start("payment", PAYMENT))
    ana.decide(review)
    assert ben.decide(review)["status"] == "waiting"
    assert api_as("lee", groups=["legal"]).decide(review)["status"] == "succeeded"


def test_the_vote_of_someone_who_has_left_the_group_does_not_count(api, ana, ben):
    set_rules({**PAY, **TWO_FROM_FINANCE})
    review = only(api.start("payment", PAYMENT))
    ana.decide(review)
    User.objects.get(username="ana").groups.clear()
    assert ben.decide(review)["status"] == "waiting"


def test_someone_who_approved_can_still_reject(api, ana):
    set_rules({**PAY, **TWO_FROM_FINANCE})
    review = only(api.start("payment", PAYMENT))
    ana.decide(review)
    assert ana.decide(review, "reject")["status"] == "rejected"


@pytest.mark.parametrize(
    ("terms", "code"),
    [
        ({}, 200),
        ({"approvals": 2}, 403),
        ({"requester_may_approve": False}, 403),
        ({"approvals": 2, "requester_may_approve": True}, 200),
    ],
)
def test_whoever_started_the_run_may_be_barred_from_approving(ana, terms, code):
    set_rules({**PAY, "groups": ["finance"], **terms})
    for kind, more in (("approve", {}), ("edit", {"args": PAYMENT})):
        assert (
            ana.send_decision(only(ana.start("payment", PAYMENT)), kind, **more).status_code == code
        )


@pytest.mark.parametrize(
    ("changes", "field"),
    [
        ({"to": "acct-2"}, "args.to"),
        ({"amount": 901}, "args.amount"),
        ({"amount": 9}, "args.amount"),
    ],
)
def test_an_edit_stays_within_the_editable_fields_and_bounds(api, changes, field):
    set_rules({**PAY, "editable": ["amount"], "bounds": {"amount": {"only": "lower", "min": 10}}})
    review = only(api.start("payment", PAYMENT))
    assert list(problems(api.send_decision(review, "edit", args=PAYMENT | changes))) == [field]
    assert api.edit(review, amount=10)["status"] == "succeeded"


def test_raising_the_amount_summons_the_second_approver(api, ana, ben, done):
    set_rules(
        {**PAY, "groups": ["finance"]}, {**PAY, **TWO_FROM_FINANCE, "when": "args.amount > 1000"}
    )
    review = only(api.start("payment", {**PAYMENT, "amount": 90}))
    run = ana.edit(review, amount=9000)
    assert done() == []
    ok(ben.send_decision(review, "approve"), 409)
    ben.decide(only(run))
    assert done()[0]["paid"] == 9000


def test_an_editor_who_sends_a_review_to_another_group_can_still_see_it(api, api_as, ana):
    set_rules(
        {**PAY, "when": "args.amount < 100"},
        {**PAY, "groups": ["finance"], "when": "args.amount >= 100"},
    )
    review = only(ana.start("payment", {**PAYMENT, "amount": 90}))
    assert ana.decide(only(api.edit(review, amount=9000)))["status"] == "succeeded"


@pytest.mark.parametrize("agent", ["tools", "batched"])
def test_an_edit_voids_earlier_votes(api, ana, ben, done, agent):
    set_rules({**TRANSFER, **TWO_FROM_FINANCE})
    review = only(api.start(agent, transfers(900)))
    ana.decide(review)
    ana.decide(only(ben.edit(review, amount=800)))
    assert done() == [{"paid": 800, "to": "acct-1"}]


def test_editing_into_a_deny_is_refused(api):
    set_rules(PAY, {**PAY, "then": "deny", "when": "args.to == 'blocked'"})
    review = only(api.start("payment", PAYMENT))
    response = api.send_decision(review, "edit", args={**PAYMENT, "to": "blocked"})
    assert ("“Rule 2” forbids" in problems(response)["args"], api.review(review)) == (True, review)


@pytest.mark.parametrize(
    "when", ['recent_sum("amount", "to", "24h") > 50', 'recent_count("to", "1h") > 1']
)
def test_ten_small_payments_that_arrive_together_do_not_slip_under_a_limit(api, done, when):
    set_rules({**PAY, "when": when})
    runs = [api.submit("payment", {"to": to, "amount": 49}) for to in ["a", " A"] * 5 + ["b"]]
    statuses = [api.settled(run["id"])["status"] for run in runs]
    assert (statuses[:10].count("waiting"), statuses[10]) == (9, "succeeded")


def test_a_rolling_total_leaves_out_what_was_rejected_and_counts_what_predates_the_rule(api):
    api.start("payment", {"to": "a", "amount": 30})
    set_rules({**PAY, "when": 'recent_sum("amount", "to", "24h") > 50'})
    api.decide(only(api.start("payment", {"to": "a", "amount": 30})), "reject")
    assert api.start("payment", {"to": "a", "amount": 20})["status"] == "succeeded"


def test_a_deadline_outlasts_a_restart_and_rejects(host, restart, api, done):
    set_rules({**PAY, "expires_in": "1h"})
    run = api.start("payment", PAYMENT)
    host.stop()
    with time_machine.travel(timedelta(hours=2)):
        assert "expired" in ok(api.send_decision(only(run), "approve"), 409)["detail"]
        restart()
        eventually(lambda: status_of(api, only(run)) == "expired")
    assert (api.run(run["id"])["status"], done()) == ("rejected", [])


@pytest.mark.parametrize("agent", ["tools", "batched"])
def test_an_expired_tool_call_is_an_error_for_the_model(api, done, agent):
    set_rules({**TRANSFER, "expires_in": "1s"})
    run = api.submit(agent, transfers(9))
    eventually(lambda: api.run(run["id"])["status"] == "succeeded")
    assert ("expired" in tool_results(api.run(run["id"]))[0]["content"], done()) == (True, [])


def test_escalation_lets_another_group_decide(api, ana):
    set_rules({**PAY, "escalate_after": "1s", "escalate_to": ["finance"], "expires_in": "1h"})
    review = only(api.start("payment", PAYMENT))
    eventually(lambda: ana.get(f"/reviews/{review['id']}").status_code == 200)
    assert ana.decide(review)["status"] == "succeeded"


def pause(paused):
    set_paused(actor=OPERATOR, agent=Agent.objects.get(name="payment"), paused=paused)


@pytest.mark.parametrize("then", ["review", "allow"])
def test_nothing_irreversible_starts_while_an_agent_is_paused(restart, api, done, then):
    set_rules({**PAY, "then": then})
    pause(True)
    run = api.start("payment", PAYMENT)
    for review in run["reviews"]:
        run = api.decide(review)
    restart()
    assert (run["status"], api.agents()["payment"]["paused"], done()) == ("waiting", True, [])
    pause(False)
    assert (api.settled(run["id"])["status"], len(done())) == ("succeeded", 2)


def test_a_rule_tightened_during_a_pause_stops_what_it_had_allowed(api, done):
    set_rules({**PAY, "then": "allow"})
    pause(True)
    run = api.start("payment", PAYMENT)
    set_rules(PAY)
    pause(False)
    assert (only(api.settled(run["id"]))["name"], done()) == ("pay", [])


@pytest.mark.parametrize("node", ["tools", "*"])
@pytest.mark.parametrize(
    "agent", [graphs.react, lambda tool: create_agent(plain.Scripted(), [tool])]
)
@pytest.mark.parametrize(
    ("when", "status", "runs"), [("true", "rejected", 0), ("false", "succeeded", 1)]
)
def test_a_new_deny_on_a_node_stops_the_tool_that_waits_inside_it(
    host, api, done, agent, node, when, status, runs
):
    host(payment=agent(graphs.transfer))
    review = only(api.start("payment", transfers(9)))
    set_rules({"agent": "payment", "node": node, "when": when, "then": "deny"})
    assert (api.decide(review)["status"], len(done())) == (status, runs)


def test_so_it_does_where_middleware_in_that_node_has_asked(host, api, done):
    host(payment=create_agent(plain.Scripted(), [graphs.transfer], middleware=[per_call()]))
    review = only(api.start("payment", transfers(9)))
    set_rules({"agent": "payment", "node": "tools", "then": "deny"})
    assert (api.decide(review)["status"], done()) == ("rejected", [])


def test_deleting_an_unnamed_rule_does_not_hand_its_review_to_the_next_rule(restart, api, done):
    def load(*groups):
        lines = "".join(f"- {{agent: payment, node: pay, groups: [{g}]}}\n" for g in groups)
        replace_rules(actor=OPERATOR, rules=read_file(f"rules:\n{lines}").rules)

    load("finance", "reviewers")
    review = only(api.start("payment", PAYMENT))
    load("reviewers")
    api.send_decision(review, "approve")
    assert (api.review(review)["status"], done()) == ("pending", [])


def test_relaxed_bounds_do_not_loosen_a_waiting_review(restart, api):
    set_rules({**PAY, "bounds": {"amount": {"only": "lower"}}})
    review = only(api.start("payment", PAYMENT))
    set_rules({**PAY, "bounds": {"amount": {"min": 5}}})
    for amount in (901, 4):
        edit = api.send_decision(review, "edit", args={**PAYMENT, "amount": amount})
        assert list(problems(edit)) == ["args.amount"]

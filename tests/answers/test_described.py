"""With `answers`, a plain question is an action like any other."""

import html
import re

import pytest
from langgraph.types import interrupt

from approvals.domain.errors import Refusal
from approvals.policy.file import read_file, write_rules
from tests.answers import parts
from tests.answers.parts import GIVEN, TICKET, in_a_node, load, pay_if_approved, register, unknown
from tests.graphs.plain import record
from tests.support.api import ok, only, problems

STEPS = """
steps:
  - agent: support
    node: review
    summary: Refund {amount} on order {order}
    money: {amount: {currency: EUR, units: major}}
    answers:
      approve: {approved: true, amount: "{amount}", email_draft: "{email_draft}"}
      reject: {approved: false, why: "{$reason}"}
"""
RULES = """
rules:
  - {agent: support, action: review, when: args.amount <= 20, then: allow}
  - {agent: support, action: review, when: args.amount > 500, groups: [finance], approvals: 2}
"""


@pytest.fixture
def support(host):
    host(support=parts.support)


def start(api, amount=129):
    return api.start("support", {**TICKET, "amount": amount})


@pytest.mark.uses_features
def test_small_ones_are_allowed_and_large_ones_need_two(support, api, ana, ben, admin_api, done):
    load(RULES + STEPS)
    assert start(api, 20)["output"]["outcome"] == "refunded"
    large = only(start(api, 900))
    assert (large["kind"], large["summary"]) == ("action", "Refund €900.00 on order 1001")
    assert (ana.decide(large)["status"], len(done())) == ("waiting", 1)
    assert [each["status"] for each in api.effects(ben.decide(large))] == ["succeeded"]
    assert [(e["amount"], e["outcome"], e["steps"]) for e in register(admin_api)] == [
        (amount, "succeeded", ["review"]) for amount in ("20", "900")
    ]
    receipt = ok(api.get(f"/reviews/{large['id']}/receipt"))
    assert receipt["outcome"]["digest"] == large["digest"]


def test_an_edit_reaches_the_agent_and_is_judged_again(support, api, done):
    load(RULES + STEPS)
    review = only(start(api))
    fixed = api.send_decision(review, "edit", args={**review["args"], "order": "1002"})
    assert list(problems(fixed)) == ["args.order"]
    assert api.edit(only(start(api)), amount=5000)["status"] == "waiting"
    api.edit(review, amount=89.5, email_draft="Sorry.")
    assert done() == [{"paid": 89.5, "mailed": "Sorry."}]


def test_a_rejection_sends_what_is_declared(host, api):
    host(support=parts.in_a_node(lambda state: {"outcome": interrupt("Cancel?")}))
    answers = "{approve: 1, reject: '{$reason}'}"
    said = f"rules: []\nsteps: [{{agent: support, node: pay, answers: {answers}}}]"
    load(said)
    review = only(api.start("support", {}))
    assert (review["args"], review["summary"]) == ({"value": "Cancel?"}, "Cancel?")
    assert api.decide(review, "reject", message="Too late")["output"] == {"outcome": "Too late"}
    load(said.replace(", reject: '{$reason}'", ""))
    assert api.decide(only(api.start("support", {})), "reject")["status"] == "rejected"


@pytest.mark.parametrize(
    ("place", "step"),
    [
        (parts.in_a_subgraph, "node: child/pay"),
        (parts.in_a_worker, "node: pay"),
        (parts.in_a_task, "node: pay, dynamic: true"),
        (parts.in_an_agents_tool, "node: tools"),
        (parts.in_an_agents_tool, "tool: transfer"),
    ],
)
def test_it_works_wherever_the_question_is_asked(host, api, done, place, step):
    host(payer=place(pay_if_approved))
    load(f"rules: []\nsteps: [{{agent: payer, {step}, answers: {{approve: true, reject: false}}}}]")
    review = only(api.start("payer", GIVEN))
    assert (review["allowed"], api.decide(review)["status"]) == (["approve", "reject"], "succeeded")
    assert api.decide(only(api.start("payer", GIVEN)), "reject")["status"] == "succeeded"
    assert done() == [{"paid": 10}]


def test_an_error_leaves_its_outcome_unknown_as_for_a_tool(host, api, done):
    host(payer=in_a_node(lambda state: pay_if_approved(state) or 1 / 0))
    load("rules: []\nsteps: [{agent: payer, node: pay, answers: {approve: true}}]")
    review = only(api.start("payer", GIVEN))
    effect = unknown(api, api.decide(review))
    assert (effect["review"], api.resolve(effect, "happened")["status"]) == (
        review["id"],
        "succeeded",
    )
    assert done() == [{"paid": 10}]


def test_it_applies_to_waiting_questions_and_releases_none(support, api, ana, done):
    small, large = start(api, 5), start(api, 900)
    load(RULES + STEPS)
    small, large = (only(api.run(each["id"])) for each in (small, large))
    assert ([small["kind"], large["kind"]], done()) == (["action"] * 2, [])
    assert ok(api.get(f"/reviews/{small['id']}/evidence"))["values"]["/order"]["origin"] == "input"
    assert api.send_decision(large, "approve").status_code == 403
    assert api.decide(small)["output"]["outcome"] == "refunded"


def test_a_payload_that_does_not_fit_needs_the_strictest_rule(host, api, ana, ben, done):
    builder = in_a_node(lambda state: record(paid=interrupt({"total": 5}))).builder
    builder.nodes["review"] = builder.nodes.pop("pay")
    builder.edges = {("__start__", "review")}
    host(support=builder)
    load(RULES + STEPS)
    question = only(api.start("support", {}))
    assert question["kind"] == "question"
    assert api.send_decision(question, "respond", value=True).status_code == 403
    assert (ana.answer(question, True)["status"], done()) == ("waiting", [])
    assert ben.answer(question, True)["status"] == "succeeded"


def test_the_rules_of_its_nodes_questions_still_apply(support, api, done):
    routing = "  - {agent: support, node: review, questions_only: true, groups: [finance]}\n"
    load(RULES + STEPS)
    waiting = only(start(api))
    load(RULES + routing + STEPS)
    for review in (waiting, only(start(api, 5))):
        assert api.send_decision(review, "approve").status_code == 403


def test_they_can_be_decided_in_bulk(support, api, signed_in, done):
    load("rules: []" + STEPS)
    reviews = [only(start(api, amount)) for amount in (30, 40)]
    selected = [f"{each['id']}:1" for each in reviews]
    signed_in.post("/bulk/", {"selected": selected, "type": "approve", "confirmed": "1"})
    assert [api.settled(each["run"])["status"] for each in reviews] == ["succeeded"] * 2


@pytest.mark.uses_features
def test_a_chat_page_resumes_it_in_the_agents_own_words(support, api, done):
    load("rules: []" + STEPS)
    run = start(api)
    resume = {"approved": True, "amount": 100, "email_draft": "Hi"}
    named = {only(run)["id"].replace("-", ""): resume}
    body = {"assistant_id": "support", "command": {"resume": named}}
    ok(api.post(f"http://testserver/langgraph/threads/{run['thread_id']}/runs/wait", json=body))
    assert done() == [{"paid": 100, "mailed": "Hi"}]


@pytest.mark.uses_features
def test_an_admin_confirms_a_form_that_is_filled_in(support, api, as_admin, signed_in, done):
    question = only(start(api))
    page = f"/reviews/{question['id']}/"
    assert "Treat as an approval" not in signed_in.get(page).text
    link = re.search(r'href="([^"]+)">Treat as an approval', as_admin.get(page).text)[1]
    shown = as_admin.get(link := html.unescape(link))
    form = shown.context["form"]
    data = {field.name: field.value() for field in form if field.value()}
    saved = as_admin.post(link, {**data, "version": shown.context["version"]})
    action = only(api.run(question["run"]))
    assert (saved.url, action["summary"]) == (
        f"/reviews/{action['id']}/",
        "Refund €129.00, order 1001",
    )
    assert "asked for before" not in as_admin.get(saved.url).text
    assert api.decide(action, "reject")["output"]["outcome"] == "declined"
    assert api.edit(only(start(api)), amount=100)["output"]["outcome"] == "refunded"


def test_the_file_keeps_its_types_through_an_export():
    steps = read_file("rules: []" + STEPS).steps
    assert steps[0].answers.reject == {"approved": False, "why": "{$reason}"}
    assert read_file(write_rules([], steps)).steps == steps


@pytest.mark.parametrize(
    ("answers", "why"),
    [
        ("{reject: false}", "needs a value"),
        ("{approve: true, reject: true}", "would send the same"),
        ("{approve: {amount: {amount}}}", "in quotes"),
        ("{approve: '{$reason}'}", "Only a rejection"),
        ("{aprove: true}", "Did you mean approve"),
    ],
)
def test_a_mistake_in_the_file_is_named(answers, why):
    with pytest.raises(Refusal, match=why):
        read_file(f"rules: []\nsteps: [{{agent: a, node: b, answers: {answers}}}]")

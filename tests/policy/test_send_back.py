"""Asking the agent a question, or for a change."""

import re
from uuid import uuid4

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult

from approvals.sdk import Client, Rejected, SentBack, irreversible
from tests.gate import parts
from tests.graphs import plain
from tests.policy.parts import hand_over, url_of
from tests.support.api import chat, ok, only, problems, tool_results
from tests.support.graphs import PAYMENT, Payment, pay
from tests.support.rules import TRANSFER, set_rules


class Listening(plain.Scripted):
    """Proposes 900, then any amount that it is told, and the same again if it is refused."""

    def _generate(self, messages, *args, **kwargs):
        last = messages[-1].text
        wanted = re.search(r"Make it (\d+)", last)
        if last == "sent" or "Why" in last:
            reply = AIMessage("Because it is due." if "Why" in last else "Done.")
        else:
            values = {"to": "acct-1", "amount": int(wanted[1]) if wanted else 900}
            call = {"name": "transfer", "args": values, "id": uuid4().hex}
            reply = AIMessage("As you wish." if wanted else "", tool_calls=[call])
        return ChatResult(generations=[ChatGeneration(message=reply)])


def asking(*allowed):
    config = {"transfer": {"allowed_decisions": list(allowed)}}
    return create_agent(Listening(), [parts.plain()], middleware=[HumanInTheLoopMiddleware(config)])


AGENTS = {
    "declared": lambda: create_agent(Listening(), [irreversible(parts.plain())]),
    "ruled": lambda: create_agent(Listening(), [parts.plain()]),
    "ruled with *": lambda: create_agent(Listening(), [parts.plain()]),
    "replies": lambda: asking("approve", "respond"),
    "rejects": lambda: asking("approve", "reject"),
}


@pytest.fixture(params=list(AGENTS))
def review(request, host, api, done):
    host(agent=AGENTS[request.param]())
    step = {"agent": "*", "tool": "*"} if "*" in request.param else TRANSFER
    if "ruled" in request.param:
        set_rules({**step, "when": "args.amount > 100"})
    return only(api.start("agent", chat("Pay")))


def test_a_question_is_answered_on_the_same_page_and_nothing_runs(review, api, signed_in, done):
    assert problems(api.send_decision(review, "send_back")).keys() == {"message"}
    run = api.decide(review, "send_back", message="Why now?")
    heard = tool_results(run)[0]["content"]
    assert "has a request first: Why now?" in heard
    assert "Do not propose" not in heard
    now = api.review(review)
    assert (now["status"], now["sent_back"], run["status"], done()) == (
        "rejected",
        True,
        "succeeded",
        [],
    )
    page = signed_in.get(url_of(review))
    assert "Sent back by rita" in page.text
    assert [t.parts[0].text for t in page.context["sent_back"].answer] == ["Because it is due."]


def test_a_new_proposal_goes_to_a_person_with_what_changed(review, api, signed_in, done):
    form = {"type": "send_back", "revision": 1, "message": "Make it 50"}
    assert signed_in.post(url_of(review), form).status_code == 302
    revised = only(api.settled(review["run"]))
    assert (revised["revises"], done()) == (review["id"], [])
    for each in (review, revised):
        exchange = signed_in.get(url_of(each)).context["sent_back"]
        assert [(row.was.text, row.text) for row in exchange.differences] == [("900", "50")]
        assert [turn.parts[0].text for turn in exchange.answer] == ["As you wish."]
    assert api.send_decision(review, "approve").status_code == 409
    assert api.decide(revised)["status"] == "succeeded"
    assert [each["amount"] for each in done()] == [50]


class Splitting(plain.Scripted):
    """Answers a request with two small calls at once, of which the second is the corrected one."""

    def _generate(self, messages, *args, **kwargs):
        wanted = [("acct-2", 30), ("acct-1", 40)] if len(messages) == 3 else []
        calls = [
            {"name": "transfer", "args": {"to": to, "amount": amount}, "id": uuid4().hex}
            for to, amount in ([("acct-1", 900)] if len(messages) == 1 else wanted)
        ]
        return ChatResult(generations=[ChatGeneration(message=AIMessage("", tool_calls=calls))])


@pytest.mark.parametrize("then", ["allow", "review"])
def test_no_call_slips_past_beside_the_new_proposal(host, api, done, then):
    tool = irreversible(parts.plain()) if then == "allow" else parts.plain()
    host(agent=create_agent(Splitting(), [tool]))
    set_rules(
        {**TRANSFER, "when": f"args.amount {'<' if then == 'allow' else '>'} 100", "then": then}
    )
    review = only(api.start("agent", chat("Pay")))
    waiting = api.decide(review, "send_back", message="Less, please")["reviews"]
    revises = {each["args"]["to"]: each["revises"] for each in waiting}
    assert (revises, done()) == ({"acct-1": review["id"], "acct-2": None}, [])


@pytest.mark.parametrize("then", ["allow", "review"])
def test_someone_who_was_asked_as_well_must_approve_what_follows(host, api, api_as, done, then):
    sam = api_as("sam", groups=["sales"])
    host(agent=create_agent(Splitting(), [irreversible(parts.plain())]))
    set_rules({**TRANSFER, "when": "args.amount < 100", "then": then})
    hand_over("rita", review := only(api.start("agent", chat("Pay"))), "ask", "sam")
    waiting = api.decide(review, "send_back", message="Less, please")["reviews"]
    for voter, status in ((api, "pending"), (sam, "approved")):
        assert {ok(voter.send_decision(each, "approve"))["status"] for each in waiting} == {status}
    assert (api.settled(review["run"])["status"], len(done())) == ("succeeded", 2)


def test_an_outside_agent_s_new_proposal_needs_whoever_was_asked_as_well(company):
    hand_over("eve", first := company.ask(600), "ask", "sam")
    company.vote("eve", first, "send_back", message="Again, please")
    second = company.ask(700, revises=first["id"])
    assert [company.vote(name, second) for name in ("eve", "sam")] == ["pending", "approved"]


@pytest.mark.uses_features
def test_insights_does_not_take_it_for_a_rejection(api, bot, signed_in):
    ok(api.send_decision(bot.ask_to_pay(1), "send_back", message="Why?"))
    ok(api.send_decision(bot.ask_to_pay(2), "approve"))
    found = signed_in.get("/insights/").context["found"]
    assert (found.decided, found.actions[0].counts) == (2, {"approved": 1, "sent_back": 1})


def test_it_is_not_offered_where_the_agent_cannot_hear(host, api, signed_in, done):
    host(node=plain.chain(Payment, pay), deaf=asking("approve"), question=plain.two_questions)
    for agent, given in (("node", PAYMENT), ("deaf", chat("Pay")), ("question", {})):
        review = only(api.start(agent, given))
        assert "send_back" not in signed_in.get(url_of(review)).context["offered"]
        assert (
            "cannot hear" in problems(api.send_decision(review, "send_back", message="?"))["type"]
        )


def test_an_agent_that_keeps_asking_can_be_stopped(host, api, signed_in, done):
    host(agent=AGENTS["declared"]())
    first = only(api.start("agent", chat("Pay")))
    assert "Reject and stop the run" not in signed_in.get(url_of(first)).text
    again = only(api.decide(first, "reject"))
    assert "Reject and stop the run" in signed_in.get(url_of(again)).text
    signed_in.post(
        url_of(again), {"type": "reject", "revision": 1, "message": "No", "stop_run": ""}
    )
    run = api.settled(again["run"])
    assert (run["status"], run["reviews"], done()) == ("rejected", [], [])


def test_an_outside_agent_hears_it_and_may_revise(api, api_as, bot, site, signed_in):
    set_rules({"agent": "bot", "action": "pay", "when": "args.amount < 100", "then": "allow"})
    first = ok(
        bot.post(
            "/reviews",
            json={"name": "pay", "args": {"amount": 900}},
            headers={"Idempotency-Key": "k"},
        ),
        201,
    )
    assert problems(bot.post("/reviews", json={"name": "pay", "args": {}, "revises": first["id"]}))
    ok(api.send_decision(first, "send_back", message="Make it 50"))
    client = Client(site, bot.headers["Authorization"].removeprefix("Bearer "))
    with pytest.raises(Rejected) as caught:
        client.ask("pay", {"amount": 900}, key="k")
    assert (type(caught.value), caught.value.reason) == (SentBack, "Make it 50")
    body = {"name": "pay", "args": {"amount": 50}, "revises": first["id"]}
    assert problems(api_as("other", agent=True).post("/reviews", json=body)).keys() == {"revises"}
    assert bot.ask(**body, description="Lowered it.")["status"] == "pending"
    assert "Lowered it." in signed_in.get(url_of(first)).text

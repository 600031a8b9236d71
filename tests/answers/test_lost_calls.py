"""A tool call, or a step that asked, may have acted without the thread's state saying so."""

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.tools import tool
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from langgraph.types import interrupt

from tests.answers import parts
from tests.answers.parts import GIVEN, PAID, QUESTIONS, losing_replies, unknown
from tests.graphs.plain import Scripted, record
from tests.support.api import chat, ok, only
from tests.support.rules import TWO_FROM_FINANCE, set_rules

MAY_HAVE_RUN = "The run ended without this call's result. It may have been carried out."
LOST, ASKED_BEFORE = "its output was lost", "ran on an earlier answer in this conversation"


class Obedient(Scripted):
    """Makes the calls that the user's last message lists, as `tool:amount`, one at a time."""

    def _generate(self, messages, stop=None, run_manager=None, **kwargs):
        last = max(n for n, each in enumerate(messages) if each.type == "human")
        made = sum(each.type == "tool" for each in messages[last:])
        wanted = [each.split(":") for each in messages[last].content.split()][made:][:1]
        calls = [
            {"name": n, "args": {"amount": int(a)}, "id": str(len(messages))} for n, a in wanted
        ]
        return ChatResult(generations=[ChatGeneration(message=AIMessage("", tool_calls=calls))])


def tools(lost_replies=1):
    pay = losing_replies(lost_replies)
    bodies = {
        "ask": lambda amount: interrupt({"amount": amount}),
        "wire": lambda amount: pay({"amount": amount}),
        "ask_and_wire": lambda amount: interrupt({"amount": amount}) and pay({"amount": amount}),
        "ask_twice": lambda amount: [interrupt("Pay?"), record(by_card=amount), interrupt("Mail?")],
        "card": lambda amount: record(by_card=amount),
    }
    return [tool(name, description="Pay.")(body) for name, body in bodies.items()]


def prebuilt(lost_replies=1, **options):
    return create_agent(Obedient(), tools(lost_replies), **options)


def by_hand():
    builder = StateGraph(MessagesState).add_node("tools", ToolNode(tools()))
    builder.add_node("model", lambda state: {"messages": [Obedient().invoke(state["messages"])]})
    builder.add_edge(START, "model").add_conditional_edges("model", tools_condition)
    return builder.add_edge("tools", "model")


@pytest.fixture(params=[prebuilt, by_hand])
def say(request, host, api):
    host(payer=request.param())
    return lambda text, run=None: api.start(
        "payer", chat(text), **({"thread_id": run["thread_id"]} if run else {})
    )


def results(run):
    return [each["content"] for each in run["output"]["messages"] if each["type"] == "tool"]


@pytest.mark.parametrize("calls", ["wire:10", "ask:10 wire:10", "ask_and_wire:10"])
def test_the_model_is_not_told_that_a_call_which_failed_never_ran(api, say, done, calls):
    run = say(calls)
    run = api.answer(only(run), True) if run["reviews"] else run
    assert (run["status"], done()) == ("failed", [PAID])
    assert results(say("", run))[-1] == MAY_HAVE_RUN


def test_it_is_told_so_of_one_that_only_asked(api, say):
    run = say("ask_and_wire:10")
    ok(api.post(f"/runs/{run['id']}/cancel"))
    assert results(say("", run)) == ["The run ended before this call was carried out."]


@pytest.mark.parametrize("first", ["ask:10 wire:10", "ask_and_wire:10"])
@pytest.mark.parametrize("then", ["wire", "card"])
def test_a_follow_up_calls_no_tool_until_the_answers_approvers_know(
    api, ana, ben, say, done, first, then
):
    set_rules({**QUESTIONS, **TWO_FROM_FINANCE})
    question = only(say(first))
    run = [each.answer(question, True) for each in (ana, ben)][-1]
    check = only(say(f"{then}:10", run))
    assert (check["name"], LOST in check["notice"]) == (then, True)
    assert (ana.decide(check)["status"], done()) == ("waiting", [PAID])
    assert (ben.decide(check)["status"], len(done())) == ("succeeded", 2)


def test_an_edit_to_a_held_call_needs_every_rule_of_the_earlier_question(api, ana, ben, say, done):
    set_rules({**QUESTIONS, "when": "has(args.urgent)", **TWO_FROM_FINANCE})
    run = api.answer(only(say("ask:10 wire:10")), True)
    assert (run["status"], done()) == ("failed", [PAID])
    check = only(api.edit(only(say("card:10", run)), amount=5000))
    assert (ana.decide(check)["status"], done()) == ("waiting", [PAID])
    assert (ben.decide(check)["status"], done()) == ("succeeded", [PAID, {"by_card": 5000}])


def test_the_same_tool_waits_until_that_very_call_is_let_through(api, say, done):
    run = api.answer(only(say("ask:10 wire:10")), True)
    assert api.decide(only(say("wire:3", run)))["status"] == "succeeded"
    assert api.decide(only(say("wire:4", run)))["status"] == "succeeded"
    check = only(say("wire:10", run))
    assert done() == [PAID, {"paid": 3}, {"paid": 4}]
    api.decide(check)
    assert say("card:1", run)["status"] == "succeeded"


@pytest.mark.parametrize(("then", "waits"), [("wire", True), ("card", False)])
def test_a_model_that_was_told_that_it_happened_is_held_only_at_the_same_tool(
    host, api, done, then, waits
):
    builder = by_hand()
    builder.branches.clear()
    builder.add_node(
        "ask", lambda state: None if len(state["messages"]) > 2 else parts.asks(GIVEN) and None
    )
    builder.add_conditional_edges("model", lambda s: "ask" if s["messages"][-1].tool_calls else [])
    host(payer=builder.add_edge("ask", "tools"))
    run = api.answer(only(api.start("payer", chat(f"wire:10 {then}:10"))), True)
    run = api.resolve(unknown(api, run), "happened")
    assert ([LOST in each["notice"] for each in run["reviews"]], len(done())) == (
        ([True], 1) if waits else ([], 2)
    )


def test_a_tool_that_asks_again_says_that_it_has_run(api, say, done):
    run = api.answer(only(say("ask_and_wire:10")), True)
    for amount in (3, 4, 10):
        question = only(say(f"ask_and_wire:{amount}", run))
        assert (question["kind"], ASKED_BEFORE in question["notice"]) == ("question", True)
        api.answer(question, False)
    assert done() == [PAID]


def asking_then(pay):
    return lambda state: parts.asks(state) and pay(state) and None


@pytest.mark.parametrize("place", parts.PLACES[:5] + parts.PLACES[-3:])
def test_so_does_a_node_and_it_takes_whom_the_answer_took(host, api, ana, ben, done, place):
    host(payer=place(asking_then(losing_replies(1))))
    set_rules({**QUESTIONS, **TWO_FROM_FINANCE})
    question = only(api.start("payer", GIVEN))
    run = [each.answer(question, True) for each in (ana, ben)][-1]
    set_rules()
    question = only(api.start("payer", GIVEN, thread_id=run["thread_id"]))
    assert (question["kind"], ASKED_BEFORE in question["notice"]) == ("question", True)
    assert (ana.answer(question, True)["status"], done()) == ("waiting", [PAID])


@pytest.mark.parametrize("place", parts.PLACES[:5] + parts.PLACES[-3:])
def test_a_retry_that_went_well_leaves_nothing_to_warn_of(host, api, done, place):
    host(payer=place(asking_then(losing_replies(1))))
    run = api.answer(only(api.retry(parts.yes(api))), True)
    assert run["status"] == "succeeded"
    assert not only(api.start("payer", GIVEN, thread_id=run["thread_id"]))["notice"]


def test_nor_does_a_step_that_is_repeatable(host, api, done):
    host(payer=parts.in_a_node(asking_then(losing_replies(1))))
    parts.load("rules: []\nsteps: [{agent: payer, node: pay, repeatable: true}]")
    run = parts.yes(api)
    assert not only(api.start("payer", GIVEN, thread_id=run["thread_id"]))["notice"]


def test_a_follow_up_does_not_book_the_amount_that_an_answer_lowered(host, api, done):
    def pay(state):
        losing_replies()({"amount": interrupt({"amount": state["amount"]})})

    builder = StateGraph(parts.Payment).add_node(pay)
    builder.add_node("book", lambda state: record(booked=state["amount"]))
    host(payer=builder.add_conditional_edges(START, lambda s: s.get("outcome", "pay")))
    run = api.answer(only(api.start("payer", GIVEN)), 4)
    check = only(api.start("payer", {"outcome": "book"}, thread_id=run["thread_id"]))
    assert (check["name"], LOST in check["notice"], done()) == ("book", True, [{"paid": 4}])


@pytest.mark.parametrize("outcome", ["happened", "abandon"])
def test_a_held_call_whose_own_outcome_is_lost_frees_nothing(host, api, done, outcome):
    host(payer=prebuilt(lost_replies=2))
    run = api.answer(only(api.start("payer", chat("ask:10 wire:10"))), True)
    run = api.start("payer", chat("wire:10 wire:10"), thread_id=run["thread_id"])
    check = only(api.resolve(unknown(api, api.decide(only(run))), outcome))
    assert (LOST in check["notice"], done()) == (True, [PAID, PAID])


def test_nor_does_an_edited_call_free_the_one_that_was_proposed(api, say, done):
    run = api.answer(only(say("ask_and_wire:10")), True)
    check = only(api.edit(only(say("card:20 card:20", run)), amount=7))
    assert (LOST in check["notice"], done()) == (True, [PAID, {"by_card": 7}])


def test_another_tool_with_the_same_values_waits_each_time(api, say, done):
    run = api.answer(only(say("ask_and_wire:10")), True)
    api.decide(only(say("card:3", run)))
    assert (LOST in only(say("card:10", run))["notice"], done()) == (True, [PAID, {"by_card": 3}])


def test_a_no_after_a_retry_leaves_the_first_try_in_doubt(api, say, done):
    run = api.answer(only(api.retry(api.answer(only(say("ask_and_wire:10")), True))), False)
    assert run["status"] == "succeeded"
    assert (LOST in only(say("card:10", run))["notice"], done()) == (True, [PAID])


def test_a_yes_to_the_same_question_ends_the_holds(api, say, done):
    run = api.answer(only(say("ask_and_wire:10")), True)
    api.answer(only(say("ask_and_wire:10", run)), True)
    assert say("card:10", run)["status"] == "succeeded"
    assert not only(say("ask_and_wire:10", run))["notice"]


def test_a_tool_that_was_stopped_at_its_second_question_may_have_acted(api, say, done):
    run = api.decide(only(api.answer(only(say("ask_twice:10")), True)), "reject")
    run = api.decide(only(say("card:10", run)), "reject")
    assert (results(run)[0], done()) == (MAY_HAVE_RUN, [{"by_card": 10}])


def test_so_may_one_whose_retry_was_cancelled(api, say, done):
    run = api.retry(api.answer(only(say("ask_and_wire:10")), True))
    ok(api.post(f"/runs/{run['id']}/cancel"))
    assert (results(say("", run)), done()) == ([MAY_HAVE_RUN], [PAID])


def test_what_middleware_asks_about_has_the_warning_and_its_approvers(host, api, ana, ben, done):
    host(payer=prebuilt(middleware=[HumanInTheLoopMiddleware({"card": True})]))
    set_rules({**QUESTIONS, "node": "tools", **TWO_FROM_FINANCE})
    question = only(api.start("payer", chat("ask_and_wire:10")))
    run = [each.answer(question, True) for each in (ana, ben)][-1]
    check = only(api.start("payer", chat("card:10"), thread_id=run["thread_id"]))
    assert (LOST in check["notice"], ana.decide(check)["status"]) == (True, "waiting")
    assert (ben.decide(check)["status"], done()) == ("succeeded", [PAID, {"by_card": 10}])


def test_a_repeatable_tool_does_not_wait(api, say, done):
    parts.load("rules: []\nsteps: [{agent: payer, tool: card, repeatable: true}]")
    run = api.answer(only(say("ask_and_wire:10")), True)
    assert (say("card:3", run)["status"], done()) == ("succeeded", [PAID, {"by_card": 3}])


def test_after_a_change_that_the_model_never_heard_every_tool_waits(api, say, done):
    answers = "answers: {approve: {amount: '{amount}'}}"
    parts.load(f"rules: []\nsteps: [{{agent: payer, tool: ask_and_wire, {answers}}}]")
    run = api.edit(only(say("ask_and_wire:10 card:20")), amount=7)
    check = only(api.resolve(unknown(api, run), "happened"))
    assert (check["name"], LOST in check["notice"], done()) == ("card", True, [PAID])

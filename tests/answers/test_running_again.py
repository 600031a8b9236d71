"""A step that pauses again after its answer runs from its top, and only if people agree to that."""

import threading

import pytest
from langchain_core.tools import tool
from langgraph.func import task
from langgraph.graph import START, StateGraph
from langgraph.types import Send, interrupt

from approvals.sdk import irreversible
from tests.answers import parts
from tests.answers.parts import GIVEN, PAID, QUESTIONS, Payment, asks, in_a_node, unknown, yes
from tests.graphs.plain import record
from tests.support.api import ok, only
from tests.support.graphs import Log, parallel, react, transfers
from tests.support.rules import TWO_FROM_FINANCE, set_rules
from tests.support.waiting import eventually


def pay_between(state):
    if asks(state):
        record(paid=state["amount"])
    interrupt("Send a receipt?")


@pytest.mark.parametrize("place", parts.PLACES)
def test_a_second_question_says_that_the_step_runs_again(host, api, done, place):
    host(payer=place(pay_between))
    first = only(api.start("payer", GIVEN))
    second = only(api.answer(first, True))
    assert (first["notice"], "runs it again from its start" in second["notice"]) == ("", True)
    host.redeliver({"id": second["run"]})
    assert (only(api.settled(second["run"]))["id"], done()) == (second["id"], [PAID])
    assert (api.answer(second, True)["status"], done()) == ("succeeded", [PAID, PAID])


def test_a_question_in_a_later_node_stands_by_itself(host, api):
    host(payer=parts.then_a_node(lambda state: interrupt("Send a receipt?") and None))
    assert only(yes(api))["notice"] == ""


def test_a_second_question_needs_what_the_first_needed(host, api, ana, ben, done):
    host(payer=in_a_node(pay_between))
    set_rules({**QUESTIONS, **TWO_FROM_FINANCE})
    first = only(api.start("payer", GIVEN))
    set_rules()
    ana.answer(first, True)
    second = only(ben.answer(first, True))
    assert api.send_decision(second, "respond", value=True).status_code == 403
    assert (ana.answer(second, True)["status"], done()) == ("waiting", [PAID])
    assert ben.answer(second, True)["status"] == "succeeded"


def test_answering_a_sibling_does_not_run_a_half_done_step_again(host, api, done):
    def pay(state):
        pay_between(GIVEN)

    def other(state):
        interrupt("Something else?")

    host(payer=parallel(Log, pay, other))
    by_name = {each["name"]: each for each in api.start("payer", {})["reviews"]}
    api.answer(by_name["pay"], True)
    assert (only(api.answer(by_name["other"], True))["name"], done()) == ("pay", [PAID])


@pytest.mark.parametrize("others", [0, 1])
def test_an_answer_given_before_the_warning_is_no_consent(host, api, done, others):
    paid, go_on = threading.Event(), threading.Event()

    def pay(n):
        if interrupt(n) and n == 0:
            record(paid=10)
            paid.set()
            go_on.wait()

    sends = [Send("pay", n) for n in range(2 + others)]
    child = StateGraph(Payment).add_node(pay).add_conditional_edges(START, lambda state: sends)
    host(payer=in_a_node(lambda state: child.compile().invoke(state)))
    first, second, *rest = sorted(api.start("payer", {})["reviews"], key=lambda each: each["value"])
    ok(api.send_decision(first, "respond", value=True))
    eventually(paid.is_set)
    ok(api.send_decision(second, "respond", value=True))
    go_on.set()
    asked = only(api.settled(first["run"]))
    assert (asked["id"], done()) == ([second, *rest][-1]["id"], [PAID])
    assert "runs it again from its start" in asked["notice"]
    assert (api.answer(asked, True)["status"], done()) == ("succeeded", [PAID])


@irreversible
@tool
def mail(to: str) -> str:
    """Tell the customer."""
    record(mailed=to)
    return "sent"


def pay_and_mail(state):
    if asks(state):
        record(paid=state["amount"])
        mail.invoke({"to": state["to"]})


def test_an_action_after_an_answer_says_that_the_step_runs_again(host, api, done):
    host(payer=in_a_node(pay_and_mail))
    assert "runs it again from its start" in only(yes(api))["notice"]


def test_a_rule_that_closes_that_action_is_no_consent_to_run_the_step_again(host, api, done):
    host(payer=in_a_node(pay_and_mail))
    run = yes(api)
    set_rules({"agent": "payer", "tool": "mail", "then": "deny", "dynamic": True})
    assert (unknown(api, api.settled(run["id"]))["name"], done()) == ("pay", [PAID])


def test_a_rejected_worker_is_dropped_without_running_again(host, api, done):
    host(payer=parts.in_a_worker(pay_between))
    assert (api.decide(only(yes(api)), "reject")["status"], done()) == ("succeeded", [PAID])


@pytest.mark.parametrize("ids", ["ab", "aa", ""])
def test_a_tool_that_finished_is_not_run_again_when_its_sibling_is_answered(host, api, done, ids):
    @tool
    def transfer(to: str, amount: int) -> str:
        """Pay, after asking if it is much."""
        if amount < 5 or interrupt(f"Pay {amount}?"):
            record(paid=amount)
        return f"paid {amount}"

    def call_both(state):
        wanted = zip([1, 9], ids or ["", ""], strict=True)
        calls = [{"name": "transfer", "args": {"to": "a", "amount": n}, "id": i} for n, i in wanted]
        return {"messages": [{"role": "ai", "content": "", "tool_calls": calls}]}

    builder = react(transfer).builder
    tools = builder.nodes["tools"].runnable
    graph = StateGraph(builder.state_schema).add_sequence([call_both, ("tools", tools)])
    host(payer=graph.add_edge(START, "call_both"))
    run = api.answer(only(api.start("payer", transfers())), True)
    assert [each["content"] for each in run["output"]["messages"][-2:]] == ["paid 1", "paid 9"]
    assert done() == [{"paid": 1}, {"paid": 9}]


def lost_mail(given):
    raise ConnectionResetError("The reply was lost.")


def pay_and_lose_a_task(state):
    if asks(state):
        record(paid=state["amount"])
        task(lost_mail)(state).result()


def pay_and_lose_an_action(state):
    if asks(state):
        record(paid=state["amount"])
        irreversible(tool("mail", description="Tell them.")(lost_mail)).invoke({"given": "a"})


@pytest.mark.parametrize("body", [pay_and_lose_a_task, pay_and_lose_an_action])
@pytest.mark.parametrize(
    ("place", "status"),
    [
        (in_a_node, "rejected"),
        (parts.in_a_called_subgraph, "rejected"),
        (parts.in_an_entrypoint, "rejected"),
        (parts.in_a_worker, "succeeded"),
    ],
)
def test_abandoning_a_step_never_repeats_the_one_around_it(
    host, api, signed_in, done, body, place, status
):
    host(payer=place(body))
    run = yes(api)
    run = api.decide(only(run)) if run["reviews"] else run
    effect, before = unknown(api, run), done()
    page = signed_in.get(f"/reviews/{effect['review']}/").text
    assert "It happened. Go on, and repeat “" in page
    assert "Stop here. Nothing is repeated." in page
    spanish = signed_in.get(f"/reviews/{effect['review']}/", headers={"Accept-Language": "es"}).text
    assert "Ocurrió. Continuar y repetir «" in spanish
    assert (api.resolve(effect, "abandon")["status"], done()) == (status, before)

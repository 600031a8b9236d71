"""After "It happened", the agent has no output from that step, and may act on the lack of it."""

from typing import TypedDict

import pytest
from langgraph.func import entrypoint, task
from langgraph.graph import END, START, StateGraph
from langgraph.types import Command, Send, interrupt

from approvals.sdk import irreversible
from tests.answers.parts import QUESTIONS, unknown
from tests.graphs.plain import record
from tests.support.api import ok, only
from tests.support.rules import TWO_FROM_FINANCE, set_rules

A, B = {"paid": "a"}, {"paid": "b"}


class Invoices(TypedDict, total=False):
    todo: list[str]


def ask(state):
    return None if interrupt("Pay them?") else {"todo": []}


def paying(lost_replies=1):
    replies = iter([ConnectionResetError()] * lost_replies)

    def pay(state):
        record(paid=state["todo"][0])
        if lost := next(replies, None):
            raise lost
        return {"todo": state["todo"][1:]}

    return pay


def started():
    return StateGraph(Invoices).add_sequence([ask, ("pay", paying())]).add_edge(START, "ask")


def again(state):
    return "pay" if state["todo"] else END


def by_a_router():
    return started().add_conditional_edges("pay", again)


def by_a_later_router():
    builder = started().add_node("check", lambda state: None).add_edge("pay", "check")
    return builder.add_conditional_edges("check", again)


def by_a_command():
    builder = started().add_node("check", lambda state: Command(goto=again(state)))
    return builder.add_edge("pay", "check")


def in_a_subgraph():
    return StateGraph(Invoices).add_node("child", by_a_router().compile()).add_edge(START, "child")


def round_a_subgraph():
    child = StateGraph(Invoices).add_node("send", paying()).add_edge(START, "send").compile()
    builder = StateGraph(Invoices).add_sequence([ask, ("pay", child)]).add_edge(START, "ask")
    return builder.add_conditional_edges("pay", again)


def it_happened(api, *others):
    question = only(api.start("payer", {"todo": ["a", "b"]}))
    run = [each.answer(question, True) for each in others or [api]][-1]
    first = others[0] if others else api
    return first.resolve(unknown(first, run), "happened")


@pytest.mark.parametrize(
    "loop", [by_a_router, by_a_later_router, by_a_command, in_a_subgraph, round_a_subgraph]
)
def test_a_person_corrects_the_state_before_the_run_goes_round_again(host, api, done, loop):
    host(payer=loop())
    check = only(it_happened(api))
    assert ("its output was lost" in check["notice"], done()) == (True, [A])
    host.redeliver({"id": check["run"]})
    assert (only(api.settled(check["run"]))["id"], done()) == (check["id"], [A])
    assert (api.edit(check, todo=["b"])["status"], done()) == ("succeeded", [A, B])


def wire(state):
    record(wired=state["todo"][0])


@pytest.mark.parametrize("backup", [wire, irreversible(wire)])
@pytest.mark.parametrize("route", [lambda state: "wire", lambda state: [Send("wire", state)]])
def test_no_rule_lets_it_turn_to_a_backup(host, api, done, backup, route):
    host(payer=started().add_node("wire", backup).add_conditional_edges("pay", route))
    set_rules({"agent": "payer", "node": "wire", "then": "allow"})
    check = only(it_happened(api))
    assert (check["name"], "its output was lost" in check["notice"]) == ("wire", True)
    assert (api.decide(check, "reject")["reviews"], done()) == ([], [A])


def test_going_on_takes_what_the_answer_took_even_after_an_edit(
    host, api, ana, ben, signed_in, done
):
    host(payer=by_a_router())
    set_rules({**QUESTIONS, "node": "ask", **TWO_FROM_FINANCE})
    check = only(it_happened(api, ana, ben))
    assert "An earlier answer needed this" in signed_in.get(f"/reviews/{check['id']}/").text
    check = only(ana.edit(check, todo=["b"]))
    assert done() == [A]
    assert (ben.decide(check)["status"], done()) == ("succeeded", [A, B])


def test_so_it_does_when_the_run_has_failed_meanwhile_and_is_retried(host, api, ana, ben, done):
    def other(state):
        interrupt("Something else?")
        raise ConnectionError

    builder = started().add_node(other).add_edge("pay", "other")
    host(payer=builder.add_conditional_edges("pay", again))
    set_rules({**QUESTIONS, "node": "ask", **TWO_FROM_FINANCE})
    waiting = {each["name"]: each for each in it_happened(api, ana, ben)["reviews"]}
    run = api.retry(api.answer(waiting["other"], True))
    (check,) = (each for each in run["reviews"] if each["name"] == "pay")
    assert (check["id"] != waiting["pay"]["id"], "output was lost" in check["notice"]) == (
        True,
        True,
    )
    ana.decide(check)
    assert done() == [A]


def test_plain_edges_and_the_end_need_nobody(host, api, done):
    builder = started().add_sequence([("file", lambda state: None), wire]).add_edge("pay", "file")
    host(payer=builder.add_conditional_edges("wire", lambda state: END))
    assert (it_happened(api)["status"], done()) == ("succeeded", [A, {"wired": "a"}])


def test_the_same_task_is_not_called_again_for_want_of_its_result(host, api, done):
    pay = task(paying())

    @entrypoint()
    def flow(given):
        interrupt("Pay them?")
        while given["todo"]:
            given = pay(given).result() or given

    host(payer=flow)
    check = only(it_happened(api))
    assert ("its output was lost" in check["notice"], done()) == (True, [A])


@pytest.mark.parametrize("edits", [{}, {"todo": ["a", "c"]}])
def test_a_yes_to_a_harmless_step_does_not_release_the_next(host, api, done, edits):
    builder = started().add_node("tell", lambda state: None).add_node(wire)
    builder.add_conditional_edges("pay", lambda state: "tell")
    host(payer=builder.add_conditional_edges("tell", lambda state: "wire"))
    harmless = only(it_happened(api))
    check = only(api.edit(harmless, **edits) if edits else api.decide(harmless))
    assert (check["name"], done()) == ("wire", [A])
    assert (api.decide(check)["status"], done()) == ("succeeded", [A, {"wired": "a"}])


def alone(name, body):
    return StateGraph(Invoices).add_node(name, body).add_edge(START, name).compile().invoke


def as_a_task(name, body):
    return lambda state: task(name=name)(body)(state).result()


@pytest.mark.parametrize("calling", [alone, as_a_task])
def test_nor_does_code_that_got_no_result_turn_to_a_backup(host, api, done, calling):
    by_card, by_wire = calling("card", paying()), calling("wire", wire)

    def settle(state):
        if (by_card(state) or state)["todo"] == state["todo"]:
            by_wire(state)

    host(payer=StateGraph(Invoices).add_sequence([ask, settle]).add_edge(START, "ask"))
    check = only(it_happened(api))
    assert ("its output was lost" in check["notice"], done()) == (True, [A])


@pytest.mark.parametrize("asking", [lambda: task(ask), lambda: ask], ids=["a task", "itself"])
def test_nor_does_an_entrypoint_that_has_asked(host, api, done, asking):
    approve, by_card, by_wire = asking(), task(paying()), task(wire)

    @entrypoint()
    def flow(given):
        if asked := approve(given):
            asked.result()
        return by_card(given).result() or by_wire(given).result()

    host(payer=flow)
    check = only(it_happened(api))
    assert (check["name"], "its output was lost" in check["notice"], done()) == ("wire", True, [A])


class Lowered(Invoices, total=False):
    amount: int
    agreed: int


def test_after_a_changed_answer_even_a_plain_edge_waits(host, api, done):
    def apply(state):
        raise ConnectionResetError

    steps = [("ask", lambda state: {"agreed": interrupt({"amount": state["amount"]})}), apply]
    steps += [("pay", lambda state: record(paid=state["amount"])), ("file", lambda state: None)]
    host(payer=StateGraph(Lowered).add_sequence(steps).add_edge(START, "ask"))
    run = api.answer(only(api.start("payer", {"amount": 100})), 60)
    check = only(api.resolve(unknown(api, run), "happened"))
    assert (check["name"], "an earlier answer" in check["notice"], done()) == ("pay", True, [])
    check = only(api.edit(check, amount=60))
    assert (api.decide(check)["status"], done()) == ("succeeded", [{"paid": 60}])


class Agreed(Invoices, total=False):
    is_agreed: bool


@pytest.mark.parametrize("ending", ["happened", "abandon", "cancel", "failed"])
def test_a_follow_up_does_not_run_it_again_on_the_old_answer(host, api, ana, ben, done, ending):
    steps = [("ask", lambda state: {"is_agreed": interrupt("Pay?")})]
    steps += [("prepare", lambda state: None)] * (ending == "failed")
    builder = StateGraph(Agreed).add_sequence([*steps, ("pay", paying())])
    builder.add_conditional_edges(START, lambda state: "pay" if state.get("is_agreed") else "ask")
    host(payer=builder)
    set_rules({**QUESTIONS, "node": "ask", **TWO_FROM_FINANCE})
    question = only(api.start("payer", {"todo": ["a", "b"]}))
    run = [each.answer(question, True) for each in (ana, ben)][-1]
    if ending == "cancel":
        ok(api.post(f"/runs/{run['id']}/cancel"))
    elif ending != "failed":
        ana.resolve(unknown(ana, run), ending)

    def follow_up():
        return api.start("payer", {}, thread_id=run["thread_id"])

    check = only(ana.edit(only(follow_up()), todo=["b", "c"]))
    assert ("its output was lost" in check["notice"], done()) == (True, [A])
    assert (ben.decide(check)["status"], done()) == ("succeeded", [A, B])
    assert follow_up()["status"] == "succeeded"


def with_a_backup():
    def route(state):
        return "chat" if not state["todo"] else "wire" if state.get("is_agreed") else "ask"

    steps = [("ask", lambda state: {"is_agreed": interrupt("Pay?")}), ("pay", paying())]
    builder = StateGraph(Agreed).add_sequence(steps).add_node(wire)
    builder.add_sequence([("chat", lambda state: None), ("reply", lambda state: None)])
    return builder.add_conditional_edges(START, route)


@pytest.mark.parametrize("ending", ["happened", "abandon"])
def test_a_follow_up_does_not_turn_to_a_backup_and_asks_once_for_each_node(host, api, done, ending):
    host(payer=with_a_backup())
    run = api.answer(only(api.start("payer", {"todo": ["a"]})), True)
    api.resolve(unknown(api, run), ending)

    def follow_up(*todo):
        return api.start("payer", {"todo": todo}, thread_id=run["thread_id"])

    assert api.decide(only(follow_up()))["status"] == "succeeded"
    assert follow_up()["status"] == "succeeded"
    check = only(follow_up("a"))
    assert (check["name"], "its output was lost" in check["notice"], done()) == ("wire", True, [A])


def test_an_edit_in_a_follow_up_needs_every_rule_of_the_earlier_question(host, api, ana, ben, done):
    host(payer=with_a_backup())
    set_rules({**QUESTIONS, "node": "ask", "when": "'c' in args.todo", **TWO_FROM_FINANCE})
    run = api.answer(only(api.start("payer", {"todo": ["a"]})), True)
    api.resolve(unknown(api, run), "happened")
    check = only(api.start("payer", {}, thread_id=run["thread_id"]))
    check = only(api.edit(check, todo=["b", "c"]))
    assert (ana.decide(check)["status"], done()) == ("waiting", [A])
    assert (ben.decide(check)["status"], done()) == ("succeeded", [A, {"wired": "b"}])


def test_nor_does_an_entrypoint_turn_to_a_backup_in_a_follow_up(host, api, done):
    by_card, by_wire = task(paying()), task(wire)

    @entrypoint()
    def flow(given, *, previous=None):
        if previous == "unpaid":
            return by_wire(given).result()
        return "paid" if interrupt("Pay?") and by_card(given).result() else "unpaid"

    host(payer=flow)
    check = only(api.start("payer", {"todo": ["a"]}, thread_id=it_happened(api)["thread_id"]))
    assert (check["name"], only(api.decide(check))["name"], done()) == ("flow", "wire", [A])


@pytest.mark.parametrize("calling", [lambda state: "pay", lambda state: [Send("pay", state)]])
def test_letting_the_step_run_for_another_invoice_leaves_the_first_held(host, api, done, calling):
    def route(state):
        return calling(state) if state.get("is_agreed") else "ask"

    builder = StateGraph(Agreed).add_node("ask", lambda state: {"is_agreed": interrupt("Pay?")})
    builder.add_node("pay", paying()).add_conditional_edges("ask", route)
    host(payer=builder.add_conditional_edges(START, route))
    thread = it_happened(api)["thread_id"]
    api.decide(only(api.start("payer", {"todo": ["b"]}, thread_id=thread)))
    check = only(api.start("payer", {"todo": ["a", "b"]}, thread_id=thread))
    assert ("its output was lost" in check["notice"], done()) == (True, [A, B])
    api.decide(check)
    assert api.start("payer", {"todo": ["b"]}, thread_id=thread)["status"] == "succeeded"


def test_letting_one_lost_payment_run_again_leaves_a_second_held(host, api, done):
    def route(state):
        return "pay" if state.get("is_agreed") else "ask"

    builder = StateGraph(Agreed).add_node("ask", lambda state: {"is_agreed": interrupt("Pay?")})
    builder.add_node("pay", paying(lost_replies=2)).add_edge("ask", "pay")
    host(payer=builder.add_conditional_edges(START, route))
    thread = it_happened(api)["thread_id"]

    def held(*todo):
        return only(api.start("payer", {"todo": todo}, thread_id=thread))

    api.resolve(unknown(api, api.decide(held("b"))), "happened")
    api.decide(held("a", "b"))
    assert ("its output was lost" in held("b")["notice"], done()) == (True, [A, B, A])


def test_a_send_worker_that_failed_is_held_in_a_follow_up_too(host, api, done):
    steps = [("ask", lambda state: {"is_agreed": interrupt("Pay?")}), ("prepare", lambda s: None)]
    builder = StateGraph(Agreed).add_sequence(steps).add_node("pay", paying())
    builder.add_conditional_edges("prepare", lambda state: [Send("pay", state)])
    builder.add_conditional_edges(START, lambda s: [Send("pay", s)] if "is_agreed" in s else "ask")
    host(payer=builder)
    run = api.answer(only(api.start("payer", {"todo": ["a"]})), True)
    check = only(api.start("payer", {}, thread_id=run["thread_id"]))
    assert ("its output was lost" in check["notice"], done()) == (True, [A])

from langchain.agents import create_agent
from langgraph.graph import START, StateGraph
from langgraph.types import interrupt

from tests.graphs import plain
from tests.graphs.plain import Scripted, chain, record
from tests.support.api import only
from tests.support.graphs import (
    PAYMENT,
    Log,
    Payment,
    fan_out,
    parallel,
    receipt,
    single,
    transfers,
)


def pay(state):
    record(paid=state["amount"])


def quote(state):
    record(quoted=True)
    return {"amount": 500}


def test_rejecting_ends_the_run(host, api, done):
    host(payer=chain(Payment, pay, receipt, interrupt_before=["pay"]))
    run = api.decide(only(api.start("payer", PAYMENT)), "reject")
    assert (run["status"], done()) == ("rejected", [])


def test_answering_a_sibling_does_not_walk_through(host, api, done):
    def ask(state):
        interrupt("Unrelated?")

    host(payer=parallel(Payment, pay, ask, interrupt_before=["pay"]))
    reviews = {review["kind"]: review for review in api.start("payer", PAYMENT)["reviews"]}
    run = api.answer(reviews["question"], True)
    assert (only(run)["id"], done()) == (reviews["action"]["id"], [])


def test_a_breakpoint_holds_in_a_subgraph_that_a_function_calls(host, api, done):
    child = chain(Payment, pay, interrupt_before=["pay"])
    host(payer=single(Payment, single(Payment, lambda state: child.with_retry().invoke(state))))
    review = only(api.start("payer", PAYMENT))
    assert (review["name"], done()) == ("step/step/pay", [])
    assert api.edit(review, amount=7)["output"]["amount"] == 7
    assert done() == [{"paid": 7}]


def test_after_a_node_the_reviewer_edits_what_it_wrote_and_it_runs_once(host, api, done):
    host(payer=chain(Payment, quote, pay, interrupt_after=["quote"]))
    run = api.start("payer", PAYMENT)
    host.redeliver(run)
    review = only(api.settled(run["id"]))
    assert (review["summary"], review["args"]["amount"]) == ("Continue after quote", 500)
    assert api.edit(review, amount=400, to="acct-2")["output"] == {"to": "acct-2", "amount": 400}
    assert done() == [{"quoted": True}, {"paid": 400}]


def test_a_conditional_edge_follows_the_edited_state(host, api, done):
    builder = StateGraph(Payment).add_node(quote).add_node(pay).add_node(receipt)
    builder.add_edge(START, "quote")
    builder.add_conditional_edges("quote", lambda s: "pay" if s["amount"] > 100 else "receipt")
    host(payer=builder.compile(interrupt_after=["quote"]))
    api.edit(only(api.start("payer", PAYMENT)), amount=1)
    assert done()[1:] == [{"receipt": 1, "to": "acct-1"}]


def test_a_star_stops_before_and_after_every_node(host, api, done):
    host(payer=chain(Payment, quote, pay, interrupt_before="*", interrupt_after="*"))
    run, seen = api.start("payer", PAYMENT), []
    while run["status"] == "waiting":
        seen.append((only(run)["name"], len(done())))
        run = api.decide(only(run))
    assert seen == [("quote", 0), ("quote", 1), ("pay", 1), ("pay", 2)]
    assert (run["status"], len(done())) == ("succeeded", 2)


def test_send_workers_stop_one_by_one_and_a_rejected_one_drops_out(host, api):
    host(batch=fan_out(lambda item: {"log": [item]}, interrupt_after=["worker"]))
    reviews = {r["args"]["log"][0]: r for r in api.start("batch", {"items": [1, 2]})["reviews"]}
    api.decide(reviews[1], "reject")
    assert api.decide(reviews[2])["output"]["log"] == [2, "after"]


def test_a_gated_node_can_still_ask(host, api):
    def ask(state):
        return {"log": [interrupt("Memo?")]}

    host(asker=chain(Log, ask, interrupt_before=["ask"]))
    run = api.decide(only(api.start("asker", {})))
    assert api.answer(only(run), "rent")["output"]["log"] == ["rent"]


def test_removing_the_breakpoint_does_not_undo_a_review_that_was_waiting(host, api, done):
    host(payer=chain(Payment, pay, interrupt_before=["pay"]))
    run = api.start("payer", PAYMENT)
    host(payer=chain(Payment, pay))
    host.redeliver(run)
    api.edit(only(api.settled(run["id"])), amount=7)
    assert done() == [{"paid": 7}]


def test_a_breakpoint_before_an_agent_s_tools_shows_the_call(host, api, done):
    host(payer=create_agent(Scripted(), [plain.transfer], interrupt_before=["tools"]))
    review = only(api.start("payer", transfers(900)))
    assert ("acct-1" in str(review["args"]), done()) == (True, [])
    assert api.decide(review)["status"] == "succeeded"
    assert done() == [{"paid": 900, "to": "acct-1"}]

"""What an answer releases runs at most once, whatever retries and handlers it has."""

import asyncio
import threading
from functools import partial

import pytest
from langchain.agents.middleware import ModelCallLimitMiddleware, ToolRetryMiddleware, after_model
from langchain_core.language_models import FakeListChatModel
from langchain_core.output_parsers import StrOutputParser
from langchain_core.prompts import ChatPromptTemplate
from langchain_core.runnables import RunnableLambda
from langgraph.func import entrypoint, task
from langgraph.graph import START, StateGraph
from langgraph.types import RetryPolicy, interrupt

from approvals.sdk import NotDone
from tests.answers import parts
from tests.answers.parts import (
    GIVEN,
    PAID,
    QUESTIONS,
    Payment,
    asks,
    in_a_node,
    load,
    losing_replies,
    unknown,
    yes,
)
from tests.graphs.plain import record
from tests.support.api import ok, only
from tests.support.rules import TWO_FROM_FINANCE, set_rules
from tests.support.waiting import eventually

QUICKLY = RetryPolicy(max_attempts=3, initial_interval=0.01, jitter=False)


def by_cheque(state):
    record(by="cheque")


STUBBORN = {"retry_policy": QUICKLY, "error_handler": by_cheque}


@pytest.mark.parametrize("place", parts.PLACES)
def test_the_step_that_asked_fails_at_its_first_error_and_a_retry_asks_again(
    host, api, done, place
):
    pay = losing_replies(1)
    retries = [ToolRetryMiddleware(initial_delay=0.01, jitter=False)]
    options = {"middleware": retries} if place is parts.in_an_agents_tool else STUBBORN
    host(payer=place(lambda state: asks(state) and pay(state), **options))
    run = yes(api)
    assert (run["status"], "The reply was lost" in run["error"], done()) == ("failed", True, [PAID])
    again = only(api.retry(run))
    assert ("has already run once" in again["notice"], done()) == (True, [PAID])
    assert (api.answer(again, True)["status"], done()) == ("succeeded", [PAID, PAID])


@pytest.mark.parametrize("place", parts.NEXT_STEPS)
@pytest.mark.parametrize(("outcome", "payments"), [("happened", 1), ("retry", 2)])
def test_an_error_in_the_next_step_is_left_to_a_person(host, api, done, place, outcome, payments):
    host(payer=place(losing_replies(1), **STUBBORN))
    run = yes(api)
    host.redeliver(run)
    effect = unknown(api, api.settled(run["id"]))
    assert ("The reply was lost" in effect["error"], done()) == (True, [PAID])
    assert (api.resolve(effect, outcome)["status"], done()) == ("succeeded", [PAID] * payments)


@pytest.mark.parametrize("how", ["invoke", "batch", "stream"])
@pytest.mark.parametrize("has_asked", [True, False])
def test_no_fallback_takes_over(host, api, done, has_asked, how):
    either = RunnableLambda(losing_replies()).with_fallbacks([RunnableLambda(by_cheque)])

    def pay(state):
        [*(getattr(either, how)([state] if how == "batch" else state) or ())]

    asking = in_a_node(lambda state: asks(state) and pay(state))
    host(payer=asking if has_asked else parts.then_a_node(pay))
    assert (yes(api)["status"], done()) == ("failed" if has_asked else "waiting", [PAID])


class Down(FakeListChatModel):
    def _call(self, *args, **kwargs):
        raise ConnectionError


def test_another_model_may_stand_in_for_one_that_is_down(host, api, done):
    prompt = ChatPromptTemplate.from_template("Thank {to}.")
    down, up = (
        prompt | m(responses=["Thanks"]) | StrOutputParser() for m in (Down, FakeListChatModel)
    )
    thank = down.with_fallbacks([up])
    host(payer=in_a_node(lambda state: asks(state) and record(said=thank.invoke(state))))
    assert (yes(api)["status"], done()) == ("succeeded", [{"said": "Thanks"}])


WRAPPINGS = {
    "policy": lambda child: {"action": child, "retry_policy": QUICKLY},
    "handler": lambda child: {"action": child, "error_handler": by_cheque},
    "retry": lambda child: {"action": child.with_retry(wait_exponential_jitter=False)},
    "fallback": lambda child: {"action": child.with_fallbacks([RunnableLambda(by_cheque)])},
}


@pytest.mark.parametrize("wrapping", WRAPPINGS)
@pytest.mark.parametrize("asks_inside", [True, False])
def test_a_subgraph_is_not_tried_again_for_a_step_deep_inside_it(
    host, api, done, wrapping, asks_inside
):
    ask = ("ask", lambda state: asks(state) and None)
    steps = [*[ask] * asks_inside, ("prepare", lambda state: None), ("pay", losing_replies(1))]
    child = StateGraph(Payment).add_sequence(steps).add_edge(START, steps[0][0]).compile()
    builder = StateGraph(Payment).add_node("child", **WRAPPINGS[wrapping](child))
    if not asks_inside:
        builder.add_node(*ask).add_edge("ask", "child")
    host(payer=builder.add_edge(START, "child" if asks_inside else "ask"))
    effect = unknown(api, yes(api))
    assert (effect["name"], done()) == ("child/pay", [PAID])
    assert (api.resolve(effect, "happened")["status"], done()) == ("succeeded", [PAID])


def test_other_middleware_does_not_come_between_an_answer_and_the_tools(host, api, done):
    @after_model
    def confirm(state, runtime):
        if state["messages"][-1].tool_calls:
            interrupt("Pay?")

    others = [ModelCallLimitMiddleware(run_limit=5), ToolRetryMiddleware(initial_delay=0.01)]
    host(payer=parts.in_an_agents_tool(losing_replies(), middleware=[*others, confirm]))
    assert (unknown(api, yes(api))["name"], done()) == ("transfer", [PAID])


@pytest.mark.parametrize("is_called", [False, True])
def test_a_subgraph_without_checkpoints_runs(host, api, done, is_called):
    builder = StateGraph(Payment).add_node("pay", losing_replies(0)).add_edge(START, "pay")
    child = builder.compile(checkpointer=False)
    host(payer=parts.then_a_node((lambda state: child.invoke(state)) if is_called else child))
    assert (yes(api)["status"], done()) == ("succeeded", [PAID])


def test_a_later_step_of_a_subgraph_keeps_its_own_retry_policy(host, api, done):
    child = StateGraph(Payment).add_node("prepare", lambda state: None).add_edge(START, "prepare")
    child.add_node("pay", losing_replies(1), retry_policy=QUICKLY).add_edge("prepare", "pay")
    host(payer=parts.then_a_node(child.compile()))
    assert (yes(api)["status"], done()) == ("succeeded", [PAID, PAID])


def test_abandoning_the_next_step_ends_the_run(host, api, done):
    host(payer=parts.then_a_node(losing_replies()))
    assert (api.resolve(unknown(api, yes(api)), "abandon")["status"], done()) == (
        "rejected",
        [PAID],
    )


def test_a_next_step_that_certainly_did_nothing_keeps_its_retry_policy(host, api, done):
    retried = RetryPolicy(initial_interval=0.01, jitter=False, retry_on=NotDone)
    host(payer=parts.then_a_node(losing_replies(1, NotDone), retry_policy=retried))
    assert (yes(api)["status"], len(done())) == ("succeeded", 2)


def test_a_later_step_keeps_its_retry_policy(host, api, done):
    host(payer=parts.later_on(losing_replies(2), retry_policy=QUICKLY))
    assert (yes(api)["status"], len(done())) == ("succeeded", 3)


def test_a_node_beside_the_next_one_keeps_its_retry_policy(host, api, done):
    builder = StateGraph(Payment).add_node("ask", lambda state: asks(state) and None)
    builder.add_node("look", lambda state: None).add_edge(START, "ask").add_edge(START, "look")
    builder.add_node("fetch", losing_replies(1), retry_policy=QUICKLY).add_edge("look", "fetch")
    host(payer=builder)
    assert (yes(api)["status"], len(done())) == ("succeeded", 2)


def test_invalid_arguments_for_the_next_tool_are_told_to_the_model(host, api, done):
    host(payer=parts.then_a_tool(losing_replies()))
    given = {"messages": [{"role": "user", "content": '[{"to": "a", "amount": "lots"}]'}]}
    assert (api.answer(only(api.start("payer", given)), True)["status"], done()) == (
        "succeeded",
        [],
    )


@pytest.mark.parametrize("has_asked", [True, False])
def test_no_handler_takes_over_from_a_step_that_timed_out(host, api, done, has_asked):
    async def pay(state):
        if not has_asked or asks(state):
            record(paid=state["amount"])
            await asyncio.Event().wait()

    async def handler(state):
        by_cheque(state)

    place = in_a_node if has_asked else parts.then_a_node
    host(payer=place(pay, timeout=2, retry_policy=QUICKLY, error_handler=handler))
    assert (yes(api)["status"], done()) == ("failed" if has_asked else "waiting", [PAID])


@pytest.mark.parametrize(
    "said",
    [
        "rules: []\nsteps: [{agent: payer, node: pay, repeatable: true}]",
        "rules: [{agent: payer, node: pay, questions_only: true, repeatable: true}]",
        "rules: [{agent: payer, node: '*', questions_only: true, caller_answers: true}]",
    ],
)
@pytest.mark.parametrize("has_asked", [True, False])
def test_what_is_declared_harmless_keeps_its_retry_policy(host, api, done, said, has_asked):
    pay = losing_replies(1)
    asking = in_a_node(lambda state: asks(state) and pay(state), retry_policy=QUICKLY)
    host(payer=asking if has_asked else parts.then_a_node(pay, retry_policy=QUICKLY))
    load(said)
    assert (yes(api)["status"], len(done())) == ("succeeded", 2)


def test_trying_a_step_again_takes_what_its_answer_took(host, api, ana, ben, admin_api, done):
    host(payer=parts.then_a_node(losing_replies(1)))
    set_rules({**QUESTIONS, **TWO_FROM_FINANCE})
    question = only(api.start("payer", GIVEN))
    ana.answer(question, True)
    effect = unknown(ana, ben.answer(question, True))
    for body in ({"outcome": "retry"}, {"outcome": "happened", "result": {"amount": 25_000}}):
        assert admin_api.post(f"/effects/{effect['id']}/resolve", json=body).status_code == 403
    assert (ana.resolve(effect, "retry")["status"], done()) == ("waiting", [PAID])
    assert (ben.resolve(effect, "retry")["status"], done()) == ("succeeded", [PAID, PAID])


def test_retrying_a_later_step_takes_what_its_answer_took(host, api, ana, ben, done):
    host(payer=parts.later_on(losing_replies(1)))
    set_rules({**QUESTIONS, **TWO_FROM_FINANCE})
    question = only(api.start("payer", GIVEN))
    ana.answer(question, True)
    run = api.retry(ben.answer(question, True))
    assert (unknown(ana, run)["name"], done()) == ("pay", [PAID])


@pytest.mark.parametrize("rules", [[], [{"agent": "payer", "node": "pay", "then": "allow"}]])
def test_it_happened_does_not_go_on_past_an_answer_that_was_never_passed_on(
    host, api, signed_in, done, rules
):
    @task
    def note(amount):
        return amount

    def lower(state):
        amount = note(interrupt({"amount": state["amount"]})).result()
        raise ConnectionError(amount)

    builder = StateGraph(Payment).add_node(lower).add_node("pay", losing_replies(0))
    host(payer=builder.add_edge(START, "lower").add_edge("lower", "pay"))
    set_rules(*rules)
    run = api.retry(api.answer(only(api.start("payer", GIVEN)), 1))
    run = api.resolve(unknown(api, run), "happened")
    assert ("never passed it on" in run["error"], done()) == (True, [])
    assert "Retry from that step" not in signed_in.get(f"/runs/{run['id']}/").text


@pytest.mark.parametrize(
    ("question", "answer", "paid"),
    [("Pay?", 4, []), ("Pay?", False, []), ("Cancel it?", True, []), ("Pay?", True, [PAID])],
)
def test_nor_past_a_step_that_was_to_apply_the_answer(host, api, done, question, answer, paid):
    def apply(state):
        raise ConnectionError

    steps = [("ask", lambda state: {"outcome": interrupt(question)}), apply]
    builder = StateGraph(Payment).add_sequence([*steps, ("pay", losing_replies(0))])
    host(payer=builder.add_edge(START, "ask"))
    run = api.answer(only(api.start("payer", GIVEN)), answer)
    run = api.resolve(unknown(api, run), "happened")
    assert (run["status"], done()) == ("succeeded" if paid else "waiting", paid)


@pytest.mark.uses_features
def test_the_receipt_lists_each_time_that_a_step_ran(host, api, done):
    host(payer=parts.then_a_node(losing_replies(1)))
    question = only(api.start("payer", GIVEN))
    api.resolve(unknown(api, api.answer(question, True)), "retry")
    steps = ok(api.get(f"/reviews/{question['id']}/receipt"))["steps"]
    assert [(each["name"], each["status"], each.get("resolution")) for each in steps] == [
        ("ask", "succeeded", None),
        ("pay", "failed", "retry"),
        ("pay", "succeeded", None),
    ]


@pytest.mark.parametrize(("error", "is_warned"), [(ConnectionResetError, True), (NotDone, False)])
def test_the_page_of_a_failed_run_says_what_a_retry_may_repeat(
    host, api, signed_in, done, error, is_warned
):
    host(payer=parts.later_on(losing_replies(1, error)))
    page = signed_in.get(f"/runs/{parts.yes(api)['id']}/").text
    assert ("Retry from that step" in page, done()) == (True, [PAID])
    assert ("The step “pay” ran after an answer, and may have acted" in page) is is_warned


@pytest.mark.parametrize("is_called", [False, True])
def test_a_clean_stop_asks_nobody(host, api, done, is_called):
    entered, stopping = threading.Event(), threading.Event()

    def prepare(state):
        entered.set()
        stopping.wait()

    child = StateGraph(Payment).add_sequence([prepare, ("pay", losing_replies(0))])
    child = child.add_edge(START, "prepare").compile()
    called = in_a_node(lambda state: (asks(state) and record(began=True)) or child.invoke(state))
    host(payer=(graph := called if is_called else parts.then_a_node(child)))
    question = only(api.start("payer", GIVEN))
    ok(api.send_decision(question, "respond", value=True))
    eventually(entered.is_set)
    threading.Timer(0.5, stopping.set).start()
    host(payer=graph)
    assert api.settled(question["run"])["status"] == "succeeded"
    assert done() == [{"began": True}] * is_called + [PAID]


def test_the_tasks_of_an_entrypoint_that_was_stopped_by_one_of_them_run_once(host, api, done):
    first, second, third = (task(losing_replies(n)) for n in (0, 1, 0))

    @entrypoint()
    def flow(given):
        if asks(given):
            return [step({"amount": n}).result() for n, step in enumerate([first, second, third])]
        return None

    host(payer=flow)
    run = api.resolve(unknown(api, yes(api)), "happened", result="by hand")
    assert (run["output"], done()) == ([None, "by hand", None], [{"paid": n} for n in range(3)])


@pytest.mark.uses_features
def test_a_step_that_a_cancel_cuts_off_may_have_acted(host, api, admin_api, as_admin, done):
    may_end = threading.Event()

    def pay(state):
        record(paid=state["amount"])
        may_end.wait(60)

    host(payer=parts.then_a_node(pay))
    question = only(api.start("payer", GIVEN))
    ok(api.send_decision(question, "respond", value=True))
    eventually(done)
    pages = [f"/reviews/{question['id']}/", f"/reviews/{question['id']}/receipt/", "/register/"]
    assert not any("Cut off" in as_admin.get(url).text for url in pages)
    ok(api.post(f"/runs/{question['run']}/cancel"))
    told = ["Cut off, and may have acted" in as_admin.get(url).text for url in pages]
    run_page = partial(as_admin.get, f"/runs/{question['run']}/")
    eventually(lambda: run_page().context["entries"][0].status == "succeeded")
    assert "“pay” ran after an answer, and may have acted" in run_page().text
    may_end.set()
    assert (told, parts.register(admin_api)[0]["outcome"]) == ([True] * 3, "unknown")

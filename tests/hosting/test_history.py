"""The timeline of a run, its earlier states, forks of it, and pruning them."""

import operator
from typing import Annotated, TypedDict

import pytest
from django.core.management import call_command
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langgraph.func import entrypoint
from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.types import RetryPolicy

from approvals.audit.chain import sealed_events
from approvals.audit.verification import verify
from approvals.hosting.storage import open_storage
from approvals.models import Checkpoint, Run, Step
from tests.graphs import plain
from tests.graphs.plain import Scripted, chain
from tests.support.api import chat, ok, only, problems, tool_results
from tests.support.graphs import (
    PAYMENT,
    Log,
    Payment,
    fan_out,
    pay,
    react,
    receipt,
    single,
    transfers,
)
from tests.support.rules import TRANSFER, set_rules


class Count(TypedDict):
    n: int
    log: Annotated[list, operator.add]


def counter(up_to):
    builder = StateGraph(Count).add_node("add", lambda s: {"n": s["n"] + 1, "log": [s["n"]]})
    builder.add_edge(START, "add")
    return builder.add_conditional_edges(
        "add", lambda s: END if s["n"] >= up_to else "add"
    ).compile()


def page_of(client, run):
    return client.get(f"/runs/{run['id']}/")


def steps(client, run):
    return [
        (e.step.path, e.step.try_number, e.status) for e in page_of(client, run).context["entries"]
    ]


@pytest.fixture
def paid(host, admin_api, done):
    host(payer=chain(Payment, pay, receipt))
    return admin_api.decide(only(admin_api.start("payer", PAYMENT)))


def test_each_retry_is_on_the_timeline_and_only_admins_get_tracebacks(
    host, api, signed_in, as_admin
):
    failures = [ConnectionError("down")] * 2

    def flaky(state):
        if failures:
            raise failures.pop()
        return {"log": ["ok"]}

    host(
        flaky=single(
            Log, flaky, retry_policy=RetryPolicy(max_attempts=2, initial_interval=0, jitter=False)
        )
    )
    run = api.retry(api.start("flaky", {}))
    assert steps(signed_in, run) == [
        ("step", 1, "failed"),
        ("step", 2, "failed"),
        ("step", 3, "succeeded"),
    ]
    texts = [page_of(client, run).text for client in (signed_in, as_admin)]
    assert ["ConnectionError: down" in text for text in texts] == [True, True]
    assert ["failures.pop()" in text for text in texts] == [False, True]


def test_a_pause_is_one_step_with_its_review_in_place(host, api, signed_in, done):
    host(nested=plain.nested_payment)
    set_rules({"agent": "nested", "node": "child/pay"})
    run = api.start("nested", PAYMENT)
    assert page_of(signed_in, run).context["path"]["nodes"]["child/pay"]["status"] == "waiting"
    api.edit(only(run), amount=5)
    page = page_of(signed_in, run).context
    (entry,) = [each for each in page["entries"] if each.step.path == "child/pay"]
    assert (entry.status, [review.effect.status for review in entry.reviews]) == (
        "succeeded",
        ["succeeded"],
    )
    assert entry.step.changes == {"amount": 5}
    assert len(page["path"]["edges"]) == len(Run.objects.get().agent.picture["edges"])


def test_parallel_workers_are_counted_on_their_node(host, api, signed_in):
    host(batch=fan_out(lambda item: {"log": [item["n"]]}))
    set_rules({"agent": "batch", "node": "worker", "when": "args.n > 1"})
    run = api.start("batch", {"items": [{"n": 1}, {"n": 2}, {"n": 3}]})
    api.decide(run["reviews"][0], "reject")
    assert page_of(signed_in, run).context["path"]["nodes"] == {
        "worker": {"status": "waiting", "count": 3}
    }
    assert sorted(status for *_, status in steps(signed_in, run)) == [
        "rejected",
        "succeeded",
        "waiting",
    ]


def test_tokens_are_counted_and_a_follow_up_continues_the_thread(host, api, signed_in):
    class Counting(Scripted):
        def _generate(self, messages, *args, **kwargs):
            usage = {"input_tokens": len(messages), "output_tokens": 7, "total_tokens": 0}
            return ChatResult(
                generations=[ChatGeneration(message=AIMessage("Hi", usage_metadata=usage))]
            )

    host(talk=single(MessagesState, lambda s: {"messages": [Counting().invoke(s["messages"])]}))
    run = api.start("talk", chat("One"))
    url = signed_in.post(f"/runs/{run['id']}/follow-up/", {"field-messages": "Two"}).url
    later = api.settled(url.split("/")[2])
    assert [m["content"] for m in later["output"]["messages"]] == ["One", "Hi", "Two", "Hi"]
    assert "3 tokens in, 7 out" in page_of(signed_in, later).text
    assert not page_of(signed_in, run).context["may_follow_up"]


def test_a_run_of_a_thousand_steps_opens_without_loading_its_states(host, api, signed_in):
    host(counter=counter(1000))
    run = api.start("counter", {"n": 0})
    with CaptureQueriesContext(connection) as queries:
        page = page_of(signed_in, run)
    assert (len(page.context["entries"]), page.context["totals"]["count"]) == (50, 1000)
    texts = [query["sql"] or "" for query in queries]  # Django logs no prepared statement's text.
    assert not any('checkpoint" ' in text.partition("FROM")[2][:40] for text in texts)
    first = ok(api.get(f"/runs/{run['id']}/history", params={"limit": 70}))
    second = ok(
        api.get(f"/runs/{run['id']}/history", params={"limit": 70, "cursor": first["next"]})
    )
    states = [each["values"] for each in first["items"] + second["items"]]
    assert states == [{"n": n, "log": list(range(n))} for n in range(1000, 860, -1)]


def test_history_is_newest_first(admin_api, paid):
    history = admin_api.history(paid)
    assert [(each["step"], each["next"]) for each in history] == [
        (2, []),
        (1, ["receipt"]),
        (0, ["pay"]),
        (-1, ["__start__"]),
    ]
    assert history[0]["values"] == paid["output"]


@pytest.mark.parametrize("before", ["pay", "__start__"])
def test_a_fork_asks_afresh_says_what_was_done_and_leaves_its_parent(admin_api, paid, done, before):
    history = admin_api.history(paid)
    set_rules({"agent": "payer", "node": "pay", "then": "allow"})
    review = only(fork := admin_api.fork(paid, before, amount=5))
    assert (review["args"]["amount"], fork["parent"], len(done())) == (5, paid["id"], 2)
    assert "already did this: Pay €9.00 to acct-1" in review["notice"]
    assert admin_api.decide(review)["output"]["amount"] == 5
    assert (admin_api.run(paid["id"]), admin_api.history(paid)) == (paid, history)
    assert len({each["idempotency_key"] for each in ok(admin_api.get("/effects"))["items"]}) == 2
    assert sealed_events().get(action="run.forked").actor == "user:root"
    assert "€9.00 to acct-1; Pay €0.05" in only(admin_api.fork(fork, "pay"))["notice"]


@pytest.mark.parametrize("graph", [plain.tools, react(plain.transfer)], ids=["agent", "ToolNode"])
def test_a_fork_s_form_edits_the_tool_call_even_after_its_rule_has_gone(
    host, admin_api, as_admin, done, graph
):
    host(tools=graph)
    set_rules(TRANSFER)
    run = admin_api.decide(only(admin_api.start("tools", transfers(900))))
    set_rules()
    at = next(each for each in admin_api.history(run) if each["next"] == ["tools"])
    url = f"/runs/{run['id']}/fork/{at['id']}/"
    assert (
        "field-transfer-amount"
        in as_admin.post(url, {"field-transfer-amount": "1.5"}).context["form"].errors
    )
    fork = admin_api.settled(as_admin.post(url, {"field-transfer-amount": "7"}).url.split("/")[2])
    assert len(tool_results(admin_api.decide(only(fork)))) == 1
    assert [line["paid"] for line in done()] == [900, 7]


def test_a_fork_s_edits_go_through_reducers_and_earlier_steps_do_not_run(host, admin_api):
    host(counter=counter(3))
    fork = admin_api.fork(admin_api.start("counter", {"n": 0}), "add", n=10, log=["x"])
    # The edge after `add` looks at the edited state, and ends the run.
    assert fork["output"] == {"n": 10, "log": [0, 1, "x"]}


def test_the_functional_api_is_replayed_whole(host, admin_api):
    @entrypoint()
    def double(given):
        return 2 * given["n"]

    host(double=double)
    assert admin_api.fork(admin_api.start("double", {"n": 4}), "double")["output"] == 8


def test_only_admins_fork_and_mistakes_are_named(admin_api, api, bot, paid, signed_in):
    url, at = f"/runs/{paid['id']}/fork", admin_api.history(paid)[2]["id"]
    assert [each.post(url, json={"checkpoint": at}).status_code for each in (api, bot)] == [
        403,
        404,
    ]
    assert signed_in.post(f"{url}/{at}/").status_code == 403
    assert bot.get(f"/runs/{paid['id']}/history").status_code == 404
    for body, field in [
        ({"checkpoint": "x"}, "checkpoint"),
        ({"checkpoint": at, "values": {"amount": "many"}}, "values.amount"),
        ({"checkpoint": at, "values": {"amuont": 1}}, "values.amuont"),
    ]:
        assert list(problems(admin_api.post(url, json=body))) == [field]


def test_pruning_takes_old_checkpoints_and_leaves_the_proof(admin_api, as_admin, paid):
    recent = admin_api.decide(only(admin_api.start("payer", PAYMENT)))
    waiting = admin_api.start("payer", PAYMENT)
    Run.objects.filter(pk=paid["id"]).update(ended_at=timezone.now().replace(year=2020))
    call_command("prune", "--older-than", "30d")
    with open_storage() as storage:
        threads = ({"configurable": {"thread_id": run["thread_id"]}} for run in (paid, recent))
        assert [bool(storage.saver.get_tuple(each)) for each in threads] == [False, True]
    assert [model.objects.filter(run=paid["id"]).count() for model in (Step, Checkpoint)] == [0, 0]
    assert verify().count
    assert "Pay €9.00" in page_of(as_admin, paid).text
    body = {"agent": "payer", "input": PAYMENT, "thread_id": paid["thread_id"]}
    assert "pruned" in ok(admin_api.post("/runs", json=body), 409)["detail"]
    assert admin_api.decide(only(waiting))["status"] == "succeeded"

import asyncio
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from pydantic import SecretStr

from approvals.sdk import Client, Expired, NotDone, Rejected, SaysoError, Withdrawn, idempotency_key
from approvals.sdk.testing import aplay, approve, edit, play, reject, respond
from tests.graphs import plain
from tests.support import graphs
from tests.support.api import ok
from tests.support.graphs import PAYMENT, Euros, Payment, transfers
from tests.support.rules import set_rules
from tests.support.waiting import eventually


@pytest.mark.parametrize("way", ["sync", "async"])
def test_asking_gives_the_approved_arguments_and_a_question_its_answer(client, deciding, way):
    def wait(name, *arguments):
        method = getattr(client, f"a{name}" if way == "async" else name)
        return lambda: asyncio.run(method(*arguments)) if way == "async" else method(*arguments)

    approval = deciding(wait("ask", "pay", {"n": 1}), ("edit", {"args": {"n": 2}}))
    assert (approval.args, approval.edited, approval.approvers) == ({"n": 2}, True, ["rita"])
    assert deciding(wait("question", "go", "Go on?"), ("respond", {"value": False})) is False


def test_each_way_of_not_being_approved_has_its_own_error(client, deciding, host, bot):
    with pytest.raises(Rejected, match="Too much"):
        deciding(lambda: client.ask("pay", {}), ("reject", {"message": "Too much"}))
    host()
    with pytest.raises(Expired):
        client.ask("pay", {}, expires_in=1)
    posted = ok(
        bot.post("/reviews", json={"name": "pay", "args": {}}, headers={"Idempotency-Key": "k"}),
        201,
    )
    ok(bot.post(f"/reviews/{posted['id']}/withdraw"))
    with pytest.raises(Withdrawn):
        client.ask("pay", {}, key="k")
    with pytest.raises(SaysoError, match="expires_in") as refused:
        client.ask("pay", {}, expires_in="soon")
    assert refused.value.status == 422


@pytest.mark.parametrize("way", ["sync", "async"])
def test_the_decorator_runs_the_edit_with_its_types_and_reports(client, deciding, bot, way):
    def pay(to: str, amount: Euros, rate: Decimal = Decimal(1)):
        return {"paid": amount, "rate": rate, "key": idempotency_key()}

    async def apay(to: str, amount: Euros, rate: Decimal = Decimal(1)):
        return pay(to, amount, rate)

    guarded = client.needs_approval("pay")(pay if way == "sync" else apay)
    call = (lambda: guarded("a", 900)) if way == "sync" else lambda: asyncio.run(guarded("a", 900))
    result = deciding(call, ("edit", {"args": {"to": "a", "amount": 7, "rate": "0.10"}}))
    (effect,) = ok(bot.get("/effects"))["items"]
    assert result == {"paid": 7, "rate": Decimal("0.10"), "key": effect["idempotency_key"]}
    assert (effect["status"], effect["result"]["rate"]) == ("succeeded", "0.10")
    assert "€0.07" in ok(bot.get("/reviews"))["items"][0]["summary"]


@pytest.mark.parametrize(("error", "status"), [(NotDone, "failed"), (TimeoutError, "unknown")])
def test_the_decorator_reports_an_error_and_raises_it(client, bot, error, status):
    set_rules({"agent": "bot", "action": "*", "then": "allow"})

    @client.needs_approval()
    def pay():
        raise error("No luck")

    with pytest.raises(error):
        pay()
    assert [each["status"] for each in ok(bot.get("/effects"))["items"]] == [status]


def test_an_argument_that_changes_during_the_wait_runs_as_it_was_approved(client, api):
    recipients = ["a"]
    send = client.needs_approval("send")(lambda to: list(to))
    with ThreadPoolExecutor() as pool:
        sent = pool.submit(send, recipients)
        (review,) = eventually(lambda: ok(api.get("/reviews"))["items"])
        recipients.append("spy")
        ok(api.send_decision(review, "approve"))
        assert sent.result(120) == ["a"]


def pay_as_answered(state):
    plain.record(paid=state["response"]["args"]["args"]["amount"])


EDITED = {"args": {**PAYMENT, "amount": 7}}


@pytest.mark.parametrize(
    ("graph", "given", "decisions", "paid"),
    [
        (plain.batched, transfers(900, 5), [("edit", EDITED), ("reject", {})], [7]),
        (plain.per_call, transfers(900, 5), [("approve", {})] * 2, [5, 900]),
        (
            plain.chain(plain.Payment, plain.ask_inbox, pay_as_answered),
            PAYMENT,
            [("edit", EDITED)],
            [7],
        ),
        (plain.chain(Payment, graphs.pay), PAYMENT, [("edit", EDITED)], [7]),
    ],
    ids=["batched", "per call", "Agent Inbox", "irreversible"],
)
def test_a_graph_in_another_process_is_resumed_in_its_dialect(
    client, deciding, done, graph, given, decisions, paid
):
    graph, config = (
        graph.copy({"checkpointer": InMemorySaver()}),
        {"configurable": {"thread_id": "t"}},
    )

    def run():
        result = graph.invoke(given, config)
        while "__interrupt__" in result:
            result = graph.invoke(client.resume(result["__interrupt__"]), config)

    deciding(run, *decisions)
    assert sorted(line["paid"] for line in done()) == paid


def test_a_rejected_question_raises_because_its_graph_cannot_be_told(client, deciding):
    with pytest.raises(Rejected):
        deciding(lambda: client.resume([{"id": "1", "value": "Go on?"}]), ("reject", {}))


def test_the_testing_helper_plays_the_reviewer_with_no_server(done):
    played = play(plain.batched, transfers(900, 5), [edit(amount=7), reject("No")])
    assert (played.status, [each.args["amount"] for each in played.asked]) == (
        "succeeded",
        [900, 5],
    )
    assert done() == [{"paid": 7, "to": "acct-1"}]
    asyncio.run(aplay(plain.edit_text, {"generated_text": "Hi"}, lambda asked: respond("Bye")))
    assert done()[1:] == [{"published": "Bye"}]


@pytest.mark.parametrize("graph", [plain.chain(Payment, graphs.pay), plain.breakpoint_payment])
def test_the_testing_helper_stops_at_a_rejected_node_and_counts_decisions(done, graph):
    assert (play(graph, PAYMENT, [reject()]).status, done()) == ("rejected", [])
    with pytest.raises(AssertionError, match="no decision left"):
        play(graph, PAYMENT, [])
    with pytest.raises(AssertionError, match="never asked"):
        play(graph, PAYMENT, [approve(), approve()])


@pytest.mark.parametrize("terms", [{}, {"schema": {"type": "object"}}], ids=str)
def test_a_secret_comes_back_to_its_agent_and_is_not_shown(client, deciding, api, terms):
    args = {"user": "a", "keys": [{"key": SecretStr("hunter2")}]}
    approval = deciding(lambda: client.ask("rotate", args, **terms), ("approve", {}))
    assert approval.args == {"user": "a", "keys": [{"key": "hunter2"}]}
    assert "hunter2" not in api.get("/reviews").text


@pytest.mark.parametrize(
    ("outcome", "tries", "ending"),
    [("retry", 2, "paid"), ("happened", 1, "R-1"), ("abandon", 1, None)],
)
def test_after_an_unclear_end_the_decorator_does_as_a_person_says(
    site, bot, api, outcome, tries, ending
):
    set_rules({"agent": "bot", "action": "*", "then": "allow"})
    keys = []

    @Client(site, bot.headers["Authorization"].split()[1]).needs_approval()
    def pay():
        keys.append(idempotency_key())
        if len(keys) == 1:
            raise TimeoutError
        return "paid"

    with ThreadPoolExecutor() as pool:
        result = pool.submit(pay)
        (effect,) = eventually(lambda: ok(api.get("/effects?status=unknown"))["items"])
        assert (result.done(), len(keys)) == (False, 1)
        body = {"outcome": outcome, "result": "R-1"}
        ok(api.post(f"/effects/{effect['id']}/resolve", json=body))
        assert (
            result.result(120) == ending if ending else type(result.exception(120)) is TimeoutError
        )
    after = ok(api.get(f"/effects/{effect['id']}"))
    assert (keys, after["start"]) == ([effect["idempotency_key"]] * tries, tries)
    assert after["status"] == ("succeeded" if ending else "failed")


def test_a_mistake_in_the_decorator_shows_on_import(client):
    for options, named in (({"summary": "Pay {amont}"}, "amont"), ({"sumary": "Pay"}, "sumary")):
        with pytest.raises(TypeError, match=named):
            client.needs_approval(**options)(lambda amount: None)


def test_importing_the_client_loads_nothing_heavy():
    code = (
        "import sys; from approvals.sdk import Client, Money, NotDone, idempotency_key;"
        "Client().needs_approval(summary='{n}')(lambda n: n);"
        "print({name.partition('.')[0] for name in sys.modules} & "
        "{'django', 'langgraph', 'langchain_core', 'jsonschema', 'regex'})"
    )
    # With no environment, since measuring the templates' coverage would load Django.
    assert subprocess.check_output([sys.executable, "-c", code], text=True, env={}) == "set()\n"

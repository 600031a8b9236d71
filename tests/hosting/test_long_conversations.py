"""A conversation is stored once, however many runs, checkpoints and reviews hold it."""

import json
import re
from datetime import timedelta

import pytest
from django.apps import apps
from django.core import serializers
from django.db import connection
from django.utils import timezone
from langchain_core.messages import AIMessage, RemoveMessage
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import interrupt

from approvals.db.transactions import write_transaction
from approvals.models import ListSegment, Review, Run
from approvals.reviews import redaction
from approvals.reviews.runs import retention
from approvals.sdk import irreversible
from sayso_client.shared.values import digest
from tests.support.api import chat, ok, only

pytestmark = pytest.mark.both_databases


def reply(state):
    interrupt("May I reply?")
    return {"messages": [AIMessage("Yes. " * 400)]}


def show_all(state):
    interrupt({"messages": state["messages"]})
    return {"messages": [AIMessage("Yes. " * 400)]}


def trim(state):
    return {"messages": [RemoveMessage(each.id) for each in state["messages"][1:-8]]}


def graph(*nodes):
    return StateGraph(MessagesState).add_sequence(nodes).add_edge(START, "reply").compile()


def said(turn):
    return f"Turn {turn}, from Zoë Quenneville. " + "Well? " * 400


def converse(api, turns):
    asked = (only(api.start("chat", chat(said(turn)), thread_id="long")) for turn in turns)
    return [api.answer(review, "Yes") for review in asked]


def stored():
    with connection.cursor() as cursor:
        for model in apps.get_app_config("approvals").get_models():
            cursor.execute(f"SELECT * FROM {model._meta.db_table}")
            yield from (cell for row in cursor.fetchall() for cell in row if type(cell) is str)


class Billing(MessagesState):
    iban: str


@irreversible
def bill(state: Billing):
    return {"messages": [AIMessage(f"Billed after {len(state['messages'])}. " * 100)]}


def billing():
    return StateGraph(Billing).add_node(bill).add_edge(START, "bill").compile()


def ask_to_bill(api, turn, iban="DE89370400440532013000"):
    return only(api.start("chat", chat(said(turn)) | {"iban": iban}, thread_id="long"))


def approve_bills(api, turns):
    return [api.decide(ask_to_bill(api, turn)) for turn in turns]


@pytest.mark.parametrize(
    ("make", "go_on"),
    [
        (lambda: graph(reply), converse),
        (lambda: graph(("reply", show_all)), converse),
        (billing, approve_bills),
    ],
)
def test_a_late_turn_stores_as_much_as_an_early_one(host, api, make, go_on):
    host(chat=make())
    sizes = []
    for turns in (range(6), range(6, 9), range(9, 15), range(15, 18)):
        go_on(api, turns)
        sizes.append(sum(map(len, stored())))
    assert sizes[3] - sizes[2] < 1.1 * (sizes[1] - sizes[0])


def test_a_protected_node_s_requests_stay_whole_and_keep_their_digests(host, api):
    host(chat=billing())
    runs = approve_bills(api, range(4))
    with write_transaction():
        redaction.learn(Run.objects.get(pk=runs[-1]["id"]), ["Quenneville"])
    for turn, review in enumerate(Review.objects.order_by("created_at")):
        asked = [each["content"] for each in review.args["messages"][::2]]
        assert asked == [*map(said, range(turn + 1))]
        assert digest(review.args) == digest(review.effect.args) == review.current.digest
    assert ListSegment.objects.filter(kind="request").exists()


def test_a_long_conversation_hides_no_warning_on_the_node_s_other_values(host, api):
    host(chat=billing())
    told = [{"role": "user", "content": f"Note {number}"} for number in range(900)]
    review = only(api.start("chat", {"messages": told, "iban": "DE00370400440532013000"}))
    evidence = ok(api.get(f"/reviews/{review['id']}/evidence"))["values"]
    assert (evidence["/iban"]["origin"], evidence["/iban"]["warnings"]) == (
        "input",
        ["check_digits"],
    )


def test_a_late_turn_s_page_leads_with_the_other_values_and_warns_of_no_id(host, api, signed_in):
    host(chat=billing())
    approve_bills(api, range(3))
    review = ask_to_bill(api, 3)
    evidence = ok(api.get(f"/reviews/{review['id']}/evidence"))["values"]
    assert [at for at, each in evidence.items() if each["warnings"]] == []
    page = signed_in.get(f"/reviews/{review['id']}/").text.partition("What will run")[2]
    order = ["DE8937", "5 earlier messages", "Turn 0,", "Turn 2,", "</details>", "Turn 3,"]
    assert re.search(".*".join(order), page, re.DOTALL)


def test_an_account_in_a_message_s_call_is_still_checked(host, api):
    host(chat=billing())
    call = {"name": "wire", "args": {"iban": "DE00370400440532013000"}, "id": "call_123456"}
    told = [{"role": "assistant", "content": "", "tool_calls": [call]}]
    review = only(api.start("chat", {"messages": told, "iban": ""}))
    evidence = ok(api.get(f"/reviews/{review['id']}/evidence"))["values"]
    warned = {at for at, each in evidence.items() if "check_digits" in each["warnings"]}
    assert warned == {"/messages/0/tool_calls/0/args/iban"}


def test_an_edit_of_a_late_turn_runs_as_approved(host, api):
    host(chat=billing())
    approve_bills(api, range(2))
    review, iban = ask_to_bill(api, 2), "GB82WEST12345698765432"
    output = api.decide(review, "edit", args=review["args"] | {"iban": iban})["output"]
    assert (output["iban"], output["messages"][-1]["content"][:15]) == (iban, "Billed after 5.")


@pytest.mark.parametrize("nodes", [[reply], [reply, trim]])
def test_every_turn_still_reads_as_it_stood(host, api, nodes):
    host(chat=graph(*nodes))
    runs = converse(api, range(9))
    for turn, run in enumerate(runs):
        whole = [text for n in range(turn + 1) for text in (said(n), "Yes. " * 400)]
        expected = whole[:1] + whole[1:][-8:] if trim in nodes else whole
        for state in (api.run(run["id"])["output"], api.history(run)[0]["values"]):
            assert [each["content"] for each in state["messages"]] == expected
        shown = Review.objects.get(run=run["id"]).transcript.messages
        assert (shown[0]["text"], shown[-1]["text"]) == (said(0), said(turn))
    assert len(shown) == (10 if trim in nodes else 17)
    dumped = json.loads(serializers.serialize("json", Run.objects.filter(pk=run["id"])))
    assert dumped[0]["fields"]["state"] == run["output"]


def test_a_secret_that_is_learnt_late_is_struck_out_of_every_turn(host, api):
    host(chat=graph(reply))
    runs = converse(api, range(4))
    with write_transaction():
        redaction.learn(Run.objects.get(pk=runs[-1]["id"]), ["Quenneville"])
    shown = [[api.run(run["id"]), api.history(run)] for run in runs]
    shown += [review.transcript.messages for review in Review.objects.all()]
    assert "Quenneville" not in json.dumps(shown)


def test_pruning_takes_the_checkpoints_lists_and_leaves_each_run_s_output(host, api):
    host(chat=graph(reply))
    runs = converse(api, range(3))
    retention.prune(before=timezone.now() + timedelta(1), delete_thread=lambda key: None)
    assert {*ListSegment.objects.values_list("kind", flat=True)} == {"state", "transcript"}
    assert [api.run(run["id"])["output"] for run in runs] == [run["output"] for run in runs]

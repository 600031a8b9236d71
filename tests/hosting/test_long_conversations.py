"""A conversation is stored once, however many runs, checkpoints and reviews hold it."""

import json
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
from tests.support.api import chat, only

pytestmark = pytest.mark.both_databases


def reply(state):
    interrupt("May I reply?")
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


def test_a_late_turn_stores_as_much_as_an_early_one(host, api):
    host(chat=graph(reply))
    sizes = []
    for start in range(0, 16, 4):
        converse(api, range(start, start + 4))
        sizes.append(sum(map(len, stored())))
    assert sizes[3] - sizes[2] < 1.1 * (sizes[1] - sizes[0])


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

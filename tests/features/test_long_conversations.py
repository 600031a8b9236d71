"""Features read a conversation whose turns are stored once."""

import json

from approvals.reviews.runs import history
from tests.hosting.test_long_conversations import converse, graph, reply, stored
from tests.support.api import ok
from tests.support.proof import command


def test_an_erasure_reaches_every_turn(host, api):
    host(chat=graph(reply))
    runs = converse(api, range(4))
    command("erase", "Zoë Quenneville", "--yes")
    assert not any("quenneville" in cell.lower() for cell in stored())
    assert api.run(runs[-1]["id"])["output"]["messages"][2]["content"].startswith("Turn 1, from [")


def test_history_comes_in_answers_of_bounded_size(host, api, monkeypatch):
    host(chat=graph(reply))
    runs = converse(api, range(5))

    def page(**body):
        url = "http://testserver/langgraph/threads/long/history"
        return ok(api.post(url, json={"limit": 1000, **body}))

    everything, pages = page(), []
    monkeypatch.setattr(history, "MOST_BYTES", 40_000)
    while found := page(before=pages[-1][-1]["checkpoint"] if pages else None):
        pages.append(found)
    assert [state for each in pages for state in each] == everything
    assert max(len(json.dumps([state["values"] for state in each])) for each in pages) < 41_000
    assert len(page(select=["checkpoint"])) == len(everything)
    first = ok(api.get(f"/runs/{runs[-1]['id']}/history"))
    assert (len(first["items"]), first["next"]) == (1, first["items"][0]["id"])

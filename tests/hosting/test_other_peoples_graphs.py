import json

import pytest
from langchain.agents import AgentState, create_agent
from langchain_core.tools import tool
from langchain_openai import ChatOpenAI

from approvals.hosting.project import read_project
from approvals.sdk import irreversible
from tests.graphs import hosting
from tests.graphs.plain import Scripted, chain
from tests.support import openai as replies
from tests.support.api import chat, ok, only
from tests.support.graphs import single, transfer
from tests.support.rules import set_rules


def test_a_file_with_a_dot_in_its_name_and_no_description_loads(host, api, tmp_path):
    (tmp_path / "1.2_dotted.py").write_text("from tests.graphs.plain import payment as graph")
    graphs = {"dotted": {"path": "./1.2_dotted.py:graph", "description": None}}
    (config := tmp_path / "langgraph.json").write_text(json.dumps({"graphs": graphs}))
    host.project(read_project(config))
    assert api.agents()["dotted"]["nodes"] == ["pay", "receipt"]


def test_an_agents_extra_state_is_not_required(host, api):
    class Visits(AgentState):
        visits: int

    host(agent=create_agent(Scripted(), [], state_schema=Visits))
    assert api.start("agent", chat("[]"))["status"] == "succeeded"


def test_a_node_is_told_of_its_server_on_every_entry(host, api):
    def which(state, runtime, config):
        hosting.interrupt("Ready?")
        server, given = runtime.server_info, config["configurable"]
        assert (given["graph_id"], given["assistant_id"]) == (server.graph_id, server.assistant_id)
        return {"got": [server.graph_id, runtime.execution_info.run_id]}

    host(agent=single(hosting.Note, which))
    run = api.answer(only(api.start("agent", {})), True)
    assert run["output"]["got"] == ["agent", run["id"]]


def test_node_interrupt_asks_until_the_input_passes(host, api, done):
    host(agent=hosting.node_interrupt)
    review = only(api.start("agent", {"text": "far too long"}))
    assert (review["summary"], review["args"]) == ("Too long", {"text": "far too long"})
    again = only(api.edit(only(api.decide(review)), text="still long"))
    assert api.edit(again, text="ok")["status"] == "succeeded"
    assert done() == [{"checked": "ok"}, {"published": "ok"}]


def test_rejecting_a_node_interrupt_ends_the_run(host, api, done):
    host(agent=hosting.node_interrupt)
    run = api.decide(only(api.start("agent", {"text": "far too long"})), "reject")
    assert (run["status"], done()) == ("rejected", [])


@pytest.mark.parametrize("is_declared", [True, False])
def test_an_edit_at_a_node_interrupt_does_not_get_round_the_nodes_approval(
    host, api, done, is_declared
):
    host(agent=chain(hosting.Note, irreversible(hosting.check) if is_declared else hosting.check))
    set_rules({"agent": "agent", "node": "check"})
    asked = only(api.decide(only(api.start("agent", {"text": "far too long"}))))
    gate = only(api.edit(asked, text="ok"))
    assert (gate["args"], done()) == ({"text": "ok"}, [])
    assert (api.decide(gate)["status"], done()) == ("succeeded", [{"checked": "ok"}])


def test_an_answer_can_stand_however_its_question_is_worded(host, api, signed_in):
    host(agent=hosting.reworded)
    first = only(api.answer(only(api.start("agent", {})), True))
    again = only(api.answer(first, "Oslo"))
    page = signed_in.get(f"/reviews/{again['id']}/").text
    assert all(words in page for words in (first["value"], again["value"], "Oslo"))
    assert api.decide(again, "reuse")["output"]["got"] == [True, "Oslo"]


def test_a_request_that_only_takes_a_reply_leads_with_its_description(host, api, signed_in):
    host(agent=hosting.reply_only)
    review = only(api.start("agent", {}))
    page = signed_in.get(f"/reviews/{review['id']}/").text.partition('id="detail"')[2]
    assert page.index("<strong>Outage</strong>") < page.index(">Reply</button>")
    assert not any(words in page for words in ("What will run", "Reply instead", "# Outage"))


def test_the_start_form_asks_for_the_context_and_a_follow_up_keeps_it(host, api, signed_in):
    host(agent=hosting.needs_context)
    refused = signed_in.post("/start/agent/", {"field-text": "a", "context-field-user_id": ""})
    assert list(refused.context["context_form"].errors) == ["field-user_id"]
    first = signed_in.post("/start/agent/", {"field-text": "a", "context-field-user_id": "u1"}).url
    api.settled(first.split("/")[2])
    second = signed_in.post(f"{first}follow-up/", {"field-text": "b"}).url
    assert api.settled(second.split("/")[2])["output"] == {"text": "b", "got": "u1"}


def test_a_follow_up_after_a_cancel_leaves_no_call_without_a_result(host, api, openai, done):
    @tool
    def look_up() -> str:
        """Find the order."""
        return "found"

    both = replies.calls("transfer", {"to": "a", "amount": 5})
    both["message"]["tool_calls"] += replies.calls("look_up", {})["message"]["tool_calls"]
    openai.replies += [both, replies.says("Fine.")]
    host(agent=create_agent(ChatOpenAI(model="m", api_key="k"), [transfer, look_up]))
    run = api.start("agent", chat("Pay"))
    ok(api.post(f"/runs/{run['id']}/cancel"))
    assert api.start("agent", chat("Stop"), thread_id=run["thread_id"])["status"] == "succeeded"
    sent = [(each["role"], each["content"]) for each in openai.requests[-1]["messages"]][2:]
    not_run = "The run ended before this call was carried out."
    assert (sent, done()) == ([("tool", not_run), ("tool", "found"), ("user", "Stop")], [])

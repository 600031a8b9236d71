"""`sayso serve --reload`."""

import httpx

from tests.support.api import only
from tests.support.processes import PASSWORD
from tests.support.waiting import eventually

AGENT = """
from typing import TypedDict
from langgraph.graph import START, StateGraph
from langgraph.types import interrupt
from words import WORD

class State(TypedDict, total=False):
    said: str

graph = StateGraph(State).add_node("ask", lambda state: {"said": f"{interrupt('?')} {WORD}"})
graph.add_edge(START, "ask")
"""


def test_it_restarts_on_a_change_keeps_waiting_runs_and_shows_errors(sayso, token):
    sayso.forks = False  # It restarts with its interpreter's own arguments.

    def change(name, text):
        starts = sayso.log.read_text().count(" is at ")
        (sayso.folder / name).write_text(text)
        eventually(lambda: sayso.log.read_text().count(" is at ") > starts)

    (sayso.folder / "agent.py").write_text(AGENT)
    (sayso.folder / "words.py").write_text("WORD = 'old'")
    sayso.configure(agent="agent.py:graph")
    config = (sayso.folder / "langgraph.json").read_text()
    sayso.start("serve", "--reload")
    api, browser = sayso.api(token), sayso.enter_context(httpx.Client(base_url=sayso.url))
    browser.get("/accounts/login/")
    form = {
        "login": "rita",
        "password": PASSWORD,
        "csrfmiddlewaretoken": browser.cookies["sayso_csrf"],
    }
    browser.post("/accounts/login/", data=form)
    review = only(api.start("agent", {}))

    following = f"{sayso.url}langgraph/threads/{api.run(review['run'])['thread_id']}/stream"
    sayso.enter_context(api.stream("GET", following))
    for name, text, error in (
        ("words.py", "import nothing_at_all", "nothing_at_all"),
        ("langgraph.json", "{", "not valid JSON"),
    ):
        change(name, text)
        assert (error in sayso.log.read_text(), error in browser.get("/").text) == (True, True)
    change("words.py", "WORD = 'new'")
    assert api.send_decision(review, "respond", value="all").is_success
    change("langgraph.json", config)
    assert "could not be loaded" not in browser.get("/").text
    assert api.settled(review["run"])["output"] == {"said": "all new"}
    assert "uvicorn" not in sayso.log.read_text()

    sayso.process.terminate()
    assert (sayso.process.wait(60), sayso.log.read_text().count("Restarting")) == (0, 4)

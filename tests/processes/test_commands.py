import re
import stat

import httpx
import pytest

from tests.support.api import ok, only
from tests.support.graphs import PAYMENT
from tests.support.processes import PLAIN_GRAPHS

STRICT_GRAPH = """
from typing import TypedDict
from langgraph.graph import START, StateGraph
from langgraph.types import interrupt
from pydantic import BaseModel

class Invoice(BaseModel):
    total: int

class State(TypedDict, total=False):
    invoice: Invoice
    kind: str

def ask(state):
    interrupt("Go on?")
    return {"kind": type(state["invoice"]).__name__}

graph = StateGraph(State).add_sequence([("fill", lambda s: {"invoice": Invoice(total=1)}), ask])
graph = graph.add_edge(START, "fill").compile()
"""


def refusal(finished):
    assert (finished.returncode, finished.stdout) == (1, "")
    assert "Traceback" not in finished.stderr
    return finished.stderr


def test_a_first_server_has_no_account_and_says_how_to_make_one(sayso, done):
    sayso.forks = False
    sayso.start("serve", "--config", PLAIN_GRAPHS)
    assert httpx.get(f"{sayso.url}healthz", trust_env=False).status_code == 200
    assert "sayso adduser NAME --admin" in sayso.log.read_text()
    assert stat.S_IMODE((sayso.folder / "data" / "secret").stat().st_mode) == 0o600
    assert "Another Sayso server" in refusal(sayso.run("serve", "--port", "0"))

    token = sayso.output("token", "--agent", "billing")
    assert re.fullmatch(r"sayso_\S{43}\n", token)
    api = sayso.api(token.strip())
    run = ok(api.get(f"/runs/{api.submit('inbox', PAYMENT)['id']}?wait=60"))
    assert ok(api.get(f"/reviews/{only(run)['id']}?wait=0.1"))["status"] == "pending"
    assert "at most" in ok(api.post("/runs", content=b" " * 3_000_000), 413)["detail"]


@pytest.mark.uses_features
def test_a_features_command_is_listed_explained_and_run(sayso):
    listed = sayso.output("--help")
    assert "\n  erase     Find a customer's name" in listed
    assert not (sayso.folder / "data").exists()
    assert "Erase it, for good." in sayso.output("help", "erase")
    assert "Did you mean erase?" in refusal(sayso.run("erse"))
    assert '"socket_mode_enabled": true' in sayso.output("slack", "manifest")
    assert "Sayso has no data" in refusal(sayso.run("erase", "Okonkwo"))


def test_users_are_added_to_groups_and_mistakes_are_explained(sayso):
    first = sayso.run("adduser", "ada")
    assert ("in reviewers" in first.stdout, "a new installation" in first.stderr) == (True, True)
    assert "in finance, reviewers" in sayso.output(
        "adduser", "bo", "--group", "finance", "--group", "Reviewers"
    )
    assert "already a user" in refusal(sayso.run("adduser", "ADA"))
    assert "too short" in refusal(sayso.run("adduser", "cy", "--password-stdin", stdin="x\r\n"))
    assert "no user named cy" in refusal(sayso.run("token", "--user", "cy"))


def test_a_backup_from_the_wrong_folder_is_refused_every_time(sayso):
    for _ in range(2):
        assert "SAYSO_DATA_DIR" in refusal(sayso.run("backup", "copy"))
    assert not (sayso.folder / "copy").exists()


def test_bad_settings_and_files_are_explained(sayso, tables):
    assert "cannot be read" in refusal(sayso.run("serve", "--config", "missing.json"))
    (sayso.folder / "data" / "sayso.sqlite3").write_text("Not a database. " * 100)
    assert "database cannot be used" in refusal(sayso.run("migrate"))
    sayso.env["SAYSO_MAX_STEPS"] = "many"
    assert "SAYSO_MAX_STEPS" in refusal(sayso.run("migrate"))


def test_migrate_makes_every_table_and_ignores_the_agents_database_url(sayso):
    sayso.env["DATABASE_URL"] = "sqlite:///theirs.sqlite3"
    sayso.output("migrate")
    made = {path.name for path in sayso.folder.rglob("*.sqlite3")}
    assert made == {"sayso.sqlite3", "checkpoints.sqlite3", "store.sqlite3"}
    assert "No changes" in sayso.output("makemigrations", "--check", "--dry-run")


def test_strict_checkpoint_loading_keeps_the_state_s_own_types(sayso, token):
    (sayso.folder / "flow.py").write_text(STRICT_GRAPH)
    sayso.configure(flow="./flow.py:graph")
    sayso.env["LANGGRAPH_STRICT_MSGPACK"] = "true"
    sayso.forks = False  # LangGraph reads that as it is imported.
    sayso.start("serve")
    api = sayso.api(token)
    assert api.answer(only(api.start("flow", {})), True)["output"]["kind"] == "Invoice"

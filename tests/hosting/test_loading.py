import json
import os
import sys
from unittest import mock

import pytest

from approvals.db import postgres
from approvals.domain.errors import Refusal
from approvals.hosting.project import read_project
from tests.support.api import ok, only
from tests.support.graphs import Log, single

PRELUDE = """
from contextlib import asynccontextmanager, contextmanager
from typing import TypedDict
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, StateGraph
from langgraph.types import interrupt

class State(TypedDict, total=False):
    said: str

def build(word):
    builder = StateGraph(State).add_node("say", lambda state: {"said": f"{word} {interrupt('?')}"})
    return builder.add_edge(START, "say")
"""


@pytest.fixture
def project(host, tmp_path, monkeypatch):
    """Writes a project's files and hosts it, and afterwards forgets its modules."""
    monkeypatch.setattr(sys, "path", list(sys.path))
    folder = tmp_path / "my-project"

    def write(files, **config):
        for name, text in {**files, "langgraph.json": json.dumps(config)}.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(text.encode())
        host.project(read_project(folder / "langgraph.json"))

    with mock.patch.dict(os.environ):
        yield write
    for name, module in list(sys.modules.items()):
        places = f"{vars(module).get('__file__')} {vars(module).get('__path__')}"
        if str(folder) in places:
            del sys.modules[name]


def said(api, **more):
    assert api.agents()["a"]["error"] is None
    return api.answer(only(api.start("a", {}, **more)), "there")["output"]["said"]


@pytest.mark.parametrize(
    "source",
    [
        "graph = build('hi').compile()",
        "graph = build('hi').compile(checkpointer=InMemorySaver())",
        "graph = build('hi').compile().with_config(recursion_limit=5)",
        "graph = build('hi')",
        "def graph(): return build('hi')",
        "def graph(word='hi'): return build(word).compile()",
        "def graph(config): return build(config['configurable']['word']).compile()",
        "async def graph(config): return build(config['configurable'].get('word'))",
        "def graph(runtime): return build(runtime.execution_runtime and runtime.store and 'hi')",
        "def graph(config): return build(config['configurable'].get('word').lower())",
        "from dataclasses import dataclass\nfrom langgraph_sdk.runtime import ServerRuntime\n"
        "@dataclass\nclass Context: word: str\n"
        "def graph(runtime: ServerRuntime[Context]): return build(runtime.context.word)",
        "@contextmanager\ndef graph(config): yield build('hi').compile()",
        "@asynccontextmanager\nasync def graph(): yield build('hi').compile()",
    ],
)
def test_every_kind_of_graph_is_hosted(project, api, source):
    project({"flow.py": PRELUDE + source}, graphs={"a": "./flow.py:graph"})
    assert said(api, context={"word": "hi"}) == "hi there"


@pytest.mark.parametrize(
    ("folder", "is_package", "statement", "target", "dependencies"),
    [
        ("src/shop", True, "from shop.words", "./src/shop/flow.py", ["."]),
        ("src/shop", True, "from .words", "./src/shop/flow.py", ["."]),
        ("src/shop", False, "from src.shop.words", "src/shop/flow.py", ["."]),
        ("src/shop", True, "from .words", "shop.flow", []),
        ("src/shop", True, "from .words", ".\\src\\shop\\flow.py", ["langchain_openai", "."]),
        ("shop", True, "from shop.words", "./shop/flow.py", ["./shop"]),
        ("libs/pkg/src/shop", True, "from shop.words", "shop.flow", ["./libs/pkg"]),
        ("my-agent", False, "from words", "./my-agent/flow.py", ["."]),
        ("email", True, "from .words", "./email/flow.py", ["."]),
        (".", True, "from .words", "./flow.py", ["."]),
    ],
)
def test_every_layout_imports(project, api, folder, is_package, statement, target, dependencies):
    files = {
        f"{folder}/words.py": "WORD = 'hi'",
        f"{folder}/flow.py": f"{statement} import WORD\n{PRELUDE}graph = build(WORD)",
        **({f"{folder}/__init__.py": ""} if is_package else {}),
    }
    project(files, graphs={"a": {"path": f"{target}:graph"}}, dependencies=dependencies)
    assert said(api) == "hi there"


def test_a_module_that_its_package_also_imports_is_loaded_once(project, done):
    flow = f"{PRELUDE}from tests.graphs.plain import record\nrecord(loaded=1)\ngraph = build('')"
    files = {"src/shop/__init__.py": "from shop.flow import graph", "src/shop/flow.py": flow}
    project(files, graphs={"a": "./src/shop/flow.py:graph", "b": "shop.flow:graph"})
    assert done() == [{"loaded": 1}]


@pytest.mark.parametrize("env", [".env", {"WORD": "hi", "SAYSO_DATA_DIR": "elsewhere"}])
def test_env_is_a_file_or_a_map(project, api, env, tmp_path):
    flow = f"import os\n{PRELUDE}graph = build(os.environ['WORD'])"
    project(
        {"flow.py": flow, ".env": '\ufeffWORD="hi"\r\n'}, graphs={"a": "./flow.py:graph"}, env=env
    )
    assert (said(api), os.environ["SAYSO_DATA_DIR"]) == ("hi there", str(tmp_path))


@pytest.mark.parametrize(
    ("source", "target", "error"),
    [
        ("import no_such_thing", "./bad.py:graph", "No module named 'no_such_thing'"),
        ("def (", "./bad.py:graph", "SyntaxError"),
        ("raise SystemExit('no key')", "./bad.py:graph", "no key"),
        ("", "./bad.py:graph", "no variable named 'graph'"),
        ("graph = 5", "./bad.py:graph", "not a graph"),
        ("def graph(): return 5", "./bad.py:graph", "not a graph"),
        ("", "./gone.py:graph", "no file gone.py"),
        ("", "./bad.py", "must look like"),
    ],
)
def test_a_broken_graph_shows_its_error_and_spares_the_others(
    project, api, signed_in, source, target, error
):
    files = {"bad.py": source, "flow.py": PRELUDE + "graph = build('hi')"}
    project(files, graphs={"bad": target, "a": "./flow.py:graph"})
    assert error in api.agents()["bad"]["error"]
    assert error in ok(api.post("/runs", json={"agent": "bad", "input": {}}), 409)["detail"]
    assert "Could not load" in signed_in.get("/start/").text
    assert said(api) == "hi there"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{\n "graphs": {\n  "a": "x:y",\n }\n}', "line [34], column"),
        ('{\n "graphs": {\n  "a": 5\n }\n}', "line 3: graphs.a: Must be text or an object"),
        ('{\n "graphs": {},\n "env": [1]\n}', "line 3: env: Must be"),
        ('{\n "graphs": {\n  "a": "x:y",\n  "a": "x:z"\n }\n}', "line 4.*given twice"),
        ('{\n "graphs": {\n  "": "x:y"\n }\n}', "line 3.*name"),
        ("{}", "line 1: graphs: This field is required"),
        ("[]", "line 1: Must be an object"),
    ],
)
def test_a_malformed_file_is_refused_with_its_line(tmp_path, text, message):
    (tmp_path / "langgraph.json").write_text(text)
    with pytest.raises(Refusal, match=message):
        read_project(tmp_path / "langgraph.json")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_reads_the_same(tmp_path, encoding):
    (tmp_path / "langgraph.json").write_bytes('{\r\n"graphs": {"é": "x:y"}\r\n}'.encode(encoding))
    assert [spec.name for spec in read_project(tmp_path / "langgraph.json").graphs] == ["é"]


def test_ignored_keys_and_a_missing_env_file_are_named(tmp_path):
    (tmp_path / "langgraph.json").write_text(
        '{"graphs": {}, "auth": {}, "http": {}, "env": ".env"}'
    )
    assert read_project(tmp_path / "langgraph.json").warnings == [
        "These keys of langgraph.json are ignored: auth, http.",
        "The env file .env does not exist, so it is skipped.",
    ]


def test_a_worker_leaves_other_workers_agents_alone(host, api):
    host(first=single(Log, lambda state: {}))
    host.stop()
    run = api.submit("first", {})
    host(second=single(Log, lambda state: {}))
    assert api.start("second", {})["status"] == "succeeded"
    if postgres.is_used():
        assert (api.run(run["id"])["status"], list(api.agents())) == ("queued", ["first", "second"])
    else:
        # There is no other worker to wait for.
        assert (api.settled(run["id"])["status"], list(api.agents())) == ("failed", ["second"])

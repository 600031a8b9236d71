"""Other people's clients, through the gateway, against the reference servers."""

import asyncio
import json
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from langchain_mcp_adapters.client import MultiServerMCPClient

from tests.features.tool_servers.test_gateway import effect, waiting
from tests.support.api import ok
from tests.support.gateway import COMMAND, ENVIRONMENT, SCRIPTS
from tests.support.rules import set_rules

pytestmark = pytest.mark.slow


def printed(*command, **options):
    ended = subprocess.run(command, capture_output=True, text=True, timeout=170, **options)
    assert ended.returncode == 0, ended.stderr
    return ended.stdout


def python(mode, revision):
    def run(server, calls):
        script = SCRIPTS / "official_client.py"
        given = json.dumps(server), mode, json.dumps(calls)
        said = json.loads(printed(ENVIRONMENT / "bin" / "python", script, *given))
        assert said["revision"].startswith(revision)
        return said["results"]

    return run


def typescript(version):
    def run(server, calls):
        script = (SCRIPTS / "official_client.mjs").read_text()
        given = map(json.dumps, (server, version, calls))
        node = "node", "--input-type=module", "-"
        return json.loads(printed(*node, *given, input=script, cwd=ENVIRONMENT))["results"]

    return run


def langchain(server, calls):
    async def run():
        headers = {"Authorization": f"Bearer {server.get('token')}"}
        remote = {"transport": "streamable_http", "url": server.get("url"), "headers": headers}
        connection = remote if "url" in server else {"transport": "stdio", **server}
        tools = {t.name: t for t in await MultiServerMCPClient({"x": connection}).get_tools()}
        return [[False, (await tools[name].ainvoke(args))[-1]["text"]] for name, args in calls]

    return asyncio.run(run())


@pytest.mark.parametrize(
    ("client", "is_stdio"),
    [
        pytest.param(python("auto", "2026"), True, id="python"),
        pytest.param(python("auto", "2026"), False, id="python-http"),
        pytest.param(python("legacy", "2025"), False, id="python-older-http"),
        pytest.param(typescript(1), True, id="typescript-1"),
        pytest.param(typescript(2), False, id="typescript-2-http"),
        pytest.param(langchain, True, id="langchain"),
        pytest.param(langchain, False, id="langchain-http"),
    ],
)
def test_a_file_is_written_and_staged_once_approved(gateways, api, client, is_stdio):
    (repo := gateways.folder / "repo").mkdir()
    printed("git", "init", "--quiet", repo)
    servers = {
        "files": [str(ENVIRONMENT / "node_modules/.bin/mcp-server-filesystem"), str(repo)],
        "git": [str(ENVIRONMENT / "bin/mcp-server-git"), "--repository", str(repo)],
    }
    if is_stdio:
        where = {
            name: {"command": COMMAND, "args": ["--", *command], "env": gateways.env}
            for name, command in servers.items()
        }
    else:
        url = gateways.http({n: {"command": c[0], "args": c[1:]} for n, c in servers.items()})
        where = {
            name: {"url": url + name, "token": gateways.env["SAYSO_TOKEN"]} for name in servers
        }
    set_rules({"agent": "bot", "action": "git_add" if is_stdio else "git/git_add", "then": "allow"})

    with ThreadPoolExecutor() as pool:
        args = {"path": str(repo / "a.txt"), "content": "proposed"}
        writing = pool.submit(client, where["files"], [["write_file", args]])
        review = waiting(api)
        assert not (repo / "a.txt").exists()
        ok(api.send_decision(review, "edit", args=args | {"content": "edited"}))
        assert writing.result()[0][0] is False
    added = client(where["git"], [["git_add", {"repo_path": str(repo), "files": ["a.txt"]}]])
    assert added[0][0] is False
    assert printed("git", "show", ":a.txt", cwd=repo) == "edited"


def test_the_example_with_plain_fetch_asks_claims_and_reports(gateways, api):
    page = (Path(__file__).parents[3] / "docs" / "outside-agents.md").read_text()
    (example,) = re.findall(r"```js\n(.*?)```", page, re.DOTALL)
    with ThreadPoolExecutor() as pool:
        node = "node", "--input-type=module", "-"
        running = pool.submit(printed, *node, input=example, env=gateways.env)
        review = waiting(api)
        ok(api.send_decision(review, "edit", args=review["args"] | {"amount": 900}))
        assert running.result() == "Paying 900 to Acme\n"
    assert effect(api, "succeeded")["args"]["amount"] == 900

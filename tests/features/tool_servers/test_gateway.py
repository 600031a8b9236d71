"""`sayso-mcp` itself, with each of its four parties killed in turn."""

import json
import subprocess

import httpx
import pytest

from approvals.accounts import tokens
from approvals.accounts.actors import OPERATOR
from approvals.models import HeldCall, ServerTool, Token
from sayso_client.gateway.config import from_command
from tests.features.tool_servers.test_calls import later
from tests.support.api import ok
from tests.support.gateway import COMMAND, Gateways
from tests.support.rules import enforce_deadlines, set_rules
from tests.support.waiting import eventually

pytestmark = pytest.mark.slow

ALLOW = {"agent": "bot", "action": "*", "then": "allow"}


def waiting(api):
    return eventually(lambda: ok(api.get("/reviews?status=pending"))["items"])[-1]


def effect(api, status):
    return eventually(lambda: ok(api.get(f"/effects?status={status}"))["items"])[-1]


def test_a_held_call_runs_once_as_approved_and_the_model_hears_of_edits_and_reasons(gateways, api):
    client = gateways.stdio()
    number = client.begin("DELETE FROM orders", _meta={"progressToken": "p"})
    ok(api.send_decision(waiting(api), "edit", args={"query": "DELETE 1"}))
    is_error, text = client.said(number)
    assert (is_error, "A reviewer changed" in text, text[-12:]) == (False, True, "ran DELETE 1")
    assert effect(api, "succeeded")["result"]["content"][0]["text"] == "ran DELETE 1"
    progress = [each["params"]["progress"] for each in client.heard if "method" in each]
    assert (progress, len(progress) > 1) == (sorted({*progress}), True)

    number = client.begin("DELETE FROM orders")
    ok(api.send_decision(waiting(api), "reject", message="Not today."))
    is_error, text = client.said(number)
    assert (is_error, "Not today." in text, gateways.ran()) == (True, True, ["DELETE 1"])


def test_all_else_passes_through_and_the_token_does_not(gateways):
    set_rules(ALLOW)
    client = gateways.stdio(COPY=gateways.env["SAYSO_TOKEN"], DATABASE="staging")
    assert {tool.name for tool in ServerTool.objects.all()} == {"run_sql", "look"}
    assert client.ask("resources/list")["resources"][0]["name"] == "schema"
    assert client.ask("resources/read", uri="db://schema")["contents"][0]["text"] == "orders"
    assert client.ask("prompts/get", name="explain")["messages"][0]["content"]["text"] == "Explain."
    env = client.call("env")[1]
    assert ("staging" in env, "sayso_" in env.lower().replace(str(gateways.folder), "")) == (
        True,
        False,
    )
    client.call("change")
    eventually(lambda: "notifications/tools/list_changed" in str(client.heard))
    assert [client.call("twice") for _ in range(2)] == [(False, "ran twice")] * 2
    assert client.call("bad") == (True, "ran bad")
    assert len(client.call("huge")[1]) == 3_000_000
    assert client.call("x", tool="missing")[0]
    assert gateways.ran() == ["env", "change", "twice", "twice", "bad", "huge"]


def test_a_call_that_is_not_run_yet_finds_its_review_from_another_process(gateways, api, site):
    first = gateways.stdio("--hold", "0")
    is_error, text = first.call("DROP")
    review = waiting(api)
    assert (is_error, f"{site}reviews/{review['id']}/" in text) == (True, True)
    first.hang_up()
    ok(api.send_decision(review, "approve"))
    assert "Not run yet" in gateways.stdio("--hold", "0", DATABASE="production").call("DROP")[1]
    assert gateways.ran() == []
    assert gateways.stdio("--hold", "0").call("DROP") == (False, "ran DROP")


def test_a_tool_that_changes_while_its_call_is_held_is_asked_for_again(gateways, api):
    gateways.stdio().begin("DROP")
    first = waiting(api)
    gateways.calls.with_suffix(".description").write_text("Runs SQL, on production.")
    ok(api.send_decision(first, "approve"))
    assert ("has changed" in waiting(api)["notice"], gateways.ran()) == (True, [])


@pytest.mark.parametrize("how", ["cancel", "hang_up", "kill"])
def test_nothing_runs_for_a_client_that_left_while_it_was_held(gateways, api, how):
    client = gateways.stdio()
    number = client.begin("DROP")
    review = waiting(api)
    if how == "cancel":
        client.write(method="notifications/cancelled", params={"requestId": number})
        client.ask("ping")
    else:
        getattr(client, how)()
    ok(api.send_decision(review, "approve"))
    again = gateways.stdio()
    assert gateways.ran() == []
    assert (again.call("DROP"), gateways.ran()) == ((False, "ran DROP"), ["DROP"])


@pytest.mark.parametrize("how", ["cancel", "hang_up"])
def test_a_client_that_left_while_it_ran_gets_that_result_when_it_repeats(gateways, api, how):
    set_rules(ALLOW)
    client = gateways.stdio()
    number = client.begin("slow")
    eventually(gateways.ran)
    if how == "cancel":
        client.write(method="notifications/cancelled", params={"requestId": number})
        client.ask("ping")
    else:
        client.process.stdin.close()
    again = gateways.stdio()
    number = again.begin("slow")
    gateways.let_it_end()
    is_error, text = again.said(number)
    assert (is_error, text[:8], "not run again" in text) == (False, "ran slow", True)
    assert gateways.ran() == ["slow"]
    assert (again.call("slow"), len(gateways.ran())) == ((False, "ran slow"), 2)


def test_a_gateway_killed_in_a_call_leaves_it_to_a_person_even_under_allow(gateways, admin_api):
    set_rules(ALLOW)
    client = gateways.stdio()
    client.begin("slow")
    eventually(gateways.ran)
    client.kill()
    gateways.let_it_end()
    again = gateways.stdio("--hold", "0")
    assert "has not ended" in again.call("slow")[1]
    with later(minutes=5):
        enforce_deadlines()
    assert ("unknown" in again.call("slow")[1], gateways.ran()) == (True, ["slow"])
    unknown = effect(admin_api, "unknown")
    ok(admin_api.post(f"/effects/{unknown['id']}/resolve", json={"outcome": "retry"}))
    assert again.call("slow") == (False, "ran slow")


def test_an_upstream_that_dies_or_takes_too_long_is_unknown(gateways, admin_api):
    set_rules(ALLOW)
    client = gateways.stdio()
    assert ["unknown" in client.call("die")[1] for _ in range(2)] == [True, True]
    assert client.call("next") == (False, "ran next")
    unknown = effect(admin_api, "unknown")
    ok(admin_api.post(f"/effects/{unknown['id']}/resolve", json={"outcome": "happened"}))
    assert "confirmed that this call ran" in client.call("die")[1]
    assert "unknown" in gateways.stdio("--timeout", "5").call("slow")[1]
    assert gateways.ran() == ["die", "next", "slow"]


def test_nothing_runs_while_sayso_is_down_and_nothing_twice_once_it_is_back(
    installed, sayso, token, tmp_path
):
    agent = sayso.output("token", "--agent", "bot").strip()
    sayso.start("serve")
    with Gateways(tmp_path, sayso.url, agent) as gateways:
        client, api = gateways.stdio("--hold", "170"), sayso.api(token)
        held = client.begin("slow", _meta={"progressToken": "p"})
        review = waiting(api)
        # Until the gateway has heard of the review, a kill would end the call as not run.
        eventually(lambda: "Waiting for approval" in str(client.heard))
        sayso.kill()
        is_error, text = client.call("other")
        assert (is_error, "could not be reached" in text, gateways.ran()) == (True, True, [])
        sayso.start("serve")
        ok(api.send_decision(review, "approve"))
        eventually(lambda: gateways.ran() or any(each.get("id") == held for each in client.heard))
        assert gateways.ran(), client.said(held)
        sayso.kill()
        sayso.start("serve")
        gateways.let_it_end()
        assert (client.said(held), gateways.ran()) == ((False, "ran slow"), ["slow"])
        assert effect(api, "succeeded")["review"] == review["id"]


class TestOverHttp:
    def session(self, gateways, url, token):
        headers = {"Accept": "application/json, text/event-stream"}
        http = httpx.Client(headers=headers | {"Authorization": f"Bearer {token}"}, timeout=120)
        gateways.enter_context(http)
        client = {"name": "test", "version": "1"}
        hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client}
        answer = http.post(url, json=message("initialize", **hello))
        http.headers["Mcp-Session-Id"] = answer.headers["Mcp-Session-Id"]
        http.post(url, json={"jsonrpc": "2.0", "method": "notifications/initialized"})
        return http

    def database(self, gateways, **more):
        return {"command": gateways.upstream[0], "args": gateways.upstream[1:], **more}

    def test_each_request_needs_an_agents_token(self, gateways, api):
        servers = {"db": self.database(gateways), "kept": self.database(gateways, agents=["x"])}
        url = gateways.http(servers | {"broken": {"command": "/no/such"}})
        http, read = (
            self.session(gateways, f"{url}db", gateways.env["SAYSO_TOKEN"]),
            message("resources/read", uri="db://schema"),
        )
        assert "orders" in http.post(f"{url}db", json=read).text
        assert http.post(f"{url}kept", json=read).status_code == 403
        assert http.post(f"{url}broken", json=read).status_code == 503
        for wrong in ("", "Bearer nonsense", api.headers["Authorization"]):
            answer = http.post(f"{url}db", json=read, headers={"Authorization": wrong})
            assert answer.status_code == 403
        tokens.revoke_token(actor=OPERATOR, token=Token.objects.get(agent__name="bot"))
        assert http.post(f"{url}db", json=message("prompts/list")).status_code == 403
        refused = ok(http.post(f"{url}db", json=message("tools/call", name="look")))["result"]
        assert (refused["isError"], gateways.ran()) == (True, [])

    def test_a_client_that_hangs_up_has_gone(self, gateways, api):
        url = gateways.http({"db": self.database(gateways)}) + "db"
        http = self.session(gateways, url, gateways.env["SAYSO_TOKEN"])
        call = message("tools/call", name="run_sql", arguments={"query": "DROP"})
        with http.stream("POST", url, json=call):
            review = waiting(api)
        http.post(url, json=message("ping") | {"id": 2})
        ok(api.send_decision(review, "approve"))
        http.post(url, json=message("tools/list") | {"id": 3})
        assert (review["name"], review["server"][:4], gateways.ran()) == ("db/run_sql", "db (", [])
        assert "ran DROP" in http.post(url, json=call | {"id": 4}).text
        eventually(lambda: not HeldCall.objects.get().is_open)
        assert gateways.ran() == ["DROP"]

    def test_a_remote_server_gets_its_own_credentials(self, gateways, api_as):
        """It is a second gateway, which speaks the newer revision and checks what it is sent."""
        set_rules(ALLOW, ALLOW | {"agent": "inner"})
        inner = api_as("inner", agent=True).headers["Authorization"]
        remote = {"url": gateways.http({"db": self.database(gateways)}) + "db"}
        url = gateways.http({"far": remote | {"headers": {"Authorization": inner}}}) + "far"
        http = self.session(gateways, url, gateways.env["SAYSO_TOKEN"])
        call = message("tools/call", name="run_sql", arguments={"query": "change"})
        with http.stream("GET", url) as changes:
            assert "ran change" in http.post(url, json=call).text
            assert any("tools/list_changed" in line for line in changes.iter_lines())
        called = HeldCall.objects.values_list("review__agent__name", "review__name")
        assert {*called} == {("bot", "far/run_sql"), ("inner", "db/run_sql")}


def message(method, **params):
    return {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}


@pytest.mark.parametrize(
    ("config", "words"),
    [
        ("{", "not valid JSON"),
        ('\ufeff{"servers": {}}', "mcpServers"),
        (json.dumps({"mcpServers": {"db": {}}}), "either command or url"),
        (json.dumps({"mcpServers": {"db": {"command": "x", "env": {"A": "${NO}"}}}}), "NO is not"),
        (json.dumps({"mcpServers": {"db": {"command": "/no/such"}}}), "db did not answer"),
    ],
)
def test_a_mistake_in_the_file_is_named(installed, tmp_path, config, words):
    (path := tmp_path / "mcp.json").write_text(config)
    command, env = [COMMAND, "--config", path, "--port", "0"], {"SAYSO_URL": "http://127.0.0.1:1"}
    ended = subprocess.run(command, env=env, capture_output=True, text=True)
    assert (bool(ended.returncode), words in ended.stderr) == (True, True), ended.stderr
    assert "Traceback" not in ended.stderr


def test_reviewers_see_the_command_without_its_secrets(monkeypatch):
    monkeypatch.setenv("SAYSO_TOKEN", "sayso_x")
    command = "/bin/db postgres://me:pw@prod/db?x=pw --api-key pw --token=pw " + "a1" * 20
    assert (
        from_command(command.split(), "").label == "db postgres://prod/db --api-key … --token=… …"
    )

"""The API against its own description, with generated and with awkward requests."""

import json
import re
import socket
import subprocess
import sys
import threading
from contextlib import ExitStack
from pathlib import Path
from urllib.parse import urlsplit

import httpx
import pytest

from approvals.api import long_polls
from tests.graphs import plain
from tests.support.api import ok, only
from tests.support.graphs import PAYMENT
from tests.support.loopback import Handler, LoopbackServer
from tests.support.waiting import eventually

CHECKS = (
    "not_a_server_error,status_code_conformance,"
    "content_type_conformance,response_schema_conformance"
)
AWKWARD = [
    *("NaN", "1e999", "9" * 400, "-1", "true", "null", '""', "[]", "{}", r'"a\u0000"', r'"\ud800"'),
    *("[" * 5000 + "]" * 5000, r'{"\u0000": "\u0000", "amount": 1e308, "currency": "EUR"}'),
    '{"x-preview": {"kind": "payment", "amount": []}, "properties": {"n": {"x-money": 5}}}',
]


@pytest.mark.parametrize("caller", ["bot", "admin_api"])
def test_schemathesis_finds_nothing(request, site, host, done, bot, api, tmp_path, caller):
    host(inbox=plain.inbox)
    run, posted = api.start("inbox", PAYMENT), bot.ask_to_pay(1)
    known = {"run_id": run["id"], "review_id": posted["id"] if caller == "bot" else only(run)["id"]}
    lines = [f'"path.{name}" = "{value}"' for name, value in known.items()]
    (tmp_path / "schemathesis.toml").write_text(
        "\n".join(["[parameters]", '"query.wait" = 0', *lines])
    )
    token = request.getfixturevalue(caller).headers["Authorization"]
    command = [Path(sys.executable).with_name("schemathesis"), "run", f"{site}api/v1/openapi.json"]
    command += ["-H", f"Authorization: {token}", "--checks", CHECKS, "--phases", "fuzzing"]
    command += [
        "--seed",
        "1",
        "--max-examples",
        "10",
        "--generation-database",
        "none",
        "--max-redirects",
        "0",
    ]
    finished = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert finished.returncode == 0, finished.stdout
    assert int(re.search(r"(\d+) generated", finished.stdout)[1]) > 100


@pytest.mark.parametrize("value", AWKWARD, ids=lambda value: value[:12])
def test_no_field_of_any_body_gives_a_500(host, done, bot, api, signed_in, as_admin, value):
    host(inbox=plain.inbox)
    review = bot.ask("pay", {"n": 1})
    ok(api.send_decision(approved := bot.ask_to_pay(1), "approve"))
    effect = ok(bot.post(f"/reviews/{approved['id']}/claim"), 201)
    optional = dict.fromkeys(
        ["description", "schema", "requester", "expires_in", "metadata", "allowed"]
    )
    for caller, path, body in [
        (bot, "/reviews", {"name": "pay", "args": {"n": 1}, **optional}),
        (bot, "/reviews", {"kind": "question", "name": "why", "value": 1, "schema": None}),
        (bot, "/runs", {"agent": "inbox", "input": PAYMENT, "thread_id": None, "context": None}),
        (
            api,
            f"/reviews/{review['id']}/decisions",
            {"type": "edit", "revision": 1, "args": {}, "message": ""},
        ),
        (bot, f"/reviews/{approved['id']}/claim", {"report_within": None}),
        (
            bot,
            f"/effects/{effect['id']}/report",
            {"outcome": "unknown", "result": None, "error": None},
        ),
    ]:
        for name in body:
            text = json.dumps({**body, name: "@"}).replace('"@"', value)
            answer = caller.post(path, content=f"\ufeff{text}".encode())
            assert answer.status_code in (200, 201, 404, 409, 422), (path, name)
    for each in ok(bot.get("/reviews"))["items"]:
        kind = "edit" if each["kind"] == "action" else "respond"
        assert as_admin.get(f"/reviews/{each['id']}/?type={kind}").status_code == 200


def test_a_remote_ref_is_refused_and_never_fetched(bot):
    with LoopbackServer(Handler) as server:
        ok(
            bot.post("/reviews", json={"name": "x", "args": {}, "schema": {"$ref": server.url}}),
            422,
        )
        assert server.connections == 0


def test_the_api_s_page_loads_only_from_sayso(site):
    page = httpx.get(f"{site}api/v1/docs", trust_env=False).text
    assets = re.findall(r'(?:src|href)="([^"]+)"', page)
    assert assets
    for asset in assets:
        assert asset.startswith("/static/")
        httpx.get(site + asset[1:], trust_env=False).raise_for_status()


def test_500_long_polls_hold_no_thread_and_leave_the_dashboard_answering(site, bot, api, signed_in):
    review, address = bot.ask_to_pay(1), urlsplit(site)
    request = (
        f"GET /api/v1/reviews/{review['id']}?wait=60 HTTP/1.0\r\nHost: localhost\r\n"
        f"Authorization: {bot.headers['Authorization']}\r\n\r\n"
    )
    threads = threading.active_count()
    with ExitStack() as stack:
        polls = [
            stack.enter_context(socket.create_connection((address.hostname, address.port)))
            for _ in range(500)
        ]
        for poll in polls:
            poll.sendall(request.encode())
        eventually(lambda: len(long_polls.waiting) == 500)
        cookies = {name: morsel.value for name, morsel in signed_in.cookies.items()}
        assert "Acme" in httpx.get(site, cookies=cookies, trust_env=False, timeout=50).text
        assert threading.active_count() - threads <= 10
        ok(api.send_decision(review, "approve"))
        answers = [stack.enter_context(poll.makefile("rb")).read() for poll in polls]
    assert all(b'"status": "approved"' in answer for answer in answers)

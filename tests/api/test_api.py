import json
import sqlite3
from contextlib import closing
from unittest.mock import patch

import pytest
from django.db import connection

from approvals.db import postgres
from approvals.models import Run, Token
from tests.graphs.plain import chain
from tests.support.api import ok, only, problems
from tests.support.graphs import PAYMENT, Payment, pay


@pytest.fixture
def review(host, api, done):
    host(payer=chain(Payment, pay))
    return only(api.start("payer", PAYMENT))


def test_a_stale_revision_gets_409(api, review, done):
    ok(api.send_decision({**review, "revision": 2}, "approve"), 409)
    assert (api.review(review)["status"], done()) == ("pending", [])


def test_an_edit_makes_the_next_revision(api, review):
    api.edit(review, amount=7)
    edited = api.review(review)
    assert (edited["status"], edited["revision"], edited["args"]["amount"]) == ("approved", 2, 7)
    assert [(d["type"], d["user"], d["revision"]) for d in edited["decisions"]] == [
        ("edit", "rita", 2)
    ]


def test_a_decision_frees_the_run_in_the_same_transaction(host, api, review):
    host.stop()
    ok(api.send_decision(review, "approve"))
    assert api.run(review["run"])["status"] == "queued"


@pytest.mark.parametrize(
    ("body", "field"),
    [
        ({"type": "edit", "args": {"to": "a", "amount": 0}}, "args.amount"),
        ({"type": "edit", "args": {"to": "a", "amount": True}}, "args.amount"),
        ({"type": "edit", "args": {"amount": 1}}, "args.to"),
        ({"type": "edit", "args": {**PAYMENT, "extra": 1}}, "args.extra"),
        ({"type": "edit"}, "args"),
        ({"type": "approve", "args": PAYMENT}, "args"),
        ({"type": "approve", "arguments": PAYMENT}, "arguments"),
        ({"type": "approve", "revision": True}, "revision"),
        ({"type": "respond", "value": "x"}, "type"),
        ({"type": "respond"}, "value"),
        ({"type": "accept"}, "type"),
        ({"type": "reject", "message": "x" * 10_001}, "message"),
    ],
)
def test_a_bad_decision_names_its_field_and_changes_nothing(api, review, body, field):
    response = api.post(f"/reviews/{review['id']}/decisions", json={"revision": 1, **body})
    assert list(problems(response)) == [field]
    assert response.headers["Content-Type"] == "application/problem+json"
    assert api.review(review) == review


@pytest.mark.parametrize(
    "body",
    [
        b"",
        b"{",
        b"[]",
        b"null",
        b"\xff\xfe",
        b'{"agent": "payer", "input": {"amount": NaN}}',
        b'{"agent": "payer", "input": {"amount": 1e999}}',
        b'{"agent": "payer", "input": {"to": "\\ud800"}}',
        b'{"agent": "payer", "input": {"to": "a", "to": "b"}}',
        b'{"agent": "payer", "input": {"amount": ' + b"9" * 5000 + b"}}",
        b'{"agent": "payer", "input": {}, "thread_id": "a\\u0000"}',
        b'{"agent": "payer", "input": {"to": "a", "x": ' + b"[" * 100 + b"]" * 100 + b"}}",
        b"[" * 100_000,
    ],
    ids=range(13),
)
def test_a_malformed_body_gets_422(api, review, body):
    assert problems(api.post("/runs", content=body, headers={"Content-Type": "application/json"}))


def test_a_bom_nul_and_a_huge_integer_pass_through_unchanged(api, review):
    sent = {"to": "a\0b", "amount": 2**63 + 1}
    body = b"\xef\xbb\xbf" + json.dumps({"agent": "payer", "input": sent}).encode()
    run = api.settled(ok(api.post("/runs", content=body), 201)["id"])
    assert only(run)["args"] == sent


def test_a_repeated_idempotency_key_makes_nothing_new(api, api_as, review):
    body, headers = {"agent": "payer", "input": PAYMENT}, {"Idempotency-Key": "k"}
    first, second = (ok(api.post("/runs", json=body, headers=headers), 201) for _ in range(2))
    assert (first["id"], Run.objects.count()) == (second["id"], 2)
    other = api.post("/runs", json={**body, "input": {}}, headers=headers)
    assert list(problems(other)) == ["Idempotency-Key"]
    assert ok(api_as("sam").post("/runs", json=body, headers=headers), 201)["id"] != first["id"]


def test_a_decision_sent_again_under_its_key_succeeds_again(api, review):
    url, body = f"/reviews/{review['id']}/decisions", {"type": "approve", "revision": 1}
    for _ in range(2):
        decided = ok(api.post(url, json=body, headers={"Idempotency-Key": "k"}))
    assert len(decided["decisions"]) == 1
    assert "already approved by rita" in ok(api.post(url, json=body), 409)["detail"]


def test_reviews_are_paged_oldest_first_and_filtered(api, review):
    ids = [review["id"], *(only(api.start("payer", PAYMENT))["id"] for _ in range(2))]
    first = ok(api.get("/reviews", params={"limit": 2, "status": "pending"}))
    api.decide(review)
    rest = ok(api.get("/reviews", params={"status": "pending", "cursor": first["next"]}))
    assert ([r["id"] for r in first["items"] + rest["items"]], rest["next"]) == (ids, None)
    assert len(ok(api.get("/reviews", params={"run": review["run"]}))["items"]) == 1
    assert ok(api.get("/reviews", params={"agent": "other"}))["items"] == []


@pytest.mark.parametrize("query", ["limit=0", "cursor=x", "cursor=é", "status=done", "run=1"])
def test_a_bad_query_gets_422(api, query):
    assert list(problems(api.get(f"/reviews?{query}"))) == [query.split("=")[0]]


def test_unknown_things_get_404_as_problem_details(api, review):
    assert ok(api.get("/runs/nonsense"), 404)["status"] == 404
    assert ok(api.post("/runs", json={"agent": "nobody", "input": {}}), 404)["status"] == 404


def test_only_a_failed_run_is_retried_and_only_an_unfinished_one_cancelled(api, review):
    assert "waiting" in ok(api.post(f"/runs/{review['run']}/retry"), 409)["detail"]
    api.decide(review)
    assert "succeeded" in ok(api.post(f"/runs/{review['run']}/cancel"), 409)["detail"]


def test_a_caller_past_the_rate_limit_gets_429(api, api_as, settings):
    settings.SAYSO = settings.SAYSO | {"MAX_REQUESTS_PER_MINUTE": 2}
    refused = [r for r in (api.get("/agents") for _ in range(6)) if r.status_code == 429]
    assert int(refused[0].headers["Retry-After"]) <= 60
    ok(api_as("sam").get("/agents"))


def test_a_token_is_stored_only_as_a_hash(api):
    secret = api.headers["Authorization"].removeprefix("Bearer sayso_")
    assert secret not in str(list(Token.objects.values()))


def test_the_schema_lists_the_routes(api):
    assert "/api/v1/reviews/{review_id}/decisions" in ok(api.get("/openapi.json"))["paths"]


def test_a_locked_database_gives_an_error_and_records_nothing(host, api, review):
    host.stop()
    if postgres.is_used():
        other, impatience = postgres.connect(), {"options": "-c lock_timeout=50", "pool": False}
        lock = "BEGIN; LOCK approvals_unsealedevent"
    else:
        other, impatience = sqlite3.connect(connection.settings_dict["NAME"]), {"timeout": 0.05}
        lock = "BEGIN IMMEDIATE"
    connection.close()
    impatient = {"OPTIONS": connection.settings_dict["OPTIONS"] | impatience}
    with patch.dict(connection.settings_dict, impatient), closing(other), closing(connection):
        other.execute(lock)
        assert "cannot be used" in ok(api.send_decision(review, "approve"), 503)["detail"]
    assert api.review(review) == review
